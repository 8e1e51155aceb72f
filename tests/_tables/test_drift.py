"""Whether a batch differs from the training rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from pnml._tables.drift import Baseline
from pnml._tables.drift.baseline import _p_values
from pnml._tables.novelty.growing import Growth
from tests._tables.clinic import patients
from tests._tables.training_rows import training_rows

TRAIN, BATCH = patients(300)[0], patients(400, seed=1)[0]


def baseline_of(table, **design):
    training = training_rows(table, **design)
    return Baseline.of(training, Growth.of(training))


def drift(baseline, batch, rate=0.05):
    return baseline.compare(baseline.tally(batch), rate)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"albumin": 3.3}, r"always 3.3, against 2.0 to 4.6 in training"),
        ({"albumin": BATCH.albumin * 10}, r"above 4.6 in 100% of rows, against 0% in training"),
        ({"albumin": BATCH.albumin / 10}, r"below 2 in 100% of rows, against 0% in training"),
        ({"albumin": BATCH.albumin - 0.3}, r"at most [\d.]+ in \d+% of rows, against \d+% in .*"),
        ({"age": np.nan}, r"missing in 100% of rows, against \d+% in training"),
        ({"dose": 5.01}, r"always 5.01, against 5 in training"),
        ({"site": "A"}, r"'.' in (0|100)% of rows, against \d+% in training"),
        ({"site": BATCH.site.str.lower()}, r"a category never seen in training in 100% of rows"),
        ({"seen": pd.Timestamp(0)}, r"always 1970-01-01, against 2024.* in training"),
    ],
)
def test_the_changed_column_alone_is_named(change, text):
    found = drift(baseline_of(TRAIN), BATCH.assign(**change))
    assert found.index.tolist() == TRAIN.columns.tolist()
    assert found.index[found.shifted].tolist() == list(change)
    assert found.change.str.fullmatch(text).tolist() == found.shifted.tolist()


def test_later_dates_and_rounding_are_no_shift():
    batch = BATCH.assign(seen=BATCH.seen + pd.Timedelta(days=700)).astype({"albumin": "float32"})
    assert not drift(baseline_of(TRAIN), batch).shifted.any()


def test_a_year_of_birth_can_be_stuck_but_the_year_of_the_visit_is_expected_to_be():
    table = TRAIN.assign(birth_year=2024 - TRAIN.age, year=2022 + np.arange(300) % 3)
    found = drift(baseline_of(table), BATCH.assign(birth_year=1970, year=2024))
    assert found.index[found.shifted].tolist() == ["birth_year"]


@pytest.mark.parametrize(("n_training", "n_batch"), [(30, 5000), (200, 200), (300, 3)])
def test_false_alarms_are_held_over_all_columns(n_training, n_batch):
    alarms = []
    for seed in range(25):
        rng, n_rows = np.random.default_rng(seed), n_training + n_batch
        table = pd.DataFrame(rng.lognormal(size=(n_rows, 12))).add_prefix("x")
        table["town"] = rng.zipf(1.5, n_rows).astype(str)
        alarms.append(drift(baseline_of(table[:n_training]), table[n_training:], 0.1).shifted.any())
    assert np.mean(alarms) <= 0.16


def test_new_patients_are_no_shift_however_many_visits_each_has():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(80), 20)
    visits = pd.DataFrame(rng.normal(size=(80, 8))[patient] + 0.1 * rng.normal(size=(1600, 8)))
    before, after = visits.add_prefix("x")[:800], visits.add_prefix("x")[800:]
    assert drift(baseline_of(before), after).shifted.any()
    grouped = baseline_of(before, groups=patient[:800])
    assert not drift(grouped, after).shifted.any()
    assert drift(grouped, after.assign(x3=after.x3 + 2)).shifted["x3"]


def test_a_tiny_shift_in_a_huge_batch_is_no_alarm():
    rng = np.random.default_rng(0)
    before, after = (pd.DataFrame({"x": rng.normal(size=size)}) for size in (30_000, 200_000))
    found = drift(baseline_of(before), after + 0.05)
    assert found.p_value["x"] < 1e-6
    assert not found.shifted["x"]


def test_the_tallies_of_blocks_add_up():
    baseline, batch = baseline_of(TRAIN), BATCH.assign(age=BATCH.age + 9)
    streamed = baseline.tally(batch[:1]) + baseline.tally(batch[1:90]) + baseline.tally(batch[90:])
    pd.testing.assert_frame_equal(baseline.compare(streamed, 0.05), drift(baseline, batch))


@pytest.mark.parametrize(
    "table", [[[12, 388], [0, 400]], [[30, 30], [290, 110]], [[1, 99], [5, 5]]]
)
def test_the_p_values_are_close_to_fishers(table):
    counts = np.array(table, dtype=float)
    sizes = counts.sum(axis=1, keepdims=True)
    (found,) = _p_values(counts[:, :1] / sizes, sizes)
    assert np.log(found) == pytest.approx(np.log(fisher_exact(table).pvalue), rel=0.1)
