"""The Laplace posterior in factored form: one n x n factor for each class, and one to join them.

The softmax Hessian of a row is diag(p) - p p'. Its first term alone would make the classes
independent Gaussian processes with noise 1 / p, and the second adds one term that they share
(Rasmussen and Williams, "Gaussian Processes for Machine Learning", section 3.5). Two classes need
only one process, with noise 1 / (p (1 - p)).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from pnml._core.arrays import FloatArray
from pnml._likelihoods.softmax import log_probabilities
from pnml._solvers.dual.problem import DualProblem


class InverseFactor:
    """The lower triangular F for which F'F is the inverse of a matrix, which it overwrites."""

    def __init__(self, matrix: FloatArray) -> None:
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise ValueError(
                "The kernel's values, times C and the weights, are so large that rounding decides "
                "the fit. Standardise the columns, or use a smaller C."
            )
        self.lower: FloatArray = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]

    def times(
        self, vectors: FloatArray, *, transposed: bool = False, in_place: bool = False
    ) -> FloatArray:
        """F or F' times each vector along the last axis."""
        product: FloatArray
        if vectors.ndim == 1:
            product = blas.dtrmv(self.lower, vectors, lower=True, trans=transposed)
        else:
            columns = vectors.reshape(-1, len(self.lower)).T
            product = blas.dtrmm(
                1.0, self.lower, columns, lower=True, trans_a=transposed, overwrite_b=in_place
            ).T
        return product.reshape(vectors.shape)

    def inverse(self) -> FloatArray:
        half: FloatArray = lapack.dlauum(self.lower, lower=True)[0]
        whole = half.T + half
        np.fill_diagonal(whole, half.diagonal())
        return whole


class Process:
    """A Gaussian process observed at the training rows with these precisions, D.

    Its matrix E is the inverse of gram + inverse(D). An unpenalised intercept takes the constant
    vector out of E, as in ordinary kriging.
    """

    def __init__(self, problem: DualProblem, precisions: FloatArray) -> None:
        self.precisions, root = precisions, np.sqrt(precisions)
        scaled = problem.gram * root
        scaled *= root[:, None]
        scaled.flat[:: len(root) + 1] += 1
        self.factor = InverseFactor(scaled)
        self.factor.lower *= root
        # F times the constant vector, over its length, and the intercept's standard deviation.
        self.constant, self.intercept_deviation = np.zeros(len(root)), 0.0
        if problem.fit_intercept:
            constant = self.factor.lower.sum(axis=1)
            self.intercept_deviation = 1 / float(np.linalg.norm(constant))
            self.constant = constant * self.intercept_deviation

    def solve(self, vector: FloatArray) -> FloatArray:
        """E times a vector."""
        white = self.factor.times(vector)
        return self.factor.times(white - (white @ self.constant) * self.constant, transposed=True)

    def matrix(self) -> FloatArray:
        """E itself."""
        shares = self.factor.times(self.constant, transposed=True)
        return self.factor.inverse() - np.outer(shares, shares)

    def condition(self, cross: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For `cross` of shape (blocks, g, n): the covariance that each block's g rows lose by
        the observations, and a vector for each row which `kriging_weights` takes.
        """
        white = self.factor.times(cross)
        lost = gram_of(white)
        if self.intercept_deviation:
            unexplained = self.intercept_deviation - white @ self.constant
            lost -= unexplained[:, :, None] * unexplained[:, None, :]
            white += unexplained[:, :, None] * self.constant
        return lost, white

    def kriging_weights(self, white: FloatArray) -> FloatArray:
        """D times the posterior covariance between some rows and the training rows."""
        return self.factor.times(white, transposed=True)

    def covariance(self, gram: FloatArray) -> FloatArray:
        """The posterior covariance of the training rows, inverse(D) (D - E) inverse(D)."""
        matrix = self.factor.inverse()
        variances = np.vecdot(matrix, gram) / self.precisions  # the same, without cancellation
        matrix /= -self.precisions
        matrix /= self.precisions[:, None]
        np.fill_diagonal(matrix, variances)
        if self.intercept_deviation:
            unexplained = self.kriging_weights(self.constant) / self.precisions
            matrix += np.outer(unexplained, unexplained)
        return matrix


class Conditioned(NamedTuple):
    """Blocks of g rows, given the training rows.

    `covariance` has shape (blocks, g, M, g, M). For `Covariance.with_rows`, `whites` is what each
    process made of the rows, and `shared`, of shape (blocks, g, M, n), is what joins the classes.
    """

    covariance: FloatArray
    whites: list[FloatArray]
    shared: FloatArray | None


class DualCurvature:
    """`joint` factors the sum of the processes' matrices E. Two classes have none."""

    def __init__(self, problem: DualProblem, logits: FloatArray) -> None:
        self.problem = problem
        proba = np.exp(log_probabilities(logits.T).T)
        if problem.n_classes == 2:
            proba = proba.prod(axis=0, keepdims=True)
        # The floor is too small to matter beside the prior, and keeps 1 / D finite.
        precisions = problem.weights * np.maximum(proba, 1e-15 / (1 + problem.scale))
        self.processes = [Process(problem, row) for row in precisions]
        self.joint = None
        if problem.n_classes > 2:
            total = self.processes[0].matrix()
            for process in self.processes[1:]:
                total += process.matrix()
            if problem.fit_intercept:  # adding one number to every intercept changes nothing
                total += problem.weights.mean() / (1 + problem.scale) / len(total)
            self.joint = InverseFactor(total)

    def solve(self, shifts: FloatArray) -> FloatArray:
        """The inverse of prior + inverse(W), times shifts of shape (M, n)."""
        first, *others = self.processes
        if self.joint is None:
            return first.solve(shifts[0])[None]
        alone = np.array([process.solve(row) for process, row in zip(others, shifts, strict=True)])
        mean = self.joint.times(self.joint.times(alone.sum(axis=0)), transposed=True)
        return np.asarray(alone - [process.solve(mean) for process in others])

    def condition(self, cross: FloatArray, prior: FloatArray) -> Conditioned:
        """`cross` has shape (blocks, g, n), and `prior`, each block's kernel, (blocks, g, g)."""
        losses, whites = zip(*(process.condition(cross) for process in self.processes), strict=True)
        if self.joint is None:
            return Conditioned((prior - losses[0])[:, :, None, :, None], list(whites), None)
        weights = [
            p.factor.times(white, transposed=True, in_place=True)
            for p, white in zip(self.processes, whites, strict=True)
        ]
        shared = np.stack(weights[1:], axis=2)
        shared -= weights[0][:, :, None]
        shared = self.joint.times(shared, in_place=True)
        n_blocks, size, n_logits, n_rows = shared.shape
        covariance = gram_of(shared.reshape(n_blocks, -1, n_rows))
        covariance = covariance.reshape(n_blocks, size, n_logits, size, n_logits)
        covariance += (prior - losses[0])[:, :, None, :, None]
        for logit, lost in enumerate(losses[1:]):
            covariance[:, :, logit, :, logit] += prior - lost
        return Conditioned(covariance, weights, shared)


def gram_of(vectors: FloatArray) -> FloatArray:
    """The products between the vectors of each block."""
    return np.asarray(vectors @ vectors.mT)
