"""What the two models share: the views, and the separate linear model that gave regret."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._files.saved.format_1.familiarity import Familiarity
from pnml._files.saved.format_1.views import Views
from pnml._tables.joining import joined
from pnml._tables.predictors.linear_folds import row_folds
from pnml._tables.rows import TrainingRows
from pnml._tables.shapley import shapley_parts


class FrozenPredictor(ABC):
    """`training` has the user's rows in their own order. A subclass sets `view` and `penalty`."""

    view: str
    penalty: float

    def __init__(self, training: TrainingRows, given: float | None, tuning: pd.DataFrame) -> None:
        self.training, self.given, self.tuning = training, given, tuning
        self.familiarity, self.regret_model = self.fit_regret(np.arange(len(training.targets)))
        if given is None:
            n_outputs = 1 if training.classes is None else len(training.classes) - 1
            self._views = Views(self.familiarity.training, n_outputs)
            self.training_views = self._views.of_training()
        else:
            self.training_views = self.views(training.cells, ["linear"])

    def views(self, cells: Cells, names: Collection[str]) -> dict[str, FloatArray]:
        rows = self.familiarity.encoder.encode(cells)
        if self.given is None:
            return self._views.of(rows, names)
        return {"linear": self.familiarity.features(rows)}

    def features(self, cells: Cells) -> FloatArray:
        return self.views(cells, [self.view])[self.view]

    def parts(self, cells: Cells) -> FloatArray:
        return shapley_parts(self.plain_scores, cells, self.training.cells)

    def regret_features(self, cells: Cells) -> FloatArray:
        return self.familiarity.features(self.familiarity.encoder.encode(cells))

    def fit_regret(self, rows: IntArray) -> tuple[Familiarity, Any]:
        # A fold stands in for all rows but one, or it would overstate the regret of a new row.
        weight = max((len(self.training.targets) - 1) / len(rows), 1.0)
        cells = self.training.cells.take(rows)
        familiarity = Familiarity(cells, weight=weight, whiten=self.given is None)
        estimator = self.regret_estimator(1.0 if self.given is None else self.given)
        features = familiarity.features(familiarity.training)
        return familiarity, estimator.fit(features, self.y[rows], weight)

    def held_out(self) -> Iterator[tuple[IntArray, Familiarity, Any]]:
        """Training rows as the regret model sees them when neither it nor its encoding has."""
        for rest, held in row_folds(self.training.targets):
            familiarity, model = self.fit_regret(rest)
            rows = familiarity.encoder.encode(self.training.cells.take(held))
            yield held, familiarity, self.assess_quietly(model, familiarity.features(rows))

    def held_out_regret(self) -> Any:
        rows, _, parts = zip(*self.held_out(), strict=True)
        return joined(list(parts), np.argsort(np.concatenate(rows)))

    def state(self) -> dict[str, Any]:
        return {"penalty": self.given, "tuning": self.tuning}

    @property
    def y(self) -> Any:
        classes, targets = self.training.classes, self.training.targets
        return targets if classes is None else classes[targets]

    @abstractmethod
    def regret_estimator(self, penalty: float) -> Any:
        """The plain estimator, not yet fitted, whose regret at lambda = 1 is reported."""

    @abstractmethod
    def plain_scores(self, cells: Cells) -> FloatArray:
        """What `parts` splits among the columns."""

    def assess_quietly(self, model: Any, features: FloatArray) -> Any:
        return model.assess(features)
