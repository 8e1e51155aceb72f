from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pnml import PNMLClassifier, TableClassifier, TableRegressor, load, save
from pnml._cli import scoring
from pnml._files.tables import blocks

COLUMNS = ["age", "albumin", "site"]


def assert_same(results, expected):
    expected = expected.reset_index(drop=True)
    assert_frame_equal(results[expected.columns], expected, check_dtype=False, atol=2e-4)


@pytest.fixture
def expected(pnml, model, new):
    return pnml(f"predict {model} new.csv").table


def test_results_are_those_of_the_estimator(pnml, train, new, expected):
    ran = pnml("predict train.csv new.csv --target outcome --id id")
    assert " ".join(ran.table.columns[:8]) == "id prediction p_ill p_well regret set verdict reason"
    assert ran.table["id"].tolist() == new["id"].tolist()
    estimator = TableClassifier().fit(train[COLUMNS], train["outcome"])
    assert_same(ran.table, estimator.assess(new).to_frame())
    assert_same(ran.table, expected)
    assert "Chose classification" in ran.err


def test_a_unit_error_is_flagged_with_its_column(expected):
    row = expected.set_index("id").loc["064"]
    assert row["verdict"] == "unfamiliar"
    assert "albumin is 35" in row["reason"]


def test_options_reach_the_estimator_and_survive_saving(pnml, train, new):
    pnml(
        "fit train.csv --target OUTCOME --drop site --C 0.3 --train-weight 2 --confidence 80% "
        "--per-class --false-alarm 0.2 -o m.pnml"
    )
    estimator = TableClassifier(
        C=0.3, train_weight=2, confidence_level=0.8, per_class=True, false_alarm_rate=0.2
    ).fit(train[["age", "albumin"]], train["outcome"])
    assert load("m.pnml").get_params() == estimator.get_params()
    ran = pnml("predict m.pnml new.csv")
    assert_same(ran.table, estimator.assess(new).to_frame())
    assert "not using 1 extra column: 'site'" in ran.err
    estimator.set_params(confidence_level=0.6, per_class=False)
    ran = pnml("predict m.pnml new.csv --confidence 0.6 --overall")
    assert_same(ran.table, estimator.assess(new).to_frame())


def test_a_target_of_amounts_is_regressed(pnml, train, new):
    ran = pnml("predict train.csv new.csv --target albumin --drop outcome")
    assert "Chose regression" in ran.err
    assert " ".join(ran.table.columns[:7]) == "id prediction lower upper regret verdict reason"
    estimator = TableRegressor().fit(train[["age", "site"]], train["albumin"])
    assert_same(ran.table, estimator.assess(new).to_frame())


def test_the_task_can_be_overridden(pnml, train, new):
    train.assign(outcome=train["outcome"].map({"ill": 1, "well": 0})).to_csv("t.csv", index=False)
    line = "predict t.csv new.csv --target outcome"
    inferred = pnml(line)
    assert {"p_0", "p_1"} < set(inferred.table)
    assert "--task regression" in inferred.err
    assert "lower" in pnml(f"{line} --task regression").table


def test_untidy_files_give_the_same_results(pnml, train, new, expected):
    text = train.to_csv(sep=";", decimal=",", index=False, na_rep="n/a", lineterminator="\r\n")
    Path("a #1.csv").write_bytes(f"Study 7, export\r\n\r\n{text}".encode("cp1252"))
    shouted = new.assign(site=new["site"].str.upper(), note="x").rename(columns=str.upper)
    shouted.iloc[:, ::-1].to_excel("[new].xlsx", index=False, startrow=2)
    assert_same(pnml("predict 'a #1.csv' [new].xlsx --target outcome").table, expected)


def test_training_and_new_rows_may_be_two_sheets(pnml, train, new, expected):
    with pd.ExcelWriter("book.xlsx") as book:
        train.to_excel(book, sheet_name="old", index=False)
        new.to_excel(book, sheet_name="fresh", index=False)
    ran = pnml("predict book.xlsx book.xlsx --target outcome --sheet old --new-sheet fresh")
    assert_same(ran.table, expected)


def test_only_the_new_rows_need_the_id(pnml, train, new, expected):
    train.drop(columns="id").to_csv("t.csv", index=False)
    assert_same(pnml("predict t.csv new.csv --target outcome --id id").table, expected)


def test_new_rows_may_come_on_standard_input(pnml, model, new, expected):
    assert_same(pnml(f"predict {model} -", stdin=Path("new.csv").read_bytes()).table, expected)


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet"])
def test_blocks_and_formats_change_nothing(pnml, model, new, expected, monkeypatch, name):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 4)
    monkeypatch.setattr(scoring, "_FEWEST_STEP_ROWS", 3)
    monkeypatch.setattr(scoring, "_STEP_WORK", 1)
    new.to_parquet("new.parquet", row_group_size=7)
    assert pnml(f"predict {model} new.parquet -o {name}").out == ""
    written = pd.read_excel(name, dtype={"id": str}) if "xlsx" in name else pd.read_parquet(name)
    assert_same(written.fillna({"reason": ""}), expected)


def test_the_report_lists_flagged_rows_and_keeps_text_as_text(pnml, model, new):
    new.replace("064", "<b>64").to_csv("new.csv", index=False)
    pnml(f"predict {model} new.csv --report page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;64" in page
    assert "albumin is 35" in page
    assert str(model.parent) not in page


def test_a_table_estimator_saved_from_python(pnml, train, new, expected):
    save(TableClassifier().fit(train[COLUMNS], train["outcome"]), "m.pnml")
    new.assign(site=new["site"].str.lower()).to_csv("new.csv", index=False)
    assert_same(pnml("predict m.pnml new.csv --id id").table, expected)


@pytest.mark.parametrize("kind", [PNMLClassifier, TableClassifier])
def test_a_model_without_names_takes_columns_in_order(pnml, train, new, kind):
    X, rows = train[["age", "albumin"]].fillna(50), new[["age", "albumin"]].fillna(50)
    estimator = kind().fit(X.to_numpy(), train["outcome"])
    save(estimator, "m.pnml")
    rows.to_csv("rows.csv", index=False)
    assert_same(pnml("predict m.pnml rows.csv").table, estimator.assess(rows.to_numpy()).to_frame())
    assert "this file has 4" in pnml("predict m.pnml new.csv", exits=2).err
    np.savetxt("bare.csv", rows, delimiter=",")
    assert "row of names" in pnml("predict m.pnml bare.csv", exits=2).err


def test_a_plain_estimator_names_the_gap_that_it_cannot_take(pnml, train, new):
    save(PNMLClassifier().fit(train[["age", "albumin"]].fillna(50), train["outcome"]), "m.pnml")
    assert "new.csv, row 3, column 'age'" in pnml("predict m.pnml new.csv", exits=2).err


def test_rank_orders_rows_as_the_estimator_does(pnml, model, new):
    ranking = load(model).rank_for_labelling(new)
    table = pnml(f"rank {model} new.csv --top 4").table
    assert table["rank"].tolist() == [1, 2, 3, 4]
    assert table["id"].tolist() == new["id"][ranking.index[:4]].tolist()
    assert table["row"].tolist() == (ranking.index[:4] + 2).tolist()
