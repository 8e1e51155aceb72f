"""Drawing figures into a folder."""

import os
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from pnml._files.atomic import atomic_write
from pnml._reproduce.catalogue import FIGURES


class Outcome(NamedTuple):
    """A figure's picture and what it shows, or no picture and the reason."""

    name: str
    path: Path | None
    message: str


def reproduce(
    folder: str | os.PathLike[str], *, only: Sequence[str] = (), seed: int = 0
) -> Iterator[Outcome]:
    """Check the arguments now, and write one figure for each step of the iterator.

    A figure is NAME.png, its numbers are NAME.csv, and its finding is NAME.txt.
    """
    if unknown := [name for name in only if name not in FIGURES]:
        raise ValueError(f"There is no figure {unknown[0]!r}. Choose from {', '.join(FIGURES)}.")
    if seed < 0:
        raise ValueError(f"The seed must be 0 or more, not {seed}.")
    destination = Path(folder)
    if destination.exists() and not destination.is_dir():
        raise NotADirectoryError(f"{destination} is a file, but the figures need a folder.")
    destination.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=destination).close()  # an unwritable folder fails before any work
    return (_write(name, destination, seed) for name in FIGURES if not only or name in only)


def _write(name: str, folder: Path, seed: int) -> Outcome:
    entry = FIGURES[name]
    if entry.needs and find_spec(entry.needs) is None:
        remedy = f"pip install 'pnml[{entry.needs}]'"
        return Outcome(name, None, f"Skipped, because {entry.needs} is not installed: {remedy}")

    import numpy as np
    from threadpoolctl import threadpool_limits

    draw = getattr(import_module(f"pnml._reproduce.{entry.module}"), entry.function)
    # The matrices are tiny, and one thread makes their sums the same from run to run.
    with threadpool_limits(1):
        # A stream for each name, so that a figure is the same whichever others are drawn.
        figure, numbers, finding = draw(np.random.default_rng([seed, *name.encode()]))
    figure.suptitle(entry.title, fontweight="bold")
    with atomic_write(folder / f"{name}.png") as stream:
        figure.savefig(stream, format="png", dpi=130)
    with atomic_write(folder / f"{name}.csv") as stream:
        numbers.to_csv(stream, index=False, float_format="%.10g", lineterminator="\n")
    with atomic_write(folder / f"{name}.txt") as stream:
        stream.write(f"{entry.title}\n\n{finding}\n\nSeed: {seed}\n".encode())
    return Outcome(name, folder / f"{name}.png", finding)
