"""A kernel's rows as coordinates, in which its model is an ordinary linear one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.refits import Refits
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.dual.problem import DualProblem
from pnml._solvers.glm.fit import fit_glm
from pnml._solvers.glm.solver import Solver

ROUNDING = 1e-15  # as a share of a Gram matrix's largest entry


@dataclass(frozen=True, eq=False)
class Span:
    """An orthonormal basis for the images of the training rows. Those at `landmarks` span it."""

    landmarks: IntArray
    triangle: FloatArray

    @classmethod
    def of(cls, gram: FloatArray) -> tuple[Self, FloatArray]:
        """The span and the training rows' coordinates, from a factor that overwrites `gram`."""
        factor, pivots, rank, _ = linalg.lapack.dpstrf(
            gram.T, tol=ROUNDING * gram.diagonal().max(), lower=True, overwrite_a=True
        )
        factor, order = np.tril(factor[:, :rank]), pivots - 1
        coordinates = np.zeros((len(gram), rank + 1))
        coordinates[order, :rank] = factor
        return cls(order[:rank], factor[:rank].copy()), coordinates

    def coordinates(self, cross: FloatArray, variance: FloatArray) -> FloatArray:
        """Coordinates in the basis, then the length of what lies outside it.

        `cross` is the rows' kernel with the landmarks, and `variance` that with themselves.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            solved = linalg.solve_triangular(self.triangle, cross.T, lower=True, check_finite=False)
            outside = variance - np.vecdot(solved.T, solved.T)
            return np.column_stack([solved.T, np.sqrt(outside.clip(0))])


class DeviceRefits:
    """The refits of a `DualProblem` on a PyTorch device, whose backend works in coordinates."""

    def __init__(self, problem: DualProblem, device: Any) -> None:
        self._span, coordinates = Span.of(problem.gram.copy())
        rows = coordinates, problem.labels, problem.weights
        fit = fit_glm(
            Softmax(problem.n_classes),
            *rows,
            C=1.0,
            fit_intercept=problem.fit_intercept,
            offsets=_relative(problem.offset),
        )
        self._solver = Solver(fit, device=device)

    def refit(
        self, cross: FloatArray, variance: FloatArray, offset: FloatArray | None, weight: float
    ) -> Refits:
        """As `Posterior.refit`, at one train_weight."""
        coordinates = self._span.coordinates(cross[:, self._span.landmarks], variance)
        return self._solver.refit(coordinates, weight, _relative(offset))


def _relative(offset: FloatArray | None) -> FloatArray | None:
    return None if offset is None else offset[:, 1:] - offset[:, :1]
