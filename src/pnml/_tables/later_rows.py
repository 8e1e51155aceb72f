"""What a tuned model makes of dates and counters that are later than any in training.

Such a row lies ever further out, so its regret grows and its evidence shrinks. That is right if
the target changes with time. If it does not, the model is given an ordinary date in its place.
"""

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._features.kernel.sampling import sample
from pnml._features.layout import Cells
from pnml._tables.novelty.growing import Growth
from pnml._tables.predictors.protocol import Predictor
from pnml._tables.rows import NewRows, TrainingRows

_ROWS_TRIED = 100
# A column that says nothing moves a fit to n rows by about 1 / sqrt(n) of the noise.
_STANDARD_ERRORS = 2.0


def find_stand_ins(
    training: TrainingRows, growth: Growth, predictor: Predictor
) -> FloatArray | None:
    """The median of each growing column and NaN for the others, or None if time matters."""
    grows = (growth.horizon > growth.last) | (growth.ignored & ~np.isnan(growth.last))
    if not grows.any():
        return None
    stand_ins = np.full(len(grows), np.nan)
    stand_ins[grows] = np.nanmedian(training.cells.amounts[:, grows], axis=0)
    rows = sample(len(training.counts), _ROWS_TRIED)
    cells, offset = training.cells.take(rows), training.offset
    timeless = cells._replace(amounts=np.where(grows, stand_ins, cells.amounts))
    offset, ordinary = None if offset is None else offset[rows], np.zeros(len(rows))
    before, after = (
        predictor.predict(NewRows(cells=each, strangeness=ordinary, offset=offset))
        for each in (cells, timeless)
    )
    if training.classes is None:
        noise = predictor.tuning["loss"].iloc[0] ** 2
    else:
        before, after = np.exp(before), np.exp(after)
        noise = np.mean(before * (1 - before))
    by_chance = _STANDARD_ERRORS**2 * noise / len(training.counts)
    return stand_ins if np.mean((after - before) ** 2) <= by_chance else None


def with_stand_ins(cells: Cells, growth: Growth, stand_ins: FloatArray) -> Cells:
    """The cells with `stand_ins` for the values that are merely later than training."""
    is_later = (cells.amounts > growth.last) & (growth.ignored | (cells.amounts <= growth.horizon))
    return cells._replace(amounts=np.where(is_later, stand_ins, cells.amounts))
