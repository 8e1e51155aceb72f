"""From the refits of the kernel model to probabilities, regret and sets."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray
from pnml._core.assessment import Assessment, normalise
from pnml._core.refits import Refits
from pnml._features.kernel.function import TableKernel
from pnml._features.layout import Cells
from pnml._tables.assessment import TableAssessment
from pnml._tables.joining import joined
from pnml._tables.offsets.source import OffsetParts
from pnml._tables.predictors.kernel_classification.landmark_kernel import LandmarkKernel
from pnml._tables.predictors.kernel_classification.own_feature import OwnFeature
from pnml._tables.predictors.kernel_classification.prior import Prior
from pnml._tables.predictors.kernel_classification.search import (
    KernelModel,
    search,
)
from pnml._tables.predictors.kernel_classification.whole_kernel import WholeKernel
from pnml._tables.predictors.kernel_explanation import Coordinates, kernel_parts
from pnml._tables.predictors.protocol import Coverage
from pnml._tables.predictors.sets import SetRule
from pnml._tables.rows import NewRows, TrainingRows
from pnml._validation.calibration import effective_groups

_MOST_CLASSES = 100
# Regret is read at lambda, held within these. At 0 and at infinity it is the same for every row.
_REGRET_WEIGHTS = (1.0, 4096.0)
# A strange row's regret is at least this quantile of the ordinary rows', up to a limit.
_ORDINARY_SHARE, _MOST_LEAST_GAIN = 0.99, 0.25
_GROWTH = 0.4
# A strange row's set holds each label that a refit can make this probable.
_PLAUSIBLE_GENIE = 0.25


@dataclass(frozen=True, eq=False)
class KernelClassifier:
    """One set of refits gives the probabilities, the regret and, through `set_rule`, the sets.

    They are at the tuned lambda, and not at 1: an easy table needs so weak a penalty that one row
    of full weight could bend the fit anywhere, and regret would be at its ceiling for every row.
    `regret_weight` differs from `train_weight` only if the user gave an extreme one.
    """

    model: KernelModel
    train_weight: float
    regret_weight: float
    set_rule: SetRule
    own_feature: OwnFeature
    plausible_genie: float = _PLAUSIBLE_GENIE

    @property
    def tuning(self) -> pd.DataFrame:
        loss = self.model.training.counts[self.set_rule.rows] @ self.set_rule.losses
        chosen = {"view": "kernel", "C": self.model.prior.C, "train_weight": self.train_weight}
        chosen |= {"loss": loss, "weight": 1.0}
        if self.model.training.offset is not None:
            chosen["base_weight"] = self.model.prior.offset_weight
        return pd.DataFrame([chosen])

    @property
    def penalty(self) -> float:
        return 1 / self.model.prior.C

    def features(self, cells: Cells) -> FloatArray:
        return self._coordinates.of(cells)

    @property
    def uses_offset(self) -> bool:
        return self.model.prior.offset_weight > 0

    def parts(self, cells: Cells, offset: OffsetParts | None = None) -> FloatArray:
        parts = kernel_parts(self.model.kernel, cells, *self.model.expansion())
        return parts if offset is None else parts + self.model.prior.offset_weight * offset.parts

    def predict(self, rows: NewRows) -> FloatArray:
        refits = self.model.refit(rows, self.own_feature, (self.train_weight,))
        return self._normalised(refits, self.train_weight).log_proba

    def assess(self, rows: NewRows, coverage: Coverage | None) -> TableAssessment:
        refits = self.model.refit(rows, self.own_feature, self._train_weights)
        return self._with_sets(self._assessment(refits), rows.strangeness, coverage)

    def assess_left_out(
        self, strangeness: FloatArray, coverage: Coverage | None
    ) -> TableAssessment:
        parts = list(self.model.refit_left_out(strangeness, self.own_feature, self._train_weights))
        order = np.argsort(np.concatenate([rows for rows, _ in parts]))
        found = joined([self._assessment(refits) for _, refits in parts], order)
        return self._with_sets(found, strangeness, coverage)

    def state(self) -> dict[str, Any]:
        return {
            "kernel": self.model.kernel.state(),
            "prior": self.model.prior._asdict(),
            "fit": self.model.state(),
            "train_weight": self.train_weight,
            "regret_weight": self.regret_weight,
            "calibration": {
                name: getattr(self.set_rule, name) for name in ("rows", "losses", "widening")
            },
            "own_feature": self.own_feature._asdict(),
            "plausible_genie": self.plausible_genie,
        }

    @property
    def _train_weights(self) -> tuple[float, ...]:
        return tuple({self.regret_weight: None, self.train_weight: None})

    @cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates(self.model.kernel, self.model.training.cells)

    def _normalised(self, refits: dict[float, Refits], train_weight: float) -> Assessment:
        classes = self.model.training.classes
        assert classes is not None
        return normalise(refits[train_weight], classes, train_weight=train_weight)

    def _assessment(self, refits: dict[float, Refits]) -> TableAssessment:
        by_weight = {weight: self._normalised(refits, weight) for weight in refits}
        found = TableAssessment._of(
            by_weight[self.regret_weight], by_weight[self.train_weight], None
        )
        assert found.evidence is not None
        # A very sure row counts many rows that each say little, but no more than there are.
        # Copying a whole table adds none. Uneven copies are discounted by their groups' effects.
        counts = self.model.training.counts
        return replace(found, evidence=found.evidence.clip(max=counts.sum()) / counts.min())

    def _with_sets(
        self, found: TableAssessment, strangeness: FloatArray, coverage: Coverage | None
    ) -> TableAssessment:
        if coverage is None:
            return found
        # On an easy table a label needs a high probability, which no label of a strange row has.
        plausible = (strangeness > 0)[:, None] & (found.genie >= self.plausible_genie)
        return replace(found, sets=self.set_rule.sets(found.log_proba, coverage) | plausible)


def fit(
    training: TrainingRows, *, train_weight: float | None, may_drop_offset: bool = False
) -> KernelClassifier:
    assert training.classes is not None
    if len(training.classes) > _MOST_CLASSES:
        raise ValueError(
            f"The target has {len(training.classes):,} classes, and the limit is {_MOST_CLASSES} "
            "for a model that tunes itself, since the time grows with the cube of their number. "
            "Merge the rare ones. If the target is an amount, treat it as a number."
        )
    model, weight, held_out = search(training, train_weight, may_drop_offset=may_drop_offset)
    regret_weight = float(np.clip(weight, *_REGRET_WEIGHTS))
    left_out = {
        each: normalise(Refits(held_out.log_genie(each)), training.classes)
        for each in {weight, regret_weight}
    }
    rule = SetRule.of(training, held_out.rows, left_out[weight].log_proba)
    # As in Mallows's Cp, each thing tuned on n rows makes their losses look 1 / n too small.
    widening = 1 + model.kernel.n_tuned / effective_groups(training.counts, training.holdout.groups)
    gain = np.expm1(np.quantile(left_out[regret_weight].regret, _ORDINARY_SHARE))
    own_feature = OwnFeature(regret_weight, float(np.clip(gain, 0, _MOST_LEAST_GAIN)), _GROWTH)
    rule = replace(rule, widening=widening)
    return KernelClassifier(model, weight, regret_weight, rule, own_feature)


def restore(training: TrainingRows, state: dict[str, Any]) -> KernelClassifier:
    kernel, prior = TableKernel.from_state(state["kernel"]), Prior(**state["prior"])
    restored = LandmarkKernel.restore if "components" in state["fit"] else WholeKernel.of
    return KernelClassifier(
        restored(training, kernel, prior, state["fit"]),
        state["train_weight"],
        state["regret_weight"],
        SetRule(training, **state["calibration"]),
        OwnFeature(**state["own_feature"]),
        state["plausible_genie"],
    )
