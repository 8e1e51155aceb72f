"""The pages of `pnml check` and `pnml evaluate`, as Chromium shows them."""

import re

import numpy as np
import pandas as pd
import pytest

from tests._report.pages import (
    CHECK,
    QUICK,
    downloaded,
    patients,
    rows,
    sections,
    text,
    write_files,
)


@pytest.mark.parametrize(("task", "wrong"), [("classification", "well"), ("regression", -9)])
def test_a_check_lists_a_wrong_answer_and_a_wrong_unit_and_has_one_figure(report, task, wrong):
    train = write_files(task)[0]
    train.loc[7, ["age", "albumin", "y"]] = [79, 2.7, wrong]
    train.loc[9, "age"] = 150
    train.assign(site="Leeds").to_csv("train.csv", index=False)
    page = report(*CHECK)
    assert sections(page) == [
        *("conclusion", "notes", "record", "effects", "size", "promise"),
        *("suspects", "unfamiliar", "reading", "passed", "terms"),
    ]
    assert ("000007", "9") in [(row["id"], row["row"]) for row in downloaded(page, "#suspects")[:2]]
    name, number, *_, reason = rows(page, "#unfamiliar")[0]
    assert (name, number, reason.split(";")[0]) == ("000009", "11", "age is 150")
    assert rows(page, "#columns")[-1] == ["site", "category", "0", "Leeds", "constant"]
    assert "No value varies in 'site'" in text(page, "#notes")
    assert page.locator("#size img").count() == 2

    measures = {name: value.split()[0] for name, value, _ in rows(page, "#measures")}
    ours, *peers = rows(page, "#scores")
    assert "boosted trees" in [row[0] for row in peers]
    assert rows(page, "#coverage")[-1][:3] == ["All rows", "80", measures["Coverage"]]
    tiles = page.locator(".tile strong").all_inner_texts()
    if task == "classification":
        assert tiles == [measures[name] for name in ("Sensitivity", "Specificity", "Coverage")]
        assert ours[1:] == [measures[name] for name in ("Log-loss", "Accuracy", "AUC")]
        assert f"right for {measures['Accuracy']} of rows" in text(page, "#conclusion")
        assert rows(page, "#classes")[0][4] == measures["Sensitivity"]
    else:
        assert tiles[0] == ours[1] == measures["Typical error"]


def test_overall_sets_are_the_same_whichever_are_in_use(report):
    train = patients(120)
    train.assign(y=np.where(train["y"] > 3, "ill", "well")).to_csv("train.csv", index=False)
    tables = []
    for option, used in [("--overall", "Overall sets"), ("--per-class", "Per-class sets")]:
        page = report(*CHECK, option)
        tables.append([rows(page, "#coverage"), rows(page, "#per_class_coverage")])
        assert f"{used} (in use)" in text(page, "#promise")
    assert tables[0] == tables[1]
    assert tables[0][0] != tables[0][1]


def test_gravity_shows_without_colour_and_in_the_first_screen(report):
    looks = []
    train = patients(200)
    for y in (train["y"], np.random.default_rng(1).permutation(train["y"])):
        train.assign(y=y).to_csv("train.csv", index=False)
        page = report(*CHECK, "--alpha=1")
        box = page.locator("#conclusion")
        sign = box.locator("path.sign").get_attribute("d")
        frame = box.evaluate("box => parseFloat(getComputedStyle(box).borderWidth)")
        looks.append((text(page, "#conclusion h2"), sign, frame, "effects" in sections(page)))
        assert page.evaluate("document.querySelector('nav').offsetTop < innerHeight")
    good, stop = looks
    assert (good[0], stop[0]) == ("No warnings", "Do not rely")
    assert good[1] != stop[1]
    assert 3 * good[2] < stop[2]
    assert (good[3], stop[3]) == (True, False)  # the effects of noise would only mislead


def test_the_conclusion_says_how_good_in_plain_words(report):
    train, headlines = patients(200), []
    for noise in (0, 5):
        score = train["y"] + np.random.default_rng(1).normal(0, noise, 200)
        train.assign(y=np.where(score > 1, "O'Neil", "other")).to_csv("train.csv", index=False)
        page = report(*CHECK)
        headlines.append(text(page, ".lead"))
        found = text(page, ".tile >> nth=0 >> strong")
        assert f"found {found} of the 'O'Neil' rows (sensitivity)" in text(page, "#conclusion")
        assert not re.search(r"\\|\w_\w|=True|quasi", text(page, "main"))
    assert headlines[0].endswith("very well.")
    assert headlines[1].endswith(("moderately well.", "only weakly."))


def test_a_table_too_small_to_test(report):
    patients(2, task="regression").to_csv("train.csv", index=False)
    page = report(*CHECK, "--task=regression")
    assert text(page, "#conclusion h2") == "Do not rely"
    assert "record" not in sections(page)


@pytest.mark.parametrize("task", QUICK)
def test_an_evaluation_shows_the_measures_that_it_writes(pnml, report, task):
    write_files(task)
    pnml("fit", "train.csv", "--target=y", "--id=id", QUICK[task], "-o", "model.pnml")
    other = patients(200, seed=5, task=task).assign(site=["O'Neil", "Leeds"] * 100)
    other.to_csv("other.csv", index=False)
    page = report("evaluate", "model.pnml", "other.csv", "--by=site", "-o", "out.csv")
    written = pd.read_csv("out.csv", index_col=["group", "metric"])["value"]
    assert text(page, "h1") == "How well does model.pnml predict “y” in other.csv?"
    assert len(rows(page, "#measures")) == len(written["all"])
    shown = {row[0]: (row[1], row[-1].split()[0]) for row in rows(page, "#by")}
    assert shown == {
        site: ("100", f"{written[site, 'coverage']:.0%}") for site in other["site"][:2]
    }
