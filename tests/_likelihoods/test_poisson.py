"""The truncated Poisson's closed forms against sums over all its counts."""

import numpy as np
import pytest

from pnml._likelihoods.poisson import TruncatedPoisson
from tests import glm_oracle as oracle


@pytest.mark.parametrize("max_count", [1, 7, 60, 3000])
def test_the_formulas_hold_from_tiny_rates_to_rates_far_above_the_limit(max_count):
    near_limit = np.log(max_count) + np.linspace(-9, 9, 200) / np.sqrt(max_count)
    logits = np.r_[np.linspace(-40, 40, 81), near_limit][:, None]
    likelihood, zeros = TruncatedPoisson(max_count), np.zeros(len(logits), dtype=int)
    log_proba, counts = oracle.poisson(max_count).log_proba(logits), np.arange(max_count + 1)
    mean = np.exp(log_proba) @ counts
    variance = np.vecdot(np.exp(log_proba), (counts - mean[:, None]) ** 2)
    np.testing.assert_allclose(likelihood.log_probabilities(logits), log_proba, 1e-10, 1e-10)
    np.testing.assert_allclose(likelihood.gradient(logits, zeros)[:, 0], mean, rtol=1e-10)
    np.testing.assert_allclose(likelihood.hessian(logits, zeros)[:, 0, 0], variance, 1e-6, 1e-20)
