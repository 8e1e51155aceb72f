"""The frozen kernel: the prior covariance of the scores of any two rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.kernel.columns import ColumnFeatures
from pnml._features.layout import Cells

# Rows are taken in slices whose arrays hold about this many numbers, and so stay in the cache.
_SLICE, _FEWEST_ROWS = 2**16, 64


class Points(NamedTuple):
    """Rows as the kernel sees them.

    Products of `additive` give the kernel's additive parts, and distances in `joint` its
    interactions. `diagonal` is each row's prior variance. It includes what the row shares with no
    other row: its group's effect, and the effects of first gaps and unseen levels.
    """

    additive: FloatArray
    joint: FloatArray
    diagonal: FloatArray

    def take(self, rows: Any) -> "Points":
        return Points(*(part[rows] for part in self))


@dataclass(frozen=True, kw_only=True, eq=False)
class TableKernel:
    """A kernel on `Cells`, on the scale of standardised targets. It has no constant term.

    Attributes
    ----------
    columns : the features.
    weights : the prior variance of each feature's coefficient.
    joint_weights : what the squared difference of each of the last features adds to the squared
        distance of two rows.
    joint_variance : the amplitude of the Matern part.
    group_variance : that of a group's own effect, or 0 if no rows belong together.
    unknown_variances : for each column, the variance of the effect of an unknown cell.
    relevances : one for each column of `Cells`, numeric ones first. The prior's is 1, and a
        constant column's is 0.
    noise : the variance of the noise in a row that counts once.
    n_tuned : about how many numbers the labels have set, which is the squared distance of the
        hyperparameters from the prior's centre.
    """

    columns: ColumnFeatures
    weights: FloatArray
    joint_weights: FloatArray
    joint_variance: float
    group_variance: float
    unknown_variances: FloatArray
    relevances: FloatArray
    noise: float
    n_tuned: float

    def prepare(self, cells: Cells) -> Points:
        features = self.columns.of(cells)
        first_joint = len(self.weights) - len(self.joint_weights)
        joint = features[:, first_joint:] * np.sqrt(self.joint_weights)
        features *= np.sqrt(self.weights)
        diagonal = np.einsum("ij,ij->i", features, features)
        diagonal += self.columns.unknown(cells) @ self.unknown_variances
        return Points(features, joint, diagonal + self.joint_variance + self.group_variance)

    def between(self, points: Points, others: Points) -> FloatArray:
        """The kernel of rows that are of different groups, of shape (points, others)."""
        values: FloatArray = points.additive @ others.additive.T
        if self.joint_variance:
            distance, decay = matern_terms(points.joint, others.joint)
            distance += 1
            decay *= self.joint_variance
            decay *= distance
            values += decay
        return values

    def gram(self, points: Points, groups: IntArray | None = None) -> FloatArray:
        """The kernel among training rows, of which those of one group share its effect."""
        values = self.between(points, points)
        if self.group_variance and groups is not None:
            values += self.group_variance * (groups[:, None] == groups)
        np.fill_diagonal(values, points.diagonal)
        return values

    def against(self, cells: Cells, others: Points) -> tuple[FloatArray, FloatArray]:
        """`between` and the diagonal for any number of new rows, with little memory besides."""
        n_rows, n_others = len(cells.amounts), len(others.diagonal)
        values, diagonal = np.empty((n_rows, n_others)), np.empty(n_rows)
        step = max(_FEWEST_ROWS, _SLICE // max(n_others, len(self.weights), 1))
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            points = self.prepare(cells.take(rows))
            values[rows], diagonal[rows] = self.between(points, others), points.diagonal
        return values, diagonal

    def state(self) -> dict[str, Any]:
        """Nested dicts of arrays and numbers, which hold every constant that the kernel uses."""
        return vars(self) | {"columns": self.columns.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        fields: dict[str, Any] = state | {"columns": ColumnFeatures.from_state(state["columns"])}
        return cls(**fields)


def matern_terms(points: FloatArray, others: FloatArray) -> tuple[FloatArray, FloatArray]:
    """r, which is sqrt(3) times the distance, and exp(-r). The kernel is ``(1 + r) * exp(-r)``."""
    squares: FloatArray = (-6 * points) @ others.T
    squares += 3 * np.einsum("ij,ij->i", points, points)[:, None]
    squares += 3 * np.einsum("ij,ij->i", others, others)
    distance = np.sqrt(np.maximum(squares, 0.0, out=squares), out=squares)
    decay = np.negative(distance)
    return distance, np.exp(decay, out=decay)
