"""Every page keeps users' text as text, and can be read on a phone and on paper."""

import io
from pathlib import Path

import pandas as pd
import pytest
from pypdf import PdfReader

from tests._report.pages import (
    CHECK,
    PREDICT,
    QUICK,
    overflowing,
    patients,
    plotted_text,
    rows,
    sections,
    text,
    write_files,
)

MARKUP = "<img src=x onerror=alert(1)>"
LONG = "退院後三十日以内に再入院したかどうかを示す主要評価項目の値" * 2
# To matplotlib the first two are a broken formula and a valid one.
LABELS = [r"$\frac{$<b>&amp;", "$a_1$ {{7*7}}" + LONG, r"_\$</td><!--</script>" + "x" * 60]


@pytest.mark.parametrize("task", QUICK)
def test_markup_and_long_names_stay_text_and_fit_a_phone(pnml, report, task):
    target, column, key = rf"<em>$\y_$</em>{LONG}", f"</title><script>$x^$\\{MARKUP}", '"><u>$id$'
    train = patients(60)
    train["id"] = MARKUP + "$\\" + train["id"]
    train["site"] = pd.cut(train["y"], [-99, 0, 99], labels=["</style><u>", LONG]).shift(1).bfill()
    train["y"] += 3 * (train["site"] == LONG)
    if task == "classification":
        train["y"] = pd.qcut(train["y"], 3, labels=LABELS)
    train = train.rename(columns={"y": target, "albumin": column, "id": key})
    new = train[:12].drop(columns=target).astype({"site": str}).assign(**{"<u>extra": 1})
    new.loc[0, column], new.loc[1, "site"] = 35, MARKUP
    folder = Path("private-folder").absolute()
    folder.mkdir()
    train_path, new_path = folder / r"<u>$\train$.csv", folder / f"{MARKUP}&amp;\\$.csv"
    train.to_csv(train_path, index=False)
    new.to_csv(new_path, index=False)
    options = ["--target", target, "--id", key]

    def check_is_inert_and_fits(page):
        assert page.locator("u, em, [onerror], td b, th b").count() == 0
        assert folder.name not in page.content()
        assert sections(page)[-1] == "terms"
        assert not {*LONG, "$"} & {*plotted_text(page)}
        assert [overflowing(page, width) for width in (1280, 970, 390)] == [[], [], []]

    page = report("check", train_path, *options)
    check_is_inert_and_fits(page)
    assert page.title() == f"Check of {train_path.name}"
    assert text(page, "h1") == f"Can “{target}” be predicted from {train_path.name}?"
    assert [row[0] for row in rows(page, "#columns")] == ["age", column, "site"]
    assert f"How “{column}” moves" in text(page, "#effects")

    pnml("fit", train_path, *options, "-o", "model.pnml")
    check_is_inert_and_fits(report("evaluate", "model.pnml", train_path, "--by=site"))

    page = report("predict", "model.pnml", new_path)
    check_is_inert_and_fits(page)
    assert page.title() == f"Predictions for {new_path.name}"
    assert f"{new_path.name}: not using 1 extra column: '<u>extra'" in text(page, "#notes")
    assert text(page, "#rows th >> nth=0") == key
    reasons = {row[0]: row[-1] for row in rows(page, "#rows")}
    assert f"{column} is 35" in reasons[new[key][0]]
    assert f"site is '{MARKUP}'" in reasons[new[key][1]]
    name, reason = (
        page.locator(f"#rows tbody {cell}").first.bounding_box() for cell in ("th", ".reason")
    )
    assert reason["width"] > 300
    assert 0 < reason["y"] - name["y"] < 100


@pytest.mark.parametrize("command", [CHECK, PREDICT])
def test_no_heading_is_printed_alone_at_the_foot_of_a_page(report, command):
    write_files("classification", n_new=100)
    page = report(*command)
    headings = {" ".join(each.split()) for each in page.locator("h2, h3").all_text_contents()}
    listed = [row[0] for row in rows(page, ".listing")]
    # Each height puts the breaks in other places.
    for height in (200, 235, 277):
        sheets = PdfReader(io.BytesIO(page.pdf(width="190mm", height=f"{height}mm"))).pages
        printed = [sheet.extract_text(extraction_mode="layout") for sheet in sheets]
        feet = ["".join(each.strip().splitlines()[-1].split()) for each in printed if each.strip()]
        assert [
            each for each in headings if any(foot.endswith(each.replace(" ", "")) for foot in feet)
        ] == []
        assert all(name in "".join(printed) for name in listed)
