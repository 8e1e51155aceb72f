"""A likelihood that pnml has never seen, given by its formulas alone."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from scipy.stats import norm
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression

from pnml import PNMLClassifier
from pnml._solvers.glm import basis
from pnml.models import GLM, Likelihood, Logistic, Multinomial
from tests import glm_oracle as oracle


class Graded(Likelihood):
    """Four ordered grades, with one logit for their level and one for how extreme they are."""

    n_labels, n_logits = 4, 2
    statistics = np.array([[0, 1], [1, 0], [2, 0], [3, 1.0]])

    def log_probabilities(self, logits):
        return log_softmax(logits @ self.statistics.T, axis=1)

    def gradient(self, logits, labels):
        return (
            softmax(logits @ self.statistics.T, axis=1) @ self.statistics - self.statistics[labels]
        )

    def hessian(self, logits, labels):
        proba = softmax(logits @ self.statistics.T, axis=1)
        centred = self.statistics - (proba @ self.statistics)[:, None]
        return np.einsum("ny,nyk,nyj->nkj", proba, centred, centred)


class Probit(Likelihood):
    """No exponential family: its Hessian depends on the label."""

    n_labels, n_logits = 2, 1

    def log_probabilities(self, logits):
        return norm.logcdf(logits * [-1, 1])

    def gradient(self, logits, labels):
        signs = 2.0 * labels[:, None] - 1
        return -signs * np.exp(norm.logpdf(logits) - norm.logcdf(signs * logits))

    def hessian(self, logits, labels):
        gradient = self.gradient(logits, labels)
        return (gradient * (gradient - logits))[:, :, None]


def graded_rows():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((52, 3))
    return X[2:], np.digitize(X[2:, 0] + rng.normal(size=50), [-1, 0, 1]), X[:2] * [[1], [8]]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("growth", [np.inf, 4.0])
def test_refits_left_out_rows_and_sets_equal_brute_force(growth, convert, monkeypatch):
    monkeypatch.setattr(basis, "_DENSE_CELLS", 0)
    monkeypatch.setattr(Graded, "growth", growth)
    (X, y, new), family = graded_rows(), oracle.Family(Graded.statistics, np.zeros(4), np.eye(2))
    model = PNMLClassifier(GLM(Graded(), 2.0)).fit(convert(X), y)
    for found, case in [
        (model.assess(convert(new)).genie[0], (X, y, new[0])),
        (model.assess(convert(new)).genie[1], (X, y, new[1])),
        (model.assess_loo().genie[0], (X[1:], y[1:], X[0])),
    ]:
        np.testing.assert_allclose(found, np.exp(oracle.log_genie(family, *case, C=2.0)), atol=1e-4)
    scores = [
        oracle.refit(family, X, y, new[0], k, C=2.0)[range(51), np.r_[y, k]] for k in range(4)
    ]
    for level in 0.3, 0.6, 0.9:
        expected = [np.mean(row <= row[-1]) > 1 - level for row in scores]
        assert model.predict_set(convert(new), confidence_level=level)[0].tolist() == expected


def test_probit_equals_a_general_optimiser():
    X, y, new = graded_rows()
    found = PNMLClassifier(GLM(Probit())).fit(X, y > 1).assess(new).genie
    for row, label in np.ndindex(2, 2):
        signed = (
            np.c_[np.vstack([X, new[row]]), np.ones(51)] * (2 * np.r_[y > 1, label] - 1)[:, None]
        )

        def objective(theta, signed=signed):
            return theta[:3] @ theta[:3] / 2 - norm.logcdf(signed @ theta).sum()

        best = minimize(objective, np.zeros(4), jac="3-point", tol=1e-9).x
        assert found[row, label] == pytest.approx(norm.cdf(signed[-1] @ best), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("log_probabilities", np.exp, "log_probabilities must be the logarithms"),
        ("gradient", np.negative, "gradient is not that of the loss"),
        ("hessian", lambda right: 2 * right, "hessian is not that of the loss"),
        ("hessian", lambda right: right[:, 0], r"hessian gave shape \(64, 2\)"),
    ],
)
def test_a_slip_in_a_formula_is_named(name, spoil, message, monkeypatch):
    right = getattr(Graded, name)
    monkeypatch.setattr(Graded, name, lambda *arguments: spoil(right(*arguments)))
    with pytest.raises(ValueError, match=message):
        PNMLClassifier(GLM(Graded())).fit(*graded_rows()[:2])


def test_the_labels_must_be_the_likelihoods():
    with pytest.raises(ValueError, match="2 labels, but there are 4 classes"):
        PNMLClassifier(GLM(Probit())).fit(*graded_rows()[:2])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_coefficients_are_scikit_learns(n_classes, intercept, convert, monkeypatch):
    monkeypatch.setattr(basis, "_DENSE_CELLS", 0)
    X, y = load_wine(return_X_y=True)
    X, y = X[:, :4] * [1, 10, 0, 0.1], y % n_classes
    model = PNMLClassifier(Logistic(0.5, fit_intercept=intercept)).fit(convert(X), y)
    plain = LogisticRegression(C=0.5, fit_intercept=intercept, solver="newton-cholesky", tol=1e-12)
    np.testing.assert_allclose(model.coef_, plain.fit(X, y).coef_, atol=1e-6, strict=True)
    np.testing.assert_allclose(model.intercept_, plain.intercept_, atol=1e-5, strict=True)
    assert not hasattr(PNMLClassifier(Multinomial()).fit(X, y), "coef_")
    assert not hasattr(PNMLClassifier(), "coef_")
