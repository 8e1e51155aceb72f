"""Thresholds, drift and growing columns on the command line."""

import pandas as pd
import pytest

from pnml._cli import scoring


def test_a_threshold_is_saved_by_fit_and_can_be_changed(pnml, train, new):
    pnml("fit train.csv --target outcome --threshold ILL=10% -o model.pnml")
    for option, threshold in [("", 0.1), ("--threshold ill=0.9", 0.9)]:
        table = pnml(f"predict model.pnml new.csv {option}").table
        assert ((table.prediction == "ill") == (table.p_ill >= threshold)).all()
        assert table.p_ill.between(0.1, 0.9).any()


def test_a_threshold_can_name_a_number(pnml, train, new):
    train.assign(outcome=(train.outcome == "ill") * 1.0).to_csv("train.csv", index=False)
    table = pnml("predict train.csv new.csv --target outcome --threshold 1=5%").table
    assert ((table.prediction == 1) == (table.p_1 >= 0.05)).all()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--threshold sick=10%", "'sick' is not a label. The labels are 'ill', 'well'."),
        ("--threshold ill=10% --threshold ill=20%", "given twice"),
        ("--threshold 10%", "give a label"),
        ("--threshold ill=10", "not between 0 and 1"),
    ],
)
def test_a_wrong_threshold_is_refused(pnml, model, new, option, message):
    assert message in pnml(f"predict {model} new.csv {option}", exits=2).err


def test_drift_is_reported_over_all_blocks(pnml, model, train, monkeypatch):
    assert "no column has drifted" in pnml(f"predict {model} train.csv").err
    monkeypatch.setattr(scoring, "_rows_per_step", lambda model: 4)
    train.assign(albumin=3.5).to_csv("stuck.csv", index=False)
    said = pnml(f"predict {model} stuck.csv").err
    assert "warning: stuck.csv: drift in 'albumin': it is always 3.5, against 2." in said
    assert said.count("drift") == 1


def test_fit_and_predict_say_what_was_done_with_a_date(pnml, train):
    dated = train.assign(seen=pd.date_range("2024-01-01", periods=60))
    dated[:40].to_csv("train.csv", index=False)
    dated[40:].to_csv("new.csv", index=False)
    for line in ("fit train.csv --target outcome -o model.pnml", "predict model.pnml new.csv"):
        assert pnml(line).err.count("Column 'seen' holds dates") == 1
