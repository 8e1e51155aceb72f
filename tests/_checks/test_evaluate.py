import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pnml
from pnml.models import Logistic
from tests._tables.clinic import patients

TRAIN, OUTCOME, RISK = patients(120)
NEW, NEW_OUTCOME, NEW_RISK = patients(200, seed=1)
NUMBERS = ["albumin", "smoker"]


@pytest.fixture(scope="module")
def model():
    return pnml.TableClassifier(C=1.0).fit(TRAIN, OUTCOME)


def values(evaluation, group="all"):
    return evaluation.to_frame().loc[group, "value"]


def test_each_subgroup_is_scored_as_scikit_learn_would(model):
    evaluation = pnml.evaluate(model, NEW, NEW_OUTCOME, by="site")
    frame = evaluation.to_frame()
    assert frame.index.names == ["group", "metric"]
    assert list(frame.index.unique("group")) == ["all", "A", "B"]
    assert ((frame["lower"] < frame["value"]) & (frame["value"] < frame["upper"])).all()
    for group, rows in ("all", slice(None)), ("B", (NEW["site"] == "B").to_numpy()):
        said, y = model.assess(NEW[rows]), NEW_OUTCOME[rows]
        expected = {
            "auc": metrics.roc_auc_score(y, said.proba[:, 1]),
            "log_loss": metrics.log_loss(y, said.proba),
            "brier": metrics.brier_score_loss(y == "ill", said.proba[:, 0]),
            "sensitivity": metrics.recall_score(y, said.prediction, pos_label="ill"),
            "coverage": said.sets[np.arange(len(y)), 1 * (y == "well")].mean(),
            "set_size": said.sets.sum(axis=1).mean(),
        }
        assert values(evaluation, group)[list(expected)].to_dict() == pytest.approx(expected)
    assert evaluation.gravity != "stop"
    assert "of the 'ill' rows (sensitivity)" in evaluation.conclusion


def test_a_threshold_sets_the_positive_class_and_the_net_benefit(model):
    wrapped = FixedThresholdClassifier(model, threshold=0.2, pos_label="well")
    evaluation = pnml.evaluate(wrapped, NEW, NEW_OUTCOME)
    called, is_well = model.predict_proba(NEW)[:, 1] >= 0.2, NEW_OUTCOME == "well"
    benefit = np.mean(called & is_well) - np.mean(called & ~is_well) / 4
    assert (evaluation.pos_label, evaluation.threshold) == ("well", 0.2)
    assert values(evaluation)["net_benefit"] == pytest.approx(benefit)
    assert values(evaluation)["sensitivity"] == pytest.approx(called[is_well].mean())


def test_repeated_rows_of_a_patient_do_not_narrow_the_intervals(model):
    once = pnml.evaluate(model, NEW, NEW_OUTCOME).to_frame()
    rows = np.repeat(np.arange(200), 5)
    visits = NEW.iloc[rows].assign(patient_id=rows)
    for options in {}, {"group": rows}:
        again = pnml.evaluate(model, visits, NEW_OUTCOME[rows], **options)
        np.testing.assert_allclose(again.to_frame(), once, atol=0.005)


def test_plain_estimators_are_scored_behind_wrappers():
    pipeline = make_pipeline(StandardScaler(), pnml.PNMLClassifier()).fit(TRAIN[NUMBERS], OUTCOME)
    rows = pl.from_pandas(NEW[[*NUMBERS, "site"]])
    found = values(pnml.evaluate(pipeline, rows, NEW_OUTCOME, by="site", confidence_level=0.8))
    assert found["accuracy"] == pytest.approx(pipeline.score(NEW[NUMBERS], NEW_OUTCOME))
    assert 0.7 < found["coverage"] < 0.9

    X, new = (table[NUMBERS].to_numpy(float) for table in (TRAIN, NEW))
    several = pnml.TwiceUniversalClassifier([Logistic(0.1), Logistic(1.0)]).fit(X, OUTCOME)
    assert "coverage" not in values(pnml.evaluate(several, new, NEW_OUTCOME))

    logged = TransformedTargetRegressor(pnml.PNMLRegressor(), func=np.log, inverse_func=np.exp)
    found = values(pnml.evaluate(logged.fit(X, np.exp(RISK / 5)), new, np.exp(NEW_RISK / 5)))
    error = metrics.root_mean_squared_error(np.exp(NEW_RISK / 5), logged.predict(new))
    assert found["rmse"] == pytest.approx(error)
    assert 0.8 < found["coverage"] < 0.97


