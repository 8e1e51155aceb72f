import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import beta

from pnml import PNMLClassifier, PNMLRegressor, TwiceUniversalClassifier
from pnml._core.assessment import normalise
from pnml.models import Linear, Logistic, LogisticRegion, Multinomial, Refits

X = np.random.default_rng(0).normal(size=(30, 2))
LABELS = np.arange(30) % 2


@pytest.mark.parametrize("train_weight", [0.5, 1, 16])
@pytest.mark.parametrize("counts", [(15, 5), (1, 30), (7, 7, 7, 7)])
def test_copies_of_a_row_give_their_number_and_jeffreys_own_interval(counts, train_weight):
    y, counts = np.repeat(np.arange(len(counts)), counts), np.array(counts)
    model = PNMLClassifier(Multinomial(), train_weight=train_weight).fit(np.zeros((len(y), 1)), y)
    found = model.assess([[0]])
    assert_allclose(found.evidence, len(y))
    assert_allclose(model.assess_loo().evidence, len(y) - 1)
    expected = beta.interval(0.8, counts + 0.5, len(y) - counts + 0.5)
    assert_allclose(found.proba_interval(0.8)[0].T, expected)


def test_unequal_classes_get_no_narrower_an_interval_than_jeffreys():
    counts = np.array([1, 30, 9])
    model = PNMLClassifier(Multinomial()).fit(np.zeros((40, 1)), np.repeat(range(3), counts))
    lower, upper = model.assess([[0]]).proba_interval()[0].T
    least, most = beta.interval(0.9, counts + 0.5, 40.5 - counts)
    assert (lower < least + 1e-9).all()
    assert (upper > most - 1e-9).all()


@pytest.mark.parametrize("train_weight", [0, 1, 4, np.inf])
def test_a_numeric_answer_rests_on_the_rows_of_its_own_group(train_weight):
    groups = np.repeat([0, 1], [3, 12])[:, None]
    model = PNMLRegressor(Linear(0), train_weight=train_weight).fit(groups, X[:15, 0])
    assert_allclose(model.assess([[0], [1]]).evidence, [3, 12])


def test_classes_that_are_ruled_out_do_not_narrow_the_interval():
    genie = [[21 / 31, 11 / 31, 1e-12, 1e-12, 1e-12]]  # of 30 rows, 20 and 10 in two classes
    found = normalise(Refits(np.log(genie)), np.arange(5), train_weight=1.0)
    assert_allclose(found.proba_interval()[0, 0], beta.interval(0.9, 20.5, 10.5))


@pytest.mark.parametrize("n_classes", [2, 6])
def test_the_interval_holds_a_simulated_probability_about_as_often_as_it_says(n_classes):
    random, held = np.random.default_rng(1), []
    for _ in range(12):
        rows = random.normal(size=(340, 3))
        truth = softmax(rows @ random.normal(size=(3, n_classes)), axis=1)
        y = (truth.cumsum(axis=1) < random.random((340, 1))).sum(axis=1)
        model = PNMLClassifier(classes=range(n_classes)).fit(rows[:300], y[:300])
        ends, likely = model.assess(rows[300:]).proba_interval(), truth[300:] > 0.1
        held.append(((ends[..., 0] <= truth[300:]) & (truth[300:] <= ends[..., 1]))[likely].mean())
    assert 0.84 < np.mean(held) < 0.97


def test_the_ends_of_regret():
    genie = [[1, 1], [0.3, 0.7], [1, 1e-200], [0.2, 0.2]]
    found = normalise(Refits(np.log(genie)), np.arange(2), train_weight=1.0)
    assert_allclose(found.evidence[[0, 3]], [0, np.nan], atol=1e-12)
    assert (found.evidence[1:3] > 1e14).all()
    expected = [beta.interval(0.9, 0.5, 0.5), [0.3, 0.3], [1, 1], [np.nan, np.nan]]
    assert_allclose(found.proba_interval()[:, 0], expected, atol=1e-6)
    with pytest.raises(ValueError, match="between 0 and 1"):
        found.proba_interval(90)


@pytest.mark.parametrize(
    "estimator",
    [
        PNMLClassifier(train_weight=np.inf),
        PNMLClassifier(train_weight=0),
        PNMLClassifier(LogisticRegion()),
        PNMLClassifier(Multinomial(slack=1.0)),
        TwiceUniversalClassifier([Logistic(), Multinomial()]),
    ],
)
def test_no_evidence_where_regret_counts_no_rows(estimator):
    found = estimator.fit(X, LABELS).assess(X[:2])
    assert found.evidence is None
    with pytest.raises(ValueError, match="needs evidence"):
        found.proba_interval()
