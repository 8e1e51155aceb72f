import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.legendre import legvander
from numpy.testing import assert_allclose
from scipy.special import expit, rel_entr
from sklearn.metrics import log_loss, roc_auc_score

from pnml._reproduce import barrier, conjecture, degrees, minimax, samples
from pnml._reproduce import plain_fit as paths
from tests._reproduce.figures import REFERENCE, numbers_of, plain_fit, refitted_genie
from tests.theory.brute_force import REFERENCE as EXACT


@pytest.fixture
def one_split(monkeypatch):
    """Every split is this small one, so that a loop of refits can follow the figure."""
    table = samples.real_tables()["diabetes"]
    rows = samples.split(np.random.default_rng(0), table, 30, 10)
    for module in paths, conjecture:
        monkeypatch.setattr(module, "split", lambda *_: rows)
    return rows


@pytest.mark.parametrize("case", REFERENCE["barrier"], ids=lambda case: case["n_train"])
def test_barrier_regret_matches_an_independent_simulation(case):
    grid = np.ravel(REFERENCE["x_test"])
    found = barrier.mean_regret(np.random.default_rng(0), case["n_train"], case["b"], grid, 400)
    allowed = 5 * np.hypot(found.regret_se, case["std_error"]) + 5e-4
    assert (abs(found.regret - case["mean_regret"]) <= allowed).all()


def test_both_barrier_figures_peak_at_the_barrier():
    numbers = pd.concat([numbers_of(barrier.by_size, 60), numbers_of(barrier.by_barrier, 60)])
    for (n_train, place), part in numbers.groupby(["n_train", "barrier"]):
        assert abs(part.x.iloc[part.regret.argmax()] - place) <= 3 / n_train


def test_a_split_is_disjoint_and_scaled_by_its_training_rows():
    table = samples.Rows(np.arange(40.0)[:, None], np.arange(40) % 2)
    train, test = samples.split(np.random.default_rng(0), table, 10, 100)
    assert len(np.unique(np.r_[train.X, test.X])) == 40
    assert_allclose([train.X.mean(), train.X.std(), train.y.mean()], [0, 1, 0.5], atol=1e-12)


def test_the_lambda_path_by_refitting(one_split):
    train, test = one_split
    found = numbers_of(paths.lambda_path, 1).query("data == 'diabetes' and C == 1")
    found = found.set_index("train_weight")
    genie = refitted_genie(*train, test.X, train_weight=10)
    losses = -np.log(genie[np.arange(10), test.y] / genie.sum(axis=1))
    expected = losses.mean(), losses.max(), np.log(genie.sum(axis=1)).mean()
    assert_allclose(
        found.loc[10, ["log_loss", "worst_log_loss", "regret"]].tolist(), expected, 2e-3
    )
    plain = log_loss(test.y, plain_fit(*train).predict_proba(test.X))
    assert_allclose(found.log_loss.loc[[0, np.inf]], [np.log(2), plain], atol=1e-4)


def test_the_losses_by_sample_size_by_refitting(one_split):
    train, test = one_split
    found = numbers_of(paths.by_size, 1).query("C == 100")
    genie = refitted_genie(*train, test.X, C=100)
    pnml = log_loss(test.y, genie / genie.sum(axis=1, keepdims=True))
    assert_allclose(found.pnml_log_loss, pnml, atol=1e-3)
    plain = log_loss(test.y, plain_fit(*train, C=100).predict_proba(test.X))
    assert_allclose(found.plain_log_loss, plain, atol=1e-3)


