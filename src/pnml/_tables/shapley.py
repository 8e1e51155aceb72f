"""Each column's part in the scores of a model whose inside cannot be read."""

from collections.abc import Callable

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._features.layout import Cells

_MOST_PATHS, _FEWEST_PATHS = 16, 2
_STEPS_PER_ROW = 512  # wide tables get fewer paths, to stay near this many scores a row
_ROWS_AT_ONCE = 2**14


def shapley_parts(
    scores: Callable[[Cells], FloatArray], cells: Cells, training: Cells
) -> FloatArray:
    """Shapley values of shape (rows, columns, outputs), from a fixed sample of paths.

    A path starts at a training row, and takes on the new row's cells one column at a time. A
    column's part is the mean change in `scores` at its step, so the parts sum to the row's scores
    less those of the starting rows. Each order of the columns is also walked backwards, which
    splits every interaction of two columns evenly.
    """
    n_rows, n_numeric = cells.amounts.shape
    n_columns = n_numeric + cells.codes.shape[1]
    n_paths = int(np.clip(_STEPS_PER_ROW // n_columns, _FEWEST_PATHS, _MOST_PATHS))
    rng, parts = np.random.default_rng(0), []
    for start in rng.choice(len(training.amounts), n_paths // 2):
        order = rng.permutation(n_columns)
        for turns in order, n_columns - 1 - order:
            is_new = turns < np.arange(n_columns + 1)[:, None]  # by step and column
            along = []
            for steps in np.array_split(is_new, -(-n_rows * len(is_new) // _ROWS_AT_ONCE)):
                numeric, categorical = np.split(steps[:, None], [n_numeric], axis=2)
                amounts = np.where(numeric, cells.amounts, training.amounts[start])
                codes = np.where(categorical, cells.codes, training.codes[start])
                if len(steps):
                    along.append(scores(Cells(np.concatenate(amounts), np.concatenate(codes))))
            changes = np.diff(np.concatenate(along).reshape(n_columns + 1, n_rows, -1), axis=0)
            parts.append(changes[turns])
    mean: FloatArray = np.mean(parts, axis=0).swapaxes(0, 1)
    return mean
