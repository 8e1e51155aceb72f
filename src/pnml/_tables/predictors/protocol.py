"""What a table estimator asks of its fitted model."""

from typing import Any, NamedTuple, Protocol

import pandas as pd

from pnml._core.arrays import FloatArray
from pnml._features.layout import Cells
from pnml._tables.rows import NewRows


class Coverage(NamedTuple):
    """What is asked of prediction sets or intervals."""

    confidence_level: float
    per_class: bool = False


class Predictor(Protocol):
    """A frozen fit to `TrainingRows`. Each kind has a `fit` and a `restore` function."""

    @property
    def tuning(self) -> pd.DataFrame:
        """What users see as ``tuning_``."""

    def predict(self, rows: NewRows) -> FloatArray:
        """Log-probabilities of shape (rows, classes), or predicted numbers."""

    def assess(self, rows: NewRows, coverage: Coverage | None) -> Any:
        """A `TableAssessment` or `TableRegressionAssessment` that has no verdicts yet.

        Without `coverage` it has no sets or intervals either, and costs less.
        """

    def assess_left_out(self, strangeness: FloatArray, coverage: Coverage | None) -> Any:
        """`assess` for each training row, from a fit that has not seen the row's group."""

    @property
    def penalty(self) -> float:
        """The ridge penalty on the weights of `features`."""

    def features(self, cells: Cells) -> FloatArray:
        """Coordinates of these rows in which the model is linear."""

    def parts(self, cells: Cells) -> FloatArray:
        """Each column's part in the plain fit's scores, of shape (rows, columns, outputs).

        The scores are a logit for each class, or the target, less any offset. The columns are those
        of `Cells`, numeric ones first. A column's parts may be shifted by any constant.
        """

    def state(self) -> dict[str, Any]:
        """Everything that was learned or tuned, as data from which `restore` builds this again."""
