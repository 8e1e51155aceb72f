"""Work on a frame of new rows a block at a time, within a memory budget and in threads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pnml._core.threads import one_blas_thread
from pnml._learners.batching import map_slices
from pnml._tables.joining import joined
from pnml._tables.rows import TrainingRows

_CELLS_PER_BLOCK = 2**22
# A model compares a new row with this many training rows at most.
_MOST_COMPARED = 2000
_FEATURES_PER_COLUMN = 16


@dataclass(frozen=True)
class _Blocks:
    """Blocks of rows that each need `width` numbers in a handful of arrays."""

    width: int
    _workers: ClassVar[str] = "threads"

    def _rows_per_slice(self, memory: int) -> int:
        return max(1, min(_CELLS_PER_BLOCK, memory // 64) // self.width)


@one_blas_thread()
def map_blocks(
    work: Callable[[pd.DataFrame], Any],
    frame: pd.DataFrame,
    training: TrainingRows,
    n_jobs: int | None = None,
) -> Any:
    """`work` of the whole frame: an array or an assessment, with an entry for each row."""
    n_classes = 1 if training.classes is None else len(training.classes)
    width = min(len(training.counts), _MOST_COMPARED) + n_classes**2
    blocks: Any = _Blocks(width + _FEATURES_PER_COLUMN * len(training.layout.used))
    slices, parts = zip(
        *map_slices(work, frame, blocks, n_jobs=n_jobs, progress=False), strict=True
    )
    if len(parts) == 1:
        return parts[0]
    positions = np.arange(len(frame))
    return joined(list(parts), np.argsort(np.concatenate([positions[part] for part in slices])))
