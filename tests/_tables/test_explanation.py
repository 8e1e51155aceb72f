"""Each column's part in an answer, and the training rows that are like a new one."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from pnml import ColumnWarning, TableClassifier, TableRegressor, load
from pnml._features.layout import Cells
from pnml._tables.predictors.kernel_explanation import kernel_parts
from pnml._tables.shapley import shapley_parts
from tests._files.format_fixtures import FOLDER, new_rows
from tests._tables.clinic import NEW, RISK, TRAIN, targets_for

pytestmark = pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(150, 4)), columns=["noise", "a", "b", "line"])
AMOUNT = 2 * TABLE["a"] * TABLE["b"] + TABLE["line"] + RNG.normal(0, 0.2, 150)


def test_parts_of_numbers_sum_to_the_prediction_less_the_mean(regressor):
    parts = regressor.explain(NEW)
    assert parts.index.equals(NEW.index)
    assert parts.columns.tolist() == TRAIN.columns.tolist()
    assert_allclose(parts.sum(axis=1), regressor.predict(NEW) - regressor.predict(TRAIN).mean())


@pytest.mark.parametrize("C", [None, 1.0])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_parts_of_classes_sum_to_the_log_odds_less_the_mean(n_classes, C):
    model = TableClassifier(C, train_weight=np.inf).fit(
        TRAIN, pd.qcut(RISK, n_classes, labels=False)
    )
    new, known = (model.predict_log_proba(rows) for rows in (NEW, TRAIN))
    contrasts = (new - known.mean(axis=0)) @ (n_classes * np.eye(n_classes) - 1) / (n_classes - 1)
    default = np.ones(30, dtype=int) if n_classes == 2 else new.argmax(axis=1)
    assert_allclose(model.explain(NEW).sum(axis=1), contrasts[range(30), default], atol=1e-6)
    assert_allclose(model.explain(NEW, label=0).sum(axis=1), contrasts[:, 0], atol=1e-6)
    with pytest.raises(ValueError, match="not among the classes"):
        model.explain(NEW, label=7)


def test_a_linear_models_parts_are_its_terms():
    scaled = (TABLE - TABLE.mean()) / TABLE.std(ddof=0)
    expected = scaled * Ridge(2.0).fit(scaled, AMOUNT).coef_
    assert_allclose(TableRegressor(2.0).fit(TABLE, AMOUNT).explain(TABLE), expected, atol=1e-9)


@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_importances_find_an_interaction_and_pass_over_noise_and_ids(kind):
    table = TABLE.assign(id=[f"P{row}" for row in range(150)])
    with pytest.warns(ColumnWarning):
        model = kind().fit(table, AMOUNT > 0 if kind is TableClassifier else AMOUNT)
    importances = model.importances_
    assert importances.index.tolist() == table.columns.tolist()
    assert importances.sum() == pytest.approx(1)
    assert importances["id"] == 0
    assert importances[["a", "b", "line"]].min() > 3 * importances["noise"]
    assert model.explain(TABLE)["line"].corr(TABLE["line"]) > 0.9


def test_kernel_parts_are_the_integrated_gradients(classifier):
    model, cells = classifier._table.predictor.model, classifier._table.layout.read(NEW[:1])
    kernel, (known, duals) = model.kernel, model.expansion()
    end, expected = kernel.prepare(cells), np.zeros(kernel.columns.n_columns)
    sources, shares = kernel.columns.sources, np.linspace(0, 1, 201)[:, None]
    for column in range(len(expected)):
        # Along the line, move this column's features alone by one step at a time.
        def scores(sign, own=sources == column):
            at = (shares[1:] + shares[:-1]) / 2 + sign * own / 400
            joint = at[:, -end.joint.shape[1] :] * end.joint
            return kernel.between(end._replace(additive=at * end.additive, joint=joint), known)

        expected[column] = (scores(1) - scores(-1)).sum(axis=0) @ duals[:, 1]
    assert_allclose(kernel_parts(kernel, cells, known, duals)[0, :, 1], expected, atol=2e-3)


def test_shapley_parts_are_exact_for_interactions_of_two_columns():
    def scores(cells):
        a, b = cells.amounts.T
        return (a * b + 3 * b * cells.codes[:, 0] + a**2)[:, None]

    new, start = np.array([2.0, -1.0, 1]), np.array([0.5, 4.0, 0])

    def cells_of(row):
        return Cells(row[None, :2], row[None, 2:].astype(int))

    expected = np.zeros(3)
    for order in permutations(range(3)):
        row = start.copy()
        for column in order:
            before, row[column] = scores(cells_of(row)).item(), new[column]
            expected[column] += (scores(cells_of(row)).item() - before) / 6
    assert_allclose(shapley_parts(scores, cells_of(new), cells_of(start))[0, :, 0], expected)


def test_a_model_of_format_1_explains_itself():
    model, rows = load(FOLDER / "TableRegressor.pnml"), new_rows("TableRegressor")
    assert np.ptp(model.explain(rows).sum(axis=1) - model.predict(rows)) < 1e-9
    assert model.importances_.idxmax() == "dose"


def test_a_training_row_is_its_own_nearest(model):
    found = model.similar_rows(TRAIN[10:12], n_rows=3)
    assert found.index.tolist() == TRAIN.index[10:12].repeat(3).tolist()
    assert found["training_row"][::3].tolist() == TRAIN.index[10:12].tolist()
    assert found["target"][::3].tolist() == targets_for(model)[10:12].tolist()
    assert_allclose(found["distance"][::3], 0, atol=1e-3)
    assert found["distance"][:3].is_monotonic_increasing
    assert len(model.similar_rows(NEW[:1], n_rows=500)) == 60


def test_similar_rows_agree_in_the_columns_that_matter():
    model = TableRegressor().fit(TABLE, np.sin(2 * TABLE["line"]) + RNG.normal(0, 0.1, 150))
    nearest = TABLE.loc[model.similar_rows(TABLE[:40], n_rows=2)["training_row"][1::2]]
    gaps = np.abs(nearest.to_numpy() - TABLE[:40].to_numpy()).mean(axis=0)
    assert gaps[3] < gaps[:3].min() / 2
