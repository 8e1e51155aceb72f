"""Files in format 2 open for ever, and answer as they did when they were written."""

import errno
import json
from zipfile import ZipFile

import pyarrow as pa
import pytest

from pnml import load, save
from pnml._files.saved.tree import ESTIMATORS, MODELS
from tests._files import format_fixtures, table_fixtures
from tests._files.format_2_fixtures import CASES, FOLDER, recorded_answers

# Two solvers can each be a tolerance away from the exact refit, and regret is held to 1%.
TOLERANCE, OF_REGRET = 3e-4, 0.02

pytestmark = pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")


@pytest.mark.parametrize("name", CASES)
def test_a_fixture_answers_as_recorded(name):
    estimator = load(FOLDER / f"{name}.pnml")
    if "base" in name:
        estimator.set_params(base=CASES[name]()[0].base)
    given = recorded_answers(estimator, name)
    for key, values in json.loads((FOLDER / f"{name}.json").read_text()).items():
        follows_regret = any(word in key for word in ("evidence", "lower_", "upper_"))
        if values and isinstance(values[0], float):
            share = OF_REGRET if follows_regret else TOLERANCE
            values = pytest.approx(values, abs=TOLERANCE, rel=share, nan_ok=True)
        assert given[key] == values, key


@pytest.mark.parametrize("name", [name for name in CASES if "trees" in name])
def test_the_fixtures_of_trees_hold_them(name):
    assert "trees" in load(FOLDER / f"{name}.pnml").tuning_["view"].item()


def test_every_model_and_estimator_has_a_fixture_in_some_format():
    tested_through_their_models = {"PNMLClassifier", "PNMLRegressor"}
    assert {*ESTIMATORS, *MODELS} - tested_through_their_models <= {*CASES, *format_fixtures.CASES}


def test_the_training_table_can_be_read_with_arrow_alone():
    with ZipFile(FOLDER / "regressor.pnml") as archive:
        _, _, state = json.loads(archive.read("pnml.json"))["estimator"]["$estimator"]
        table = pa.ipc.open_file(archive.read(state["frame"]["$arrow_frame"][0]["$arrow"][0]))
    assert table.read_all()["0"].to_pylist() == CASES["regressor"]()[1]["dose"][:60].tolist()


@pytest.mark.parametrize("name", ["classifier-raw", "regressor-curved-components"])
def test_a_model_of_format_1_keeps_its_answers_when_it_is_saved_again(name, tmp_path):
    old, rows = load(table_fixtures.FOLDER / f"{name}.pnml"), table_fixtures.new_rows(name)
    save(old, tmp_path / "again.pnml")
    assert load(tmp_path / "again.pnml").assess(rows).to_frame().equals(old.assess(rows).to_frame())


def test_a_full_disk_is_not_blamed_on_the_file(monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pnml._tables.estimator.restore_table", fail)
    with pytest.raises(OSError, match="No space"):
        load(FOLDER / "regressor.pnml")
