"""What a linear model of all the terms makes of a text, as a few features.

A large table's kernel is seen through landmark rows, whose texts hold too few of the terms.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.text.terms import lookup

_N_FOLDS = 10
_ALPHAS = (1.0, 3.0, 10.0)
_PRIOR_TEXTS = 3  # a term's mean target is shrunk as if so many more texts had a target of 0
_MOST_COEFFICIENTS = 2_000_000


class TermScores(NamedTuple):
    """Ridge regression on the terms at the positions `terms`, with a variance of 1 in all.

    A training text has the score of a fit that did not see it, so that the kernel learns how far
    such scores can be trusted. Those are `held_out`, for the sorted `fingerprints`.
    """

    terms: IntArray
    coefficients: FloatArray
    centre: FloatArray
    fingerprints: FloatArray
    held_out: FloatArray

    @classmethod
    def fit(
        cls, vectors: sparse.csr_array, keys: FloatArray, targets: FloatArray, groups: IntArray
    ) -> Self:
        """`keys` are the texts' fingerprints, and `targets` have a column for each output."""
        n_texts = np.bincount(vectors.indices, minlength=vectors.shape[1])
        most = _MOST_COEFFICIENTS // targets.shape[1]
        terms = np.sort(np.argsort(-n_texts, kind="stable")[:most])
        vectors = vectors[:, terms]
        distinct, first, which = np.unique(keys, return_index=True, return_inverse=True)
        # Equal texts share a score, so they are held out together.
        fold = (np.random.default_rng(0).permutation(groups.max() + 1) % _N_FOLDS)[groups]
        fold = fold[first][which]
        mean = vectors.mean(axis=0)

        def fitted(held: int, alpha: float) -> FloatArray:
            model = Ridge(alpha, solver="sparse_cg", tol=1e-3)
            if not (rest := fold != held).any():
                return np.zeros((len(terms), targets.shape[1]))
            scales = _term_scales(vectors[rest], targets[rest])
            model.fit(sparse.csr_array(vectors[rest] * scales), targets[rest])
            found: FloatArray = (model.coef_.reshape(-1, len(terms)) * scales).T
            return found

        def scores(held: int, coefficients: FloatArray) -> FloatArray:
            found: FloatArray = vectors[fold == held] @ coefficients - mean @ coefficients
            return found

        def error(alpha: float) -> float:
            found = scores(fold[0], fitted(fold[0], alpha))
            return float(np.sum((found - targets[fold == fold[0]]) ** 2))

        alpha, folds = min(_ALPHAS, key=error), np.unique(fold)
        held_out, average = np.zeros(targets.shape), np.zeros((len(terms), targets.shape[1]))
        for held in folds:
            coefficients = fitted(held, alpha)
            held_out[fold == held] = scores(held, coefficients)
            average += coefficients / len(folds)
        scale = np.sqrt(held_out.var(axis=0).sum()) or 1.0
        return cls(
            terms, average / scale, mean @ average / scale, distinct, held_out[first] / scale
        )

    def of(self, vectors: sparse.csr_array, keys: FloatArray) -> FloatArray:
        scores: FloatArray = vectors[:, self.terms] @ self.coefficients - self.centre
        places, is_known = lookup(self.fingerprints, keys)
        scores[is_known] = self.held_out[places[is_known]]
        return scores


def _term_scales(vectors: sparse.csr_array, targets: FloatArray) -> FloatArray:
    """Larger for a term whose texts have an unusual mean target, which is then penalised less.

    The idea is that of Wang and Manning, "Baselines and bigrams". Vectors keep their mean length.
    """
    has_term = vectors.sign()
    means = (has_term.T @ targets) / (has_term.sum(axis=0) + _PRIOR_TEXTS)[:, None]
    variances, squares = np.linalg.norm(means, axis=1), vectors.power(2).sum(axis=0)
    total = variances @ squares
    scales: FloatArray = np.sqrt(variances * (squares.sum() / total if total else 0.0))
    return scales
