"""Whatever the units and the penalty, an answer is within `tol` of the truth or is flagged."""

import numpy as np
import pytest

from pnml import PNMLClassifier
from pnml.models import Logistic
from tests import glm_oracle as oracle

pytestmark = [
    pytest.mark.filterwarnings("ignore:Regret is saturated"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


def extreme_problem(seed):
    """The new row is a copy of a training row, an ordinary row, or a far one."""
    rng = np.random.default_rng(seed)
    n_rows, width, n_classes = rng.choice([5, 8, 14]), rng.choice([1, 2, 6]), rng.choice([2, 3, 4])
    X = rng.standard_normal((n_rows + 1, width))
    y = rng.integers(n_classes, size=n_rows)
    y[:n_classes] = range(n_classes)
    X[-1] = rng.choice([X[0], X[-1], X[-1] * 1e4])
    X *= 10.0 ** (rng.integers(-8, 9, width) if rng.random() < 0.4 else rng.integers(-8, 9))
    options = {"C": 10.0 ** rng.integers(-8, 13), "train_weight": rng.choice([0.01, 1, 1, 1, 100])}
    return X[:-1], y, X[-1:], options


def errors_and_flags(seed):
    """Of one new row and one left-out row."""
    X, y, new, options = extreme_problem(seed)
    family = oracle.softmax(y.max() + 1)
    model = PNMLClassifier(Logistic(options["C"]), train_weight=options["train_weight"]).fit(X, y)
    found = model.assess(new), model.assess_loo()
    cases = (X, y, new), (X[:-1], y[:-1], X[-1:])
    truth = [np.exp(oracle.log_genie(family, *case, digits=70, **options)) for case in cases]
    errors = np.abs([assessment.genie[-1] for assessment in found] - np.array(truth))
    return errors, np.array([assessment.converged[-1] for assessment in found])


@pytest.mark.parametrize("seed", [*range(12), 49, 61, 63])
def test_an_answer_is_within_tol_or_flagged(seed):
    errors, converged = errors_and_flags(seed)
    assert (errors[converged] <= 1e-4).all()
    assert converged.any()


@pytest.mark.parametrize(("scale", "C"), [(1e7, 1.0), (1.0, 1e10), (1e3, 1e12)])
def test_a_memorised_row_under_another_label_is_a_coin_toss(scale, C):
    """The refit fits all other rows, and must split this one evenly between its two labels."""
    X, y = scale * np.random.default_rng(0).standard_normal((10, 20)), np.arange(10) % 5
    found = PNMLClassifier(Logistic(C)).fit(X, y).assess(X)
    assert found.converged.all()
    np.testing.assert_allclose(found.genie, np.where(np.eye(5)[y], 1.0, 0.5), atol=1e-4, rtol=0)
