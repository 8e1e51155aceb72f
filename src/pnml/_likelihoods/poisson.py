"""The Poisson distribution, truncated to the counts from 0 to M."""

import numpy as np
from scipy.special import gammaincc, gammaln, kl_div

from pnml._core.arrays import FloatArray, IntArray
from pnml._likelihoods.base import Likelihood

# Where the untruncated Poisson gives M less than this, one term accounts for the whole tail.
_FAINT_TAIL = 1e-9


class TruncatedPoisson(Likelihood):
    """p(y) = exp(y z - A(z)) / y!, where the logit z is the logarithm of the rate."""

    n_logits = 1

    def __init__(self, max_count: int) -> None:
        self.max_count, self.n_labels, self.growth = max_count, max_count + 1, float(max_count)
        self._log_factorials: FloatArray = gammaln(np.arange(max_count + 1) + 1.0)

    def log_probabilities(self, logits: FloatArray) -> FloatArray:
        return -self.loss(logits[:, None], np.arange(self.n_labels))

    def loss(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        z = logits[..., 0]
        loss: FloatArray = self._cumulants(z)[0] - labels * z + self._log_factorials[labels]
        return np.maximum(loss, 0.0)

    def gradient(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        return self._cumulants(logits)[1] - labels[:, None]

    def hessian(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        return self._cumulants(logits)[2][:, :, None]

    def nonconformity(self, logits: FloatArray, labels: IntArray) -> FloatArray:
        """The size of the deviance residual. The loss would count a high rate against a row."""
        sizes: FloatArray = np.sqrt(2 * np.abs(kl_div(labels, self._cumulants(logits[:, 0])[1])))
        return sizes

    def _cumulants(self, z: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """A(z), the mean and the variance. With r the rate and t the probability of M,

        mean = r (1 - t),    variance = mean - r t (M - mean).
        """
        limit = self.max_count
        highest = np.log(limit + 5 * np.sqrt(limit) + 5)
        capped = np.minimum(z, highest)
        rate = np.exp(capped)
        top = np.exp(np.maximum(limit * capped - rate - self._log_factorials[-1], -300))
        normaliser = rate - top * rate / np.maximum(limit + 1 - rate, 1)
        if (felt := (top > _FAINT_TAIL) | (rate > limit)).any():
            kept = gammaincc(limit + 1, rate[felt])
            normaliser[felt], top[felt] = rate[felt] + np.log(kept), top[felt] / kept
        top *= rate
        mean = rate - top
        variance = mean - top * (limit - mean)
        if (beyond := z > highest).any():
            normaliser[beyond], mean[beyond], variance[beyond] = self._from_the_top(z[beyond])
        return normaliser, mean, variance

    def _from_the_top(self, z: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Far above M those formulas cancel. There the terms fall quickly from M downwards."""
        limit, inverse_rate = self.max_count, np.exp(-z)
        term, sums = np.ones(len(z)), np.zeros((3, len(z)))
        for below in range(1, limit + 1):
            term *= (limit - below + 1) * inverse_rate
            sums += np.outer([1, below, below**2], term)
            if term.max() < 1e-20:
                break
        shortfall, square = sums[1:] / (1 + sums[0])
        normaliser = limit * z - self._log_factorials[-1] + np.log1p(sums[0])
        return normaliser, limit - shortfall, square - shortfall**2
