"""Poisson regression for counts."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.counts import checked_counts
from pnml._core.refits import Refits
from pnml._likelihoods.poisson import TruncatedPoisson
from pnml._solvers.glm.fit import fit_glm
from pnml._solvers.glm.newton import SeparationError
from pnml._solvers.glm.path import PathSolver
from pnml.models._base import Genie
from pnml.models._regression import RegressionModel, RegressionSet, is_positive

# An assessment holds a probability for every row and count.
_MOST_COUNT = 100_000


class Poisson(RegressionModel):
    """Poisson regression with a ridge penalty, for a target that counts events.

    The logarithm of a row's rate is linear in its columns, with an unpenalised intercept. The fit
    minimises the summed negative log-likelihood plus ``alpha * |w|^2 / 2``. The penalty depends on
    the units of the columns, so standardise them, but not the exposure.

    Counts need a limit. At a row beyond the training rows, a refit can follow any large count y
    and give it a probability near ``1 / sqrt(2 pi y)``. Those do not sum, so pNML would not exist.
    The model is therefore the Poisson distribution truncated to the counts up to `max_count`.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty, or 0 for none. scikit-learn's ``PoissonRegressor`` averages the loss, so its
        alpha is this one over the number of rows.
    max_count : int, default=None
        The largest count that the model allows, at most 100,000. None takes twice the largest
        training count plus 10, and warns about rows whose expected count comes near that.
    exposure : str or int, default=None
        The name or position of a column of positive numbers to which the expected count is
        proportional, such as the years that a policy ran. It gets no coefficient.

    Examples
    --------
    >>> import pandas as pd
    >>> from pnml import PNMLRegressor
    >>> from pnml.models import Poisson
    >>> policies = pd.DataFrame({"urban": [0, 0, 0, 1, 1, 1], "years": [2, 5, 9, 1, 4, 6]})
    >>> model = PNMLRegressor(Poisson(exposure="years")).fit(policies, [0, 2, 3, 1, 5, 6])
    >>> model.assess(pd.DataFrame({"urban": [0, 1], "years": [3, 3]})).interval()
    array([[0., 4.],
           [0., 8.]])
    """

    def __init__(
        self, alpha: float = 1.0, *, max_count: int | None = None, exposure: str | int | None = None
    ) -> None:
        self.alpha = alpha
        self.max_count = max_count
        self.exposure = exposure

    def make_genie(self, training: RegressionSet) -> "PoissonGenie":
        """Fit the training rows once, and factor the curvature that all refits start from."""
        if not (is_positive(self.alpha) or (np.ndim(self.alpha) == 0 and self.alpha == 0)):
            raise ValueError(f"alpha must be a finite number from 0 up, not {self.alpha!r}.")
        counts, column = checked_counts(training.y), self._exposure_column(training)
        likelihood = TruncatedPoisson(self._limit(counts.max()))
        X, offsets = _split(training.X, column)
        C = 1 / self.alpha if self.alpha else np.inf
        try:
            fit = fit_glm(
                likelihood, X, counts.astype(np.intp), training.weights, C=C, offsets=offsets
            )
        except SeparationError:
            raise ValueError(
                "With alpha=0 no best fit exists: some combination of columns picks out rows whose "
                "counts are all 0, or all max_count. Use an alpha above 0."
            ) from None
        return PoissonGenie(PathSolver(fit), column)

    def _limit(self, largest: float) -> int:
        if largest > _MOST_COUNT:
            raise ValueError(
                f"y holds the count {largest:,.0f}, but Poisson takes counts up to "
                f"{_MOST_COUNT:,}. Use Linear on the logarithm of counts this large."
            )
        if self.max_count is None:  # a saved model chooses again, so this rule cannot change
            return min(2 * int(largest) + 10, _MOST_COUNT)
        check_scalar(self.max_count, "max_count", Integral, min_val=1, max_val=_MOST_COUNT)
        if largest > self.max_count:
            raise ValueError(f"y holds the count {largest:.0f}, above max_count={self.max_count}.")
        return int(self.max_count)

    def _exposure_column(self, training: RegressionSet) -> int | None:
        wanted: Any = self.exposure
        names, width = training.feature_names, training.X.shape[1]
        if wanted is None:
            return None
        if isinstance(wanted, Integral) and not isinstance(wanted, bool):
            if not -width <= int(wanted) < width:
                raise ValueError(f"exposure={wanted} is no position among {width} columns.")
            return int(wanted)
        if not isinstance(wanted, str):
            raise ValueError(f"exposure must be the name or position of a column: {wanted!r:.60}.")
        if names is None:
            raise ValueError(
                f"exposure={wanted!r} names a column, but X has no column names. Give a data "
                "frame, or the column's position."
            )
        if wanted not in names:
            raise ValueError(f"exposure={wanted!r} is not among the columns {names.tolist()}.")
        return int(np.flatnonzero(names == wanted)[0])


def _split(X: FloatArray, exposure: int | None) -> tuple[FloatArray, FloatArray]:
    """The rows with zeros in place of the exposure, and its logarithm as their offsets."""
    X, offsets = np.array(X, dtype=np.float64), np.zeros((len(X), 1))
    if exposure is not None:
        if (least := X[:, exposure].min()) <= 0:
            raise ValueError(
                f"The exposure column holds {least:g}, but an exposure must be above 0. Leave out "
                "rows with no exposure, and do not standardise that column."
            )
        offsets[:, 0], X[:, exposure] = np.log(X[:, exposure]), 0.0
    return X, offsets


@dataclass(frozen=True, eq=False)
class PoissonGenie(Genie):
    """A genie whose labels are the counts from 0 up."""

    solver: PathSolver
    exposure: int | None

    @property
    def max_count(self) -> int:
        return self.solver.fit.likelihood.n_labels - 1

    def refit(self, X: FloatArray, train_weight: float) -> Refits:
        X, offsets = _split(X, self.exposure)
        return self.solver.refit(X, train_weight, offsets)

    def refit_left_out(self, rows: IntArray, train_weight: float) -> Refits:
        return self.solver.refit_left_out(rows, train_weight)

    def conformal_interval(self, X: FloatArray, significance: float) -> FloatArray:
        return self.solver.conformal_interval(*_split(X, self.exposure), significance)

    def log_rates(self, X: FloatArray) -> FloatArray:
        """The logarithm of each row's expected count under the plain fit, were there no limit."""
        return self.solver.fit.predict_logits(*_split(X, self.exposure))[:, 0]

    def coefficients(self) -> tuple[FloatArray, float]:
        weights, intercepts = self.solver.fit.coefficients()
        return weights[0], float(intercepts[0])

    def _without(self, rows: IntArray) -> "PoissonGenie":
        return replace(self, solver=self.solver.without(rows))

    def _rows_per_slice(self, memory: int) -> int:
        table_bytes = 8 * 16 * (self.max_count + 1)
        return max(
            1, min(self.solver.rows_per_slice(memory), min(memory, 2**26) // table_bytes, 256)
        )
