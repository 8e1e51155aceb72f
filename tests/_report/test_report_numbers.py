"""The counts, tests and rounding behind the report."""

import math

import numpy as np
import pandas as pd
import pytest

from pnml._report import wording
from pnml._report.predict import is_excess
from pnml._report.tally import Tally


@pytest.mark.parametrize("batch", [701, 6000])
def test_batches_give_what_sorting_the_whole_table_gives(batch, monkeypatch):
    monkeypatch.setattr("pnml._report.tally.MOST_LISTED_ROWS", 3000)
    rng = np.random.default_rng(0)
    p, verdict = rng.random(6000), rng.choice(["ok", "ambiguous", "unfamiliar"], 6000)
    table = pd.DataFrame({"prediction": np.where(p > 0.5, "a", "b"), "p_a": p, "p_b": 1 - p})
    table = table.assign(lower_a=0.0, lower_b=0.0, upper_a=1.0, upper_b=1.0, evidence=1.0)
    table = table.assign(novelty=rng.random(6000), verdict=verdict, reason="")
    tally = Tally(["a", "b"])
    for start in range(0, 6000, batch):
        tally.add(table[start : start + batch], table[start : start + batch][[]])
    assert tally.verdicts == table["verdict"].value_counts().to_dict()
    unfamiliar = table["novelty"][verdict == "unfamiliar"].sort_values(ascending=False)
    ambiguous = abs(table["p_a"] - 0.5)[verdict == "ambiguous"].sort_values()
    assert [row.number for row in tally.listed()] == [*unfamiliar.index, *ambiguous.index][:3000]
    # A sample that favoured early or late batches would move the mean position.
    assert tally.sample["number"].nunique() == 5000
    assert tally.sample["number"].mean() == pytest.approx(3000, abs=40)


@pytest.mark.parametrize(("n_training", "n_above"), [(4, 1), (39, 2), (399, 20)])
def test_chance_alone_is_seldom_called_a_shift(n_training, n_above):
    rng, n_new = np.random.default_rng(0), 1000
    thresholds = np.sort(rng.random((4000, n_training)))[:, -n_above]
    counts = rng.binomial(n_new, 1 - thresholds)
    rare, common = np.quantile(counts, [0.997, 0.98]).astype(int)
    usual_share = n_above / (n_training + 1)
    assert is_excess(rare, n_new, usual_share, n_training)
    assert not is_excess(common, n_new, usual_share, n_training)


def test_figures_claim_no_more_than_they_know():
    assert list(map(wording.probability, [0, 0.126, 1])) == ["0.1%", "13%", "99.9%"]
    evidence = map(wording.rows_of_evidence, [0.4, 7.4, 1234, math.inf])
    assert list(evidence) == ["<1", "7", "1,200", ">1,000,000"]
    factors = "".join(wording.factor(math.log(odds)) for odds in [2.54, 0.999, 1 / 1200])
    assert factors == "\N{MULTIPLICATION SIGN}2.5\N{MULTIPLICATION SIGN}1\N{DIVISION SIGN}1,200"


@pytest.mark.parametrize(
    ("value", "scale", "written"),
    [
        (2931.47, 680, "2,931"),
        (2931.47, 1.5, "2,931.47"),
        (0.012345, None, "0.0123"),
        (-0.0001, 1, "0.00"),
        (1.2345e-9, None, "1.23e-09"),
        (3.25, 0, "3.25000"),
        (0, None, "0"),
        (-math.inf, 1, "-∞"),
    ],
)
def test_a_quantity_has_the_digits_that_its_uncertainty_supports(value, scale, written):
    assert wording.quantity(value, scale) == written
