import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import pnml
from pnml import ColumnWarning, TableClassifier, TableRegressor
from tests.reviews import GERMAN, GIBBERISH, reviews

pytestmark = pytest.mark.filterwarnings("ignore::pnml.CoverageWarning")

X, y = reviews()
NEW, TRUTH = X[-600:], y[-600:]


@pytest.fixture(scope="module")
def model():
    return TableClassifier().fit(X[:300], y[:300])


def auc(model, rows=NEW):
    return roc_auc_score(TRUTH[: len(rows)], model.predict_proba(rows)[:, 1])


def letters(texts):
    return [[text.count(letter) / len(text) for letter in "aeiou!"] for text in texts]


def test_reviews_are_read_as_well_as_by_tf_idf_at_its_best(model):
    peers = (
        make_pipeline(
            TfidfVectorizer(ngram_range=(1, n), sublinear_tf=True), LogisticRegression(C=10)
        )
        for n in (1, 2)
    )
    best = max(auc(peer.fit(X["review"][:300], y[:300]), NEW["review"]) for peer in peers)
    assert model.id_columns_ == []
    assert auc(model) > best - 0.005


def test_gibberish_and_another_language_are_unfamiliar(model):
    usual = model.assess(NEW)
    odd = model.assess(
        pd.DataFrame({"review": [GIBBERISH, GERMAN, "これはとても美味しいです", None]})
    )
    assert np.mean(usual.verdict == "unfamiliar") == pytest.approx(0.05, abs=0.03)
    assert odd.reason.tolist() == [
        *["review is worded unlike the training texts"] * 3,
        "review is missing; it never was in training",
    ]
    assert odd.regret.min() > np.quantile(usual.regret, 0.95)


def test_a_batch_in_another_language_has_drifted(model):
    assert not model.drift(NEW)["shifted"].any()
    mixed = NEW[:200].assign(review=[GERMAN] * 80 + list(NEW["review"][80:200]))
    assert model.drift(mixed).loc["review", "change"].startswith("worded unusually in 4")


def test_the_order_of_the_rows_and_saving_change_nothing(model, tmp_path):
    pnml.save(TableClassifier().fit(X[:300][::-1], y[:300][::-1]), tmp_path / "model.pnml")
    again = pnml.load(tmp_path / "model.pnml").assess(NEW[:40])
    pd.testing.assert_frame_equal(again.to_frame(), model.assess(NEW[:40]).to_frame())


def test_text_and_numbers_each_get_their_part_of_a_numeric_target():
    rng = np.random.default_rng(0)
    table = X[:200].assign(size=rng.normal(size=200), noise=rng.normal(size=200))
    table.loc[table.index[::20], "review"] = None
    table["review"] += rng.choice([" . fresh fresh", " . stale stale"], 200)
    price = table["size"] + 2 * table["review"].str.contains("stale stale", na=False)
    model = TableRegressor().fit(table, price + rng.normal(0, 0.1, 200))
    parts, predictions = model.explain(table), model.predict(table)
    np.testing.assert_allclose(parts.sum(axis=1), predictions - predictions.mean(), atol=1e-8)
    assert parts["review"].corr(price - table["size"]) > 0.9
    assert model.importances_["noise"] < 0.1


def test_a_linear_model_leaves_text_out_as_it_always_did():
    with pytest.warns(ColumnWarning, match="looks like an id"):
        model = TableClassifier(C=1).fit(X[:40].assign(x=np.arange(40) % 7), y[:40])
    assert model.id_columns_ == ["review"]


def test_an_encoder_is_not_saved_and_must_be_given_back(tmp_path):
    model = clone(TableClassifier(encoder=letters)).fit(X[:60], y[:60])
    pnml.save(model, tmp_path / "model.pnml")
    loaded = pnml.load(tmp_path / "model.pnml")
    with pytest.raises(ValueError, match="Give it back"):
        loaded.predict(NEW)
    with pytest.raises(ValueError, match="other vectors"):
        loaded.set_params(encoder=lambda texts: np.ones((len(texts), 6)))
    loaded.set_params(encoder=letters)
    new = pd.DataFrame({"review": [*NEW["review"][:9], GIBBERISH]})
    pd.testing.assert_frame_equal(loaded.assess(new).to_frame(), model.assess(new).to_frame())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": 3}, "encoder must be the name or folder"),
        ({"encoder": lambda texts: [1.0]}, "one vector for each text"),
        ({"encoder": lambda texts: np.full((len(texts), 2), np.nan)}, "NaN or infinity"),
        ({"encoder": letters, "C": 1}, "With C given"),
    ],
)
def test_a_bad_encoder_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        TableClassifier(**options).fit(X[:30].assign(x=np.arange(30) % 7), y[:30])


def test_an_encoder_needs_a_column_of_text():
    with pytest.raises(ValueError, match="no column holds free text"):
        TableClassifier(encoder=letters).fit(np.arange(30.0)[:, None] ** 0.5, y[:30])


def test_a_pretrained_encoder_knows_words_that_training_never_showed():
    foods = ["apple", "bread", "cheese", "soup", "rice", "pasta", "salad", "cake"]
    tools = ["hammer", "drill", "wrench", "saw", "chisel", "pliers", "spanner", "shovel"]
    table = pd.DataFrame({"note": [f"we bought a {thing} today" for thing in foods + tools]})
    model = TableClassifier(encoder="sentence-transformers/all-MiniLM-L6-v2")
    model.fit(table, ["food"] * 8 + ["tool"] * 8)
    new = [f"we bought a {thing} today" for thing in ("banana", "pizza", "screwdriver", "crowbar")]
    assert model.predict(pd.DataFrame({"note": new})).tolist() == ["food", "food", "tool", "tool"]
