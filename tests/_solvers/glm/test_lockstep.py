"""The lockstep route alone, against the oracle."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

from pnml import PNMLClassifier
from pnml._solvers.glm.backends import cpu
from pnml._solvers.glm.routes import lockstep
from pnml._solvers.glm.routes.lockstep import Lockstep
from pnml.models import Logistic
from tests import logistic_oracle as oracle

pytestmark = pytest.mark.filterwarnings("ignore:Regret is saturated")


@pytest.fixture(autouse=True)
def allow_single_precision(monkeypatch):
    monkeypatch.setattr(cpu, "_SINGLE_PRECISION_WORK", 0)


def table(n_classes):
    X, y = make_classification(71, 8, n_informative=5, n_classes=n_classes, random_state=0)
    return X[11:], y[11:], X[:11]


@pytest.mark.parametrize("tol", [1e-4, 1e-8])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_it_settles_every_pair_of_an_ordinary_table(n_classes, tol, only_routes):
    only_routes(Lockstep)
    X, y, new = table(n_classes)
    weights = np.linspace(0.5, 2, len(y))
    classifier = PNMLClassifier(Logistic(tol=tol), train_weight=0.5)
    classifier.fit(X, y, sample_weight=weights)
    options = {"C": 1.0, "train_weight": 0.5, "weights": weights}
    expected = oracle.genie(X, y, new, **options)
    np.testing.assert_allclose(classifier.assess(new).genie, expected, atol=tol, rtol=0)
    expected = oracle.left_out_genie(X, y, range(5), **options)
    np.testing.assert_allclose(classifier.assess_loo().genie[:5], expected, atol=tol, rtol=0)


def test_its_moves_give_the_sets_of_brute_force(only_routes):
    only_routes(Lockstep)
    X, y, new = table(3)
    sets = PNMLClassifier().fit(X, y).predict_set(new, confidence_level=0.8)
    np.testing.assert_array_equal(sets, oracle.p_values(X, y, new, C=1.0) > 0.2)


def test_a_pair_is_not_touched_by_the_others_in_its_block(only_routes):
    only_routes(Lockstep)
    X, y, new = table(3)
    solver = PNMLClassifier().fit(X, y)._genie.solver
    alone = solver.refit(new[:1], 1.0).log_genie
    among = solver.refit(np.vstack([new, 3 * new]), 1.0).log_genie[:1]
    np.testing.assert_allclose(among, alone, atol=1e-6, rtol=0)


def test_the_kernel_stays_within_its_room_to_the_last_pass(monkeypatch, only_routes):
    only_routes(Lockstep)
    iterate, guards = lockstep.iterate, []

    def guarded(*arguments):
        *shared, _, blocks, room = arguments
        room = np.concatenate([room, np.full_like(room, 7)])
        unreachable = -1.0
        assert iterate(*shared, unreachable, blocks, room) == 64 * len(blocks)
        guards.append(room[len(room) // 2 :])

    monkeypatch.setattr(lockstep, "iterate", guarded)
    X, y, new = table(3)
    assert not PNMLClassifier().fit(X, y)._genie.solver.refit(new, 1.0).converged.any()
    assert (np.concatenate(guards) == 7).all()


@pytest.mark.parametrize("seed", [627, 741, 960, 1043, 1177, 1404])
def test_a_pair_that_stalls_where_the_loss_is_flat_is_not_taken_for_settled(seed):
    X, y, new, options = oracle.awkward_problem(seed)
    train_weight, rows = options["train_weight"], np.arange(min(len(y), 8))
    classifier = PNMLClassifier(Logistic(options["C"]))
    solver = classifier.fit(X, y, sample_weight=options["weights"])._genie.solver
    with np.errstate(all="ignore"):
        found = solver.refit(new, train_weight), solver.refit_left_out(rows, train_weight)
        expected = oracle.genie(X, y, new, **options), oracle.left_out_genie(X, y, rows, **options)
    for refits, genie in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.exp(refits.log_genie), genie, atol=1e-4, rtol=0)
