import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize

import pnml
from pnml.torch import LastLayerPNML, ShortcutWarning
from tests.torch.plain_heads import embeddings, exact_genie, laplace_genie

SHORTCUTS = [{"hessian": "full"}, {"hessian": "kronecker"}]
METHODS = [*SHORTCUTS, {"method": "exact"}, {"method": "closed_form"}]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_exact_matches_a_refit_loop(n_classes):
    (X, y), new = embeddings(n_classes=n_classes), embeddings(3, seed=1)[0]
    found = LastLayerPNML(method="exact", C=10, train_weight=2).fit(X, y).assess(new)
    assert_allclose(found.genie, exact_genie(normalize(X), y, normalize(new), 10, 2), atol=1e-4)


@pytest.mark.parametrize("kronecker", [False, True])
@pytest.mark.parametrize(("n_classes", "train_weight"), [(2, 1), (3, 10), (5, 0.1)])
def test_the_shortcut_minimises_its_quadratic_model(n_classes, train_weight, kronecker):
    (X, y), new = embeddings(n_classes=n_classes), 2 * embeddings(3, seed=1)[0]
    hessian = "kronecker" if kronecker else "full"
    model = LastLayerPNML(C=0.5, train_weight=train_weight, normalize=False, hessian=hessian)
    expected = laplace_genie(X, y, new, 0.5, train_weight, kronecker)
    assert_allclose(model.fit(X, y).assess(new).genie, expected, atol=1e-3 if kronecker else 1e-5)


@pytest.mark.parametrize(("scale", "C"), [(1, 10), (1, 1000), (100, 1), (1e-3, 1)])
def test_the_single_precision_fit_is_the_logistic_fit(scale, C):
    X, y = embeddings(300, n_classes=5)
    X = scale * (X + 20)
    model = LastLayerPNML(C=C, train_weight=1e12, normalize=False, hessian="kronecker").fit(X, y)
    plain = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=3e-3)


@pytest.mark.parametrize("order", ["sorted", "in turn"])
def test_the_single_precision_fit_recovers_from_a_sample_that_misses_classes(order):
    X, y = embeddings(400, n_classes=4)  # the first guess sees every fourth row
    rows = np.argsort(y)[:301] if order == "sorted" else slice(None)
    model = LastLayerPNML(train_weight=1e12, hessian="kronecker").fit(X[rows], y[rows])
    plain = LogisticRegression(C=model.C, tol=1e-10).fit(normalize(X[rows]), y[rows])
    assert_allclose(model.predict_proba(X), plain.predict_proba(normalize(X)), atol=3e-3)


@pytest.mark.parametrize("n_rows", [4, 60])
def test_the_closed_form_is_the_published_formula(n_rows):
    (X, y), new = embeddings(n_rows), embeddings(5, seed=1)[0]
    found = LastLayerPNML(method="closed_form", C=10).fit(X, y).assess(new)
    X, new = normalize(X), normalize(new)
    p = LogisticRegression(C=10, tol=1e-10).fit(X, y).predict_proba(new)
    h = np.diag(new @ np.linalg.pinv(X.T @ X) @ new.T)[:, None]
    assert_allclose(found.genie, p / (p + (1 - p) * p ** (h / (1 + h))), atol=1e-3)


@pytest.mark.parametrize("options", SHORTCUTS)
def test_unseen_digits_have_more_regret_and_exact_refits_agree(options):
    X, y = load_digits(return_X_y=True)
    known, new = y < 4, np.r_[X[y < 4][400:], X[y >= 4][:300]]
    model = LastLayerPNML(**options).fit(X[known][:400], y[known][:400])
    assert roc_auc_score(np.arange(len(new)) >= len(new) - 300, model.assess(new).regret) > 0.85
    table = model.check_shortcut(new, n_rows=12)
    assert spearmanr(table.regret, table.exact_regret).statistic > 0.9
    assert_allclose(table.regret, model.assess(new[table.index]).regret, rtol=1e-2)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"C": 100, "train_weight": 0.2}, "Raise train_weight"),
        ({"method": "closed_form", "train_weight": 1}, "laplace"),
    ],
)
def test_the_check_warns_where_a_shortcut_parts(options, remedy):
    (X, y), new = embeddings(), embeddings(8, seed=1)[0]
    with pytest.warns(ShortcutWarning, match=remedy):
        table = LastLayerPNML(**options).fit(X, y).check_shortcut(new)
    exact = LastLayerPNML(**options | {"method": "exact"}).fit(X, y).assess(new)
    assert_allclose(table.exact_regret, exact.regret, atol=1e-9)


