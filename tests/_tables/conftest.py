import pytest

from pnml import TableClassifier, TableRegressor
from pnml._tables import mixture
from tests._tables.clinic import OUTCOME, RISK, TRAIN


@pytest.fixture(scope="session")
def classifier():
    return TableClassifier().fit(TRAIN, OUTCOME)


@pytest.fixture(scope="session")
def regressor():
    return TableRegressor().fit(TRAIN, RISK)


@pytest.fixture
def ten_folds(monkeypatch):
    """Hold out as few folds as for a larger table. On a small one they are most of a fit's time."""
    monkeypatch.setattr("pnml._tables.familiarity._FOLD_ROWS", 0)


@pytest.fixture
def two_folds(ten_folds, monkeypatch):
    """For tests that fit often, and never read a verdict."""
    monkeypatch.setattr("pnml._tables.familiarity._FOLDS", 2)


@pytest.fixture
def short_search(monkeypatch):
    """Try two values of C for each view."""
    monkeypatch.setattr(mixture, "_LOOSER", mixture._LOOSER[1:2])
    monkeypatch.setattr(mixture, "_TIGHTER", mixture._TIGHTER[:1])


@pytest.fixture(params=["classifier", "regressor"])
def model(request):
    """Each table estimator, fitted. Tests share it, so copy it before changing it."""
    return request.getfixturevalue(request.param)
