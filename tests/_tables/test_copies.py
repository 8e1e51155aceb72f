"""Copies of a row are no further evidence, and a few of them take none away."""

import numpy as np
import pytest

from pnml import TableClassifier, TableRegressor

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(80, 3)), RNG.normal(size=(30, 3))
AMOUNT = X[:, 0] + RNG.logistic(size=80)


@pytest.mark.parametrize("counts", [np.full(80, 5), 1 + (np.arange(80) < 3)], ids=["all", "few"])
@pytest.mark.parametrize("penalty", [None, 0.3])
@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_copies_leave_the_evidence_about_as_it_was(kind, penalty, counts):
    y = AMOUNT > 0 if kind is TableClassifier else AMOUNT
    once, copied = (
        np.median(kind(penalty, train_weight=np.inf).fit(X, y, weights).assess(NEW).evidence)
        for weights in (None, counts)
    )
    assert copied == pytest.approx(once, rel=0.35)
