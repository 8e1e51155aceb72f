"""Telling whether a fitted base was trained on the very rows that are to measure it.

There are two signs. Training makes a model's residuals cancel along whatever it can fit, more
exactly than chance would. And a flexible model bends towards each training row's own target, so
where its answer departs from those for the rows nearby, the target departs even further. On new
rows those departures are mostly noise.
"""

import numpy as np
from scipy import stats

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.kernel.sampling import sample
from pnml._features.layout import Cells
from pnml._tables.rows import TrainingRows

_FALSE_ALARM_RATE = 3e-4  # of each sign
_MOST_ROWS, _N_NEIGHBOURS = 2000, 5
_MOST_COLUMNS, _MOST_LEVELS, _ROWS_PER_SUM = 20, 4, 4
_FEWEST_ROWS = 50
_LEAST_SLOPE = 0.01
# As shares of the targets' variance: no error at all, and too much noise to allow that.
_PERFECT, _NOISY = 1e-4, 0.1


def looks_seen(training: TrainingRows) -> bool:
    """Whether `training.offset` fits the targets as only a model that has seen them does."""
    assert training.offset is not None
    if training.holdout.n_groups < _FEWEST_ROWS:
        return False
    targets, answers = training.targets[:, None], training.offset[:, None]
    if training.classes is not None:
        commonest = np.argsort(-np.bincount(training.targets))[:_MOST_LEVELS]
        targets, answers = 1.0 * (targets == commonest), np.exp(training.offset[:, commonest])
    # Over all classes the residuals sum to 0, so the first class says nothing more.
    residuals = ((targets - answers) * training.counts[:, None])[:, int(targets.shape[1] > 1) :]
    if any(_cancel(residuals, each, training) for each in _features(training.cells)):
        return True
    rows = sample(len(targets), _MOST_ROWS)
    points, groups = _features(training.cells.take(rows))[0], training.holdout.groups[rows]
    distances = np.vecdot(points, points) - 2 * points @ points.T
    distances[groups[:, None] == groups] = np.inf
    nearest = np.argpartition(distances, _N_NEIGHBOURS, axis=1)[:, :_N_NEIGHBOURS]
    return _bends_to_targets(targets[rows], answers[rows], nearest, groups)


def _bends_to_targets(
    targets: FloatArray, answers: FloatArray, nearest: IntArray, groups: IntArray
) -> bool:
    """Regress the residuals on the answers and on their departures, and test the second slope."""
    residuals, variance = targets - answers, targets.var(axis=0).sum()
    if (residuals**2).mean(axis=0).sum() < _PERFECT * variance:
        return bool((targets - targets[nearest].mean(axis=1)).var(axis=0).sum() > _NOISY * variance)
    terms = np.stack([answers - answers.mean(axis=0), answers - answers[nearest].mean(axis=1)])
    influences = np.linalg.pinv(terms.reshape(2, -1).T).reshape(terms.shape)
    residuals -= residuals.mean(axis=0)
    slopes = (influences * residuals).sum(axis=(1, 2))
    errors = (influences[1] * (residuals - np.tensordot(slopes, terms, 1))).sum(axis=1)
    standard_error = np.linalg.norm(np.bincount(groups, errors))
    return bool(slopes[1] > stats.norm.isf(_FALSE_ALARM_RATE) * standard_error + _LEAST_SLOPE)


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
    return bool(
        rank and stats.chi2.cdf(statistic / n_outputs, rank / n_outputs) < _FALSE_ALARM_RATE
    )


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
