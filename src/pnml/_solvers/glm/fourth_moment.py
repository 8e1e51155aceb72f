"""How quickly G departs from its quadratic model.

A move of H-norm 1 shifts the logits of training row n by s_n. The gradient that the quadratic
model misses has, to leading order, an inverse(H)-norm of at most k / 2, with

    k^2 = the largest value, over such moves, of  sum_n weight_n Var[(s_n - E s_n)^2],

where E and Var are over the classes under the base fit. The largest standard error R bounds k, but
one far row sets R however little it weighs. On thousands of rows k is often a tenth of R.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from pnml._core.arrays import FloatArray
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.curvature import ExactCurvature, cholesky
from pnml._solvers.glm.fit import Fit

_STARTS, _STEPS = 12, 6
# Power iteration approaches k from below. It gets this margin, and is never believed to be under
# this share of the proved bound.
_MARGIN, _LEAST_SHARE = 1.15, 0.15


def typical_fourth_moment(fit: Fit) -> float:
    """About what k would be if the shifts were Gaussian. It only guides the choice of route."""
    curvature = fit.objective.row_hessians(fit.logits).traces().sum()
    return float(np.sqrt(3 * fit.likelihood.n_logits / (curvature + 1e-300)))


def largest_fourth_moment(fit: Fit, standard_errors: FloatArray) -> float:
    """k, given each training row's standard error R_n.

    Var[(s_n - E s_n)^2] is at most R_n^2 Var(s_n). Summed, that is a quadratic form in the move,
    whose largest eigenvalue bounds k^2. Its leading eigenvectors are where a few rows take all the
    shift, as those of a rare category do, so the search for k starts from them. This is the
    pairing of Cardoso's FOBI with Hyvarinen's FastICA.
    """
    assert isinstance(fit.curvature, ExactCurvature)
    objective, root = fit.objective, cholesky(fit.curvature.inverse)
    weighted = replace(objective, weights=objective.weights * standard_errors**2)
    form = root @ weighted.row_hessians(fit.logits).gram(objective.features) @ root.T
    leading = [max(len(form) - _STARTS, 0), len(form) - 1]
    spectrum, axes = linalg.eigh(form, subset_by_index=leading)
    proved = float(np.sqrt(abs(spectrum[-1])))
    if type(fit.likelihood) is not Softmax:
        return proved
    directions, largest = axes.T, 0.0
    for _ in range(_STEPS):
        gradients = _quartic_gradients(fit, directions @ root) @ root.T
        largest = max(largest, np.vecdot(gradients, directions).max())
        directions = gradients / (np.linalg.norm(gradients, axis=1, keepdims=True) + 1e-300)
    return min(max(_MARGIN * float(np.sqrt(abs(largest))), _LEAST_SHARE * proved), proved)


def _quartic_gradients(fit: Fit, moves: FloatArray) -> FloatArray:
    """A quarter of the gradient of the sum that defines k^2, at each move."""
    objective = fit.objective
    flat = moves.reshape(-1, objective.shape[1]).astype(np.float32)
    gradients = np.zeros(flat.shape)
    for start in range(0, len(fit.logits), 1024):
        rows = slice(start, start + 1024)
        features = objective.features[rows].astype(np.float32)
        proba = np.exp(fit.likelihood.log_probabilities(fit.logits[rows]).T, dtype=np.float32)
        shifts = np.zeros((len(moves), *proba.shape), np.float32)
        shifts[:, 1:] = (flat @ features.T).reshape(len(moves), -1, len(features))
        shifts -= (proba * shifts).sum(axis=1, keepdims=True)
        squares = shifts * shifts
        squares -= (proba * squares).sum(axis=1, keepdims=True)
        cubes = squares * shifts * (proba * objective.weights[rows].astype(np.float32))
        centred = cubes[:, 1:] - proba[1:] * cubes.sum(axis=1, keepdims=True)
        gradients += centred.reshape(len(flat), -1) @ features
    return gradients.reshape(moves.shape)
