"""`TableClassifier` with a given C: one logistic model on the standardised columns."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._core.assessment import Assessment, log_normaliser, normalise
from pnml._core.devices import PerDevice
from pnml._features.layout import Cells
from pnml._features.linear import LinearFeatures
from pnml._learners.classifier import PNMLClassifier
from pnml._tables.assessment import TableAssessment
from pnml._tables.joining import joined
from pnml._tables.predictors.linear_folds import (
    are_independent,
    by_folds,
    counted_in_groups,
    fold_features,
    has_plain_rows,
)
from pnml._tables.predictors.protocol import Coverage
from pnml._tables.predictors.sets import SetRule
from pnml._tables.rows import NewRows, TrainingRows
from pnml.models._logistic import Logistic

_TRAIN_WEIGHTS = (16.0, 4.0, 1.0)
# A finite lambda means more refits for every new row, so it must gain this much on the plain fit.
_WORTHWHILE_NATS = 1.0
_MOST_SCORED_ROWS, _SCORED_AT_ONCE = 2000, 250


@dataclass(frozen=True, eq=False)
class LinearClassifier:
    """`model` gives regret and sets at lambda = 1, and probabilities at `train_weight`."""

    training: TrainingRows
    encoding: LinearFeatures
    model: PNMLClassifier
    train_weight: float
    loss: float

    @property
    def tuning(self) -> pd.DataFrame:
        chosen = {"view": "linear", "C": self.model.model.C, "train_weight": self.train_weight}
        return pd.DataFrame([chosen | {"loss": self.loss, "weight": 1.0}])

    @property
    def penalty(self) -> float:
        return 1 / float(self.model.model.C)

    def features(self, cells: Cells) -> FloatArray:
        return self.encoding.of(cells)

    def parts(self, cells: Cells) -> FloatArray:
        plain = _at(self.model, np.inf)
        return self.encoding.parts(cells, lambda features: _quietly(plain, features).log_proba)

    def predict(self, rows: NewRows) -> FloatArray:
        # Regret costs refits, but it is what shows that C is too large.
        return self.assess(rows, None).log_proba

    def assess(self, rows: NewRows, coverage: Coverage | None) -> TableAssessment:
        features = self.encoding.of(rows.cells)
        model = self.model if rows.device is None else self._on_devices[rows.device]
        tuned = at_one = model.assess(features)
        if self.train_weight != 1:
            tuned = _quietly(_at(model, self.train_weight), features)
        sets = None if coverage is None else self._sets(model, features, tuned, coverage)
        return counted_in_groups(TableAssessment._of(at_one, tuned, sets), self.training)

    def assess_left_out(
        self, strangeness: FloatArray, coverage: Coverage | None
    ) -> TableAssessment:
        training, tuned = self.training, self._left_out

        def regret(rest: IntArray, held: IntArray) -> Assessment:
            known, new, weight = fold_features(training, rest, held)
            return _quietly(self._fit(known, rest, weight), new)

        def sets(rest: IntArray, held: IntArray) -> BoolArray:
            assert coverage is not None
            model, part = self._fit(self._features[rest], rest), joined([tuned], held)
            return self._sets(model, self._features[held], part, coverage)

        found = None if coverage is None else by_folds(training, sets)
        whole = TableAssessment._of(by_folds(training, regret), tuned, found)
        distinct: TableAssessment = joined([whole], training.positions)
        return counted_in_groups(distinct, training)

    def state(self) -> dict[str, Any]:
        return {"C": self.model.model.C, "train_weight": self.train_weight, "loss": self.loss}

    @property
    def set_rule(self) -> SetRule:
        """A rule that gives about this model's sets. In a long table no row needs leaving out."""
        training = self.training
        if len(training.order) <= _MOST_SCORED_ROWS or not are_independent(training):
            return self._set_rule
        plain = _quietly(_at(self.model, np.inf), self.encoding.of(training.cells))
        return SetRule.of(training, np.arange(len(training.counts)), plain.log_proba)

    @cached_property
    def _on_devices(self) -> PerDevice[PNMLClassifier]:
        return PerDevice(partial(_fitted_on, self.model, self._features, self.training))

    @cached_property
    def _features(self) -> FloatArray:
        return self.encoding.of(self.training.cells)[self.training.order]

    @cached_property
    def _left_out(self) -> Assessment:
        """The probabilities of each of the user's rows, from a fit without its group."""
        if has_plain_rows(self.training):
            model = _at(self.model, self.train_weight)
            return normalise(model._left_out_refits(), model.classes_)

        def held_out(rest: IntArray, held: IntArray) -> Assessment:
            model = _at(self._fit(self._features[rest], rest), self.train_weight)
            return _quietly(model, self._features[held])

        found: Assessment = by_folds(self.training, held_out)
        return found

    @cached_property
    def _set_rule(self) -> SetRule:
        rows = np.flatnonzero(self.training.holdout.validated)
        return SetRule.of(
            self.training, rows, self._left_out.log_proba[self.training.positions[rows]]
        )

    def _sets(
        self, model: PNMLClassifier, features: FloatArray, tuned: Assessment, coverage: Coverage
    ) -> BoolArray:
        if are_independent(self.training):
            return model.predict_set(features, **coverage._asdict())
        # Full conformal sets would compare a new group with groups that the fit has seen.
        return self._set_rule.sets(tuned.log_proba, coverage)

    def _fit(self, features: FloatArray, rows: IntArray, weight: float = 1.0) -> PNMLClassifier:
        labels = self.model.classes_[self.training.targets[self.training.order[rows]]]
        return _logistic(self.model.model.C, self.training).fit(features, labels, weight)

    def _left_out_loss(self) -> float:
        if not are_independent(self.training):
            rule = self._set_rule
            return float(self.training.counts[rule.rows] @ rule.losses)
        codes, loss = self.training.targets[self.training.order], 0.0
        # A class of one row cannot be predicted without it, at any lambda.
        rows = np.flatnonzero(np.bincount(codes)[codes] > 1)
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_SCORED_ROWS])
        for start in range(0, len(rows), _SCORED_AT_ONCE):
            part = rows[start : start + _SCORED_AT_ONCE]
            log_genie = self.model._left_out.refit(part, self.train_weight).log_genie
            loss += (log_normaliser(log_genie) - log_genie[np.arange(len(part)), codes[part]]).sum()
        return float(loss)


