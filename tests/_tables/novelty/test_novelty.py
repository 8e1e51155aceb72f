"""Which rows are novel, at what rate ordinary ones are, and what is said of them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pnml._files.saved.tree import to_tree
from pnml._tables.novelty import Novelty, folds
from tests._tables.clinic import NEW, TRAIN, TYPICAL, patients
from tests._tables.training_rows import training_rows

DATES = f"{TRAIN.seen.min():%Y-%m-%d} to {TRAIN.seen.max():%Y-%m-%d}"


def fitted(frame, labels=None, **design):
    return Novelty.fit(training_rows(frame, labels, **design))


def scores(novelty, frame):
    return novelty.score(novelty.layout.read(frame))


def flagged(novelty, frame, rate=0.05):
    return np.mean(scores(novelty, frame) > novelty.threshold(rate))


def laboratory(n_rows, seed=0):
    """Skewed, correlated measurements, with a category and a few gaps."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=(n_rows, 1))
    table = pd.DataFrame(np.exp(0.5 * size + 0.2 * rng.normal(size=(n_rows, 4))), columns=[*"abcd"])
    table.loc[rng.random(n_rows) < 0.1, "d"] = np.nan
    return table.assign(ward=np.where(size[:, 0] + rng.normal(size=n_rows) > 0, "east", "west"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"albumin": 35.0}, "albumin is 35; training range 2.0 to 4.6"),
        ({"albumin": 0.33}, "albumin is 0.33; training range 2.0 to 4.6"),
        ({"albumin": -1e90}, "albumin is -1e+90; training range 2.0 to 4.6"),
        ({"albumin": np.nan}, "albumin is missing; it never was in training"),
        ({"site": "Z"}, "site is 'Z'; never seen in training"),
        ({"site": None}, "site is missing; never seen in training"),
        ({"dose": 5.01}, "dose is 5.01; it was always 5 in training"),
        ({"seen": pd.Timestamp("2042-03-04")}, f"seen is 2042-03-04; training range {DATES}"),
        ({"seen": pd.Timestamp("1970-01-01")}, f"seen is 1970-01-01; training range {DATES}"),
        (
            {"albumin": 35.0, "site": "Z"},
            "albumin is 35; training range 2.0 to 4.6. site is 'Z'; never seen in training",
        ),
    ],
)
def test_a_faulty_cell_is_clearly_strange_and_named(change, reason):
    novelty, row = fitted(TRAIN), TYPICAL.assign(**change)
    assert novelty.strangeness(scores(novelty, TYPICAL)) == 0
    assert 1 <= novelty.strangeness(scores(novelty, row)) < np.inf
    assert novelty.reasons(row).tolist() == [reason]


@pytest.mark.parametrize("n_rows", [60, 400])
def test_ordinary_rows_are_flagged_at_the_rate_asked(n_rows):
    new, fits = laboratory(2000, seed=99), [fitted(laboratory(n_rows, seed)) for seed in range(12)]
    for rate in (0.05, 0.2):
        found = np.mean([flagged(each, new, rate) for each in fits])
        assert found == pytest.approx(rate, abs=0.01 + rate / 5)
    assert np.mean([each.strangeness(scores(each, new)).clip(max=1) for each in fits]) < 0.025


@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_value_in_the_wrong_unit_is_caught_and_leads_the_reason(factor):
    novelty, new = fitted(laboratory(300)), laboratory(200, seed=1)
    new["b"] *= factor
    assert flagged(novelty, new) > 0.95
    assert np.mean([reason.startswith("b is ") for reason in novelty.reasons(new)]) > 0.95


def test_two_values_that_only_clash_with_each_other_are_both_named():
    rng = np.random.default_rng(0)
    height = rng.uniform(150, 200, 80).round()
    novelty = fitted(pd.DataFrame({"height": height, "span": height + rng.normal(size=80).round()}))
    new = pd.DataFrame({"height": [160, 160], "span": [161, 190]})
    assert (scores(novelty, new) > novelty.threshold(0.05)).tolist() == [False, True]
    assert novelty.reasons(new)[1].count("but unusual for such a row") == 2


@pytest.mark.parametrize("n_rows", [40, 200])
def test_what_lies_off_the_plane_of_spectra_is_seen(n_rows):
    rng, channel = np.random.default_rng(0), np.arange(80)
    shapes = np.array([np.cos(channel * k / 40) for k in range(4)])
    spectra = pd.DataFrame(rng.normal(size=(n_rows + 50, 4)) @ shapes).add_prefix("nm")
    spectra += 1e-3 * rng.normal(size=spectra.shape)
    novelty, new = fitted(spectra[:n_rows]), spectra[n_rows:]
    assert flagged(novelty, new) < 0.2
    assert flagged(novelty, new + 0.05 * np.exp(-(((channel - 40) / 4) ** 2))) == 1


def test_gaps_are_odd_by_their_number_and_their_pattern():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 7)), columns=[*"abcdefg"])
    row = table[:1] * 0
    scattered = fitted(table.mask(rng.random(table.shape) < 0.2))
    assert flagged(scattered, row.assign(a=np.nan)) == 0
    assert flagged(scattered, row * np.nan) == 1
    assert scattered.reasons(row * np.nan).tolist() == ["every value is missing"]

    table.loc[:60, ["a", "b", "c"]] = np.nan
    together = fitted(table)
    assert flagged(together, row.assign(a=np.nan, b=np.nan, c=np.nan)) == 0
    assert flagged(together, row.assign(a=np.nan)) == 1


