"""The user's model as the source of offsets: fitted already, or cross-fitted here."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._core.progress import step
from pnml._features.layout import Cells
from pnml._tables.offsets.user_model import RowForm, is_fitted, numbers, probabilities
from pnml._tables.rows import TrainingRows

_LEAST_FLOOR, _MOST_FLOOR = 1e-7, 0.5
_WORTH_NATS = 2.0  # a change to the user's probabilities must gain this much
_PROBED_ROWS = 50


@dataclass(frozen=True, kw_only=True, eq=False)
class Base:
    """The user's fitted model, which is None from loading until it is given back.

    Attributes
    ----------
    floor : the share of each row's probability that is spread evenly over the classes, so that a
        probability of 0 can be corrected.
    probe, probe_answers : some training rows and the model's answers, by which it is recognised.
    was_saved : whether `model` may be another than the one that was fitted with.
    """

    model: Any
    form: RowForm
    classes: LabelArray | None
    floor: float
    probe: pd.DataFrame
    probe_answers: FloatArray
    was_saved: bool = False
    name: ClassVar[str] = "base"

    @classmethod
    def fit(cls, model: Any, form: RowForm, training: TrainingRows) -> tuple[Self, FloatArray]:
        """The base, and the offsets of the training rows."""
        classes, probe = training.classes, training.frame.iloc[:_PROBED_ROWS]
        if is_fitted(model):
            step("asking the base")
            answers = _answers(model, form, training.frame, classes)
        else:
            answers = _cross_fitted(model, form, training)
            model = _fitted_copy(model, form, training, np.arange(len(answers)))
        base = cls(
            model=model,
            form=form,
            classes=classes,
            floor=0.0 if classes is None else _best_floor(answers, training),
            probe=probe,
            probe_answers=_answers(model, form, probe, classes),
        )
        return base, base._as_offsets(answers)

    @classmethod
    def restore(cls, state: dict[str, Any], training: TrainingRows) -> Self:
        return cls(
            model=None,
            form=RowForm(**state["form"]),
            classes=training.classes,
            floor=state["floor"],
            probe=training.frame.iloc[: len(state["probe_answers"])],
            probe_answers=state["probe_answers"],
            was_saved=True,
        )

    def state(self) -> dict[str, Any]:
        learned = {"floor": self.floor, "probe_answers": self.probe_answers}
        return {"kind": self.name, "form": self.form._asdict()} | learned

    def given_back(self, model: Any) -> Self:
        return replace(self, model=model)

    def offsets(self, frame: pd.DataFrame, cells: Cells) -> FloatArray:
        return self._as_offsets(_answers(self._checked_model, self.form, frame, self.classes))

    @cached_property
    def _checked_model(self) -> Any:
        if not self.was_saved:
            return self.model
        if self.model is None or not is_fitted(self.model):
            raise ValueError(
                "This model corrects a base, which a saved file does not hold. Give the fitted "
                "base back in Python: pnml.load(path).set_params(base=fitted). If fit was given an "
                "unfitted one, that is the estimator's base_, which you must save yourself."
            )
        answers = _answers(self.model, self.form, self.probe, self.classes)
        if not np.allclose(answers, self.probe_answers, rtol=0, atol=self._tolerance):
            raise ValueError(
                "base is not the model that this estimator was fitted with: its answers on the "
                "training rows differ. Give that model back, or call fit again."
            )
        return self.model

    @property
    def _tolerance(self) -> float:
        """Enough for single precision, and for another machine's rounding."""
        answers = self.probe_answers
        return float(1e-4 * np.ptp(answers) + 1e-6 * np.abs(answers).max())

    def _as_offsets(self, answers: FloatArray) -> FloatArray:
        return answers if self.classes is None else np.log(_floored(answers, self.floor))


def _answers(
    model: Any, form: RowForm, frame: pd.DataFrame, classes: LabelArray | None
) -> FloatArray:
    rows = form.rows(frame)
    return numbers(model, rows) if classes is None else probabilities(model, rows, classes)


def _cross_fitted(model: Any, form: RowForm, training: TrainingRows) -> FloatArray:
    classes, n_rows = training.classes, len(training.counts)
    if training.holdout.n_groups < 2:
        raise ValueError(
            "An unfitted base is cross-fitted, which needs rows of two groups or more."
        )
    answers = np.empty(n_rows if classes is None else (n_rows, len(classes)))
    splits = training.holdout.splits(training.targets, every_row=True)
    for number, (rest, held) in enumerate(splits, 1):
        step(f"cross-fitting the base, fit {number}")
        if classes is not None and len(present := np.unique(training.targets[rest])) == 1:
            answers[held] = np.arange(len(classes)) == present[0]  # few models take one class
        else:
            fitted = _fitted_copy(model, form, training, rest)
            answers[held] = _answers(fitted, form, training.frame.iloc[held], classes)
    return answers


def _fitted_copy(model: Any, form: RowForm, training: TrainingRows, rows: IntArray) -> Any:
    """Weights become repeated rows, which every model takes."""
    rows = np.repeat(rows, training.counts[rows])
    targets = training.targets[rows]
    copy = deepcopy(model)  # scikit-learn's clone refuses CatBoost with cat_features
    labels = targets if training.classes is None else training.classes[targets]
    copy.fit(form.rows(training.frame.iloc[rows]), labels)
    return copy


def _best_floor(proba: FloatArray, training: TrainingRows) -> float:
    """By likelihood. If the model gives zeros, n rows cannot show that it errs under 1 in n."""
    counts, own = training.counts, (np.arange(len(proba)), training.targets)
    least = _LEAST_FLOOR if proba.all() else min(1 / (counts.sum() + 1), _MOST_FLOOR / 2)

    def loss(log_floor: float) -> float:
        return float(-counts @ np.log(_floored(proba, np.exp(log_floor))[own]))

    best = minimize_scalar(loss, bounds=np.log([least, _MOST_FLOOR]), options={"xatol": 0.05})
    return float(np.exp(best.x) if best.fun < loss(np.log(least)) - _WORTH_NATS else least)


def _floored(proba: FloatArray, floor: float) -> FloatArray:
    raised = (1 - floor) * proba + floor / proba.shape[1]
    normalised: FloatArray = raised / raised.sum(axis=1, keepdims=True)
    return normalised
