"""The frozen kernel: the prior covariance of the scores of any two rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.kernel.columns import ColumnFeatures
from pnml._features.kernel.compiled import CompiledKernel
from pnml._features.layout import Cells
from pnml._features.text.features import TextFeatures

# Rows are taken in slices whose arrays hold about this many numbers, and so stay in the cache.
_SLICE, _FEWEST_ROWS = 2**16, 64
_LEAST_COMPILED = 2**17  # so that a first small table waits for no compiler
_FEWEST_TEXTS = 512  # each product of sparse vectors first transposes one side


class Points(NamedTuple):
    """Rows as the kernel sees them.

    Products of `additive` and of `text` give the kernel's additive parts, and distances in `joint`
    its interactions. `diagonal` is each row's prior variance. It includes what the row shares with
    no other row: its group's effect, and the effects of first gaps, unseen levels and new words.
    """

    additive: FloatArray
    joint: FloatArray
    diagonal: FloatArray
    text: sparse.csr_array | None = None

    def take(self, rows: Any) -> "Points":
        text = None if self.text is None else self.text[rows]
        return Points(self.additive[rows], self.joint[rows], self.diagonal[rows], text)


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
    texts, text_weights : the features of each column of free text, and the amplitude of each of
        their kinds of vector.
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
    texts: tuple[TextFeatures, ...]
    text_weights: FloatArray

    def prepare(self, cells: Cells) -> Points:
        features = self.columns.of(cells)
        first_joint = len(self.weights) - len(self.joint_weights)
        joint = features[:, first_joint:] * np.sqrt(self.joint_weights)
        features *= np.sqrt(self.weights)
        diagonal = np.einsum("ij,ij->i", features, features)
        diagonal += self.columns.unknown(cells) @ self.unknown_variances
        diagonal += self.joint_variance + self.group_variance
        if not self.texts:
            return Points(features, joint, diagonal)
        kinds = [kind for text in self.texts for kind in text.of(cells)]
        diagonal += self.text_weights @ [kind.squares for kind in kinds]
        scaled = zip(kinds, np.sqrt(self.text_weights), strict=True)
        text = sparse.hstack([kind.values * root for kind, root in scaled], format="csr")
        return Points(features, joint, diagonal, text)

    @property
    def text_sources(self) -> IntArray:
        """For each column of `Points.text`, its column of `Cells`."""
        places, widths = [t.place for t in self.texts], [sum(t.widths) for t in self.texts]
        return np.repeat(places, widths)

    def between(self, points: Points, others: Points) -> FloatArray:
        """The kernel of rows that are of different groups, of shape (points, others)."""
        values: FloatArray = points.additive @ others.additive.T
        if self.joint_variance:
            distance, decay = matern_terms(points.joint, others.joint)
            distance += 1
            decay *= self.joint_variance
            decay *= distance
            values += decay
        if points.text is not None and others.text is not None:
            values += products(points.text, others.text)
        return values

    def gram(self, points: Points, groups: IntArray | None = None) -> FloatArray:
        """The kernel among training rows, of which those of one group share its effect."""
        values = self.between(points, points)
        if self.group_variance and groups is not None:
            values += self.group_variance * (groups[:, None] == groups)
        np.fill_diagonal(values, points.diagonal)
        return values

    def against(
        self, cells: Cells, others: Points, *, may_compile: bool = False
    ) -> tuple[FloatArray, FloatArray]:
        """`between` and the diagonal for any number of new rows, with little memory besides.

        Starting Numba takes half a second, so `may_compile` is for callers that need it anyway.
        """
        n_rows, n_others = len(cells.amounts), len(others.diagonal)
        values, diagonal = np.empty((n_rows, n_others)), np.empty(n_rows)
        step = max(_FEWEST_ROWS, _SLICE // max(n_others, len(self.weights), 1))
        step = max(step, _FEWEST_TEXTS) if self.texts else step
        compiled = (
            self._compiled(others) if may_compile and values.size >= _LEAST_COMPILED else None
        )
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            points = self.prepare(cells.take(rows))
            diagonal[rows] = points.diagonal
            if compiled is None:
                values[rows] = self.between(points, others)
                continue
            compiled.fill(values[rows], points.additive, points.joint)
            if points.text is not None and others.text is not None:
                values[rows] += products(points.text, others.text)
        return values, diagonal

    def _compiled(self, others: Points) -> CompiledKernel | None:
        weights = self.weights[len(self.weights) - len(self.joint_weights) :]
        if not (self.joint_variance and len(weights) and weights.all()):
            return None
        ratios = self.joint_weights / weights
        return CompiledKernel(others.additive, others.joint, ratios, float(self.joint_variance))

    def state(self) -> dict[str, Any]:
        """Nested dicts of arrays and numbers, which hold every constant that the kernel uses."""
        texts = [text.state() for text in self.texts]
        return vars(self) | {"columns": self.columns.state(), "texts": texts}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        fields: dict[str, Any] = state | {"columns": ColumnFeatures.from_state(state["columns"])}
        fields["texts"] = tuple(map(TextFeatures.from_state, state["texts"]))
        return cls(**fields)


def products(vectors: sparse.csr_array, others: sparse.csr_array) -> FloatArray:
    """Those of each sparse vector with each of the others."""
    if not (vectors.nnz and others.nnz):
        return np.zeros((vectors.shape[0], others.shape[0]))
    found: FloatArray = safe_sparse_dot(vectors, others.T.tocsr(), dense_output=True)
    return found


def matern_terms(points: FloatArray, others: FloatArray) -> tuple[FloatArray, FloatArray]:
    """r, which is sqrt(3) times the distance, and exp(-r). The kernel is ``(1 + r) * exp(-r)``."""
    squares: FloatArray = (-6 * points) @ others.T
    squares += 3 * np.einsum("ij,ij->i", points, points)[:, None]
    squares += 3 * np.einsum("ij,ij->i", others, others)
    distance = np.sqrt(np.maximum(squares, 0.0, out=squares), out=squares)
    decay = np.negative(distance)
    return distance, np.exp(decay, out=decay)
