"""The counts, tests and rounding behind the report."""

import math

import numpy as np
import pandas as pd
import pytest

from pnml._report import wording
from pnml._report.predict import is_shifted
from pnml._report.tally import Tally


@pytest.mark.parametrize("batch", [701, 6000])
def test_batches_give_what_sorting_the_whole_table_gives(batch):
    rng = np.random.default_rng(0)
    p = rng.random(6000)
    table = pd.DataFrame({"prediction": np.where(p > 0.5, "a", "b"), "p_a": p, "p_b": 1 - p})
    verdict = rng.choice(["ok", "ambiguous", "unfamiliar"], 6000)
    table = table.assign(regret=np.arange(6000.0), verdict=verdict, reason="")
    tally = Tally(["a", "b"])
    for start in range(0, 6000, batch):
        part = table[start : start + batch]
        tally.add(part, part.index.tolist())
    assert tally.verdicts == table["verdict"].value_counts().to_dict()
    for verdict, rank in {
        "ok": 0 * p,
        "ambiguous": abs(p - 0.5),
        "unfamiliar": -table.regret,
    }.items():
        ranked = pd.Series(rank)[table["verdict"] == verdict].sort_values(kind="stable")
        assert [row.name for row in tally.listed(verdict)] == ranked.index[:200].tolist()
    # A sample that favoured early or late batches would move the mean position.
    assert tally.sample["regret"].nunique() == 5000
    assert tally.sample["regret"].mean() == pytest.approx(3000, abs=40)


@pytest.mark.parametrize(("n_training", "n_above"), [(4, 1), (39, 2), (399, 20)])
def test_chance_alone_is_seldom_called_a_shift(n_training, n_above):
    rng, n_new = np.random.default_rng(0), 1000
    thresholds = np.sort(rng.random((4000, n_training)))[:, -n_above]
    counts = rng.binomial(n_new, 1 - thresholds)
    rare, common = np.quantile(counts, [0.997, 0.98]).astype(int)
    usual_share = n_above / (n_training + 1)
    assert is_shifted(rare, n_new, usual_share, n_training)
    assert not is_shifted(common, n_new, usual_share, n_training)


def test_a_percentage_never_rounds_to_never_or_always():
    shares = [0, 0.001, 0.126, 0.999, 1, math.nan]
    assert list(map(wording.percent, shares)) == ["0%", "<1%", "13%", ">99%", "100%", "\N{EN DASH}"]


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
