"""The rule for a false-alarm threshold."""

import numpy as np
import pytest

from pnml._validation.thresholds import false_alarm_threshold, fewest_scores


@pytest.mark.parametrize("n_scores", [1, 2, 19, 30, 99])
@pytest.mark.parametrize("rate", [0.01, 0.05, 0.29, 0.99])
def test_it_is_the_quantile_or_the_order_statistic(n_scores, rate):
    scores = np.random.default_rng(0).normal(size=n_scores)
    quantile = np.quantile(scores, 1 - rate, method="weibull")
    assert false_alarm_threshold(scores, rate) == pytest.approx(quantile, abs=1e-12)
    rank = np.clip(round(rate * 100) * (n_scores + 1) // 100, 1, n_scores)
    assert false_alarm_threshold(scores, rate, at_most=True) == np.sort(scores)[-rank]


def test_it_is_exceeded_at_the_rate_asked():
    samples = np.random.default_rng(0).random((2000, 30))
    on_average = 1 - np.mean([false_alarm_threshold(s, 0.05) for s in samples])
    bounded = 1 - np.mean([false_alarm_threshold(s, 0.05, at_most=True) for s in samples])
    assert on_average == pytest.approx(0.05, abs=3e-3)
    assert bounded == pytest.approx(1 / 31, abs=3e-3)


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.5])
def test_counts_are_repeated_scores(rate):
    rng = np.random.default_rng(0)
    scores, counts = rng.random(20), rng.integers(1, 6, 20)
    repeated = false_alarm_threshold(np.repeat(scores, counts), rate)
    assert false_alarm_threshold(scores, rate, counts=counts) == repeated


def test_the_ends():
    assert false_alarm_threshold(np.arange(5.0), 0) == np.inf
    assert 3 < false_alarm_threshold(np.array([1, 2, 3, np.inf]), 0.3) < np.inf
    assert [fewest_scores(rate) for rate in (0.05, 0.01, 0.3)] == [19, 99, 3]
