"""Threshold and Isotonic, on the small samples full of ties where their short cuts could break."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pnml import PNMLClassifier
from pnml.models import Isotonic, Threshold
from tests.models import brute_force

KINDS = pytest.mark.parametrize(
    ("model", "fit", "n_classes"),
    [
        (Threshold(), brute_force.threshold, 2),
        (Threshold(), brute_force.threshold, 3),
        (Isotonic(), brute_force.isotonic, 2),
    ],
)
EVERY_CELL = np.arange(-0.5, 5, 0.5)[:, None]


def samples(n_classes, count):
    random = np.random.default_rng(0)
    for _ in range(count):
        size = random.integers(1, 11)
        X = random.integers(0, random.integers(1, 6), (size, 1)).astype(float)
        yield X, random.integers(0, n_classes, size), random.choice([1, 1, 0.5, 3])


@KINDS
def test_every_cell_equals_brute_force(model, fit, n_classes):
    for X, y, train_weight in samples(n_classes, 25):
        options = {"train_weight": train_weight, "n_classes": n_classes}
        fitted = PNMLClassifier(model, train_weight=train_weight, classes=range(n_classes)).fit(
            X, y
        )
        expected = brute_force.genie(fit, X, y, EVERY_CELL, **options)
        assert_allclose(fitted.assess(EVERY_CELL).genie, expected, atol=1e-12)
        left_out = [
            brute_force.genie(fit, np.delete(X, row, 0), np.delete(y, row), X[[row]], **options)[0]
            for row in range(len(y))
        ]
        assert_allclose(fitted.assess_loo().genie, left_out, atol=1e-12)


@KINDS
def test_infinite_train_weight_is_the_limit_even_between_tied_fits(model, fit, n_classes):
    for X, y, _ in samples(n_classes, 25):
        fitted = PNMLClassifier(model, train_weight=np.inf, classes=range(n_classes)).fit(X, y)
        expected = brute_force.genie(fit, X, y, EVERY_CELL, train_weight=1e6, n_classes=n_classes)
        assert_allclose(fitted.assess(EVERY_CELL).genie, expected, atol=1e-5)


@KINDS
def test_sets_with_ties_equal_brute_force(model, fit, n_classes):
    for X, y, _ in samples(n_classes, 25):
        if len(set(y)) == n_classes:
            p_values = brute_force.p_values(fit, X, y, EVERY_CELL, per_class=False)
            found = PNMLClassifier(model).fit(X, y).predict_set(EVERY_CELL, confidence_level=0.5)
            assert_array_equal(found, brute_force.sets(p_values, 0.5))


def test_threshold_keeps_ties_and_tiny_regret_in_a_large_sample():
    quarter = 50_000
    y = np.repeat([0, 1, 0], [quarter, 2 * quarter, quarter])
    middle = PNMLClassifier(Threshold()).fit(np.arange(len(y)), y).assess([2 * quarter])
    # The two mirror-image cuts tie, and both leave the new row among three quarters of the rows.
    assert middle.regret[0] == pytest.approx(np.log1p(1 / (3 * quarter + 1)), rel=1e-8)


@pytest.mark.filterwarnings("ignore:All-NaN slice:RuntimeWarning")
@pytest.mark.parametrize("decimals", [1, 2, 12])
def test_isotonic_is_venn_abers(decimals):
    from venn_abers import VennAbers

    random = np.random.default_rng(decimals)
    scores, queries = random.random((2, 2000)).round(decimals)
    y = (random.random(2000) < scores**2).astype(int)
    peer = VennAbers()
    peer.fit(np.column_stack([1 - scores, scores]), y)
    proba, bounds = peer.predict_proba(np.column_stack([1 - queries, queries]))
    found = PNMLClassifier(Isotonic()).fit(scores, y).assess(queries)
    assert_allclose(found.proba, proba, atol=1e-12)
    assert_allclose(np.column_stack([1 - found.genie[:, 0], found.genie[:, 1]]), bounds, atol=1e-12)


@pytest.mark.parametrize("kind", [Threshold, Isotonic])
def test_choosing_the_column(kind):
    frame = pd.DataFrame({"noise": [3.0, 1, 4, 2], "dose": [1.0, 2, 3, 4]}, index=list("abcd"))
    y = [0, 0, 1, 1]
    alone = PNMLClassifier(kind()).fit(frame["dose"], y).assess(frame["dose"]).to_frame()
    chosen = PNMLClassifier(kind(column=1)).fit(frame, y).assess(frame).to_frame()
    pd.testing.assert_frame_equal(alone, chosen)
    with pytest.raises(ValueError, match="reads one column, but X has 2"):
        PNMLClassifier(kind()).fit(frame, y)
    for column in (2, "dose"):
        with pytest.raises(ValueError, match="column must be a position"):
            PNMLClassifier(kind(column=column)).fit(frame, y)


def test_isotonic_refuses_three_classes():
    with pytest.raises(ValueError, match="y has 3 classes"):
        PNMLClassifier(Isotonic()).fit([1, 2, 3], [0, 1, 2])


def test_the_advice_on_both_columns_of_predict_proba_picks_the_rising_one():
    with pytest.raises(ValueError, match=r"Isotonic\(column=1\)"):
        PNMLClassifier(Isotonic()).fit([[0.9, 0.1], [0.2, 0.8]], [0, 1])
