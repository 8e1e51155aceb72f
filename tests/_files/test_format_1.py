"""Files in format 1 open for ever, and answer as they did when they were written."""

import json

import pytest

from pnml import load
from pnml._files.saved.tree import ESTIMATORS, MODELS
from tests._files.format_fixtures import CASES, FOLDER, answers, new_rows


@pytest.mark.parametrize("name", CASES)
def test_a_fixture_answers_as_recorded(name):
    recorded = json.loads((FOLDER / f"{name}.json").read_text())
    given = answers(load(FOLDER / f"{name}.pnml"), new_rows(name))
    # Two solvers can each be a tolerance away from the exact refit. Some heads fit in float32.
    tolerance = 2e-3 if name.startswith("LastLayerPNML-") else 3e-4
    for column, values in recorded.items():
        assert given[column] == pytest.approx(values, abs=tolerance), column


def test_every_model_and_estimator_has_a_fixture():
    tested_through_their_models = {"PNMLClassifier", "PNMLRegressor"}
    assert {*ESTIMATORS, *MODELS} - tested_through_their_models <= CASES.keys()
