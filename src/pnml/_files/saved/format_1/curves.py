"""Features whose products are a Gaussian kernel, so that a linear model can follow curves.

They are built from the training rows, and must not suit those better than new rows: tuning would
be flattered, and sets and intervals would cover too seldom.
"""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel

from pnml._core.arrays import FloatArray
from pnml._features.linear import total_variance

_LANDMARKS, _COMPONENTS = 150, 40
_MOST_COEFFICIENTS = 1200
_ROUNDING, _JITTER = 1e-12, 1e-6


class Curves:
    """The whole kernel on a small table, and its leading components on a large one.

    `training` holds the features of the training rows, with the total variance of the rows
    themselves. A model with `n_outputs` logits has that many coefficients for each feature.
    """

    def __init__(self, rows: FloatArray, n_outputs: int) -> None:
        spread = total_variance(rows)
        chosen = np.random.default_rng(0).permutation(len(rows))[:_LANDMARKS]
        self._landmarks, self._gamma = _padded(rows[chosen]), 0.5 / spread
        similarities = self._similarities(rows)
        values, vectors = np.linalg.eigh(similarities[chosen])
        self._is_whole = len(rows) <= min(_LANDMARKS, _MOST_COEFFICIENTS // n_outputs)
        if self._is_whole:
            kept = values > _ROUNDING * values[-1]
            self._axes = vectors[:, kept] / np.sqrt(values[kept])
        else:
            whitening = vectors / np.sqrt(values.clip(0) + _JITTER)
            # No new row is a landmark. So a landmark's likeness to itself gives way to what the
            # other landmarks predict of it.
            unpredicted = 1 / np.vecdot(whitening, whitening) - _JITTER
            similarities[chosen, np.arange(len(chosen))] -= unpredicted
            leading = PCA(min(len(chosen), _COMPONENTS), svd_solver="covariance_eigh")
            with np.errstate(invalid="ignore"):  # rows that are all alike have no variance to share
                self._axes = whitening @ leading.fit(similarities @ whitening).components_.T
        features = similarities @ self._axes
        self._scale = np.sqrt(spread / total_variance(features))
        self.training: FloatArray = self._scale * features

    def of(self, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        """New rows' features, and the squared length of what the whole kernel has beyond them."""
        features = self._similarities(rows) @ self._axes
        beyond = self._is_whole * (1 - np.vecdot(features, features)).clip(0)
        return self._scale * features, self._scale**2 * beyond

    def _similarities(self, rows: FloatArray) -> FloatArray:
        similarities: FloatArray = rbf_kernel(_padded(rows), self._landmarks, gamma=self._gamma)
        return similarities


def _padded(rows: FloatArray) -> FloatArray:
    return np.pad(rows, ((0, 0), (0, 1)))  # scikit-learn needs a column, even if none varies
