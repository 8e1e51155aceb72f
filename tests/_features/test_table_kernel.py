import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.gaussian_process.kernels import Matern

from pnml._features.kernel.columns import ColumnFeatures
from pnml._features.kernel.function import TableKernel
from pnml._features.kernel.landmarks import Landmarks, choose_landmarks
from pnml._features.kernel.learning import learn_kernel, linear_kernel
from pnml._features.kernel.likelihood import LabelledBlock, negative_log_likelihood
from pnml._features.kernel.prior import Hyperparameters
from pnml._features.kernel.sampling import sample_in_groups
from pnml._features.kernel.scaling import Tamer
from pnml._features.layout import Cells, Layout


def table(n=80, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "dose": rng.lognormal(size=n),
            "fixed": 3.0,
            "holes": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "noise": rng.normal(size=n),
            "smokes": rng.integers(2, size=n),
            "site": rng.choice(list("abc"), n),
        }
    )
    y = np.sin(2 * np.log(X.dose)) + (X.site == "a") + 0.1 * rng.normal(size=n)
    return X, stats.zscore(y.to_numpy())


def read(X):
    return Layout.of(X).read(X)


def numbers(values):
    return Cells(values, np.empty((len(values), 0), dtype=int))


def gram(cells, y):
    kernel = learn_kernel(cells, y)
    return kernel.gram(kernel.prepare(cells))


def test_the_likelihood_is_gaussian_and_its_gradient_is_right():
    X, y = table(30)
    columns, rng = ColumnFeatures.fit(read(X)), np.random.default_rng(1)
    features, groups = columns.of(read(X)), np.arange(30) // 3
    targets, shares = np.c_[y, y[::-1]], rng.uniform(0.2, 1, 30)
    block = LabelledBlock(features, targets, shares, groups[:, None] == groups, [])
    hyperparameters = Hyperparameters(columns, features, (), group_scale=1.0, least_noise=0.01)
    at = rng.normal(scale=0.5, size=hyperparameters.size)

    def loss(coordinates):
        return negative_log_likelihood(block, hyperparameters.variances(coordinates))

    kernel = hyperparameters.kernel(at, 1.0)
    covariance = kernel.gram(kernel.prepare(read(X)), groups) + 1 + np.diag(kernel.noise * shares)
    expected = -stats.multivariate_normal(cov=covariance).logpdf(targets.T).sum()
    assert loss(at)[0] + 30 * np.log(2 * np.pi) == pytest.approx(expected)
    numeric = optimize.approx_fprime(at, lambda coordinates: loss(coordinates)[0], 1e-6)
    np.testing.assert_allclose(hyperparameters.gradient(at, loss(at)[1]), numeric, atol=2e-4)


def test_the_kernel_is_a_product_plus_a_matern():
    X, y = table(1500)
    cells = read(X)
    kernel = learn_kernel(cells.take(slice(60)), y[:60])
    points, others = kernel.prepare(cells), kernel.prepare(cells.take(slice(60)))
    expected = points.additive @ others.additive.T
    expected += kernel.joint_variance * Matern(nu=1.5)(points.joint, others.joint)
    values, diagonal = kernel.against(cells, others)
    np.testing.assert_allclose(values, expected, atol=1e-10)
    np.testing.assert_allclose(diagonal[:60], expected.diagonal())


@pytest.mark.parametrize("columns", [["dose"], ["site"], ["dose", "site", "note"]])
def test_the_compiled_kernel_is_the_plain_one(monkeypatch, columns):
    X, y = table(2500)
    X["note"] = [f"came in with pain {i % 7} and a rash of size {i}" for i in range(len(X))]
    layout = Layout.of(
        X[columns], [{"dose": "number", "site": "category"}.get(c, "text") for c in columns]
    )
    cells = layout.read(X[columns])
    kernel = learn_kernel(cells.take(slice(60)), y[:60])
    others = kernel.prepare(cells.take(slice(60)))
    expected = kernel.between(kernel.prepare(cells), others)
    monkeypatch.delattr(TableKernel, "between")
    np.testing.assert_allclose(
        kernel.against(cells, others, may_compile=True)[0], expected, atol=1e-10
    )


def test_taming_is_yeo_johnson_at_the_likeliest_power():
    values = stats.zscore(np.random.default_rng(0).gamma([1, 5, 100], size=(300, 3)))
    tamer = Tamer.fit(values)
    for column, power, tamed in zip(values.T, tamer.powers, tamer.of(values).T, strict=True):
        assert power == pytest.approx(stats.yeojohnson_normmax(column), abs=0.13)
        even = stats.zscore(stats.yeojohnson(column, power))
        np.testing.assert_allclose(tamed, even / np.sqrt(1 + even**2 / 16))


