import pytest

from pnml import TableClassifier, TableRegressor
from tests._tables.clinic import OUTCOME, RISK, TRAIN


@pytest.fixture(scope="session")
def classifier():
    return TableClassifier().fit(TRAIN, OUTCOME)


@pytest.fixture(scope="session")
def regressor():
    return TableRegressor().fit(TRAIN, RISK)


@pytest.fixture(params=["classifier", "regressor"])
def model(request):
    """Each table estimator, fitted. Tests share it, so copy it before changing it."""
    return request.getfixturevalue(request.param)
