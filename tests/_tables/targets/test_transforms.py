import numpy as np
import pytest
from scipy import integrate

from pnml._tables.targets.bounds import Bounds, bounds_of
from pnml._tables.targets.candidates import candidate_transforms
from pnml._tables.targets.distribution import TransformedGaussian

rng = np.random.default_rng(0)
TARGETS = {
    "any": rng.gumbel(size=50),
    "positive": rng.lognormal(size=50),
    "counts": rng.poisson(2, size=50).astype(float),
    "shares": rng.beta(1, 1, size=50),
    "percentages": rng.normal(80, 30, size=50).clip(1, 100),
}


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("any", Bounds()),
        ("positive", Bounds(0, np.inf, excludes_low=True)),
        ("counts", Bounds(0, np.inf, is_whole=True)),
        ("shares", Bounds(0, 1, excludes_low=True)),
        ("percentages", Bounds(0, 100, excludes_low=True)),
    ],
)
def test_kinds_of_target_are_recognised_unless_bounds_are_given(kind, expected):
    assert bounds_of(TARGETS[kind]) == expected
    assert bounds_of(TARGETS[kind], (None, 500)) == Bounds(-np.inf, 500)
    assert bounds_of(TARGETS[kind][:5]) == Bounds()


@pytest.mark.parametrize("given", [5, (1,), (2, 1), (0, np.nan), "01", ("0", "1")])
def test_bounds_must_be_a_rising_pair(given):
    with pytest.raises(ValueError, match="bounds must be a pair"):
        bounds_of(TARGETS["shares"], given)


def test_targets_outside_the_given_bounds_are_refused():
    with pytest.raises(ValueError, match="runs from 1 to 3, and lies outside them in 1 of"):
        bounds_of(np.array([1.0, 2, 3]), (0, 2))


def test_intervals_of_counts_end_at_whole_numbers_around_the_prediction():
    ends = Bounds(0, np.inf, is_whole=True).narrowed(
        np.array([[0.4, 5.9], [0, 0.7]]), np.array([3, 0.2])
    )
    assert ends.tolist() == [[1, 5], [0, 1]]


@pytest.mark.parametrize("kind", TARGETS)
def test_every_transform_rises_within_the_bounds_and_has_an_inverse(kind):
    targets, scores = TARGETS[kind], np.linspace(-12, 40, 209)
    low, high, excludes_low, _ = bounds = bounds_of(targets)
    for transform in candidate_transforms(targets, bounds):
        values = transform.values(np.r_[-np.inf, scores, np.inf])
        assert (np.diff(values) >= 0).all()
        assert (values[0] > low) if excludes_low else (values[0] == low)
        assert values[-1] == high
        inner = (values[1:-1] > low + 1e-6) & (values[1:-1] < high)
        np.testing.assert_allclose(transform.scores(values[1:-1][inner]), scores[inner], atol=1e-7)
        assert transform.scores(targets).std() == pytest.approx(1)


@pytest.mark.parametrize("kind", TARGETS)
def test_the_distribution_has_the_mass_interval_and_std_of_its_density(kind):
    bounds = bounds_of(TARGETS[kind])
    centre = {"positive": 1.2, "shares": 0.9}.get(kind, -0.3)  # clear of an excluded bound
    for transform in candidate_transforms(TARGETS[kind], bounds)[::5]:

        def rows(n, transform=transform):
            return TransformedGaussian(transform, np.full(n, centre), np.full(n, 0.5))

        grid = np.unique(transform.values(np.linspace(-1.9, 1.9, 8001) + centre))[1:-1]
        ends = np.array([end for end in bounds[:2] if np.isfinite(end)])
        density = np.exp(rows(len(grid)).log_density(grid))
        masses = np.exp(rows(len(ends)).log_density(ends))
        total, first, second = (
            integrate.trapezoid(density * grid**k, grid) + masses @ ends**k for k in range(3)
        )
        assert total == pytest.approx(1, abs=1e-2)
        assert rows(1).std()[0] == pytest.approx(np.sqrt(second - first**2), rel=0.05)
        lower, upper = rows(1).interval(0.3)[0]
        inside = (grid > lower) & (grid < upper)
        assert integrate.trapezoid(density[inside], grid[inside]) == pytest.approx(0.3, abs=2e-3)
