"""How kernels are compiled: by Numba, on first use, with the result kept on disk.

Numba notices a change only in the file of the function that it caches. A kernel takes parts and
constants from other files, so its name on disk includes a checksum of all the solvers' source.
"""

import logging
import zlib
from collections.abc import Callable, Sized
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
Axis = Sized

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_REORDER = {"contract", "reassoc", "nsz"}
# Nothing needs the wrapper for C or the rewriting of array expressions, and both slow the compiler.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}


def kernel(function: Function, fastmath: Any = False) -> Function:
    """A compiled function that runs without the GIL. It must raise no exception of its own."""
    function.__qualname__ = f"{function.__name__}_{_checksum(Path(__file__).parent):08x}"
    jit = partial(numba.njit, function, nogil=True, fastmath=fastmath, **_OPTIONS)
    try:
        compiled = jit(cache=True)
    except RuntimeError:  # Numba found no folder that it may write to
        compiled = jit()
    is_new = True

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal compiled, is_new
        if is_new and not _has_index(compiled):
            _announce()
        try:
            result = compiled(*arguments)
        except Exception:  # a damaged cache file can raise anything, and a full disk OSError
            try:
                compiled.recompile()  # empties the cache
                result = compiled(*arguments)
            except OSError:
                compiled = jit()
                result = compiled(*arguments)
        if is_new and compiled.stats.cache_misses:  # the index was there, but of no use
            _announce()
        is_new = False
        return result

    return cast(Function, run)


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose long loops matter more than the order of its arithmetic."""
    return kernel(function, _REORDER)


def finite_kernel(function: Function) -> Function:
    """A `vector_kernel` that may also assume finite numbers, which vectorises max and min."""
    return kernel(function, True)


def kernel_part(function: Function) -> Function:
    """A function for kernels to call. Its sums may be reordered."""
    register = numba.extending.register_jitable(fastmath=_REORDER, forceinline=True, **_OPTIONS)
    return cast(Function, register(function))


def axis(length: int) -> Axis:
    """A value of this length. A tuple's length is part of its type, so short loops unroll."""
    return (0,) * length if length <= 2 else np.empty(length)


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py"))))


def _has_index(compiled: Any) -> bool:
    folder = compiled.stats.cache_path
    return bool(folder) and any(Path(folder).glob(f"*.{compiled.__qualname__}-*.nbi"))


@cache
def _announce() -> None:
    logging.getLogger("pnml").warning(
        "Compiling pnml's solver for this machine. This takes a few seconds, and is then kept."
    )
