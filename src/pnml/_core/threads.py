"""Holding BLAS to one thread.

NumPy and SciPy each bring a pool of threads that spin after a call. Work that alternates between
the two on small matrices is several times slower with those pools than without.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

# The limit belongs to the whole process, so the last caller to leave is the one to lift it.
_lock, _limit = Lock(), ExitStack()
_callers = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(_pools().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()


@cache
def _pools() -> ThreadpoolController:
    # Finding the loaded libraries takes milliseconds, which is longer than a small call.
    return ThreadpoolController()
