"""All that shapes a ridge fit, and the forecasts that follow from one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._solvers.ridge.moments import Moments, Noise, RidgeFit
from pnml._tables.predictors.kernel_regression.basis import Basis
from pnml._tables.predictors.kernel_regression.calibration import Forecast
from pnml._tables.rows import TrainingRows
from pnml._tables.targets.transform import Transform

_BLOCK_ROWS = 4000


class RidgeRows(NamedTuple):
    """`leftover` is the prior variance that a row's features lack. The fit starts at `baseline`."""

    features: FloatArray
    leftover: FloatArray
    baseline: FloatArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Specification:
    """What tuning chose. Variances are relative to the noise of a typical row.

    Attributes
    ----------
    offset_limits : another model's predictions are held between these, since a transform would
        turn one that is near its pole into a huge score.
    offset_weight : the baseline times this is a last feature, so that the fit can shrink it.
    group_variance : that of a group's own effect.
    usual_leftover : training rows have up to this much leftover, so that much counts as noise.
    typical_count : a row that counts so many times has the typical noise.
    is_weighted : whether noisy rows count for less in the fit. If not, the size of a row's noise
        only stretches its distribution.
    """

    basis: Basis
    transform: Transform
    offset_limits: FloatArray
    offset_weight: float
    alpha: float
    group_variance: float
    usual_leftover: float
    typical_count: float
    is_weighted: bool = True

    def encode(self, cells: Cells, offset: FloatArray | None) -> RidgeRows:
        return self.with_offset(*self.basis.of(cells), offset)

    def with_offset(
        self, features: FloatArray, leftover: FloatArray, offset: FloatArray | None
    ) -> RidgeRows:
        baseline: FloatArray = np.zeros(len(leftover))
        if offset is not None:
            baseline = self.transform.scores(offset.clip(*self.offset_limits))
        if self.offset_weight:
            features = np.column_stack([features, self.offset_weight * baseline])
        return RidgeRows(features, leftover, baseline)

    def blocks(
        self, training: TrainingRows, rows: IntArray
    ) -> Iterator[tuple[IntArray, RidgeRows]]:
        """Some training rows, a block at a time and in the order of their groups."""
        rows = rows[np.argsort(training.holdout.groups[rows], kind="stable")]
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[start : start + _BLOCK_ROWS]
            offset = None if training.offset is None else training.offset[block]
            yield block, self.encode(training.cells.take(block), offset)

    def noise(
        self, training: TrainingRows, rows: IntArray, leftover: FloatArray, scales: FloatArray
    ) -> Noise:
        """What the landmarks leave over of a training row adds to its noise (Snelson and
        Ghahramani, "Sparse Gaussian processes using pseudo-inputs")."""
        counts = training.counts[rows] / self.typical_count
        variances = scales ** (2 * self.is_weighted) / counts + leftover / self.basis.kernel.noise
        return Noise(1 / variances, training.holdout.groups[rows], self.group_variance)

    def labelled(
        self, training: TrainingRows, rows: IntArray, encoded: RidgeRows, scales: FloatArray
    ) -> tuple[FloatArray, Noise]:
        """A block of training rows as `Moments` takes it."""
        targets = self.transform.scores(training.targets[rows]) - encoded.baseline
        noise = self.noise(training, rows, encoded.leftover, scales)
        return np.column_stack([encoded.features, targets]), noise

    def fit(self, training: TrainingRows, rows: IntArray, scales: FloatArray) -> RidgeFit:
        """The fit to some rows. `scales` is the size of the noise in every training row."""
        blocks = (
            self.labelled(training, block, encoded, scales[block])
            for block, encoded in self.blocks(training, rows)
        )
        return RidgeFit.of(Moments.of(blocks), self.alpha)

    def forecast(
        self, location: FloatArray, variance: FloatArray, leftover: FloatArray, scales: FloatArray
    ) -> Forecast:
        """`variance` is that of the fit's `location`. Unusual leftover is a row's own feature."""
        usual = np.minimum(leftover, self.usual_leftover)
        within, stretch = (scales**2, 1.0) if self.is_weighted else (1.0, scales**2)
        noise = within * (1 + self.group_variance) + usual / self.alpha
        leverage = (variance + (leftover - usual) / self.alpha) / noise
        return Forecast(location, noise * stretch, leverage)

    def state(self) -> dict[str, Any]:
        return vars(self) | {"basis": self.basis.state(), "transform": self.transform._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any], cells: Cells) -> Self:
        parts = {
            "basis": Basis.from_state(state["basis"], cells),
            "transform": Transform(**state["transform"]),
        }
        fields: dict[str, Any] = state | parts
        return cls(**fields)
