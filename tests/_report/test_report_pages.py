"""The pages of `check` and `predict`, as Chromium shows them."""

import base64
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score

from pnml import TableClassifier, load, save

MARKUP = "<img src=x onerror=alert(1)>"
# To matplotlib these are a broken formula, a valid one, and an escaped dollar.
LABELS = [r"$\frac{$<b>&amp;", "$a_1$ {{7*7}}", r"_\$</td><!--"]


def patients(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    age, albumin = rng.integers(30, 80, n_rows), rng.normal(3.5, 0.4, n_rows).round(2)
    risk = (age - 55) / 10 - 3 * (albumin - 3.5) + rng.normal(size=n_rows)
    ids = [f"{number:06}" for number in range(n_rows)]
    return pd.DataFrame({"id": ids, "age": age, "albumin": albumin, "y": risk.round(2)})


def write_files(task, *, n_new=30):
    """train.csv, and new.csv with a unit error at id 000004."""
    train, new = patients(80), patients(n_new, seed=1).drop(columns="y")
    if task == "classification":
        train["y"] = np.where(train["y"] > 0, "ill", "well")
    new.loc[4, "albumin"] = 35
    train.to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    return train


def text(page, selector):
    return " ".join(page.locator(selector).inner_text().split())


def rows(page, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    return page.locator(f"{selector} tbody tr").evaluate_all(cells)


def sections(page):
    return page.locator("section").evaluate_all("found => found.map(each => each.id)")


def plotted_text(page):
    sources = page.evaluate("[...document.images].map(image => image.src.split(',')[1])")
    drawings = [ElementTree.fromstring(base64.b64decode(source)) for source in sources]
    texts = [element.text for svg in drawings for element in svg.iterfind(".//{*}text")]
    return {each.lstrip("\N{ZERO WIDTH SPACE}") for each in texts if each}


def results():
    return pd.read_csv("out.csv", dtype={"id": str}).set_index("id")


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_predictions_agree_with_the_results_file_and_with_a_saved_model(pnml, report, task):
    write_files(task)
    page = report("predict", "train.csv", "new.csv", "--target=y", "--id=id", "-o", "out.csv")
    expected = results()
    verdicts = [each for each in ("unfamiliar", "ambiguous", "ok") if each in set(expected.verdict)]
    assert sections(page) == ["conclusion", "plots", *verdicts, "terms"]
    assert page.locator("figure img").count() == 4
    assert text(page, ".lead").startswith(f"{(expected.verdict == 'ok').sum()} of 30 rows have")
    assert text(page, "#worst").startswith("The least familiar is id 000004: albumin is 35;")
    assert page.locator("#shift, #slight, #missed").count() == 0
    for verdict in verdicts:
        listed = rows(page, f"#{verdict}")
        assert {row[0] for row in listed} == set(expected.index[expected.verdict == verdict])
        for name, prediction, certainty, regret, *reason in listed:
            row = expected.loc[name]
            if task == "classification":
                assert prediction == row.prediction
                assert float(certainty.strip(">%")) == pytest.approx(
                    100 * row[f"p_{prediction}"], abs=1
                )
            else:
                shown = [float(each) for each in (prediction, *certainty.split(" to "))]
                assert shown == pytest.approx([row.prediction, row.lower, row.upper], abs=0.006)
            assert float(regret) == pytest.approx(row.regret, abs=0.006)
            assert reason == ([] if verdict == "ok" else [row.reason])

    from_table = text(page, "main")
    pnml("fit", "train.csv", "--target=y", "--id=id", "-o", "model.pnml")
    page = report("predict", "model.pnml", "new.csv")
    assert text(page, "main") == from_table.replace("train.csv", "model.pnml")


@pytest.mark.parametrize(("task", "wrong"), [("classification", "well"), ("regression", -9)])
def test_a_check_lists_a_wrong_answer_and_a_wrong_unit_first(report, task, wrong):
    train = write_files(task)
    train.loc[7, ["age", "albumin", "y"]] = [79, 2.7, wrong]
    train.loc[9, "age"] = 550
    train.assign(site="Leeds").to_csv("train.csv", index=False)
    page = report("check", "train.csv", "--target=y", "--id=id")
    assert sections(page) == ["conclusion", "plots", "suspects", "unfamiliar", "numbers", "terms"]
    assert "000007" in [row[0] for row in rows(page, "#suspects")[:2]]
    name, *_, reason = rows(page, "#unfamiliar")[0]
    assert (name, reason.split(";")[0]) == ("000009", "age is 550")
    assert rows(page, "#coverage")[-1][:2] == ["All rows", "80"]
    assert rows(page, "#columns")[-1] == ["site", "category", "0", "Leeds", "constant"]
    assert "No value varies in 'site'" in text(page, "#findings")
    page.set_viewport_size({"width": 360, "height": 700})
    assert fits_the_window(page)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_markup_and_formulas_stay_text(report, task):
    target, column, key = r"<i>$\y_$</i>", f"</title><script>$x^$\\{MARKUP}", '"><u>$id$'
    train = patients(60)
    train["id"] = MARKUP + "$\\" + train["id"]
    train["site"] = ["</style><u>", "&lt;$\\"] * 30
    if task == "classification":
        train["y"] = pd.qcut(train["y"], 3, labels=LABELS)
    train = train.rename(columns={"y": target, "albumin": column, "id": key})
    new = train[:12].drop(columns=target).assign(**{"<u>extra": 1})
    new.loc[0, column], new.loc[1, "site"] = 35, MARKUP
    folder = Path("private-folder").absolute()
    folder.mkdir()
    train_path, new_path = folder / r"<u>$\train$.csv", folder / f"{MARKUP}&amp;\\$.csv"
    train.to_csv(train_path, index=False)
    new.to_csv(new_path, index=False)

    def check_is_inert(page):
        assert page.locator("u, i, [onerror], td b, th b").count() == 0
        assert folder.name not in page.content()
        assert sections(page)[-1] == "terms"
        assert fits_the_window(page)

    page = report("check", train_path, "--target", target, "--id", key)
    check_is_inert(page)
    assert page.title() == f"Check of {train_path.name}"
    assert text(page, "h1") == f"Can “{target}” be predicted from {train_path.name}?"
    assert [row[0] for row in rows(page, "#columns")] == ["age", column, "site"]
    drawn = LABELS if task == "classification" else [f"Predicted {target}", f"Recorded {target}"]
    assert plotted_text(page) >= set(drawn)

    page = report("predict", train_path, new_path, "--target", target, "--id", key)
    check_is_inert(page)
    assert page.title() == f"Predictions for {new_path.name}"
    assert f"{new_path.name}: not using 1 extra column: '<u>extra'" in text(page, "#notes")
    assert text(page, "#unfamiliar th >> nth=0") == key
    reasons = {row[0]: row[-1] for row in rows(page, "#unfamiliar")}
    assert f"{column} is 35" in reasons[new[key][0]]
    assert f"site is '{MARKUP}'" in reasons[new[key][1]]


def test_100_000_rows_are_all_counted_on_a_small_page(report):
    write_files("classification", n_new=100_000)
    page = report("predict", "train.csv", "new.csv", "--target=y", "--id=id", "-o", "out.csv")
    expected = results()
    counts = expected.verdict.value_counts()
    assert text(page, ".lead").startswith(f"{counts['ok']:,} of 100,000 rows")
    for verdict, count in counts.items():
        assert text(page, f".tile.{verdict} strong") == f"{count:,}"
        assert f"first 200 of {count:,}" in text(page, f"#{verdict} .soft")
    crossed = pd.crosstab(expected.prediction, expected.verdict)[["ok", "ambiguous", "unfamiliar"]]
    assert [row[2:] for row in rows(page, "#predicted")] == crossed.map(
        "{:,}".format
    ).values.tolist()
    listed = [row[0] for row in rows(page, "#unfamiliar")]
    assert expected.regret[listed].tolist() == expected.regret.nlargest(200).tolist()
    assert "a random 5,000 of the 100,000 rows" in text(page, "#plots")
    assert Path("page.html").stat().st_size < 1_000_000


def test_a_rare_class_that_is_missed_and_a_new_population_are_pointed_out(pnml, report):
    train = patients(150)
    train["y"] = np.where(train["y"] > 0, "ill", "well")
    train.loc[::15, "y"] = "moved"
    train.to_csv("train.csv", index=False)
    new = patients(20, seed=1).drop(columns="y")
    new.assign(albumin=10 * new["albumin"]).to_csv("new.csv", index=False)
    pnml("fit", "train.csv", "--target=y", "--id=id", "-o", "model.pnml")
    page = report("predict", "model.pnml", "new.csv")
    assert text(page, "#missed").startswith("All rows of “moved” were missed: 0 of 10")
    assert "than chance explains: 100%, where about 5% is usual" in text(page, "#shift")

    left_out = load("model.pnml").assess_loo()
    scores = [
        score(train["y"], left_out.prediction, average=None, zero_division=np.nan)
        for score in (recall_score, precision_score)
    ]
    shown = [
        [f"{share:.0%}".replace("nan%", "\N{EN DASH}") for share in s] for s in np.array(scores).T
    ]
    assert [row[-2:] for row in rows(page, "#classes")] == shown
    right = (left_out.prediction == train["y"])[left_out.verdict == "ok"]
    assert f"In training, {right.sum()} of {len(right)} such rows" in text(page, ".tile.ok")


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_columns_that_say_nothing_lead_the_conclusion(report, task):
    train = write_files(task)
    # Each row comes once with each answer.
    answers = [0.5, 1.5] if task == "regression" else ["ill", "well"]
    balanced = pd.concat([train[:30].assign(y=answer) for answer in answers])
    balanced.to_csv("train.csv", index=False)
    page = report("predict", "train.csv", "new.csv", "--target=y", "--id=id", f"--task={task}")
    assert text(page, ".lead").startswith("Do not rely on these predictions")


def test_a_slight_gain_is_called_slight(report):
    write_files("regression")
    train = patients(400)
    train["y"] += np.random.default_rng(2).normal(0, 5, 400).round(2)
    train.to_csv("train.csv", index=False)
    page = report("predict", "train.csv", "new.csv", "--target=y", "--id=id")
    assert text(page, "#slight").startswith("The gain is slight")


def test_too_few_rows_for_an_interval(report):
    write_files("regression")[:4].to_csv("train.csv", index=False)
    page = report("predict", "train.csv", "new.csv", "--target=y", "--id=id")
    assert "every interval is infinite" in text(page, "#notes")
    assert rows(page, "#unfamiliar")[0][2] == "-∞ to ∞"
    assert "About 20% of ordinary rows" in text(page, ".tile.unfamiliar")


def test_a_model_saved_from_python_with_no_name_for_its_target(report):
    train = write_files("classification")
    model = TableClassifier().fit(train[["age", "albumin"]], (train["y"] == "ill").to_numpy())
    save(model, "model.pnml")
    page = report("predict", "model.pnml", "new.csv")
    assert text(page, "h1") == "Predictions for new.csv"
    assert text(page, "#worst").startswith("The least familiar is Row 6: albumin is 35;")
    assert [row[0] for row in rows(page, "#classes")] == ["False", "True"]
