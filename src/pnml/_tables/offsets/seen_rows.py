"""Telling whether a fitted base was trained on the very rows that are to measure it.

Training drives a model's residuals to cancel along whatever it can fit. On rows that it has not
seen, chance alone keeps their sums away from zero. So sums that are too small give it away.
"""

import numpy as np
from scipy import stats

from pnml._core.arrays import FloatArray
from pnml._features.kernel.sampling import sample
from pnml._features.layout import Cells
from pnml._tables.rows import TrainingRows

_FALSE_ALARM_RATE = 1e-3  # of each of the two tests
_MOST_COLUMNS, _MOST_LEVELS, _ROWS_PER_SUM = 20, 4, 4
_FEWEST_PERFECT_ROWS = 100
_NEARLY_PERFECT, _CLEARLY_IMPERFECT = 0.002, 0.08  # as shares of the rows
_NEIGHBOUR_ROWS = 1000


def looks_seen(training: TrainingRows) -> bool:
    """Whether `training.offset` fits the targets as only a model that has seen them does."""
    assert training.offset is not None
    if training.classes is None:
        residuals = (training.targets - training.offset)[:, None]
        is_wrong = np.abs(residuals[:, 0]) > 0.01 * training.targets.std()
    else:
        is_label = training.targets[:, None] == np.arange(len(training.classes))
        residuals = (is_label - np.exp(training.offset))[:, 1:4]
        is_wrong = training.offset.argmax(axis=1) != training.targets
    straight, stepped = _features(training.cells)
    is_perfect = len(is_wrong) >= _FEWEST_PERFECT_ROWS and is_wrong.mean() <= _NEARLY_PERFECT
    if is_perfect and _neighbours_disagree(straight, training):
        return True
    residuals = residuals * training.counts[:, None]
    return any(_cancel(residuals, each, training) for each in (straight, stepped))


def _cancel(residuals: FloatArray, features: FloatArray, training: TrainingRows) -> bool:
    """The lower tail of the score test, with the variance estimated from the groups' own sums."""
    groups = training.holdout.groups
    n_kept = training.holdout.n_groups // (_ROWS_PER_SUM * residuals.shape[1])
    features = np.column_stack([np.ones(len(features)), features])[:, : max(n_kept, 1)]
    statistic = rank = 0.0
    for column in residuals.T:  # one class at a time, to need no more memory than the features
        sums = np.column_stack([np.bincount(groups, column * each) for each in features.T])
        values, axes = np.linalg.eigh(sums.T @ sums)
        kept = values > 1e-9 * values.max()
        statistic += float(((sums.sum(axis=0) @ axes[:, kept]) ** 2 / values[kept]).sum())
        rank += np.count_nonzero(kept)
    # The classes' residuals are correlated, so their statistics count as one.
    n_outputs = residuals.shape[1]
    return bool(rank and stats.chi2.cdf(statistic / n_outputs, rank / n_outputs) < _FALSE_ALARM_RATE)


def _features(cells: Cells) -> tuple[FloatArray, FloatArray]:
    """What a linear model fits, and what trees fit: standardised columns, and their quarters."""
    straight, stepped = [np.zeros(len(cells.amounts))], []
    for column in cells.amounts.T[:_MOST_COLUMNS]:
        known = column[~np.isnan(column)]
        if len(known) and known.std() > 0:
            straight.append(np.nan_to_num((column - known.mean()) / known.std()))
            stepped += [column > knot for knot in np.unique(np.quantile(known, [0.25, 0.5, 0.75]))]
    for codes in cells.codes.T[:_MOST_COLUMNS]:
        flags = [codes == code for code in np.argsort(-np.bincount(codes))[:_MOST_LEVELS]]
        straight, stepped = straight + flags, stepped + flags
    return np.column_stack(straight), np.column_stack([*stepped, straight[0]])


def _neighbours_disagree(features: FloatArray, training: TrainingRows) -> bool:
    """Whether the table is too noisy for any model to get every row right."""
    rows = sample(len(features), _NEIGHBOUR_ROWS)
    points, targets = features[rows], training.targets[rows]
    distances = np.vecdot(points, points) - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    nearest = targets[distances.argmin(axis=1)]
    if training.classes is None:
        return bool(np.mean((nearest - targets) ** 2) > _CLEARLY_IMPERFECT * targets.var())
    return bool(np.mean(nearest != targets) > _CLEARLY_IMPERFECT)
