"""Files in format 1 open for ever, and answer as they did when they were written."""

import io
import json

import pandas as pd
import pytest

from pnml import load
from tests._files import table_fixtures as tables
from tests._files.format_fixtures import CASES, FOLDER, answers, new_rows

# Two solvers can each be a tolerance away from the exact refit.
TOLERANCE = 3e-4


def recorded(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_a_fixture_answers_as_recorded(name):
    given = answers(load(FOLDER / f"{name}.pnml"), new_rows(name))
    tolerance = 2e-3 if name.startswith("LastLayerPNML-") else TOLERANCE  # these fit in float32
    for column, values in recorded(FOLDER, name).items():
        assert given[column] == pytest.approx(values, abs=tolerance), column


@pytest.mark.parametrize("name", tables.CASES)
def test_a_table_estimator_answers_as_recorded(name):
    given = tables.answers(load(tables.FOLDER / f"{name}.pnml"), tables.new_rows(name))
    for key, values in recorded(tables.FOLDER, name).items():
        is_rounded = values and isinstance(values[0], float)
        expected = pytest.approx(values, abs=TOLERANCE, rel=TOLERANCE) if is_rounded else values
        assert given[key] == expected, key


@pytest.mark.parametrize("name", tables.COMMANDS)
def test_a_model_from_the_command_line_predicts_as_recorded(name, monkeypatch):
    monkeypatch.chdir(tables.FOLDER)
    given = pd.read_csv(io.StringIO(tables.run(f"predict {name}.pnml new.csv")))
    expected = pd.read_csv(f"{name}.csv")
    # Later releases may add columns, after the recorded ones.
    pd.testing.assert_frame_equal(
        given.iloc[:, : expected.shape[1]], expected, atol=TOLERANCE, rtol=TOLERANCE
    )


@pytest.mark.parametrize("view", ["linear", "tamed", "curved"])
def test_each_view_wins_the_cases_that_are_named_after_it(view):
    names = [name for name in tables.CASES if view in name]
    assert {name.split("-")[0] for name in names} == {"classifier", "regressor"}
    assert {recorded(tables.FOLDER, name)["tuning_.view"][0] for name in names} == {view}
