"""The table of beta quantiles against SciPy's search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import beta

from pnml._core import beta_quantiles
from pnml._core.beta_quantiles import beta_interval

A, B = 0.5 + 10 ** np.random.default_rng(0).uniform(-4, 6, (2, 700, 3))
A[0], B[0] = [0.5, 0.5, 7.0], [0.5, 1e6, 7.0]


@pytest.mark.parametrize("level", [0.01, 0.5, 0.9, 0.99])
def test_the_table_gives_both_ends_to_nine_digits(monkeypatch, level):
    beta_interval(A[:1], B[:1], level)
    monkeypatch.delattr(beta_quantiles, "_searched")
    expected = np.stack(beta.interval(level, A, B), axis=-1)
    assert_allclose(beta_interval(A, B, level), expected, rtol=1e-9)


@pytest.mark.parametrize("tail", [2.0**-20, 2.0**-40])
def test_a_level_too_extreme_for_the_table_is_searched_for(tail):
    expected = np.stack([beta.ppf(tail, A[:99], B[:99]), beta.isf(tail, A[:99], B[:99])], axis=-1)
    assert_allclose(beta_interval(A[:99], B[:99], 1 - 2 * tail), expected, rtol=1e-9, atol=1e-15)
