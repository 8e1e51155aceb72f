"""Dates and counters that only grow."""

import numpy as np
import pandas as pd
import pytest

from pnml._tables.novelty import Novelty
from tests._tables.training_rows import training_rows

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(4, 0.5, size=(600, 3)), columns=["albumin", "urea", "sodium"])
DAYS = np.sort(RNG.integers(0, 730, 600))
DATES = pd.Timestamp("2023-01-01") + pd.to_timedelta(DAYS, "D")


def later_rows(columns, *, shuffled=False, time=None):
    """The fit to the first half of the table, and the share of later rows that it flags."""
    table = TABLE.assign(**columns)
    earlier = table[:300].sample(frac=1, random_state=0) if shuffled else table[:300]
    novelty = Novelty.fit(training_rows(earlier, time=time))
    later = [table[300:], table[300:].assign(albumin=table.albumin * 10)]
    shares = [
        np.mean(novelty.score(novelty.layout.read(f)) > novelty.threshold(0.05)) for f in later
    ]
    assert shares[1] == 1
    return novelty, shares[0]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"seen": DATES}, {}),
        ({"seen": DATES}, {"shuffled": True}),
        ({"seen": DATES, "meter": np.cumsum(RNG.exponential(size=600))}, {"shuffled": True}),
        ({"InvoiceNo": np.cumsum(RNG.integers(1, 9, 600)) ** 2}, {}),
        ({"meter": np.cumsum(RNG.exponential(size=600))}, {}),
        ({"year": 2023 + np.arange(600) // 300}, {"shuffled": True}),
        ({"wave": DAYS // 100}, {"shuffled": True, "time": "wave"}),
    ],
    ids=["date", "shuffled date", "with a date", "by name", "even pace", "year", "time column"],
)
def test_later_rows_are_ordinary_and_the_user_is_told(columns, options):
    novelty, share = later_rows(columns, **options)
    assert 0.01 < share < 0.1
    assert set(novelty.growth.notes) == set(columns)


def test_a_measurement_that_the_table_is_sorted_by_still_counts():
    novelty, share = later_rows({"weight": np.r_[np.sort(RNG.normal(size=300)), np.full(300, 9)]})
    assert share > 0.5
    assert not novelty.growth.notes


@pytest.mark.parametrize("name", ["age", "reaction_time", "number_of_staff"])
def test_so_does_a_gross_error_in_one_that_could_be_a_counter(name):
    table = TABLE.assign(**{name: np.sort(RNG.uniform(40, 80, 600))})
    novelty = Novelty.fit(training_rows(table))
    spoilt = novelty.layout.read(table.assign(**{name: table[name] * 10}))
    assert (novelty.score(spoilt) > novelty.threshold(0.05)).all()
