"""Run work over slices of rows: within a memory budget, in parallel, with progress."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn import get_config, set_config
from sklearn.utils.parallel import Parallel, delayed

from pnml._core.arrays import IntArray, Rows
from pnml._core.refits import Refits
from pnml._core.rows import take
from pnml._core.threads import one_blas_thread
from pnml.models._base import Genie

Result = TypeVar("Result")

# How far above 0 rounding may leave a log-probability, even in single precision.
_ROUNDING = 1e-5


def map_slices(
    work: Callable[[Rows], Result],
    rows: Rows,
    genie: Genie,
    *,
    n_jobs: int | None,
    progress: bool,
    longest: int | None = None,
) -> Iterator[tuple[slice, Result]]:
    """Yield slices that cover `rows`, each with `work` of those rows. A slice may have a step.

    The slices in flight share scikit-learn's ``working_memory``. None has over `longest` rows.
    """
    n_rows = rows.shape[0]
    if n_rows == 1 and not progress:
        yield slice(1), work(rows)  # planning would take about as long as one row's refits
        return
    workers = 1 if n_rows == 1 else effective_n_jobs(n_jobs)
    memory = int(get_config()["working_memory"] * 2**20) // workers
    length = max(1, min(genie._rows_per_slice(memory), longest or n_rows))
    slices = _slices(n_rows, length, workers)

    results: Iterable[Result]
    with ExitStack() as stack:
        if workers == 1:
            results = (work(take(rows, part)) for part in slices)
        elif isinstance(backend := get_active_backend(prefer=genie._workers)[0], ThreadingBackend):
            # joblib polls its threads every 10 ms, which is longer than many calls take.
            stack.enter_context(one_blas_thread())
            pool = ThreadPoolExecutor(workers, initializer=partial(set_config, **get_config()))
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(lambda part: work(take(rows, part)), slices)
        else:
            streams = getattr(backend, "supports_return_generator", False)
            return_as = "generator" if streams else "list"
            parallel = Parallel(n_jobs=n_jobs, prefer=genie._workers, return_as=return_as)
            results = parallel(delayed(work)(take(rows, part)) for part in slices)
        advance = stack.enter_context(_progress_bar(n_rows)) if progress else None
        for part, result in zip(slices, results, strict=True):
            if advance:
                advance(len(range(n_rows)[part]))
            yield part, result


def gather_refits(
    parts: Iterable[tuple[slice | IntArray, Refits]], shape: tuple[int, ...]
) -> Refits:
    """Fill one table as its parts arrive. Every array field has one entry for each row."""
    kind = Refits
    values: dict[str, Any] = {"converged": np.ones(shape, dtype=bool)}
    for rows, refits in parts:
        kind = type(checked_refits(refits, (len(values["converged"][rows]), *shape[1:])))
        for field in fields(refits):
            value = getattr(refits, field.name)
            if not isinstance(value, np.ndarray):
                values.setdefault(field.name, value)
                continue
            if field.name not in values:
                values[field.name] = np.empty((shape[0], *value.shape[1:]), dtype=value.dtype)
            values[field.name][rows] = value
    return kind(**values)


def checked_refits(refits: Any, shape: tuple[int, ...]) -> Refits:
    """What a genie returned, if it can be a table of log-probabilities. Anyone may write one."""
    if not isinstance(refits, Refits):
        raise TypeError(f"A genie must return Refits(log_genie), not a {type(refits).__name__}.")
    log_genie = checked_table(refits.log_genie, "log_genie", "f", shape)
    if not (largest := log_genie.max()) <= _ROUNDING:
        raise ValueError(
            f"The genie returned {largest:g} in log_genie, which must hold log-probabilities: at "
            "most 0, and no NaN. If these are probabilities, return their logarithms."
        )
    if refits.converged is not None:
        checked_table(refits.converged, "converged", "b", shape)
    return refits


def checked_table(table: Any, name: str, kind: str, shape: tuple[int, ...]) -> Any:
    """`table`, if it is an array of this shape and of NumPy's `kind` of type."""
    if np.shape(table) != shape:
        raise ValueError(
            f"The genie returned a table of shape {np.shape(table)} for {name}; it needs a row for "
            f"each row it was given, and {shape[1]} columns."
        )
    if not isinstance(table, np.ndarray) or table.dtype.kind not in kind + "iu":
        wanted = "bools" if kind == "b" else "numbers"
        raise TypeError(f"The genie's {name} must be a NumPy array of {wanted}.")
    return table


def take_refits(refits: Refits, rows: IntArray) -> Refits:
    """The part of a table that belongs to these rows."""
    values = {field.name: getattr(refits, field.name) for field in fields(refits)}
    arrays = {name: value[rows] for name, value in values.items() if isinstance(value, np.ndarray)}
    return replace(refits, **arrays)


def _slices(n_rows: int, length: int, workers: int) -> list[slice]:
    """Equal blocks, each dealt out like cards, so that a run of hard rows is shared evenly."""
    n_blocks = -(-n_rows // (length * workers))
    edges = [n_rows * block // n_blocks for block in range(n_blocks + 1)]
    return [
        slice(first, stop, workers)
        for start, stop in pairwise(edges)
        for first in range(start, min(start + workers, stop))
    ]


@contextmanager
def _progress_bar(n_rows: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    # Standard output may be carrying results, so the bar must not capture it.
    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task("Refitting", total=n_rows))