def test_a_new_category_is_no_news_where_rows_often_have_their_own():
    towns = np.random.default_rng(0).zipf(1.3, 200).astype(str)
    novelty = fitted(laboratory(200).assign(town=towns))
    assert flagged(novelty, laboratory(200, seed=1).assign(town="new")) < 0.15


@pytest.mark.parametrize(("usual", "rare", "text"), [(0, 1, "1"), ("no", "yes", "'yes'")])
def test_a_rare_value_is_counted(usual, rare, text):
    table = TRAIN[["albumin"]].assign(stent=[usual] * 58 + [rare] * 2)
    assert fitted(table).reasons(table[-1:])[0] == f"stent is {text}; seen in 2 of 60 training rows"


def test_one_gross_error_in_training_does_not_hide_lesser_ones():
    table, new = laboratory(300), laboratory(100, seed=1)
    table.loc[0, "b"] = 999999.0
    assert flagged(fitted(table), new.assign(b=new.b * 10)) > 0.9


def test_the_ordinary_members_of_a_rare_class_are_familiar():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(5, 1, size=(6000, 3)), columns=["balance", "income", "age"])
    bad = 3 * (table.balance - 7.2) + rng.logistic(size=6000) > 0
    novelty, new = fitted(table[:2000], bad[:2000]), table[2000:]
    alerts = new[new.balance > 7.2]
    assert flagged(novelty, alerts) < 0.2 < 0.5 < flagged(fitted(table[:2000]), alerts)
    assert flagged(novelty, new) == pytest.approx(0.05, abs=0.02)
    assert flagged(novelty, alerts.assign(balance=alerts.balance * 10)) == 1


def test_other_labels_change_no_score():
    table = laboratory(200)
    assert_allclose(scores(fitted(table, table.a > 1), table), scores(fitted(table), table))


def test_whole_groups_are_left_out():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(30), 8)
    people = pd.DataFrame(rng.normal(size=(430, 20))).add_prefix("x")
    visits, new = people.iloc[patient] + 0.01 * rng.normal(size=(240, 20)), people[30:]
    assert flagged(fitted(visits, groups=patient), new) < 0.15 < 0.5 < flagged(fitted(visits), new)


def test_counts_weigh_rows():
    rows = np.repeat(np.arange(60), np.where(TRAIN.site == "A", 9, 1))
    novelty = fitted(TRAIN.iloc[rows], groups=rows)
    share = np.average(novelty.left_out > novelty.threshold(0.2), weights=novelty.counts)
    assert share == pytest.approx(0.2, abs=0.03)
    assert flagged(novelty, NEW[NEW.site == "B"], 0.2) > flagged(novelty, NEW[NEW.site == "A"], 0.2)


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(a=t.a * 1e-20, b=t.b * 1e9),
        lambda t: t.assign(a=273.15 - 1.8 * t.a, d=t.d + 32),
        lambda t: t.rename(columns={"a": "z", "c": "A"}).iloc[:, ::-1],
        lambda t: t.sample(frac=1, random_state=0) if len(t) == 150 else t,
    ],
    ids=["scaled", "shifted and reversed", "columns in another order", "rows in another order"],
)
def test_units_and_order_change_no_score(change):
    table, new = laboratory(150), laboratory(50, seed=1)
    new.loc[:10, "a"] /= 10
    found, expected = fitted(change(table)), fitted(table)
    assert_allclose(scores(found, change(new)), scores(expected, new), atol=1e-6)
    assert found.threshold(0.05) == pytest.approx(expected.threshold(0.05))


@pytest.mark.parametrize("n_rows", [2, 3, 5, 21])
@pytest.mark.parametrize("columns", [["albumin"], ["site"], ["dose"], ["age"], list(TRAIN)])
def test_the_smallest_tables_have_answers(n_rows, columns):
    training = training_rows(TRAIN[columns][:n_rows])
    novelty = Novelty.fit(training)
    assert np.isfinite([*scores(novelty, NEW), *novelty.left_out, novelty.threshold(0.05)]).all()
    assert all(novelty.reasons(NEW))
    assert all(novelty.left_out_reasons(training, np.arange(n_rows)))


def test_a_left_out_row_is_described_without_itself():
    table = patients(60)[0]
    table.iloc[30, 0] = 35.0
    training = training_rows(table)
    novelty = Novelty.fit(training)
    (reason,) = novelty.left_out_reasons(training, novelty.left_out.argmax(keepdims=True))
    assert reason == "albumin is 35; training range 2.0 to 4.6"


def test_a_sample_stands_in_for_a_long_table(monkeypatch):
    monkeypatch.setattr(folds, "_MOST_ROWS", 400)
    table = laboratory(5000)
    novelty = fitted(table)
    assert flagged(novelty, laboratory(4000, seed=1)) == pytest.approx(0.05, abs=0.02)
    assert (
        f"{table.a.min():.6g} to {table.a.max():.6g}" in novelty.reasons(table[:1].assign(a=99))[0]
    )


def test_the_state_is_plain_data_that_gives_the_same_scores():
    table = laboratory(400)
    novelty = fitted(table, table.a > 2.5)
    assert novelty.rare_classes
    to_tree(novelty.state(), {})
    restored = Novelty.restore(novelty.state(), novelty.layout)
    assert_array_equal(scores(restored, table), scores(novelty, table))
    assert_allclose(scores(novelty, table[7:8]), scores(novelty, table)[7:8])