def fit(training: TrainingRows, *, C: float, train_weight: float | None) -> LinearClassifier:
    """Fit, and lower lambda from infinity while that lowers the left-out loss, unless given."""
    untuned = restore(training, {"C": C, "train_weight": 1.0, "loss": np.nan})

    def scored(weight: float) -> LinearClassifier:
        trial = replace(untuned, train_weight=float(weight))
        return replace(trial, loss=trial._left_out_loss())

    if train_weight is not None:
        return scored(train_weight)
    plain = best = scored(np.inf)
    for trial in map(scored, _TRAIN_WEIGHTS):
        if trial.loss >= best.loss:
            break
        best = trial
    return best if best.loss < plain.loss - _WORTHWHILE_NATS else plain


def restore(training: TrainingRows, state: dict[str, Any]) -> LinearClassifier:
    assert training.classes is not None
    cells = training.cells.take(training.order)
    encoding, labels = LinearFeatures(cells), training.classes[training.targets[training.order]]
    model = _logistic(state["C"], training).fit(encoding.of(cells), labels)
    return LinearClassifier(training, encoding, model, state["train_weight"], state["loss"])


def _logistic(C: float, training: TrainingRows) -> PNMLClassifier:
    return PNMLClassifier(Logistic(C), classes=training.classes)


def _fitted_on(
    model: PNMLClassifier, features: FloatArray, training: TrainingRows, device: str
) -> PNMLClassifier:
    labels = model.classes_[training.targets[training.order]]
    return _logistic(model.model.C, training).set_params(model__device=device).fit(features, labels)


def _at(model: PNMLClassifier, train_weight: float) -> PNMLClassifier:
    return copy(model).set_params(train_weight=train_weight)


def _quietly(model: PNMLClassifier, features: FloatArray) -> Assessment:
    """`assess` without the warnings, which the refits at lambda = 1 give once for all."""
    return normalise(model._refits(features), model.classes_, train_weight=model.train_weight)
