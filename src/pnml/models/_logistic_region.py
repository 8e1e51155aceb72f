"""NML over a confidence region of logistic parameters."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, log_softmax
from sklearn.utils import check_scalar

from pnml._core.arrays import FloatArray, Rows
from pnml._core.region import RegionRefits
from pnml._likelihoods.softmax import with_reference
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.start import row_models
from pnml._solvers.regions import information
from pnml._solvers.regions.ellipsoid import covariance_with_reference, ellipsoid_suprema
from pnml._solvers.regions.fisher import fisher_bound
from pnml._solvers.regions.likelihood import likelihood_suprema
from pnml._solvers.regions.suprema import Suprema, is_tight
from pnml.models._base import Genie, Model, TrainingSet
from pnml.models._glm import GLMGenie
from pnml.models._logistic import Logistic

Shape = Literal["ball", "ellipsoid", "likelihood"]


class LogisticRegion(Model):
    """NML over the logistic or softmax parameters that the training data leave plausible.

    Each label gets its largest probability over a confidence region around the fit, so the
    regret is the maximal leakage, and bounds the excess error (Rosas, Mediano and Gastpar,
    "Learning, compression, and leakage"). Assessments are `pnml.RegionAssessment`.

    The region holds the true parameters with probability ``1 - delta`` only if the model is
    correct, the sample large and the penalty slight.

    Parameters
    ----------
    C : float, default=inf
        Inverse strength of the ridge penalty, as in `Logistic`. Infinity means none, and fails
        on separated data and on collinear columns.
    shape : {"ellipsoid", "ball", "likelihood"}, default="ellipsoid"
        The Fisher ellipsoid; the least ball around it, which is the paper's region and depends
        on the units of the columns; or the parameters whose likelihood is near the best.
    delta : float, default=0.05
        The chance that the region misses the true parameters.
    radius : float, default=None
        The size of the region, in place of the one that `delta` gives: a distance between
        coefficients for the ball, a number of standard errors for the ellipsoid, and a fall in
        log-likelihood for the likelihood region. 0 is the plain fit.
    berry_esseen : float, default=0.0
        The constant c of Proposition 1. The region is sized for ``delta - c / sqrt(rows)``, to
        allow for a finite sample.
    tol : float, default=1e-7
        The largest gap, in nats, between each reported log-supremum and the true one. Below a
        log-probability of -1 it is relative.
    fit_intercept : bool, default=True
        Whether to add an unpenalised intercept, which is one of the region's parameters.

    Examples
    --------
    >>> from pnml import PNMLClassifier
    >>> from pnml.models import LogisticRegion
    >>> X, y = [[1], [2], [3], [4], [5], [6], [7], [8]] * 25, [0, 0, 1, 0, 1, 0, 1, 1] * 25
    >>> certificates = PNMLClassifier(LogisticRegion()).fit(X, y).assess([[4.5], [8]])
    >>> certificates.sharp_error_bound.round(2)
    array([0.2, 0. ])
    """

    _saturation_remedy = None

    def __init__(
        self,
        C: float = np.inf,
        *,
        shape: Shape = "ellipsoid",
        delta: float = 0.05,
        radius: float | None = None,
        berry_esseen: float = 0.0,
        tol: float = 1e-7,
        fit_intercept: bool = True,
    ) -> None:
        self.C = C
        self.shape = shape
        self.delta = delta
        self.radius = radius
        self.berry_esseen = berry_esseen
        self.tol = tol
        self.fit_intercept = fit_intercept

    def make_genie(self, training: TrainingSet) -> "RegionGenie":
        """Fit the training rows, and size the region around that fit."""
        self._check_parameters()
        centre = Logistic(self.C, tol=self.tol, fit_intercept=self.fit_intercept)
        plain = centre.make_genie(training)
        if len(columns := information.undetermined_columns(plain.fit)):
            listed = ", ".join(map(str, columns[:10])) + (", ..." if len(columns) > 10 else "")
            raise ValueError(
                "The Fisher information is singular, so the region is unbounded: columns at "
                f"positions {listed} are constant or combinations of each other. Drop the "
                "redundant ones (for one-hot columns, one of each group), or use a finite C."
            )
        if not plain.fit.is_exact and (self.shape != "ball" or self.radius is None):
            raise ValueError(
                f"The model has {plain.fit.parameters.size} parameters, too many to hold their "
                'Fisher information. Use fewer columns, or shape="ball" with a radius.'
            )
        return RegionGenie(
            plain=plain,
            training=training,
            shape=self.shape,
            radius=self._radius(plain.fit, training),
            C=float(self.C),
            fit_intercept=bool(self.fit_intercept),
        )

    def _check_train_weight(self, train_weight: float) -> None:
        if train_weight != 1:
            raise ValueError(
                "A region's size takes the place of train_weight. Leave train_weight at 1, and "
                "set delta or radius."
            )

    def _check_training(self, training: TrainingSet) -> None:
        # Such a label's intercept has no finite fit, and its supremum would be 1 at every row.
        absent = np.delete(training.classes, training.y).tolist()
        if absent and self.fit_intercept and self.shape != "likelihood":
            raise ValueError(
                f"The label {absent[0]!r} has no training row, so there is no fit to centre a "
                'region on. Take it out of `classes`, or use shape="likelihood" with a finite C.'
            )

    def _check_parameters(self) -> None:
        if self.shape not in get_args(Shape):
            raise ValueError(f"shape must be one of {get_args(Shape)}, not {self.shape!r}.")
        if not 0 < check_scalar(self.delta, "delta", Real) < 1:
            raise ValueError(f"delta must lie between 0 and 1, such as 0.05, not {self.delta}.")
        sizes = {"berry_esseen": self.berry_esseen, "radius": self.radius or 0.0}
        for name, value in sizes.items():
            if not 0 <= check_scalar(value, name, Real) < np.inf:
                raise ValueError(f"{name} must be finite and at least 0, not {value}.")
        if self.radius is not None and self.berry_esseen:
            raise ValueError("berry_esseen only helps to choose a radius. Give one or the other.")

    def _radius(self, fit: Fit, training: TrainingSet) -> float:
        if self.radius is not None:
            return float(self.radius)
        n_rows = training.weights.sum()
        missed = self.delta - self.berry_esseen / np.sqrt(n_rows)
        if missed <= 0:
            raise ValueError(
                f"With berry_esseen={self.berry_esseen:g} and delta={self.delta:g}, a region needs "
                f"more than {(self.berry_esseen / self.delta) ** 2:.0f} training rows, but there "
                f"are {n_rows:g}. Raise delta or add rows."
            )
        n_parameters = (len(training.classes) - 1) * (training.X.shape[1] + self.fit_intercept)
        quantile = float(chdtri(n_parameters, missed))
        if self.shape == "likelihood":
            return quantile / 2
        variance = information.largest_variance(fit) if self.shape == "ball" else 1.0
        return float(np.sqrt(quantile * variance))


@dataclass(frozen=True, kw_only=True, eq=False)
class RegionGenie(Genie):
    plain: GLMGenie
    training: TrainingSet
    shape: Shape
    radius: float
    C: float
    fit_intercept: bool

    def refit(self, X: Rows, train_weight: float) -> RegionRefits:
        suprema = self._suprema(X)
        return RegionRefits(
            suprema.upper,
            is_tight(suprema.upper, suprema.lower, self.plain.solver.tol),
            gap=suprema.upper - suprema.lower,
            fisher_bound=fisher_bound(suprema),
            radius=np.full(len(X), self.radius),
        )

    def contains(self, coef: ArrayLike, intercept: ArrayLike = 0.0) -> bool:
        """Whether the region holds these parameters, laid out as in scikit-learn."""
        centre = np.column_stack(self.plain.coefficients())
        other = np.column_stack([np.atleast_2d(coef), np.broadcast_to(intercept, len(centre))])
        move = other - centre - (other.mean(axis=0) if len(centre) > 1 else 0.0)
        if self.shape == "ball":
            return bool(np.linalg.norm(move) <= self.radius)

        training, penalty = self.training, np.square(move[:, :-1]).sum() / self.C
        log_proba = log_softmax(self._training_logits(centre), axis=1)
        change = self._training_logits(move)
        if self.shape == "ellipsoid":
            proba = np.exp(log_proba)
            variances = np.vecdot(proba, change**2) - np.vecdot(proba, change) ** 2
            return bool(training.weights @ variances + penalty <= self.radius**2)
        losses = log_proba - log_softmax(log_proba + change, axis=1)
        rise = training.weights @ losses[np.arange(len(losses)), training.y]
        rise += penalty / 2 + np.vdot(centre[:, :-1], move[:, :-1]) / self.C
        return bool(rise <= self.radius)

    def _rows_per_slice(self, memory: int) -> int:
        n_classes = len(self.training.classes)
        rows = self.plain._rows_per_slice(memory)
        # Each label's Newton system is held in a few copies, and is fastest within the cache.
        return max(1, min(rows, min(memory, 2**24) // (64 * n_classes**3)))

    def _suprema(self, X: FloatArray) -> Suprema:
        fit, tol = self.plain.fit, self.plain.solver.tol
        with np.errstate(all="ignore"):
            features, _ = fit.basis.features(X)
        if not max(np.abs(X).max(), np.abs(features).max()) < 1e100:
            raise ValueError("A row holds values too large to compute with. Check its units.")
        logits: FloatArray = features @ fit.parameters.T
        if self.shape == "ball":
            # Two classes share one logit. More have a row of coefficients each.
            n_classes = len(self.training.classes)
            free = np.diag([0.0, 1.0]) if n_classes == 2 else np.eye(n_classes)
            spread = (np.vecdot(X, X) + self.fit_intercept)[:, None, None] * free
        else:
            spread = covariance_with_reference(row_models(fit, features).covariances)
        if self.shape == "likelihood":
            return likelihood_suprema(self.plain.solver, features, spread, self.radius)
        return ellipsoid_suprema(with_reference(logits).T, self.radius**2 * spread, tol=tol)

    def _training_logits(self, coefficients: FloatArray) -> FloatArray:
        logits: FloatArray = self.training.X @ coefficients[:, :-1].T + coefficients[:, -1]
        return with_reference(logits).T if len(coefficients) == 1 else logits
