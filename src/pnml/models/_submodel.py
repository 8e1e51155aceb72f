"""NML over a finite set of fitted classifiers."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import reduce
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.parallel import Parallel, delayed

from pnml._core.arrays import IntArray, LabelArray, Rows
from pnml._core.region import RegionRefits
from pnml.models._algorithm import AlgorithmFit
from pnml.models._base import Genie, Model, TrainingSet
from pnml.models._wrapped import Wrapped, WrappedGenie


class Submodel(Model):
    """NML over bootstrap refits of any classifier, or over classifiers that are already fitted.

    Each label gets the largest probability that any member gives it, so the regret is the maximal
    leakage of the set (Rosas, Mediano and Gastpar). Nothing is refitted for a new row.
    Assessments are `pnml.RegionAssessment`. Their error bounds hold at a row if no label's true
    probability exceeds its largest among the members, which a bootstrap does not promise.

    Parameters
    ----------
    estimator : classifier, or list of fitted classifiers
        Anything with ``predict_proba``, a Pipeline included. One estimator is fitted to the
        training rows, and to `n_refits` resamples of them. The members of a list are used as they
        are, and survive `sklearn.base.clone`; the training rows then only name the classes.
    n_refits : int, default=50
        The number of bootstrap resamples. A class that a resample misses gets one row back.
    random_state : int, RandomState or None, default=0
        Seed of the resampling.
    n_jobs : int, default=None
        Workers that share the bootstrap fits, as in joblib.
    """

    _takes_raw_rows = True
    _saturation_remedy = None

    def __init__(
        self,
        estimator: Any,
        *,
        n_refits: int = 50,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_refits = n_refits
        self.random_state = random_state
        self.n_jobs = n_jobs

    def make_genie(self, training: TrainingSet) -> "SubmodelGenie":
        """Fit the members, or check those that were given."""
        if not self._is_given:
            return SubmodelGenie(self._bootstrap(training))
        if not self.estimator:
            raise ValueError("Submodel needs at least one fitted classifier; its list is empty.")
        return SubmodelGenie(tuple(_given(member, training.classes) for member in self.estimator))

    def __sklearn_clone__(self) -> Self:
        duplicate = copy(self)
        # An ordinary clone would strip the given classifiers of their fits.
        duplicate.estimator = copy(self.estimator) if self._is_given else clone(self.estimator)
        duplicate.random_state = clone(self.random_state, safe=False)
        return duplicate

    @property
    def _is_given(self) -> bool:
        return isinstance(self.estimator, list | tuple)

    def _amend_tags(self, tags: Any) -> None:
        members: Sequence[Any] = self.estimator if self._is_given else [self.estimator]
        for member in members[:1]:
            Wrapped(member)._amend_tags(tags)

    def _check_train_weight(self, train_weight: float) -> None:
        if train_weight != 1:
            raise ValueError("A Submodel refits nothing for a new row. Leave train_weight at 1.")

    def _bootstrap(self, training: TrainingSet) -> tuple[AlgorithmFit, ...]:
        check_scalar(self.n_refits, "n_refits", Integral, min_val=1)
        if isinstance(self.estimator, Model):
            raise TypeError(
                f"Submodel takes a scikit-learn classifier, not the pnml model {self.estimator!r}. "
                "For a region of logistic models, use LogisticRegion."
            )
        # The first fit runs here, so that a faulty estimator fails before any worker starts.
        first = _fitted(self.estimator, training)
        rest = Parallel(n_jobs=self.n_jobs)(
            delayed(_fitted)(self.estimator, training._subset(rows))
            for rows in _resamples(training.y, self.n_refits, self.random_state)
        )
        return (first, *rest)


@dataclass(frozen=True, eq=False)
class SubmodelGenie(Genie):
    members: tuple[AlgorithmFit, ...]

    def refit(self, X: Rows, train_weight: float) -> RegionRefits:
        largest = reduce(np.maximum, (member.proba(X) for member in self.members))
        converged = np.full(largest.shape, all(member.converged for member in self.members))
        with np.errstate(divide="ignore"):
            return RegionRefits(np.log(largest), converged, gap=np.zeros_like(largest))


def _fitted(estimator: Any, training: TrainingSet) -> AlgorithmFit:
    genie = Wrapped(estimator).make_genie(training)
    assert isinstance(genie, WrappedGenie)
    return genie.plain_fit


def _resamples(y: IntArray, count: int, random_state: Any) -> Iterator[IntArray]:
    # Not stratified: the share of each class is among the things that the data leave uncertain.
    random = check_random_state(random_state)
    for _ in range(count):
        rows = random.randint(len(y), size=len(y))
        restored = [random.choice(np.flatnonzero(y == label)) for label in np.setdiff1d(y, y[rows])]
        yield np.concatenate([rows, np.array(restored, dtype=rows.dtype)])


def _given(member: Any, classes: LabelArray) -> AlgorithmFit:
    if not hasattr(member, "classes_") or not hasattr(member, "predict_proba"):
        raise ValueError(
            f"Each member of a Submodel's list must be a fitted classifier with predict_proba, "
            f"and {member!r} is not. To fit one estimator to resamples, pass it without a list."
        )
    known, labels = classes.tolist(), np.asarray(member.classes_).tolist()
    if unknown := [label for label in labels if label not in known]:
        raise ValueError(
            f"{member!r} predicts the label {unknown[0]!r}, which is not among {known}. "
            "Name every label in PNMLClassifier's `classes`."
        )
    return AlgorithmFit(member, classes, converged=True)