def test_the_conjecture_by_refitting(one_split):
    train, test = one_split
    regret, fit = np.log(refitted_genie(*train, test.X).sum(axis=1)), plain_fit(*train)
    wrong, proba = fit.predict(test.X) != test.y, fit.predict_proba(test.X)

    rows = numbers_of(conjecture.by_row, 1).iloc[0]
    fifths = [rows[f"error_in_fifth_{fifth}"] for fifth in range(1, 6)]
    assert_allclose(fifths, wrong[regret.argsort()].reshape(5, 2).mean(axis=1))
    assert rows.auroc_regret == pytest.approx(roc_auc_score(wrong, regret))
    assert rows.auroc_doubt == pytest.approx(roc_auc_score(wrong, proba.min(axis=1)))

    gap = log_loss(test.y, proba) - log_loss(train.y, fit.predict_proba(train.X))
    expected = regret.mean(), gap, wrong.mean()
    assert_allclose(conjecture.score_fit(train, test), expected, atol=1e-3)


def test_overfitting_falls_with_regret_as_real_samples_grow():
    fits = numbers_of(conjecture.by_fit, 2).groupby(["table", "n_train"]).mean()
    smallest, largest = fits.groupby("table").first(), fits.groupby("table").last()
    assert (largest.regret < smallest.regret).all()
    assert largest.log_loss_gap.mean() < smallest.log_loss_gap.mean()


def test_twice_universality_by_refitting(monkeypatch):
    grid, rng = np.array([-0.7, 0.1, 0.9]), np.random.default_rng(0)
    monkeypatch.setattr(degrees, "GRID", grid[:, None])
    x, y = rng.uniform(-1, 1, 60), rng.integers(2, size=60)
    truth, probas = expit(np.outer(10 * grid**3 - 6 * grid, [-1, 1])), []
    found = degrees.score_learners(x[:, None], y)
    for degree in degrees.DEGREES:
        X, new = (legvander(values, degree)[:, 1:] for values in (x, grid))
        genie = refitted_genie(X, y, new, C=100)
        probas.append(genie / genie.sum(axis=1, keepdims=True))
        excess = rel_entr(truth, probas[-1]).sum(axis=1).mean()
        assert found[f"degree {degree}"][0] == pytest.approx(excess, abs=1e-3)
    for name, best in zip(
        degrees.MIXTURES, [np.max(probas, 0), np.max(probas[1:], 0)], strict=True
    ):
        total = best.sum(axis=1, keepdims=True)
        expected = rel_entr(truth, best / total).sum(axis=1).mean(), np.log(total).mean()
        assert_allclose(found[name], expected, atol=1e-3)


def test_the_twice_universal_rule_is_within_its_overhead_of_every_degree():
    numbers = numbers_of(degrees.draw, 1).set_index(["learner", "n_train"])
    twice = numbers.loc["twice universal, all four"]
    for degree in degrees.DEGREES:
        single = numbers.excess_log_loss[f"degree {degree}"]
        assert (twice.excess_log_loss <= single + twice.overhead + 1e-9).all()


def test_leave_one_out_reference_values():
    numbers = numbers_of(minimax.leave_one_out, 8).set_index(["problem", "n"]).sort_index()
    columns = ["minimax_lower", "minimax_upper", "sequence_nml_bound", "pnml_bound"]
    for key, expected in {
        ("Bernoulli", 200): [0.00499, 0.00499, 0.01456, 0.00499],
        ("barrier", 8): [0.35053, 0.35053, 0.41288, 0.42459],
    }.items():
        assert_allclose(numbers.loc[key, columns], expected, atol=1e-5)
    for case in EXACT["loo_barrier_pnml_does_not_vanish"]:
        found = numbers.loc[("barrier, tied cuts", case["n"]), ["pnml_bound", "pnml_regret"]]
        assert_allclose(found, [case["eq14"], case["pnml_loo_regret"]], atol=1e-9)


def test_capacity_reference_values():
    found = numbers_of(minimax.capacity).set_index("N")
    expected = pd.DataFrame(EXACT["batch_capacity_bernoulli"]).dropna(subset="add_one_worst")
    for column in found:
        assert_allclose(found.loc[expected.N, column], expected[column], rtol=2e-4)