def test_a_site_whose_numbers_shifted_is_named():
    regressor = pnml.TableRegressor(alpha=1.0).fit(TRAIN, RISK)
    y = pd.Series(NEW_RISK + 3 * (NEW["site"] == "B"), name="risk")
    evaluation = pnml.evaluate(regressor, NEW, y, by="site")
    assert values(evaluation, "B")["coverage"] < 0.7 < values(evaluation, "A")["coverage"]
    said = {finding.topic: finding.message for finding in evaluation.findings}
    assert "where 'site' is 'B'" in said["subgroups"]


def test_a_model_that_ranks_well_but_is_off_is_told_from_one_that_knows_nothing():
    regressor = pnml.TableRegressor(alpha=1.0).fit(TRAIN, RISK)
    evaluation = pnml.evaluate(regressor, NEW, NEW_RISK + 10)
    assert evaluation.gravity == "stop"
    assert "ranks the rows better than chance" in evaluation.headline
    assert any("too low, by" in finding.message for finding in evaluation.findings)


def test_subgroups_of_every_kind_have_names(model):
    def groups(by):
        return list(pnml.evaluate(model, NEW, NEW_OUTCOME, by=by).sizes.index)

    assert groups(np.arange(200) % 2) == ["all", 0, 1]
    assert groups(["all", None] * 100) == ["all", "by=all", "(blank)"]
    assert groups(np.arange(200.0))[1:3] == ["0 to 49", "50 to 99"]


def test_scores_that_would_mislead_come_with_a_warning(model):
    with pytest.warns(UserWarning, match="120 of the 120 rows are also training rows"):
        assert pnml.evaluate(model, TRAIN, OUTCOME).gravity == "stop"
    y = pd.Series(NEW_OUTCOME, NEW.index).sample(frac=1, random_state=0)
    with pytest.warns(UserWarning, match="same index in a different order"):
        assert pnml.evaluate(model, NEW, y).conclusion.startswith("Do not rely on this model")


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (np.char.upper(NEW_OUTCOME), {}, "not trained on 'ILL' and 'WELL'|'WELL' and 'ILL'"),
        (NEW_OUTCOME[:5], {}, "200 rows, but y has 5"),
        (NEW_OUTCOME, {"by": "ward"}, "no such column"),
        (NEW_OUTCOME, {"by": ["site", "smoker"]}, "must name one column"),
        (NEW_OUTCOME, {"pos_label": "sick"}, "the classes are 'ill' and 'well'"),
    ],
)
def test_bad_input_is_refused(model, y, options, cause):
    with pytest.raises(ValueError, match=cause):
        pnml.evaluate(model, NEW, y, **options)


@pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")
@pytest.mark.parametrize(("threshold", "topic"), [(0.02, "false alarms"), (0.98, "missed cases")])
def test_the_price_of_a_low_threshold_is_not_called_missed_cases(threshold, topic):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1))
    y = np.where(2 * X[:, 0] + rng.logistic(size=300) > 0, "yes", "no")
    model = pnml.TableClassifier(threshold={"yes": threshold}).fit(X[:100], y[:100])
    topics = {finding.topic for finding in pnml.evaluate(model, X[100:], y[100:]).findings}
    assert topics & {"false alarms", "missed cases"} == {topic}
