import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn.feature_extraction.text import TfidfVectorizer

from pnml._features.kernel.columns import ColumnFeatures
from pnml._features.kernel.learning import _text_grams
from pnml._features.kernel.likelihood import LabelledBlock, negative_log_likelihood
from pnml._features.kernel.prior import Hyperparameters
from pnml._features.layout import Layout
from pnml._features.text.features import TextFeatures
from pnml._features.text.reading import fingerprints
from pnml._features.text.terms import Terms
from pnml._features.text.wording import Wording
from tests.reviews import reviews

N = range(40)


def cells_of(texts):
    frame = pd.DataFrame({"text": list(texts)})
    return Layout.of(frame, ["text"]).read(frame)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"the parcel came {i} days late" for i in N], "text"),
        ([f"PUMP {i} MAKES A LOUD NOISE WHEN IT STARTS UP" for i in N], "text"),
        ([f"这个产品的质量非常好我们已经用了{i}天" for i in N], "text"),
        ([f"came {i % 15} days too late" if i else None for i in N], "text"),
        ([f"Smith{i}, Mr. Owen Harris" for i in N], "id"),
        ([f"{i} High Street, Leeds" for i in N], "id"),
        ([f"https://example.org/shop/tea/green/item-{i}" for i in N], "id"),
        ([f"a3f{i}b-9c2e-4d7a-b1f0-e5c8d2a7" for i in N], "id"),
        ([f"neither agree nor disagree with part {i % 4}" for i in N], "category"),
    ],
)
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_is_told_from_ids_and_categories(values, kind, dtype):
    assert Layout.of(pd.DataFrame({"note": values}, dtype=dtype)).columns[0].kind == kind


def test_only_equal_texts_share_a_fingerprint():
    found = fingerprints(np.array(["good tea", "good pie", "good tea", "", "\ud800"], dtype=object))
    assert found[0] == found[2] != found[1]
    np.testing.assert_array_equal(np.floor(found), [8, 8, 8, np.nan, 1])


@pytest.mark.parametrize("n_words", [1, 2])
def test_terms_are_tf_idf_and_unseen_ones_take_their_share(n_words):
    texts = reviews()[0]["review"].to_numpy(object)[:30]
    terms = Terms.fit(texts, n_words)
    peer = TfidfVectorizer(
        token_pattern=terms.pattern, ngram_range=(n_words,) * 2, sublinear_tf=True
    )
    ours, theirs = terms.of(texts)[0], peer.fit_transform(texts)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray())
    vectors, squares = terms.of(np.array([texts[0] + " zqx vvk", ""], dtype=object))
    assert 0.5 < vectors.power(2).sum() < 0.99
    assert squares.tolist() == [1, 0]


def test_the_gradient_along_the_text_amplitudes_is_right():
    cells, rng = cells_of(reviews()[0]["review"][:20]), np.random.default_rng(0)
    columns, texts = ColumnFeatures.fit(cells), (TextFeatures.fit(cells, 0),)
    features, targets = columns.of(cells), rng.normal(size=(20, 1))
    block = LabelledBlock(features, targets, np.ones(20), None, _text_grams(texts, cells))
    hyperparameters = Hyperparameters(columns, features, texts, 0.0, 0.01)
    at = rng.normal(size=hyperparameters.size)

    def loss(coordinates):
        return negative_log_likelihood(block, hyperparameters.variances(coordinates))

    numeric = optimize.approx_fprime(at, lambda coordinates: loss(coordinates)[0], 1e-6)
    np.testing.assert_allclose(hyperparameters.gradient(at, loss(at)[1]), numeric, atol=1e-4)


def test_a_training_text_s_score_has_not_seen_its_group():
    texts, groups = reviews()[0]["review"][:100], np.arange(200) // 2
    cells = cells_of(f"{text} {ending}" for text in texts for ending in ("yes", "no"))
    tosses = np.random.default_rng(0).choice([-1.0, 1.0], (100, 1))[groups]
    features = TextFeatures.fit(cells, 0).with_scores(cells, tosses, groups)
    held_out = features.of(cells)[-1].values.toarray()
    as_if_new = features.of(cells_of(cells.texts[0].strings + " ."))[-1].values.toarray()
    assert np.corrcoef(held_out.T, tosses.T)[0, 1] < 0.25
    assert np.corrcoef(as_if_new.T, tosses.T)[0, 1] > 0.9


def test_a_training_text_is_as_odd_as_if_it_were_new():
    cells = cells_of(reviews()[0]["review"][:30])
    with_it, without_it = (Wording.fit(cells.take(slice(n)), 0)._replace(floor=0) for n in (30, 29))
    last = cells.take([29])
    assert with_it.of(last) == pytest.approx(without_it.of(last) + np.log(31 / 30))
