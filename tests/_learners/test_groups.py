"""Leaving out a group equals fitting without it."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from pnml import PNMLClassifier, PNMLRegressor
from pnml.models import Kernel, KernelLogistic, Linear, Logistic, Multinomial

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((30, 2)), RNG.integers(3, size=30)
WEIGHTS = np.where(np.isin(np.arange(30), [2, 8, 9, 29]), 0.0, 1.0)
# Groups with and without weight, interleaved, and single rows.
GROUPS = list("abababccddeeeeeeeeeeffffffwxyz")


@pytest.mark.parametrize(
    "estimator",
    [
        PNMLClassifier(Logistic(), n_jobs=2),
        PNMLClassifier(Logistic(), train_weight=np.inf),
        PNMLClassifier(KernelLogistic()),
        PNMLClassifier(Multinomial()),
        PNMLClassifier(GaussianNB()),
        PNMLRegressor(Linear(sigma=1)),
        PNMLRegressor(Kernel(sigma=1, gamma=1)),
    ],
    ids=repr,
)
def test_each_row_is_assessed_from_the_other_groups(estimator):
    found = clone(estimator).fit(X, Y, WEIGHTS).assess_loo(groups=GROUPS).to_frame()
    for group in "adewz":
        own = np.array(GROUPS) == group
        expected = clone(estimator).fit(X[~own], Y[~own], WEIGHTS[~own]).assess(X[own]).to_frame()
        np.testing.assert_allclose(found[own], expected, atol=3e-4)


def test_a_group_may_hold_every_row_of_a_class():
    found = PNMLClassifier().fit(X, Y).assess_loo(groups=np.where(Y == 2, -1, np.arange(30)))
    expected = PNMLClassifier(classes=[0, 1, 2]).fit(X[Y < 2], Y[Y < 2]).assess(X[Y == 2])
    np.testing.assert_allclose(found.genie[Y == 2], expected.genie, atol=2e-4)


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2], "each of the 30 rows"), ([None, *GROUPS[1:]], "position 0"), ([1] * 30, "one group")],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        PNMLClassifier(Multinomial()).fit(X, Y).assess_loo(groups=groups)
