import numpy as np
import pytest

from pnml._validation.calibration import conformal_quantile


@pytest.mark.parametrize(("n_rows", "expected"), [(8, np.inf), (9, 9), (19, 18), (100, 91)])
def test_independent_rows_give_the_conformal_order_statistic(n_rows, expected):
    scores = np.random.default_rng(0).permutation(n_rows) + 1.0
    assert conformal_quantile(scores, np.ones(n_rows), np.arange(n_rows), 0.9) == expected


@pytest.mark.parametrize(("n_groups", "expected"), [(8, np.inf), (19, 18)])
def test_the_rows_of_a_group_are_worth_one_row(n_groups, expected):
    groups = np.repeat(np.arange(n_groups), 5)
    assert conformal_quantile(groups + 1.0, np.ones(len(groups)), groups, 0.9) == expected
