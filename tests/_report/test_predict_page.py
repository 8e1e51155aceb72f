"""The page of `pnml predict`, as Chromium shows it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import recall_score

from pnml import TableClassifier, load, save
from pnml._report import tally
from tests._report.pages import (
    PREDICT,
    QUICK,
    downloaded,
    patients,
    results,
    rows,
    sections,
    text,
    write_files,
)


@pytest.mark.parametrize("task", QUICK)
def test_the_page_agrees_with_the_results_file_and_with_a_saved_model(pnml, report, task):
    write_files(task)
    page = report(*PREDICT, "-o", "out.csv")
    expected = results()
    assert sections(page) == ["conclusion", "rows", "file", "effects", "record", "terms"]
    assert text(page, ".lead").startswith(f"{(expected.verdict != 'ok').sum()} of 30 rows need")
    assert text(page, "#worst").startswith(
        "The least familiar is id 000004, in row 6: albumin is 35"
    )
    assert text(page, "#drift").startswith("No column was found to differ")
    assert [row[0] for row in rows(page, "#importances")] == ["albumin", "age"]
    from_table = text(page, "#rows") + text(page, "#effects") + text(page, "#record")

    page.select_option("#rows select", label="All rows")
    listed = rows(page, "#rows")
    assert len(listed) == 30
    for name, number, verdict, prediction, *figures, evidence, reason in listed:
        row = expected.loc[name]
        assert (int(number), verdict, reason) == (int(name) + 2, row.verdict, row.reason)
        shown = [float(each.strip("%")) for each in " to ".join(figures).split(" to ")]
        if task == "classification":
            shares = row[[f"{start}_{prediction}" for start in ("p", "lower", "upper")]]
            assert prediction == row.prediction
            assert shown == pytest.approx(list(100 * shares), abs=0.6)
        else:
            numbers = [row.prediction, row.lower, row.upper]
            assert [float(prediction), *shown] == pytest.approx(numbers, abs=0.006)
        if evidence == "<1":
            assert row.evidence < 1
        else:
            assert float(evidence.replace(",", "")) == pytest.approx(
                row.evidence, rel=0.05, abs=0.6
            )

    pnml("fit", "train.csv", "--target=y", "--id=id", "-o", "model.pnml")
    page = report("predict", "model.pnml", "new.csv")
    assert text(page, "#rows") + text(page, "#effects") + text(page, "#record") == from_table


def test_every_row_that_needs_a_look_can_be_sorted_filtered_and_downloaded(report):
    write_files("classification", n_new=6000)
    page = report(*PREDICT, "--C=1", "--confidence=0.97", "-o", "out.csv")
    flagged = results().query("verdict != 'ok'")
    assert len(flagged) > 1000
    assert text(page, "#rows output") == f"The first 1,000 of {len(flagged):,} rows"
    assert "but not the" in text(page, "#unlisted")
    saved = pd.DataFrame(downloaded(page, "#rows")).set_index("id")
    assert sorted(saved.index) == sorted(flagged.index)
    assert_allclose(saved["evidence"].astype(float)[flagged.index], flagged["evidence"])
    assert saved["reason"][flagged.index].tolist() == flagged["reason"].tolist()
    while page.locator("#rows .more").is_visible():
        page.locator("#rows .more").click()
    assert [row[0] for row in rows(page, "#rows")] == saved.index.tolist()

    page.locator(".tile.unfamiliar a").click()
    unfamiliar = flagged.query("verdict == 'unfamiliar'")
    for ascending in (True, False):
        page.locator("#rows th button", has_text="Evidence").click()
        order = unfamiliar["evidence"].sort_values(ascending=ascending)
        assert_allclose(order[[row[0] for row in rows(page, "#rows")]], order)
    page.fill("#rows input", "ALBUMIN is 35;")
    assert [row["id"] for row in downloaded(page, "#rows")] == ["000004"]
    assert text(page, "#rows output") == "1 row"


def test_rows_beyond_the_limit_are_counted_and_said_to_be_elsewhere(report, monkeypatch):
    monkeypatch.setattr(tally, "MOST_LISTED_ROWS", 3)
    write_files("classification", n_new=100)
    page = report(*PREDICT, "--C=1", "-o", "out.csv")
    flagged = (results().verdict != "ok").sum()
    assert f"Only the 3 most extreme of the {flagged} rows" in text(page, "#unlisted")
    assert "-o FILE" in text(page, "#unlisted")


def test_downloaded_text_stays_text_and_each_id_has_its_row_number(report):
    new = write_files("regression")[1]
    ids = ["=1+1", "@SUM(A1)", '"a", b\nc', "-5", "", "twin", "twin", "+cmd|x", "Zürich 患者"]
    new.loc[:8, "id"] = ids
    new.to_csv("new.csv", index=False)
    page = report(*PREDICT, "--alpha=1")
    assert text(page, "#worst").startswith("The least familiar is row 6: albumin is 35")
    page.select_option("#rows select", label="All rows")
    page.locator("#rows th button", has_text="Row").click()
    saved = downloaded(page, "#rows")[:9]
    assert [row["id"] for row in saved] == ["'=1+1", "'@SUM(A1)", *ids[2:7], "'+cmd|x", ids[8]]
    assert [int(row["row"]) for row in saved] == list(range(2, 11))
    assert any(float(row["lower"]) < 0 for row in saved)  # and a negative number stays a number


def test_the_rows_are_all_there_without_scripts(report, browser):
    write_files("regression", n_new=1100)
    address = report(*PREDICT, "--alpha=1").url
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(address)
        assert page.locator("#rows tbody tr").last.is_visible()
        assert page.locator("#rows tbody tr").count() == 1100
        assert not page.locator("#rows .download").is_visible()


def test_a_missed_class_and_a_new_population_are_pointed_out(pnml, report):
    train = patients(150, task="classification")
    train.loc[::15, "y"] = "moved"
    train.to_csv("train.csv", index=False)
    new = patients(40, seed=1).drop(columns="y")
    new.assign(albumin=10 * new["albumin"]).to_csv("new.csv", index=False)
    pnml("fit", "train.csv", "--target=y", "--id=id", "--C=1", "-o", "model.pnml")
    page = report("predict", "model.pnml", "new.csv")
    said = text(page, "#conclusion.caution")
    assert "missed 10 of the 10 'moved' rows" in said
    assert "than chance explains: 100%, where about 5% is usual" in said
    assert "differs from the training rows in 'albumin'." in said
    assert [row[0] for row in rows(page, "#drift")] == ["albumin"]

    left_out = load("model.pnml").assess_loo()
    found = recall_score(train["y"], left_out.prediction, average=None)
    assert [row[4] for row in rows(page, "#classes")] == [f"{share:.0%}" for share in found]
    right = (left_out.prediction == train["y"])[left_out.verdict == "ok"]
    assert f"In training, {right.sum()} of {len(right)} such rows" in text(page, ".tile.ok")


def test_with_a_threshold_the_probability_is_that_of_the_prediction(report):
    write_files("classification")
    page = report(*PREDICT, "--C=1", "--threshold=ill=10%", "-o", "out.csv")
    page.select_option("#rows select", label="All rows")
    saved, expected = pd.DataFrame(downloaded(page, "#rows")).set_index("id"), results()
    ill = expected.query("prediction == 'ill'")
    assert ill["p_ill"].min() < 0.5
    assert_allclose(saved["probability"][ill.index].astype(float), ill["p_ill"])
    assert rows(page, "#predicted")[0][:2] == ["ill", str(len(ill))]


@pytest.mark.parametrize("fault", ["no skill", "leak"])
def test_a_grave_finding_leads_the_page_and_is_said_once(report, fault):
    train, new = write_files("regression")
    if fault == "leak":
        train["fee"], new["fee"] = 3 * train["y"], 1.0
    else:
        train["y"] = np.random.default_rng(3).permutation(train["y"])
    train.to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    page = report(*PREDICT, "--alpha=1")
    assert text(page, "#conclusion.stop .lead").startswith("Do not rely on these predictions")
    finding = text(page, "#conclusion li >> nth=0 >> span")
    assert ("'fee'" if fault == "leak" else "ignoring the columns") in finding
    assert text(page, "main").count(finding) == 1


def test_too_few_rows_for_an_interval(report):
    write_files("regression")[0][:4].to_csv("train.csv", index=False)
    page = report(*PREDICT)
    assert "infinite" in text(page, "#conclusion")
    assert rows(page, "#rows")[0][4] == "-∞ to ∞"
    assert "About 20% of ordinary rows" in text(page, ".tile.unfamiliar")


def test_a_model_saved_from_python_with_no_name_for_its_target(report):
    train = write_files("classification")[0]
    model = TableClassifier(1.0).fit(train[["age", "albumin"]], (train["y"] == "ill").to_numpy())
    save(model, "model.pnml")
    page = report("predict", "model.pnml", "new.csv")
    assert text(page, "h1") == "Predictions for new.csv"
    assert text(page, "#worst").startswith("The least familiar is row 6: albumin is 35")
    assert [row[0] for row in rows(page, "#classes")] == ["False", "True"]


@pytest.mark.parametrize("name", ["command-classes", "command-numbers"])
def test_a_model_in_format_1(report, name):
    folder = Path(__file__).parents[1] / "_files" / "format_1" / "tables"
    page = report("predict", folder / f"{name}.pnml", folder / "new.csv")
    recorded = pd.read_csv(folder / f"{name}.csv").dropna(subset="reason")
    assert sorted(row[-1] for row in rows(page, "#rows")) == sorted(recorded["reason"])
