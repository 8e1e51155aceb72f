import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import pnml
from pnml.torch import LastLayerPNML
from tests.torch.plain_heads import embeddings, exact_genie, laplace_genie

X, y = embeddings()
NEW = np.r_[embeddings(3, seed=1)[0], X[:1], [[0, 0, 0, 0, 0, 9]]]


def with_own_feature(X, new, C, on_sphere):
    """Training and new rows with the column that the docs describe."""
    within = np.cov((X - np.array([X[y == label].mean(axis=0) for label in y])).T, ddof=0)
    whitening = np.linalg.inv(sqrtm(within + 3 * within.trace() / 6 * np.eye(6)))
    train, points = (normalize(r @ whitening) if on_sphere else r @ whitening for r in (X, new))
    usual = np.sort(cdist(train, train))[:, 1]
    deviations = (cdist(points, train).min(axis=1) - np.median(usual)) / usual.std()
    linear = 2.4 * (deviations + 1).clip(0)
    return np.c_[X, 0 * y], np.c_[new, np.sqrt(np.maximum(linear, linear**2 / 10) / C)]


@pytest.mark.parametrize("on_sphere", [True, False])
@pytest.mark.parametrize(
    "how", [{"method": "exact"}, {"hessian": "full"}, {"hessian": "kronecker"}]
)
def test_it_is_a_refit_with_one_more_column(how, on_sphere):
    model = LastLayerPNML(neighbours=True, C=2, normalize=on_sphere, **how).fit(X, y)
    rows = (normalize(X), normalize(NEW)) if on_sphere else (X, NEW)
    train, new = with_own_feature(*rows, 2, on_sphere)
    if "method" in how:
        expected = exact_genie(train, y, new, 2, 3)
    else:
        expected = laplace_genie(train, y, new, 2, 3, how["hessian"] == "kronecker")
    assert_allclose(model.assess(NEW).genie, expected, atol=1e-4 if "method" in how else 1e-3)


def test_a_row_that_the_head_is_sure_of_is_caught_far_from_the_data():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 2
    rows, far = rng.normal(size=(600, 2)) + [4, 0] * labels[:, None], [[9.0, 0.0]]
    for neighbours in False, True:
        model = LastLayerPNML(normalize=False, neighbours=neighbours).fit(rows[:300], labels[:300])
        assert model.calibrate(rows[300:]).flag(far)[0] == neighbours


def test_it_finds_more_unseen_digits():
    pixels, digits = load_digits(return_X_y=True)
    known, labels = pixels[digits < 5], digits[digits < 5]
    new = np.r_[known[1::2][:200], pixels[digits >= 5][:200]]
    plain, near = (
        roc_auc_score(np.arange(400) >= 200, model.fit(known[::2], labels[::2]).assess(new).regret)
        for model in (LastLayerPNML(), LastLayerPNML(neighbours=True))
    )
    assert near > max(plain, 0.98)


def test_a_row_is_judged_alone_and_the_training_order_is_nothing():
    model = LastLayerPNML(neighbours=True).fit(X, y)
    together = model.assess(NEW).regret
    assert_allclose([model.assess(row[None]).regret[0] for row in NEW], together)
    assert_allclose(model.fit(X[::-1], y[::-1]).assess(NEW).regret, together, rtol=1e-6)


def test_copies_of_the_training_rows_do_not_make_every_new_row_far():
    once = LastLayerPNML(neighbours=True, C=2, train_weight=3).fit(X, y)
    twice = LastLayerPNML(neighbours=True, C=2, train_weight=3).fit(np.r_[X, X], np.r_[y, y])
    assert (twice.assess(NEW).regret < once.assess(NEW).regret).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_saved_model_keeps_its_scale_and_threshold(dtype, tmp_path, monkeypatch):
    model = LastLayerPNML(neighbours=True).fit(X.astype(dtype), y).calibrate(embeddings(seed=2)[0])
    pnml.save(model, tmp_path / "head.pnml")
    monkeypatch.setattr("pnml.torch._neighbours._VARIANCE_PER_DEVIATION", 100.0)
    loaded = pnml.load(tmp_path / "head.pnml")
    assert_allclose(loaded.assess(NEW).genie, model.assess(NEW).genie)
    assert loaded.threshold_ == model.threshold_


def test_an_absurd_row_takes_any_label():
    model = LastLayerPNML(neighbours=True, normalize=False).fit(X.astype(np.float32), y)
    assert model.assess([[0, 0, 0, 0, 0, 1e6]]).regret[0] > 0.99 * np.log(3)


def test_what_has_no_distances_or_no_refits_is_refused():
    with pytest.raises(ValueError, match="differ from each other"):
        LastLayerPNML(neighbours=True).fit(np.ones((4, 3)), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="needs refits"):
        LastLayerPNML(neighbours=True, method="closed_form").fit(X, y)
