import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pnml._core.assessment import normalise
from pnml._core.refits import Refits

GENIE = np.array([[0.9, 0.3], [0.2, 0.8], [0.6, 0.9]])
FOUND = normalise(Refits(np.log(GENIE)), np.array(["no", "yes"]), pd.Index([10, 20, 30]))


def test_frame():
    expected = {
        "prediction": ["no", "yes", "yes"],
        "p_no": [0.75, 0.2, 0.4],
        "p_yes": [0.25, 0.8, 0.6],
        "regret": np.log([1.2, 1, 1.5]),
    }
    pd.testing.assert_frame_equal(FOUND.to_frame(), pd.DataFrame(expected, index=[10, 20, 30]))


def test_tiny_regret_keeps_its_digits():
    found = normalise(Refits(np.array([[0.0, -50.0]])), np.arange(2))
    assert_allclose(found.regret, np.exp(-50))


def test_regret_for_a_known_label():
    labels = ["yes", "no", "yes"]
    assert_allclose(FOUND.log_loss(labels), -np.log([0.25, 0.2, 0.6]))
    assert_allclose(FOUND.label_regret(labels), FOUND.regret, atol=1e-15)
    other = [[0.5, 0.5], [0.0, 1.0], [0.1, 0.9]]
    assert_allclose(FOUND.label_regret(labels, proba=other), [np.log(0.6), np.inf, 0])


def test_regret_for_a_label_that_the_genie_rules_out():
    found = normalise(Refits(np.array([[-np.inf, 0.0]])), np.arange(2))
    assert found.label_regret([0]) == found.regret


def test_suspect_labels():
    ranked = FOUND.suspect_labels(["yes", "no", "yes"])
    assert ranked.index.tolist() == [20, 10, 30]
    assert_allclose(ranked["suspicion"], np.log([4, 3, 2 / 3]))
    assert ranked.loc[20, ["label", "prediction"]].tolist() == ["no", "yes"]


@pytest.mark.parametrize(
    ("labels", "proba", "message"),
    [
        (["no", "yes"], None, "one label for each of the 3 rows"),
        (["no", "yes", "maybe"], None, "'maybe' is not among the classes"),
        (["no"] * 3, GENIE, "sum to one"),
        (["no"] * 3, [0.5] * 3, "shape"),
    ],
)
def test_bad_labels_and_probabilities(labels, proba, message):
    with pytest.raises(ValueError, match=message):
        FOUND.label_regret(labels, proba=proba)