def test_a_large_head_is_factored():
    X, y = embeddings()
    wide = np.tile(X, 200)
    assert LastLayerPNML().fit(X, y).hessian_ == "full"
    assert LastLayerPNML().fit(wide, y).hessian_ == "kronecker"


@pytest.mark.parametrize("options", METHODS)
def test_batches_workers_and_units_make_no_difference(options):
    (X, y), new = embeddings(), np.r_[embeddings(9, seed=1)[0], np.zeros((1, 6))]
    expected = LastLayerPNML(**options).fit(X, y).assess(new).genie
    model = LastLayerPNML(**options, batch_size=4, n_jobs=2).fit((1e30 * X).astype("f4"), y)
    assert_allclose(model.assess(new.tolist()).genie, expected, atol=3e-4)


@pytest.mark.parametrize("options", METHODS)
def test_a_saved_model_answers_as_it_did(options, tmp_path):
    X, y = embeddings()
    frame, names = pd.DataFrame(X).add_prefix("e"), np.array(["c", "a", "b"])[y]
    model = LastLayerPNML(**options).fit(frame, names).calibrate(frame[:19])
    expected = model.assess(frame[50:]).to_frame()
    pnml.save(model.set_params(C=1, normalize=False), tmp_path / "head.pnml")
    for copy in pnml.load(tmp_path / "head.pnml"), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(copy.assess(frame[50:]).to_frame(), expected)
        assert copy.threshold_ == model.threshold_
        with pytest.raises(ValueError, match="same order"):
            copy.assess(frame.iloc[:, ::-1])
    assert expected.index[0] == 50


def test_the_threshold_holds_its_rate_for_every_held_out_row():
    model, new = LastLayerPNML().fit(*embeddings()), embeddings(40, seed=1)[0]
    for rate, count in (0.1, 4), (0.12, 4), (0.025, 1):
        alarms = [
            model.calibrate(np.delete(new, row, axis=0), false_alarm_rate=rate).flag(new[[row]])[0]
            for row in range(40)
        ]
        assert sum(alarms) == count


def test_a_threshold_needs_enough_rows_and_a_new_fit_drops_it():
    X, y = embeddings()
    model = LastLayerPNML().fit(X, y)
    with pytest.raises(ValueError, match="at least 99 held-out inputs, not 60"):
        model.calibrate(X, false_alarm_rate=0.01)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.calibrate(X, false_alarm_rate=5)
    with pytest.raises(NotFittedError, match="calibrate"):
        model.calibrate(X).fit(X, y).flag(X)


X, y = embeddings()


@pytest.mark.parametrize(
    ("options", "inputs", "labels", "message"),
    [
        ({"method": "fast"}, X, y, "method must be one of"),
        ({"C": np.inf}, X, y, "C must be a finite number"),
        ({"head": "fc"}, X, y, "must be a PyTorch module"),
        ({"encoder": lambda rows: rows[:1]}, X, y, "one row for each"),
        ({}, X, None, "needs labels"),
        ({}, X, y[1:], "60 rows, but there are 59"),
        ({}, X, 0 * y, "only one class"),
        ({}, X[:0], y[:0], "no rows"),
        ({}, X[:, :1], y, "normalize=False"),
        ({}, ["text"] * 60, y, "With no encoder"),
        ({}, sparse.csr_array(X), y, "dense array"),
        ({"batch_size": 4}, np.where(np.arange(60)[:, None] == 9, np.nan, X), y, "row 9 has NaN"),
    ],
)
def test_bad_input_is_named_and_the_earlier_fit_stays(options, inputs, labels, message):
    model = LastLayerPNML().fit(X, y)
    before = model.assess(X).genie
    vars(model).update(options)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(inputs, labels)
    assert_allclose(model.assess(X).genie, before)


def test_another_width_is_refused():
    with pytest.raises(ValueError, match="5 columns"):
        LastLayerPNML().fit(X, y).assess(X[:, :5])


def test_a_search_tunes_it():
    search = GridSearchCV(LastLayerPNML(), {"C": [1e-3, 5]}, scoring="neg_log_loss", cv=2)
    expected = clone(search.estimator).fit(X, y).assess(X).regret
    assert_array_equal(pnml.assess(search.fit(X, y), X).regret, expected)


WITHOUT_TORCH = """
import sys

class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoTorch())
import pnml

model = pnml.torch.LastLayerPNML(hessian="kronecker").fit([[1, 0], [0, 1]], ["a", "b"])
pnml.save(model, "head.pnml")
print(pnml.load("head.pnml").predict([[0, 2]])[0])
pnml.torch.FineTunedPNML
"""


def test_embeddings_need_no_torch(tmp_path):
    command = [sys.executable, "-c", WITHOUT_TORCH]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "b\n"
    assert "pip install 'pnml[torch]'" in done.stderr.splitlines()[-1]
