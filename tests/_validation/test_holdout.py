import numpy as np
import pytest

from pnml._validation.holdout import Holdout


def uneven_groups(seed, n_groups=40):
    rng = np.random.default_rng(seed)
    return rng, rng.permutation(np.repeat(np.arange(n_groups), rng.integers(1, 8, n_groups)))


def times_held(splits, n_rows):
    return np.bincount(np.concatenate([held for _, held in splits]), minlength=n_rows)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_spread_a_rare_class(seed):
    _, groups = uneven_groups(seed)
    labels = (groups < 5).astype(int)
    splits = list(Holdout(groups).splits(labels))
    assert (times_held(splits, len(groups)) == 1).all()
    for rest, held in splits:
        assert not set(groups[rest]) & set(groups[held])
        assert len(rest) + len(held) == len(groups)
        assert len(set(groups[held][labels[held] == 1])) == 1
        assert len(held) == pytest.approx(len(groups) / 5, rel=0.35)


def test_folds_spread_amounts():
    amounts = np.random.default_rng(0).exponential(size=100)
    for _, held in Holdout(np.arange(100)).splits(amounts):
        assert np.count_nonzero(amounts[held] > np.quantile(amounts, 0.9)) == 2


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("n_times", [2, 5, 1000])
def test_a_forward_fit_sees_only_earlier_rows_of_other_groups(is_grouped, n_times):
    rng, groups = uneven_groups(n_times)
    groups = groups if is_grouped else np.arange(len(groups))
    times = rng.integers(0, n_times, len(groups)).astype(float)
    holdout = Holdout(groups, times)
    splits = list(holdout.splits())
    for rest, held in splits:
        assert times[rest].max() < times[held].min()
        assert not set(groups[rest]) & set(groups[held])
        assert len(rest) >= 0.4 * np.count_nonzero(times < times[held].min())
    assert (times_held(splits, len(groups)) == holdout.validated).all()
    assert 0.4 < holdout.validated.mean() < 0.7

    splits = list(holdout.splits(every_row=True))
    assert (times_held(splits, len(groups)) == 1).all()
    assert not any(set(groups[rest]) & set(groups[held]) for rest, held in splits)


def test_few_groups_give_few_splits():
    assert len(list(Holdout(np.array([0, 0, 1, 2])).splits(n_folds=10))) == 3
    assert not list(Holdout(np.zeros(4, dtype=int)).splits())
