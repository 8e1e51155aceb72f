"""A model's best fit to the labellings of fixed points: the reference of Fogel and Feder's eq. 5.

With n points and K labels, a table over all labellings has K**n rows. The first point's label
varies slowest, so reshaping to (K**t, K, -1) puts point t's label on the middle axis.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy
from sklearn.utils import check_array

from pnml._core.arrays import FloatArray, IntArray
from pnml._learners.batching import checked_refits
from pnml._learners.classifier import PNMLClassifier
from pnml.models._base import Model, TrainingSet
from pnml.models._multinomial import Multinomial
from pnml.models._threshold import Threshold
from pnml.theory import _checks
from pnml.theory._finite_class import FiniteClass, feature_values, leaders

MOST_LABELLINGS = 2**18
MOST_REFITS = 2**13
MOST_LIKELIHOODS = 2**28  # labellings times hypotheses


class Fits(NamedTuple):
    """For each labelling, its best log-likelihood and the fit's probability of each label in it.

    Where fits tie, the probabilities are their mean, and multiply to more than the likelihood.
    """

    log_likelihood: FloatArray
    own: FloatArray


@dataclass(frozen=True, eq=False)
class Sequences:
    """A model, the points, and how many labels each point may take."""

    model: Any
    X: FloatArray
    n_classes: int

    @classmethod
    def checked(
        cls, model: Any, X: ArrayLike, n_classes: int | None, y: ArrayLike | None = None
    ) -> Self:
        points = check_array(X, ensure_2d=False, dtype=np.float64, input_name="X")
        points = points.reshape(len(points), -1)
        if n_classes is not None:
            n_classes = _checks.whole_number(n_classes, "n_classes", least=2)
        if isinstance(model, FiniteClass):
            in_table = model._checked_table().shape[2]
            if n_classes not in (None, in_table):
                raise ValueError(f"n_classes is {n_classes}, but the table has {in_table} labels.")
            n_classes = in_table
        if n_classes is None:
            n_classes = 2 if y is None else _checks.number_of_labels(y)
        sequences = cls(model, points, n_classes)
        sequences._check_model()
        return sequences

    def labels(self, y: ArrayLike) -> IntArray:
        return _checks.labels(y, len(self.X), self.n_classes)

    def classifier(self) -> PNMLClassifier:
        return PNMLClassifier(self.model, classes=np.arange(self.n_classes))

    def fit_all(self) -> Fits:
        """The fits to every labelling. Too many are refused before any work."""
        n_points, model = len(self.X), self.model
        limit, width = MOST_LABELLINGS, n_points * self.n_classes
        if isinstance(model, FiniteClass):
            n_hypotheses = len(model._checked_table())
            limit, width = min(limit, MOST_LIKELIHOODS // n_hypotheses), width + n_hypotheses
        elif not isinstance(model, Threshold | Multinomial):
            limit = MOST_REFITS
        if self.n_classes ** min(n_points, 64) > limit:
            most = int(np.log2(max(limit, 1)) / np.log2(self.n_classes) + 1e-9)
            raise ValueError(
                f"{n_points} points have {self.n_classes}^{n_points} labellings, too many to go "
                f"through. The limit for this {type(model).__name__} is {limit:,}, which is "
                f"{most} points."
            )
        labellings = np.indices((self.n_classes,) * n_points, np.int32).reshape(n_points, -1).T
        step = max(1, 2**20 // width)
        parts = [self.fit(labellings[at : at + step]) for at in range(0, len(labellings), step)]
        return Fits(*map(np.concatenate, zip(*parts, strict=True)))

    def fit(self, labellings: IntArray) -> Fits:
        """The fits to an array of shape (labellings, points)."""
        if isinstance(self.model, FiniteClass):
            table = self.model._checked_table()
            return _table_fits(table[:, feature_values(table, self.X)], labellings)
        if isinstance(self.model, Multinomial):
            return _cut_fits(np.zeros(len(self.X)), labellings, self.n_classes)
        if isinstance(self.model, Threshold):
            column = self.model._checked_column(self._training(labellings[0]))
            return _cut_fits(self.X[:, column], labellings, self.n_classes)
        model = self._model()
        log_own = np.array([self._refit(model, y) for y in labellings])
        return Fits(log_own.sum(axis=1), np.exp(log_own))

    def _model(self) -> Model:
        return self.classifier()._resolved_model()

    def _check_model(self) -> None:
        model = self._model()
        try:
            model._check_train_weight(np.inf)
        except ValueError:
            raise ValueError(
                f"The reference is a model's single best fit, and {model!r} has none: it "
                "stands for a set of fits."
            ) from None
        if (
            self.n_classes > 2
            and not self.classifier().__sklearn_tags__().classifier_tags.multi_class
        ):
            raise ValueError(f"{model!r} takes two labels, not {self.n_classes}.")

    def _training(self, y: IntArray) -> TrainingSet:
        classes = np.arange(self.n_classes)
        return TrainingSet(X=self.X, y=y.astype(np.intp), weights=np.ones(len(y)), classes=classes)

    def _refit(self, model: Model, y: IntArray) -> FloatArray:
        try:
            refits = model.make_genie(self._training(y)).refit(self.X, np.inf)
            checked_refits(refits, (len(y), self.n_classes))
        except ValueError as error:
            shown = np.array2string(y, threshold=20)
            raise ValueError(f"{model!r} could not be fitted to labels {shown}: {error}") from error
        return refits.log_genie[np.arange(len(y)), y]


def _table_fits(table: FloatArray, labellings: IntArray) -> Fits:
    """Try every hypothesis of a table of shape (hypotheses, points, labels)."""
    scores = np.zeros((len(table), len(labellings)))
    with np.errstate(divide="ignore"):
        for point, y in enumerate(labellings.T):
            scores += np.log(table[:, point])[:, y]
    best = leaders(scores) & (scores > -np.inf)
    means = np.tensordot(best / np.maximum(best.sum(axis=0), 1), table, axes=(0, 0))
    return Fits(scores.max(axis=0), np.take_along_axis(means, labellings[..., None], 2)[..., 0])


def _cut_fits(x: FloatArray, labellings: IntArray, n_classes: int) -> Fits:
    """Try every cut of `x`. Cut j has the first j distinct values on its left."""
    values, places = np.unique(x, return_inverse=True)
    rows = np.arange(len(labellings))[:, None]
    counts = np.zeros((len(values) + 1, len(labellings), n_classes))
    np.add.at(counts, (places + 1, rows, labellings), 1)
    left = counts.cumsum(axis=0)
    sides = np.stack([left, left[-1] - left])
    shares = sides / np.maximum(sides.sum(axis=-1, keepdims=True), 1)
    scores = xlogy(sides, shares).sum(axis=(0, -1))
    best = leaders(scores)
    on_left, on_right = (shares * (best / best.sum(axis=0))[..., None]).cumsum(axis=1)
    means = on_right[:-1] + (on_left[-1] - on_left[:-1])
    return Fits(scores.max(axis=0), means[places, rows, labellings])
