"""What the mean of each class tells a loose softmax fit: where to start, and where G is stiff."""

import math

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import minimize_scalar

from pnml._core.arrays import FloatArray
from pnml._likelihoods.softmax import block_loss
from pnml._solvers.glm.curvature import KroneckerCurvature
from pnml._solvers.glm.newton import Solve
from pnml._solvers.glm.objective import Objective


def class_means(objective: Objective) -> tuple[FloatArray, FloatArray]:
    """The mean features of each class, and the weight of its rows."""
    features, labels, n_classes = objective.features, objective.labels, objective.shape[0] + 1
    counts = np.bincount(labels, objective.weights, n_classes).clip(1e-3)
    members = objective.weights.astype(features.dtype), (labels, np.arange(len(labels)))
    sums = sparse.csr_array(members, shape=(n_classes, len(labels))) @ features
    return sums / counts[:, None], counts


def discriminant(sample: Objective, means: FloatArray, counts: FloatArray) -> FloatArray:
    """Fisher's linear discriminant, at the steepness that suits the sample: a close first guess."""
    features = sample.features
    deviations = features[:, :-1] - means[sample.labels].astype(features.dtype)
    variances, axes = linalg.eigh(
        (deviations.T @ deviations) / np.float64(len(features)), driver="evd"
    )
    slopes = (means @ axes / (variances.clip(0) + 10 / counts[:, None])) @ axes.T
    guess = np.column_stack([slopes, -np.vecdot(slopes, means) / 2 / features[0, -1]])
    guess, prior = guess[1:] - guess[0], np.log(counts / counts[0])

    shifts = np.pad(np.ascontiguousarray(sample.shifts(guess).T), [(1, 0), (0, 0)])
    penalty = np.vdot(guess, sample.penalty_gradient(guess)) / 2

    def value(log_steepness: float) -> float:
        steepness = math.exp(log_steepness)
        logits = steepness * shifts + prior[:, None].astype(shifts.dtype)
        return float(block_loss(logits, sample.labels, sample.weights) + steepness**2 * penalty)

    guess *= math.exp(minimize_scalar(value, bounds=(-12, 4), options={"xatol": 0.1}).x)
    guess[:, -1] += prior[1:] / features[0, -1]
    return np.asarray(guess)


def preconditioner(
    sample: Objective, parameters: FloatArray, means: FloatArray, counts: FloatArray
) -> Solve:
    """The inverse of the Kronecker curvature plus one term for each class, by Woodbury's identity.

    About half of a class's curvature comes from its own rows, and so lies along their mean. The
    Kronecker product spreads it over all directions.
    """
    rows = sample.row_hessians(sample.logits(parameters))
    kronecker = KroneckerCurvature(sample, rows)
    stiffness = counts * max(rows.sizes().sum() / counts.sum(), 1e-12) / 2
    contrasts = (np.eye(len(counts)) - 1 / len(counts))[:, 1:]
    means = means * (sample.penalty > 0)
    # Entry (k, l) is the product of two classes' terms through the inverse Kronecker curvature.
    # Alike axes of very many classes share their largest variances, which errs on the safe side.
    by_logit, by_feature = contrasts @ kronecker.factors[0], kronecker.rotated(means)
    system = np.diag(1 / stiffness)
    for group in np.array_split(np.arange(len(counts) - 1), min(len(counts) - 1, 100)):
        of_features = by_feature * kronecker.variances[group].max(axis=0) @ by_feature.T
        system += by_logit[:, group] @ by_logit[:, group].T * of_features
    inverse = np.linalg.inv(system)

    def solve(gradient: FloatArray) -> FloatArray:
        first = kronecker.solve(gradient[None])[0]
        forces = inverse @ np.vecdot(contrasts @ first, means)
        return np.asarray(first - kronecker.solve(((contrasts.T * forces) @ means)[None])[0])

    return solve
