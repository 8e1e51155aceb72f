"""Run work over slices of rows: within a memory budget, in parallel, with progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from pnml._core.arrays import Rows
from pnml._core.refits import Refits
from pnml.models._base import Genie

Result = TypeVar("Result")


def map_slices(
    work: Callable[[Rows], Result], rows: Rows, genie: Genie, *, n_jobs: int | None, progress: bool
) -> Iterator[tuple[slice, Result]]:
    """Yield `work` of consecutive slices of `rows`, in order.

    The slices in flight share scikit-learn's ``working_memory``.
    """
    n_rows = rows.shape[0]
    workers = effective_n_jobs(n_jobs)
    memory = int(get_config()["working_memory"] * 2**20) // workers
    n_slices = -(-n_rows // genie._rows_per_slice(memory))
    n_slices = min(n_rows, -(-n_slices // workers) * workers)  # an equal share for each worker
    slices = [slice(n_rows * i // n_slices, n_rows * (i + 1) // n_slices) for i in range(n_slices)]

    results: Iterable[Result]
    blas: AbstractContextManager[Any] = nullcontext()
    if workers == 1 or n_slices == 1:
        results = (work(rows[part]) for part in slices)
    else:
        blas = _thread_pools().limit(limits=1, user_api="blas")
        parallel = Parallel(n_jobs=n_jobs, prefer=genie._workers, return_as="generator")
        results = parallel(delayed(work)(rows[part]) for part in slices)
    with blas:
        yield from zip(slices, _tracked(results, n_slices) if progress else results, strict=True)


def gather_refits(parts: Iterable[tuple[slice, Refits]], shape: tuple[int, int]) -> Refits:
    """Fill one table as its slices arrive."""
    log_genie = np.empty(shape)
    converged = np.ones(shape, dtype=bool)
    for rows, refits in parts:
        log_genie[rows] = refits.log_genie
        if refits.converged is not None:
            converged[rows] = refits.converged
    return Refits(log_genie, converged)


@cache
def _thread_pools() -> ThreadpoolController:
    # Finding the loaded libraries takes milliseconds, which is longer than a small call.
    return ThreadpoolController()


def _tracked(results: Iterable[Result], total: int) -> Iterable[Result]:
    from rich.console import Console
    from rich.progress import track

    return track(results, "Refitting", total=total, console=Console(stderr=True))
