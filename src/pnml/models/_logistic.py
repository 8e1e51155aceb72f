"""Logistic and softmax regression."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
from sklearn.utils import check_scalar

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml._solvers.logistic.base_fit import BaseFit, fit_logistic
from pnml._solvers.logistic.conformal import conformal_sets
from pnml._solvers.logistic.rows import RowModels, left_out_rows, new_rows
from pnml._solvers.logistic.softmax import log_probabilities, of_labels
from pnml._solvers.logistic.solver import Pairs, solve_pairs
from pnml._solvers.logistic.sparse_product import LANES
from pnml.models._base import Genie, Model, Refits, TrainingSet

# Below this reach, the proof settles most pairs without a pass.
_PROVABLE_REACH = 0.2


class Logistic(Model):
    """Logistic regression, or a softmax for three or more classes, with a ridge penalty.

    The objective is that of scikit-learn's ``LogisticRegression``. The penalty depends on the
    units of the columns, so standardise them unless they are comparable. Sparse input is accepted.

    Parameters
    ----------
    C : float, default=1.0
        Inverse strength of the penalty. Infinity means none, and fails on separated data.
    tol : float, default=1e-4
        How far each genie probability may lie from that of an exact refit. Regret is also kept
        within 1% of its value, however small that is.
    fit_intercept : bool, default=True
        Whether to add an unpenalised intercept.
    """

    accepts_sparse: ClassVar[bool] = True

    def __init__(self, C: float = 1.0, *, tol: float = 1e-4, fit_intercept: bool = True) -> None:
        self.C = C
        self.tol = tol
        self.fit_intercept = fit_intercept

    def make_genie(self, training: TrainingSet) -> "LogisticGenie":
        """Fit the training rows once, and factor the curvature that all refits start from."""
        check_positive(self.C, "C")
        check_positive(self.tol, "tol")
        check_scalar(self.fit_intercept, "fit_intercept", (bool, np.bool_))
        fit = fit_logistic(
            training.X,
            training.y,
            training.weights,
            len(training.classes),
            float(self.C),
            bool(self.fit_intercept),
        )
        return LogisticGenie(fit, min(float(self.tol), 0.1))


def check_positive(value: float, name: str) -> None:
    """Refuse all but a number above 0, which may be infinite."""
    check_scalar(value, name, Real)
    if not value > 0:
        raise ValueError(f"{name} must be positive; got {value}.")


@dataclass(frozen=True, eq=False)
class LogisticGenie(Genie):
    fit: BaseFit
    tol: float

    def refit(self, X: Rows, train_weight: float) -> Refits:
        features, free = self._features(X, train_weight)
        if np.isinf(train_weight):
            if not np.isfinite(features).all():
                raise ValueError("A row holds values too large to compute with. Check its units.")
            return Refits(log_probabilities(features @ self.fit.parameters.T))
        if not free.any():
            return self._refit_rows(new_rows(self.fit, features), train_weight)
        refits = self._certain(features.any(axis=1) | free)
        if not free.all():
            found = self._refit_rows(new_rows(self.fit, features[~free]), train_weight)
            assert refits.converged is not None
            refits.log_genie[~free], refits.converged[~free] = found.log_genie, found.converged
        return refits

    def refit_left_out(self, rows: IntArray, train_weight: float) -> Refits:
        if train_weight == 0:
            return self._certain(abs(self.fit.objective.features[rows]).sum(axis=1) > 0)
        models = left_out_rows(self.fit, rows)
        if np.isfinite(train_weight):
            return self._refit_rows(models, train_weight)
        # With no weight on the row, one refit serves every label.
        pairs = Pairs.every_label(len(rows), 1, 0.0)
        distance = 4 * self.tol / np.maximum(models.spreads, 1e-300)
        refits = solve_pairs(self.fit, models, pairs, distance=distance)
        converged = np.repeat(refits.converged[:, None], self.fit.objective.n_classes, axis=1)
        return Refits(log_probabilities(refits.logits), converged)

    def conformal_set(self, X: Rows, significance: float, per_class: bool) -> BoolArray:
        features, free = self._features(X, 1.0)
        sets = np.ones((len(features), self.fit.objective.n_classes), dtype=bool)
        if not free.all():
            rows = new_rows(self.fit, features[~free])
            sets[~free] = conformal_sets(self.fit, rows, significance, per_class)
        return sets

    def _rows_per_slice(self, memory: int) -> int:
        objective, size = self.fit.objective, self.fit.parameters.size
        row_bytes = 8 * (3 * objective.n_classes * (size + 16) + 3 * self.fit.basis.n_columns)
        pass_flops = 4 * objective.features.size * objective.n_classes**2
        if self.fit.is_exact and self.fit.reach < _PROVABLE_REACH:
            pass_flops //= 16  # few pairs need a pass, and they should share it
        # Slices of about a second keep a progress bar moving, and beyond 32 MB none is faster.
        length = min(2**25 // row_bytes, 2 * 10**10 // pass_flops)
        worth_a_pass = -(-LANES // (objective.n_classes - 1) ** 2)
        return max(1, min(memory // 2 // row_bytes, max(length, worth_a_pass)))

    def _features(self, X: Rows, train_weight: float) -> tuple[FloatArray, BoolArray]:
        """The rows' features, and which rows' refits give any label a probability of 1.

        At a refit, (1 - genie) * |features| / train_weight balances the gradient of G, which is
        bounded. So a row far enough away needs no solving.
        """
        objective = self.fit.objective
        with np.errstate(all="ignore"):
            features, unrestrained = self.fit.basis.features(X)
            lengths = np.sqrt(np.vecdot(features, features))
            total = train_weight * (train_weight * objective.weights.sum() + 1)
            resistance = objective.n_classes * self.fit.basis.stretch * np.sqrt(total)
            return features, unrestrained | ~(lengths * self.tol < 10 * resistance)

    def _certain(self, movable: BoolArray) -> Refits:
        """Refits that give every label probability 1, except to a row whose features are all 0."""
        n_classes = self.fit.objective.n_classes
        log_genie = np.where(movable, 0.0, -np.log(n_classes))[:, None].repeat(n_classes, axis=1)
        return Refits(log_genie, np.ones(log_genie.shape, dtype=bool))

    def _refit_rows(self, rows: RowModels, train_weight: float) -> Refits:
        shape = len(rows.features), self.fit.objective.n_classes
        pairs = Pairs.every_label(*shape, 1 / train_weight)
        refits = solve_pairs(self.fit, rows, pairs, tol=self.tol)
        log_genie = of_labels(log_probabilities(refits.logits), pairs.labels)
        return Refits(log_genie.reshape(shape), refits.converged.reshape(shape))
