"""Any scikit-learn classifier as the model: pALG, eq. 23 of Fogel and Feder."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from pnml._core.arrays import BoolArray, FloatArray, IntArray, Rows
from pnml._core.rows import append_row, symmetric_order, take
from pnml.models._algorithm import Algorithm, AlgorithmFit, final_step
from pnml.models._base import Genie, Model, Refits, TrainingSet
from pnml.models._regression import RegressionModel

_FROZEN = (
    "A FrozenEstimator ignores refits, so its regret would be 0 everywhere. Pass the estimator "
    "itself, or calibrate its scores with pnml.models.Isotonic."
)


class Wrapped(Model):
    """What `PNMLClassifier` puts around an estimator that is not a `Model`."""

    _takes_raw_rows = True
    _saturation_remedy = (
        "Regularise the estimator: raise min_samples_leaf or limit the depth of its trees, use "
        "more neighbours with uniform weights, or strengthen the penalty."
    )

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __repr__(self) -> str:
        return repr(self.estimator)

    def make_genie(self, training: TrainingSet) -> Genie:
        self._check_estimator()
        if (training.weights != 1).any():
            self._require_weights("sample_weight is passed on to the estimator")
        algorithm = Algorithm(self.estimator)
        plain_fit = algorithm.fit(training)
        if algorithm.holds_frozen_classifier:
            # A calibrator around one still learns from the labels. A vote among them does not.
            relabelled = algorithm.fit(
                replace(training, y=(training.y + 1) % len(training.classes))
            )
            if np.array_equal(relabelled.proba(training.X), plain_fit.proba(training.X)):
                raise ValueError(_FROZEN)
        return WrappedGenie(algorithm, training, plain_fit)

    def _check_estimator(self) -> None:
        estimator = self.estimator
        if isinstance(estimator, RegressionModel):
            raise TypeError(f"{estimator!r} predicts numbers, not labels. Use PNMLRegressor.")
        if _is_estimator(estimator) and isinstance(final := final_step(estimator)[0], Model):
            raise TypeError(
                f"{final!r} cannot stand inside a Pipeline or search by itself. Put "
                f"PNMLClassifier({final!r}) there, fit the whole, and pass it to pnml.assess."
            )
        if not _is_estimator(estimator) or not is_classifier(estimator):
            raise TypeError(
                "model must be an instance of a class from pnml.models for classification, or of "
                f"a scikit-learn classifier, not {estimator!r}."
            )
        if isinstance(final_step(estimator)[0], FrozenEstimator):
            raise ValueError(_FROZEN)
        if not hasattr(estimator, "predict_proba"):
            raise TypeError(
                f"{estimator!r} has no predict_proba, and pNML is built on probabilities. "
                "Wrap it in sklearn.calibration.CalibratedClassifierCV."
            )

    def _check_train_weight(self, train_weight: float) -> None:
        if train_weight not in (0, 1, np.inf):
            self._require_weights(
                f"train_weight={train_weight:g} (unlike 0, 1 and infinity) works by giving the "
                "new row a sample weight"
            )

    def _require_weights(self, reason: str) -> None:
        final = final_step(self.estimator)[0]
        # Voting and stacking pass weights on, and refuse for a member that takes none.
        if not (has_fit_parameter(final, "sample_weight") or hasattr(final, "named_estimators")):
            raise ValueError(f"{reason}, but {type(final).__name__}.fit takes no sample_weight.")

    def _amend_tags(self, tags: Any) -> None:
        if not _is_estimator(self.estimator):
            return  # fit says what is wrong
        own = get_tags(self.estimator)
        tags.input_tags = own.input_tags
        if own.classifier_tags is not None:
            tags.classifier_tags = replace(own.classifier_tags, multi_label=False)


@dataclass(frozen=True, eq=False)
class WrappedGenie(Genie):
    """Runs the whole algorithm again for each row and label."""

    _workers = "processes"
    _costly = True

    algorithm: Algorithm
    training: TrainingSet
    plain_fit: AlgorithmFit

    def refit(self, X: Rows, train_weight: float) -> Refits:
        if train_weight == np.inf:
            genie = self.plain_fit.proba(X)
            return _refits(genie, np.full(genie.shape, self.plain_fit.converged))
        rows = (take(X, slice(row, row + 1)) for row in range(X.shape[0]))
        results = [self._refit_row(self.training, row, train_weight) for row in rows]
        return _refits(*map(np.array, zip(*results, strict=True)))

    def refit_left_out(self, rows: IntArray, train_weight: float) -> Refits:
        everyone, results = np.arange(len(self.training.y)), []
        for row in rows:
            rest = self.training._subset(np.delete(everyone, row))
            left_out = take(self.training.X, slice(row, row + 1))
            results.append(self._refit_row(rest, left_out, train_weight))
        return _refits(*map(np.array, zip(*results, strict=True)))

    def conformal_set(self, X: Rows, significance: float, per_class: bool) -> BoolArray:
        training = self.training
        if (training.weights != 1).any():
            # Real copies: a scaler or a bootstrap would not treat a weight as repeated rows.
            copies = np.repeat(np.arange(len(training.y)), training.weights.astype(np.intp))
            training = replace(training._subset(copies), weights=np.ones(len(copies)))
        sets = np.empty((X.shape[0], len(training.classes)), dtype=bool)
        for row in range(X.shape[0]):
            for label, data in enumerate(_labellings(training, take(X, slice(row, row + 1)), 1.0)):
                # Under one seed the last place is special: a bootstrap always draws it equally
                # often. The guarantee needs the new row to be treated like any other.
                shuffled = data._subset(symmetric_order(data.X, data.y))
                proba = self.algorithm.fit(shuffled).proba(data.X)
                fit = proba[np.arange(len(data.y)), data.y]
                peers = fit[data.y == label] if per_class else fit
                # Equal rows can differ by rounding in the log-odds, and must still count as ties.
                limit = fit[-1] * (1 + 1e-15 + 1e-12 * (1 - fit[-1]))
                sets[row, label] = np.mean(peers <= limit) > significance
        return sets

    def _memorises(self) -> bool:
        """Whether giving a typical row a wrong label raises that label's probability by over half.

        A full tree raises it by 1, and a forest of them by the 63% of trees that draw the row.
        """
        training = self.training
        rows = np.random.default_rng(0).permutation(len(training.y))[:5]
        # Rows share a fit if they are too few, among all, to sway one another.
        groups = np.array_split(rows, -(-len(rows) // max(1, len(training.y) // 20)))
        rises: list[float] = []
        for group in groups:
            wrong = training.y.copy()
            wrong[group] = (wrong[group] + 1) % len(training.classes)
            try:
                misled = self.algorithm.fit(replace(training, y=wrong))
            except ValueError:
                return False  # the change left a class too small for this estimator
            X = take(training.X, group)
            rise = misled.proba(X) - self.plain_fit.proba(X)
            rises.extend(rise[np.arange(len(group)), wrong[group]])
        return bool(np.median(rises) > 0.5)

    def _rows_per_slice(self, memory: int) -> int:
        return 4  # a slice is one step of the progress bar, and one task for a worker

    def _refit_row(
        self, training: TrainingSet, row: Rows, train_weight: float
    ) -> tuple[FloatArray, BoolArray]:
        genie = np.ones(len(training.classes))
        converged = np.ones(len(training.classes), dtype=bool)
        if train_weight == np.inf:
            fit = self.algorithm.fit(training)
            genie[:], converged[:] = fit.proba(row)[0], fit.converged
        elif train_weight > 0:
            for label, data in enumerate(_labellings(training, row, 1 / train_weight)):
                fit = self.algorithm.fit(data)
                genie[label] = fit.proba(take(data.X, slice(-1, None)))[0, label]
                converged[label] = fit.converged
        return genie, converged


def _labellings(training: TrainingSet, row: Rows, weight: float) -> Iterator[TrainingSet]:
    """The training set with `row` at its end, under each label in turn."""
    X, weights = append_row(training.X, row), np.append(training.weights, weight)
    for label in range(len(training.classes)):
        yield replace(training, X=X, y=np.append(training.y, label), weights=weights)


def _refits(genie: FloatArray, converged: BoolArray) -> Refits:
    with np.errstate(divide="ignore"):
        return Refits(np.log(genie), converged)


def _is_estimator(candidate: Any) -> bool:
    return hasattr(candidate, "__sklearn_tags__") and not isinstance(candidate, type)
