import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2
from sklearn.metrics import log_loss

from pnml._reproduce import certificates, coverage
from pnml._reproduce.samples import THREE_CLASSES, TWO_CLASSES, Rows
from tests._reproduce.figures import REFERENCE, numbers_of, plain_fit

EXPECTED = pd.DataFrame(REFERENCE["regions"]).set_index("n")


@pytest.mark.parametrize("truth", [TWO_CLASSES, THREE_CLASSES])
def test_a_large_sample_gives_back_the_truth(truth):
    X, y = truth.draw(np.random.default_rng(0), 20_000)
    assert abs(plain_fit(X, y, np.inf).predict_proba(X) - truth.proba(X)).mean() < 0.01


def test_each_region_covers_as_its_definition_says():
    rng, quantile, outcomes = np.random.default_rng(0), chi2.ppf(0.95, 3), set()
    for scale in np.linspace(0.5, 3, 40):
        X, y = TWO_CLASSES.draw(rng, 100)
        X = X * scale  # moves the fit away from the truth, so that regions miss it
        fit, design = plain_fit(X, y, np.inf), np.c_[X, np.ones(100)]
        proba = fit.predict_proba(X)
        information = design.T * proba.prod(axis=1) @ design
        move = np.r_[(fit.coef_ - TWO_CLASSES.coef)[0], fit.intercept_ - TWO_CLASSES.intercept]
        statistics = {
            "ball": move @ move * np.linalg.eigvalsh(information)[0],
            "ellipsoid": move @ information @ move,
            "likelihood": 200 * (log_loss(y, TWO_CLASSES.proba(X)) - log_loss(y, proba)),
        }
        covered = coverage.regions_cover(Rows(X, y))
        assert covered == {shape: value <= quantile for shape, value in statistics.items()}
        outcomes.update(covered.items())
    assert len(outcomes) == 6


def test_separated_data_have_no_region():
    X = np.random.default_rng(0).standard_normal((30, 2))
    assert coverage.regions_cover(Rows(X, (X[:, 0] > 0).astype(int))) == {}


def test_coverage_matches_an_independent_simulation():
    found = numbers_of(coverage.draw, 100).groupby("shape").coverage.mean()
    expected = EXPECTED.loc[:1000, ["cover_ball", "cover_ellipsoid", "cover_lr"]].mean()
    assert (abs(found.to_numpy() - expected) <= 4 * np.sqrt(expected * (1 - expected) / 400)).all()


def test_leakage_matches_an_independent_simulation():
    numbers = numbers_of(certificates.leakage, 2)
    assert (numbers.leakage <= numbers.fisher_bound).all()
    found = numbers.pivot(index="n_train", columns="shape", values="leakage").loc[:10_000]
    for shape in "ball", "ellipsoid":
        assert_allclose(found[shape], EXPECTED.loc[found.index, f"leak_{shape}"], rtol=0.15)
    assert_allclose(found.likelihood, found.ellipsoid, rtol=0.1)


def test_excess_error_matches_an_independent_simulation():
    numbers = numbers_of(certificates.excess_error, 4)
    chain = numbers[["nml_excess", "sharp_error_bound", "error_bound", "ball_error_bound"]]
    assert (np.diff(chain, axis=1) > 0).all()
    found = numbers[numbers.classes == 2].set_index("n_train")
    expected = EXPECTED.loc[found.index]
    assert found.nml_excess.equals(found.plug_in_excess)
    assert_allclose(found.error_bound, expected.bound_ellipsoid, rtol=0.1)
    assert_allclose(found.sharp_error_bound, expected.sharper_bound_ellipsoid, rtol=0.35)
    assert 0.5 < (found.nml_excess / expected.excess_error).mean() < 2
