"""The Gaussian's shortcuts, against inverting a covariance matrix for each row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pnml._tables.novelty.gaussian import Gaussian
from pnml._tables.novelty.tails import Tail


@pytest.mark.parametrize(("n_rows", "width"), [(60, 6), (10, 25)])
def test_gaps_are_marginalised(n_rows, width):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n_rows + 20, 2)) @ rng.normal(size=(2, width))
    rows += 0.3 * rng.normal(size=rows.shape)
    model = Gaussian.fit(rows[:n_rows], np.full(n_rows, 1 / n_rows))
    new = np.where(rng.random((20, width)) < 0.3, np.nan, rows[n_rows:])
    covariance = np.linalg.inv(np.eye(width) - model.axes * model.shrinkage @ model.axes.T)
    # It is the training rows' correlation with a ridge, up to a factor.
    factor = covariance[0, 1] / np.corrcoef(rows[:n_rows].T)[0, 1]
    ridge = covariance / factor - np.corrcoef(rows[:n_rows].T)
    assert_allclose(ridge, np.eye(width) / factor, atol=1e-8)

    for row, residuals, distance in zip(new, *model.misfit(new), strict=True):
        known = ~np.isnan(row)
        values = ((row - model.centre) / model.spread)[known]
        solved = np.linalg.solve(covariance[np.ix_(known, known)], values)
        assert_allclose((residuals * model.residual_unit)[known], np.abs(solved), atol=1e-6)
        assert distance * model.distance_unit == pytest.approx(np.sqrt(values @ solved), abs=1e-6)
        assert not residuals[~known].any()


def test_a_tail_recovers_an_exponential_beyond_its_sample():
    scores = np.random.default_rng(0).exponential(0.5, 5000)
    tail = Tail.fit(scores, np.ones(5000, dtype=int), 1.0)
    assert_allclose(tail.surprise(np.array([0.5, 1, 2, 10])), [1, 2, 4, 20], rtol=0.15)
