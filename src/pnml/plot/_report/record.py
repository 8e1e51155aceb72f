"""How a model did on its own training rows, each predicted from the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pnml._core.arrays import LabelArray
from pnml.plot._report import pictures


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """`left_out` is a table estimator's ``assess_loo``, and `y` the targets of its rows."""

    left_out: Any
    y: LabelArray
    target: Any

    @property
    def is_regression(self) -> bool:
        return not hasattr(self.left_out, "classes")

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.left_out.prediction == self.y))

    @property
    def commonest(self) -> tuple[Any, float]:
        """The commonest label, and how often always answering it is right."""
        codes, labels = pd.factorize(self.y, sort=True)
        counts = np.bincount(codes)
        return labels[counts.argmax()], counts.max() / self.n_rows

    @property
    def error(self) -> float:
        """The root mean squared error."""
        return float(np.sqrt(np.mean((self.left_out.prediction - self.y) ** 2)))

    @property
    def error_of_mean(self) -> float:
        """The same for always answering the mean of the other rows."""
        return float(np.std(self.y)) * self.n_rows / max(self.n_rows - 1, 1)

    @property
    def is_no_better_than_guessing(self) -> bool:
        """Whether the columns add nothing, by the measure that the model is tuned for."""
        if self.is_regression:
            return self.error >= 0.99 * self.error_of_mean
        shares = np.bincount(pd.factorize(self.y)[0]) / self.n_rows
        return bool(self.left_out.log_loss(self.y).mean() >= -0.99 * shares @ np.log(shares))

    def agreement_picture(self) -> str:
        """Predictions against what was recorded."""
        if self.is_regression:
            return pictures.observed_against_predicted(self.left_out, self.y, self.target)
        return pictures.reliability(self.left_out, self.y)

    def abstention_picture(self) -> str:
        return pictures.abstention(self.left_out, self.y)
