"""Data for the figures: the tables that come with scikit-learn, and known softmax models."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from pnml._core.arrays import FloatArray, IntArray
from pnml._core.assessment import Assessment
from pnml._core.exceptions import SaturationWarning
from pnml._learners.classifier import PNMLClassifier
from pnml._learners.twice_universal import TwiceUniversalClassifier
from pnml.models import Logistic


class Rows(NamedTuple):
    X: FloatArray
    y: IntArray


def real_tables() -> dict[str, Rows]:
    """Diabetes asks whether the disease progressed more than the median, which is hard to tell."""
    X, progression = datasets.load_diabetes(return_X_y=True)
    return {
        "breast cancer": Rows(*datasets.load_breast_cancer(return_X_y=True)),
        "wine": Rows(*datasets.load_wine(return_X_y=True)),
        "iris": Rows(*datasets.load_iris(return_X_y=True)),
        "digits": Rows(*datasets.load_digits(return_X_y=True)),
        "diabetes": Rows(X, (progression > np.median(progression)).astype(np.intp)),
    }


def split(rng: np.random.Generator, table: Rows, n_train: int, n_test: int) -> tuple[Rows, Rows]:
    """Stratified training rows and at most `n_test` others, standardised by the former."""
    train, test = train_test_split(
        np.arange(len(table.y)),
        train_size=n_train,
        test_size=min(n_test, len(table.y) - n_train),
        stratify=table.y,
        random_state=rng.integers(2**32),
    )
    X = StandardScaler().fit(table.X[train]).transform(table.X)
    return Rows(X[train], table.y[train]), Rows(X[test], table.y[test])


class Truth(NamedTuple):
    """A softmax of independent normal features. Parameters are relative to class 0."""

    coef: FloatArray
    intercept: FloatArray
    scales: FloatArray

    def proba(self, X: FloatArray) -> FloatArray:
        logits = np.pad(X @ self.coef.T + self.intercept, [(0, 0), (1, 0)])
        proba: FloatArray = softmax(logits, axis=1)
        return proba

    def draw(self, rng: np.random.Generator, n_rows: int) -> Rows:
        X = rng.standard_normal((n_rows, len(self.scales))) * self.scales
        return Rows(X, (rng.random((n_rows, 1)) > self.proba(X).cumsum(axis=1)[:, :-1]).sum(axis=1))


# The columns differ in scale, as real ones do, which is what sets a ball apart from an ellipsoid.
TWO_CLASSES = Truth(np.array([[1.0, -3.0]]), np.array([0.3]), np.array([1.0, 0.3]))
THREE_CLASSES = Truth(
    np.array([[1.0, -3.0], [-1.0, -1.0]]), np.array([0.3, -0.5]), TWO_CLASSES.scales
)


def along_path(train: Rows, test: Rows, C: float, weights: Sequence[float]) -> list[Assessment]:
    """A logistic model's assessment at each lambda, of which infinity is the plain fit."""
    learner = PNMLClassifier(Logistic(C)).fit(*train)
    return [assess_quietly(learner.set_params(train_weight=weight), test.X) for weight in weights]


def assess_quietly(learner: PNMLClassifier | TwiceUniversalClassifier, X: FloatArray) -> Assessment:
    """For figures that go to tiny samples and weak penalties on purpose."""
    with warnings.catch_warnings(action="ignore", category=SaturationWarning):
        return learner.assess(X)
