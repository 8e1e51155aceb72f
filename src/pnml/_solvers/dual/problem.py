"""The training problem and its solution, as plain data."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray


@dataclass(frozen=True, kw_only=True, eq=False)
class DualProblem:
    """Minimise the weighted log-loss plus half the squared norm of the function.

    Attributes
    ----------
    gram : the kernel between the training rows, times C. With two classes it is the prior
        covariance of the one logit, and with more that of each class's own logit.
    weights : positive, and counted as repeated rows.
    offset : fixed logits of shape (rows, classes), to which the function is added.
    fit_intercept : whether to add an unpenalised intercept, which needs rows of every class. A
        constant added to the kernel gives a penalised one.
    """

    gram: FloatArray
    labels: IntArray
    weights: FloatArray
    n_classes: int
    offset: FloatArray | None = None
    fit_intercept: bool = True

    @property
    def scale(self) -> float:
        """The largest prior variance times weight. Rounding errors grow in proportion to it."""
        return float((self.gram.diagonal() * self.weights).max())

    def without(self, rows: IntArray) -> Self:
        kept = np.delete(np.arange(len(self.labels)), rows)
        return replace(
            self,
            gram=self.gram[np.ix_(kept, kept)],
            labels=self.labels[kept],
            weights=self.weights[kept],
            offset=None if self.offset is None else self.offset[kept],
        )


@dataclass(frozen=True, eq=False)
class DualFit:
    """At the optimum, `coefficients` of shape (M, n) are minus the gradient of the loss."""

    problem: DualProblem
    coefficients: FloatArray
    intercept: FloatArray

    def logits(self, cross: FloatArray, offset: FloatArray | None = None) -> FloatArray:
        """The (rows, M) logits of rows whose kernel with the training rows is `cross`."""
        logits: FloatArray = cross @ spread(self.coefficients).T + self.intercept
        return logits if offset is None else logits + (offset[:, 1:] - offset[:, :1])

    def training_logits(self) -> FloatArray:
        """The logits of the training rows, of shape (M, n)."""
        return np.ascontiguousarray(self.logits(self.problem.gram, self.problem.offset).T)


def spread(pulls: FloatArray) -> FloatArray:
    """Multiply by the prior covariance among one row's M logits, along the first axis.

    With three or more classes, all M share the first class's own logit.
    """
    return pulls if len(pulls) == 1 else pulls + pulls.sum(axis=0)
