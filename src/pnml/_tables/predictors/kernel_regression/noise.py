"""How the size of the noise depends on a row's columns and on its prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import stats

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.kernel.function import TableKernel
from pnml._features.kernel.learning import learn_kernel
from pnml._features.layout import Cells
from pnml._solvers.ridge.moments import Moments, Noise, RidgeFit
from pnml._tables.predictors.kernel_regression.validation import best_alpha, held_out
from pnml._validation.holdout import Holdout

_FALSE_DISCOVERY = 0.05  # the chance of taking some column, if none matters
_MOST_COLUMNS, _N_BINS, _N_STEPS = 6, 5, 5
# One error counts for at most so many times its expected size.
_LARGEST_RATIO = 5.0
# No row's noise is taken to be under this share of the mean, however well its like were fitted.
_LEAST_SCALE = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class NoiseScale:
    """A gamma regression of the errors' sizes on curves of a few columns, with a log link.

    `numeric` and `categorical` are positions in `Cells`. The prediction is a last numeric column.
    """

    numeric: IntArray
    categorical: IntArray
    kernel: TableKernel
    coefficients: FloatArray
    intercept: float
    limits: FloatArray

    @classmethod
    def fit(
        cls, cells: Cells, predictions: FloatArray, errors: FloatArray, groups: IntArray
    ) -> tuple[Self, FloatArray] | None:
        """The model, and each row's scale from a fit without its group. None for even noise."""
        sizes = np.abs(errors) / (np.abs(errors).mean() or 1.0)
        numeric, categorical = _screened(cells, predictions, sizes, groups)
        if not len(numeric) + len(categorical):
            return None
        inputs = _inputs(cells, predictions, numeric, categorical)
        kernel = learn_kernel(inputs, sizes, trust=0.0)
        features, noise = kernel.prepare(inputs).additive, Noise(np.ones(len(sizes)), groups)
        held, logs = held_out(features, noise, Holdout(groups)), np.zeros(len(sizes))
        for _ in range(_N_STEPS):  # of Fisher scoring, whose weights are all equal for this link
            working = logs + np.minimum(sizes * np.exp(-logs), _LARGEST_RATIO) - 1
            alpha, logs[held.rows] = best_alpha(held, working, noise.weights)
            logs = logs.clip(np.log(_LEAST_SCALE), np.log(sizes.max()))
        ridge = RidgeFit.of(Moments.of([(np.column_stack([features, working]), noise)]), alpha)
        model = cls(
            numeric=numeric,
            categorical=categorical,
            kernel=kernel,
            coefficients=ridge.coefficients,
            intercept=float(ridge.level - ridge.centre @ ridge.coefficients),
            limits=np.array([logs.min(), logs.max()]),
        )
        return model, np.exp(logs)

    def of(self, cells: Cells, predictions: FloatArray) -> FloatArray:
        """Each row's noise, as a multiple of the typical row's standard deviation."""
        points = self.kernel.prepare(_inputs(cells, predictions, self.numeric, self.categorical))
        logs = points.additive @ self.coefficients + self.intercept
        scales: FloatArray = np.exp(logs.clip(*self.limits))
        return scales

    def state(self) -> dict[str, Any]:
        return vars(self) | {"kernel": self.kernel.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        fields: dict[str, Any] = state | {"kernel": TableKernel.from_state(state["kernel"])}
        return cls(**fields)


def variance_of_sizes(errors: FloatArray, groups: IntArray) -> float:
    """Each row's share in the variance of a sum of sizes, which grows if groups' rows are alike."""
    signal = _signal(errors)
    return float(max((np.bincount(groups, signal) ** 2).sum(), signal @ signal, 1e-12)) / len(
        signal
    )


def _signal(errors: FloatArray) -> FloatArray:
    """The root of an error's size is nearly Gaussian."""
    roots: FloatArray = np.sqrt(np.abs(errors))
    return roots - float(roots.mean())


def _inputs(
    cells: Cells, predictions: FloatArray, numeric: IntArray, categorical: IntArray
) -> Cells:
    amounts = np.column_stack([cells.amounts, predictions])[:, numeric]
    return Cells(amounts, cells.codes[:, categorical])


def _screened(
    cells: Cells, predictions: FloatArray, sizes: FloatArray, groups: IntArray
) -> tuple[IntArray, IntArray]:
    """The columns between whose fifths, or levels, the errors' sizes differ beyond chance."""
    amounts = np.column_stack([cells.amounts, predictions])
    ranks = stats.rankdata(np.where(np.isnan(amounts), np.inf, amounts), axis=0)
    fifths = np.where(np.isnan(amounts), _N_BINS, (ranks - 0.5) * _N_BINS // len(ranks))
    bins = np.hstack([fifths.astype(np.intp), cells.codes + 1])
    signal, variance = _signal(sizes), variance_of_sizes(sizes, groups)
    statistics, freedom = np.zeros((2, bins.shape[1]))
    for place, column in enumerate(bins.T):
        n_rows = np.bincount(column)
        statistics[place] = (np.bincount(column, signal) ** 2 / np.maximum(n_rows, 1)).sum()
        freedom[place] = max(np.count_nonzero(n_rows) - 1, 1)
    log_chances = stats.chi2.logsf(statistics / variance, freedom) + np.log(len(freedom))
    log_chances[amounts.shape[1] - 1] -= np.log(len(freedom))  # the prediction is no blind guess
    best = np.argsort(log_chances, kind="stable")[:_MOST_COLUMNS]
    chosen = np.sort(best[log_chances[best] < np.log(_FALSE_DISCOVERY)])
    return chosen[chosen < amounts.shape[1]], chosen[chosen >= amounts.shape[1]] - amounts.shape[1]
