"""`demo`, `check` and `reproduce`, and faults that users of other tools have reported."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")


def write(name, **columns):
    pd.DataFrame(columns).to_csv(name, index=False)


def test_the_demo_shows_a_sure_mistake_that_regret_exposes(pnml):
    out = pnml("demo").out
    rows = re.findall(r"\d+\*? +(\w+) +(\w+) (>?\d+)% +\w+ >?\d+% +([\d.]+) +\d+ rows? +(\w+)", out)
    *ordinary, (truth, claim, certainty, regret, verdict) = rows
    assert len(ordinary) == 5
    assert (claim != truth, certainty, verdict) == (True, ">99", "unfamiliar")
    assert float(regret) > 2 * max(float(row[3]) for row in ordinary)
    assert "alcohol is" in out


@pytest.mark.parametrize(("target", "row"), [("outcome", "ill"), ("age", "middle")])
def test_check_shows_columns_and_coverage_and_writes_a_page(pnml, train, target, row):
    out = pnml(f"check train.csv --target {target} --id id --report check.html").out
    assert re.search(r"albumin +number", out)
    assert re.search(rf"\n *{row} +\d+ +[01]\.\d+", out)
    assert "albumin" in Path("check.html").read_text(encoding="utf-8")


def test_check_names_a_column_that_separates(pnml):
    write("t.csv", marker=[0] * 6 + [1] * 3, y=[0, 1, 0, 1, 0, 0, 1, 1, 1])
    assert re.search(r"(warning|note) .*marker", pnml("check t.csv --target y --C 1e6").out)


def test_check_calls_a_doubtful_row_by_its_id(pnml):
    x = np.arange(30)
    write("t.csv", patient_id=x + 500, x=x, y=np.where(x == 7, 90, x + np.sin(x)))
    assert re.search(r"\nrow +patient_id .*\n.*\n9 +507 ", pnml("check t.csv --target y").out)


def test_too_few_rows_give_full_sets_and_say_why(pnml):
    write("t.csv", x=range(1, 9), y=list("aaaabbbb"))
    write("n.csv", x=[1, 8])
    ran = pnml("predict t.csv n.csv --target y --confidence 0.95")
    assert ran.table["set"].tolist() == ["{a, b}"] * 2
    assert re.search(r"warning: .*\b19\b.*--confidence", ran.err)


def test_saturated_regret_is_not_passed_off_as_a_finding(pnml):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 30))).add_prefix("x")
    table[:16].assign(y=["a", "b"] * 8).to_csv("t.csv", index=False)
    table[16:].to_csv("n.csv", index=False)
    assert re.search("warning: .*saturated", pnml("predict t.csv n.csv --target y --C 1e6").err)


def test_a_class_of_one_row_keeps_some_probability(pnml):
    write("t.csv", x=range(11), y=list("aaaaabbbbbc"))
    write("n.csv", x=[10])
    assert pnml("predict t.csv n.csv --target y").table["p_c"][0] > 0.1


def test_an_unseen_category_is_flagged(pnml, model, new):
    pd.concat([new[:1], new[:1].assign(site="Z")]).to_csv("n.csv", index=False)
    seen, unseen = pnml(f"predict {model} n.csv").table.itertuples()
    assert unseen.regret > seen.regret
    assert unseen.verdict == "unfamiliar"
    assert re.search("site.*Z", unseen.reason)


def test_in_any_units_a_coin_toss_differs_from_no_idea(pnml):
    answers = []
    for unit in (1e-6, 1, 1e9):
        write("t.csv", x=np.arange(1, 9) * unit, y=[0, 0, 1, 0, 1, 0, 1, 1])
        write("n.csv", x=[4.5 * unit, 80 * unit])
        table = pnml("predict t.csv n.csv --target y").table
        assert table["verdict"].tolist() == ["ambiguous", "unfamiliar"]
        answers.append(table[["p_1", "regret"]].to_numpy())
    assert np.ptp(answers, axis=0).max() < 1e-4


def test_reproduce_writes_a_figure_and_its_numbers(pnml):
    assert "capacity.png" in pnml("reproduce --only capacity -o figures").err
    assert Path("figures/capacity.png").read_bytes().startswith(b"\x89PNG")
    assert len(pd.read_csv("figures/capacity.csv")) > 1
