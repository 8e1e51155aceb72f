"""Every answer treats a row that is merely later than training in the same way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pnml import TableRegressor
from pnml._tables.fitting import fit_part

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"size": RNG.normal(size=90), "day": np.arange(90)})
PRICE = TABLE["size"] + RNG.normal(0, 0.5, 90)
LATER = pd.DataFrame({"size": 0.3, "day": [100, 5000]})


@pytest.fixture(scope="module")
def model():
    """One to which the day says nothing."""
    return TableRegressor(time="day").fit(TABLE, PRICE)


def test_parts_sum_to_the_prediction_of_a_later_row(model):
    expected = model.predict(LATER) - model.predict(TABLE).mean()
    assert_allclose(model.explain(LATER).sum(axis=1), expected)


def test_how_much_later_changes_no_neighbour_and_no_priority(model):
    soon, late = LATER[:1], LATER[1:]
    assert_allclose(model.similar_rows(soon), model.similar_rows(late))
    assert_allclose(model.rank_for_labelling(soon), model.rank_for_labelling(late))


def test_a_fold_of_the_check_answers_as_the_model_would(model):
    fold = fit_part(model._fitted(), np.arange(90), model._settings())
    assert_allclose(fold.answers(LATER, None, None).regret, model.assess(LATER).regret)


def test_a_later_period_of_an_ordered_categorical_is_ordinary():
    table = TABLE.assign(day=pd.Categorical([f"Q{day // 10}" for day in range(90)], ordered=True))
    model = TableRegressor(time="day").fit(table[:70], PRICE[:70])
    assert np.mean(model.assess(table[70:]).verdict == "ok") > 0.8
    assert not model.drift(table[70:]).shifted.any()