def test_columns_that_matter_get_the_relevance():
    X, y = table()
    dose, fixed, holes, noise, smokes, site = learn_kernel(read(X), y).relevances
    assert min(dose, site) > 2 * max(holes, noise, smokes)
    assert fixed == 0


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e90, 0), (1.8, 32)])
def test_units_and_the_order_of_columns_change_nothing(unit, origin):
    X, y = table()
    cells = read(X)
    changed = Cells(cells.amounts[:, ::-1] * unit + origin, cells.codes)
    np.testing.assert_allclose(gram(changed, y), gram(cells, y), atol=1e-6)


def test_one_wild_value_does_not_hide_a_column():
    x = np.linspace(0, 1, 60)
    features = ColumnFeatures.fit(numbers(np.r_[x, 1e50][:, None])).of(numbers(x[:, None]))
    assert features[:, -1].std() > 0.3


@pytest.mark.parametrize("make", [learn_kernel, lambda cells, y: linear_kernel(cells)])
def test_unknown_cells_add_variance_and_huge_ones_stay_finite(make):
    X, y = table()
    layout = Layout.of(X)
    kernel = make(layout.read(X), y)
    new = X.iloc[[0] * 3].assign(dose=[np.nan, 1, 1e99], site=["a", "z", "a"])
    points = kernel.prepare(layout.read(new))
    own = points.diagonal - kernel.between(points, points).diagonal()
    assert (own[:2] > 1e-3).all()
    assert np.isfinite(points.diagonal).all()


@pytest.mark.parametrize("make", [learn_kernel, lambda cells, y: linear_kernel(cells)])
def test_a_table_in_which_nothing_varies_has_a_constant_kernel(make):
    cells = read(pd.DataFrame({"a": [1.0] * 4, "b": "x", "c": np.nan}))
    kernel = make(cells, np.array([1.0, -1, 1, -1]))
    assert np.ptp(kernel.gram(kernel.prepare(cells))) == 0
    landmarks = Landmarks(kernel, cells.take(choose_landmarks(kernel, cells, 3)))
    assert landmarks.of(cells)[1] == pytest.approx(0, abs=1e-12)


def test_features_stay_few_for_wide_tables_and_many_levels():
    wide = numbers(np.random.default_rng(0).normal(size=(12, 4000)))
    assert len(ColumnFeatures.fit(wide).means) == 8000
    many = Cells(np.empty((900, 0)), np.arange(900)[:, None] % 300)
    assert len(ColumnFeatures.fit(many).means) == 100


def test_a_coin_toss_for_each_patient_goes_to_the_group_effect():
    rng = np.random.default_rng(0)
    groups = np.arange(200) // 5
    cells = numbers(rng.normal(size=(40, 5))[groups] + 0.05 * rng.normal(size=(200, 5)))
    y = stats.zscore(rng.integers(2, size=40)[groups])
    kernel = learn_kernel(cells, y, groups=groups)
    points = kernel.prepare(cells)
    assert kernel.group_variance > 0.6
    assert kernel.between(points, points).std() < 0.15


def test_counting_every_row_thrice_changes_only_the_noise():
    X, y = table()
    once, thrice = (learn_kernel(read(X), y, counts=np.full(80, count)) for count in (1, 3))
    np.testing.assert_allclose(thrice.weights, once.weights, rtol=1e-6)
    assert thrice.noise == pytest.approx(3 * once.noise)


def test_a_sample_keeps_rows_of_a_group_together():
    groups = np.random.default_rng(0).permutation(np.arange(3000) // 3)
    chosen = sample_in_groups(groups, 300)
    assert len(set(chosen)) == 300
    assert len(set(groups[chosen])) == 100


def test_landmarks_give_the_nystrom_kernel_and_what_it_leaves():
    X, y = table()
    cells = read(X)
    kernel = learn_kernel(cells, y)
    chosen = choose_landmarks(kernel, cells, 30)
    features, leftover = Landmarks(kernel, cells.take(chosen)).of(cells)
    whole = kernel.gram(kernel.prepare(cells))
    expected = whole[:, chosen] @ np.linalg.solve(whole[np.ix_(chosen, chosen)], whole[chosen])
    np.testing.assert_allclose(features @ features.T, expected, atol=1e-8)
    np.testing.assert_allclose(leftover, (whole - expected).diagonal(), atol=1e-8)


def test_the_state_is_plain_data_that_gives_the_same_kernel():
    def is_plain(value):
        if isinstance(value, dict):
            return all(map(is_plain, value.values()))
        if isinstance(value, list):
            return all(map(is_plain, value))
        return type(value) in (int, float) or value.dtype.kind in "bif"

    X, y = table()
    kernel = learn_kernel(read(X), y)
    assert is_plain(kernel.state())
    again = TableKernel.from_state(kernel.state())
    np.testing.assert_array_equal(again.gram(again.prepare(read(X))), gram(read(X), y))
