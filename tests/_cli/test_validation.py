"""Groups, time, grave findings and `pnml evaluate` on the command line."""

import numpy as np
import pandas as pd
import pytest

import pnml as library
from tests._checks.test_groups_and_time import visits


def flat(text):
    return " ".join(text.split())


@pytest.fixture
def repeated(pnml):
    """visits.csv has four rows for each tag and a label without a cause. new.csv has no tags."""
    table, toss, _ = visits(12, 4, seed=0)
    table = table.rename(columns={"patient_id": "tag"}).assign(y=toss, day=np.arange(48) // 16)
    table.to_csv("visits.csv", index=False)
    table[:3].drop(columns=["tag", "y"]).to_csv("new.csv", index=False)


@pytest.mark.usefixtures("repeated")
@pytest.mark.parametrize("option", ["--id tag", "--group TAG", "--id tag --group tag"])
def test_an_id_that_repeats_is_a_group(pnml, option):
    ran = pnml(f"fit visits.csv --target y {option} -o m.pnml")
    assert ("'tag' is an id that repeats" in ran.err) == ("--group" not in option)
    assert library.load("m.pnml").group == "tag"
    for said in ran.err, pnml("predict m.pnml new.csv").err:
        assert "warning: Do not rely on these predictions" in said


@pytest.mark.usefixtures("repeated")
def test_a_group_does_not_displace_the_ids_of_rows(pnml):
    pd.read_csv("visits.csv").assign(code=[f"V{row}" for row in range(48)]).to_csv(
        "visits.csv", index=False
    )
    ran = pnml("predict visits.csv visits.csv --target y --group tag")
    assert ran.out.startswith("code,tag,prediction,")


@pytest.mark.usefixtures("repeated")
def test_groups_can_be_turned_off_and_time_on(pnml, monkeypatch):
    monkeypatch.setattr("pnml._checks.learning_curve._QUARTERS", ())
    pnml("fit visits.csv --target y --id tag --no-groups --time Day -o m.pnml")
    model = library.load("m.pnml")
    assert (model.group, model.time) == (False, "day")
    ran = pnml("check visits.csv --target y --group tag --time day")
    assert flat(ran.out).startswith("Do not rely on")
    assert "rows with an earlier 'day', none with the same 'tag'" in flat(ran.out)


@pytest.mark.usefixtures("repeated")
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--group ward", "ward"),
        ("--time when", "when"),
        ("--group y", "cannot also be in --group"),
        ("--time day --id day", "cannot also be in --id"),
        ("--group tag --no-groups", "contradict"),
    ],
)
def test_a_group_or_time_that_cannot_be_is_refused(pnml, options, cause):
    assert cause in pnml(f"check visits.csv --target y {options}", exits=2).err


def test_predict_repeats_the_leak_that_check_finds(pnml, train, monkeypatch):
    monkeypatch.setattr("pnml._checks.learning_curve._QUARTERS", ())
    train.assign(died_on=np.where(train["outcome"] == "ill", train["albumin"], np.nan)).to_csv(
        "train.csv", index=False
    )
    said = pnml("predict train.csv train.csv --target outcome").err
    (warning,) = (line for line in said.splitlines() if line.startswith("warning: "))
    assert "whether 'died_on' is blank gives it away" in warning
    assert warning.removeprefix("warning: ") in flat(pnml("check train.csv --target outcome").out)


@pytest.fixture
def labelled(pnml, patients):
    rng = np.random.default_rng(1)
    table = patients[:60].assign(age=rng.integers(30, 80, 60), ward=np.arange(60) % 3 * 5)
    table.assign(outcome=table["outcome"].str.upper().mask(table.index == 4)).to_csv(
        "later.csv", index=False
    )
    return table.drop(index=4)


def test_evaluate_gives_the_library_s_figures(pnml, model, labelled):
    ran = pnml(f"evaluate {model} later.csv --by Ward -o scores.csv")
    assert "left out 1 row with no value for 'outcome': row 6" in ran.err
    expected = library.evaluate(library.load(model), labelled, labelled["outcome"], by="ward")
    found = pd.read_csv("scores.csv", index_col=["group", "metric"])
    assert list(found.index.unique("group")) == ["all", "0", "5", "10"]
    np.testing.assert_allclose(found, expected.to_frame(), rtol=1e-5)
    assert flat(ran.out).startswith(expected.conclusion)


def test_evaluate_takes_a_model_from_python(pnml, labelled):
    X, y = labelled[["albumin"]], labelled["outcome"] == "ill"
    library.save(library.PNMLClassifier().fit(X, y), "plain.pnml")
    labelled.assign(ill=y).to_csv("later.csv", index=False)
    assert "--target" in pnml("evaluate plain.pnml later.csv", exits=2).err
    scores = pnml("evaluate plain.pnml later.csv --target ill --by site -o -").table
    assert scores.loc[1, "value"] == pytest.approx(library.load("plain.pnml").score(X, y))


def test_evaluate_names_what_is_wrong(pnml, model, labelled):
    assert "no column 'town'" in pnml(f"evaluate {model} later.csv --by town", exits=2).err
    assert "not a saved model" in pnml("evaluate later.csv later.csv", exits=2).err
    labelled.replace({"outcome": {"well": "fine"}}).to_csv("later.csv", index=False)
    assert "not trained on 'fine'" in pnml(f"evaluate {model} later.csv", exits=2).err
    labelled.drop(columns="outcome").to_csv("later.csv", index=False)
    said = pnml(f"evaluate {model} later.csv", exits=2).err
    assert "'outcome'" in said
    assert "--drop" not in said
