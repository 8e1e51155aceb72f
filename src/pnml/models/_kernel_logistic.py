"""Kernel logistic regression: in the dual, or as `Logistic` on coordinates in the kernel's span."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils import check_scalar

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml._core.devices import uses_torch
from pnml._core.threads import one_blas_thread
from pnml._likelihoods.softmax import log_probabilities
from pnml._solvers.dual.fit import fit_dual
from pnml._solvers.dual.goals import Sets
from pnml._solvers.dual.left_out import takes_a_class_along
from pnml._solvers.dual.posterior import Posterior
from pnml._solvers.dual.problem import DualProblem
from pnml._solvers.dual.span import ROUNDING, Span
from pnml.models._base import Genie, Model, Refits, TrainingSet
from pnml.models._glm import GLMGenie, check_positive
from pnml.models._kernel_function import KernelFunction
from pnml.models._logistic import Logistic

# The Gram matrix of this many rows takes 200 MB, and the fit holds several of that size.
_MOST_ROWS = 5000
# Rounding in the Gram matrix moves a genie by about the root of C * ROUNDING * its largest entry.
_MOST_SCALED_C = 1e8
# The dual subtracts numbers of the size of C times the kernel, so it needs a margin below that.
_MOST_DUAL_SCALE = 1e5
# Coordinates are the cheaper form up to this many of them, or up to this share of the rows.
_FEW_COORDINATES, _LOW_RANK = 50, 0.2


class KernelLogistic(Model):
    """Logistic regression in a kernel's feature space, for classes with curved boundaries.

    Refits are exact: the part of a new row that the training rows do not span is kept, so regret
    rises away from the data. It takes up to 5,000 training rows. Standardise the columns.

    Parameters
    ----------
    C : float, default=1.0
        Inverse strength of the penalty on the function's squared norm. It must be finite.
    kernel : {"rbf", "laplacian", "poly", "linear"}, default="rbf"
        As in ``sklearn.metrics.pairwise``.
    gamma : float, default=None
        The scale of the first three kernels. None is one over the number of columns.
    degree : int, default=3
    coef0 : float, default=1.0
        The polynomial kernel is ``(gamma * x'z + coef0) ** degree``.
    tol : float, default=1e-4
        How far each genie probability may lie from that of an exact refit.
    fit_intercept : bool, default=True
        Whether to add an unpenalised intercept.
    device : str, default=None
        A PyTorch device for the refits, such as ``"cuda"``. None or ``"cpu"`` needs no PyTorch.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str = "rbf",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        device: str | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.device = device

    def make_genie(self, training: TrainingSet) -> Genie:
        """Fit the training rows once, and factor the curvature that all refits start from."""
        n_rows, n_columns = training.X.shape
        kernel = KernelFunction.checked(self.kernel, self.gamma, self.degree, self.coef0, n_columns)
        check_positive(self.C, "C")
        check_positive(self.tol, "tol")
        check_scalar(self.fit_intercept, "fit_intercept", (bool, np.bool_))
        if n_rows > _MOST_ROWS:
            raise ValueError(
                f"KernelLogistic takes up to {_MOST_ROWS:,} training rows; got {n_rows:,}. Put "
                "scikit-learn's Nystroem in a Pipeline before PNMLClassifier(Logistic())."
            )
        with np.errstate(over="ignore"):
            largest = float(kernel.diagonal(training.X).max())
        if not self.C * max(largest, ROUNDING) <= _MOST_SCALED_C:
            raise ValueError(
                f"C={self.C:g} times the largest kernel value, {largest:g}, is above "
                f"{_MOST_SCALED_C:g}, where rounding decides the fit. Standardise the columns, "
                "or use a smaller C."
            )
        gram = kernel.between(training.X, training.X)
        problem = DualProblem(
            gram=self.C * gram,
            labels=training.y,
            weights=training.weights,
            n_classes=len(training.classes),
            fit_intercept=bool(self.fit_intercept),
        )
        space, coordinates = Span.of(gram)
        # A device runs the refits of `Logistic`, so there the coordinates are always used.
        if not uses_torch(self.device) and _suits_the_dual(problem, len(space.landmarks)):
            with one_blas_thread():
                posterior = Posterior(fit_dual(problem), min(float(self.tol), 0.1))
            return DualGenie(kernel, float(self.C), training.X, posterior)
        linear = Logistic(
            self.C, tol=self.tol, fit_intercept=self.fit_intercept, device=self.device
        )
        genie = linear.make_genie(replace(training, X=coordinates))
        return SpanGenie(kernel, training.X[space.landmarks], space, genie)


def _suits_the_dual(problem: DualProblem, rank: int) -> bool:
    has_every_class = len(np.unique(problem.labels)) == problem.n_classes
    is_low_rank = rank <= max(_FEW_COORDINATES, _LOW_RANK * len(problem.labels))
    return has_every_class and not is_low_rank and problem.scale <= _MOST_DUAL_SCALE


@dataclass(frozen=True, eq=False)
class DualGenie(Genie):
    kernel: KernelFunction
    C: float
    rows: FloatArray
    posterior: Posterior

    def refit(self, X: Rows, train_weight: float) -> Refits:
        cross, variance = self._kernel_values(X)
        if np.isfinite(train_weight):
            answers = self.posterior.refit(cross, variance, train_weights=[train_weight])
            return answers.refits[train_weight]
        if not np.isfinite(cross).all():
            raise ValueError("A row holds values too large to compute with. Check its units.")
        return Refits(log_probabilities(self.posterior.fit.logits(cross)))

    def refit_left_out(self, rows: IntArray, train_weight: float) -> Refits:
        alone = np.arange(len(self.rows))
        answers = self.posterior.refit_left_out(alone, rows, train_weights=[train_weight])
        return answers.refits[train_weight]

    def conformal_set(self, X: Rows, significance: float, per_class: bool) -> BoolArray:
        answers = self.posterior.refit(*self._kernel_values(X), sets=Sets(significance, per_class))
        assert answers.p_values is not None
        return answers.p_values > significance

    def _without(self, rows: IntArray) -> Genie | None:
        if takes_a_class_along(self.posterior.problem, rows[None])[0]:
            return None
        others = np.delete(self.rows, rows, axis=0)
        return replace(self, rows=others, posterior=self.posterior.without(rows))

    def _rows_per_slice(self, memory: int) -> int:
        n_rows, n_classes = len(self.rows), self.posterior.problem.n_classes
        # Slices of about a second keep a progress bar moving.
        length = max(10**10 // (n_rows * n_classes) ** 2, 256 // n_classes)
        return max(1, min(memory // (32 * n_rows), 2**22 // n_rows, length))

    def _kernel_values(self, X: FloatArray) -> tuple[FloatArray, FloatArray]:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.C * self.kernel.between(X, self.rows), self.C * self.kernel.diagonal(X)


@dataclass(frozen=True, eq=False)
class SpanGenie(Genie):
    kernel: KernelFunction
    landmarks: FloatArray
    span: Span
    linear: GLMGenie

    def refit(self, X: Rows, train_weight: float) -> Refits:
        return self.linear.refit(self._coordinates(X), train_weight)

    def refit_left_out(self, rows: IntArray, train_weight: float) -> Refits:
        return self.linear.refit_left_out(rows, train_weight)

    def conformal_set(self, X: Rows, significance: float, per_class: bool) -> BoolArray:
        return self.linear.conformal_set(self._coordinates(X), significance, per_class)

    def _rows_per_slice(self, memory: int) -> int:
        return self.linear._rows_per_slice(memory)

    def _coordinates(self, X: FloatArray) -> FloatArray:
        with np.errstate(over="ignore", invalid="ignore"):
            cross, variance = self.kernel.between(X, self.landmarks), self.kernel.diagonal(X)
        return self.span.coordinates(cross, variance)
