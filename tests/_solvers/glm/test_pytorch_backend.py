"""The PyTorch backend against brute force, on CPU tensors and on a GPU if there is one."""

import pickle
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification

import pnml
from pnml import PNMLClassifier
from pnml._solvers.glm import basis, curvature, solver
from pnml._solvers.glm.backends.cpu import CpuBackend
from pnml._solvers.glm.backends.pytorch import backend
from pnml._solvers.glm.backends.pytorch.training import Training
from pnml.models import KernelLogistic, Logistic
from pnml.torch import LastLayerPNML
from tests import logistic_oracle as oracle

pytestmark = pytest.mark.filterwarnings("ignore:Regret is saturated")


@pytest.fixture
def unaided(monkeypatch, torch_device):
    """The device gets no help from the processor, and a tensor made elsewhere is useless."""
    monkeypatch.setattr(CpuBackend, "refit", lambda *_: pytest.fail("The device left a pair."))
    monkeypatch.setattr(solver, "settle_by_newton", lambda *_: pytest.fail("Newton was called."))
    with torch.device("meta"):
        yield torch_device


def blobs(n_classes, n_rows=60, width=6):
    options = {"n_informative": 4, "n_classes": n_classes, "random_state": 0}
    X, y = make_classification(n_rows + 3, width, **options)
    return X[3:], y[3:], X[:3]


def assert_exact(device, X, y, new, convert=np.asarray, tol=1e-4):
    model = PNMLClassifier(Logistic(tol=tol, device=device)).fit(convert(X), y)
    assert_allclose(model.assess(convert(new)).genie, oracle.genie(X, y, new, C=1), 0, tol)
    assert_allclose(
        model.assess_loo().genie[[0, 7]], oracle.left_out_genie(X, y, [0, 7], C=1), 0, tol
    )
    for per_class in False, True:
        sets = model.predict_set(convert(new), confidence_level=0.703, per_class=per_class)
        assert_array_equal(sets, oracle.p_values(X, y, new, C=1, per_class=per_class) > 0.297)


@pytest.mark.parametrize(("n_classes", "tol"), [(2, 1e-4), (4, 1e-4), (3, 1e-7)])
def test_refits_left_out_rows_and_sets(n_classes, tol, unaided, monkeypatch):
    monkeypatch.setattr(backend, "_TILE_ROWS", 40)
    assert_exact(unaided, *blobs(n_classes), tol=tol)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_preconditioner_in_place_of_the_hessian(n_classes, unaided, monkeypatch):
    monkeypatch.setattr(curvature, "_MOST_EXACT_PARAMETERS", 0)
    assert_exact(unaided, *blobs(n_classes))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_sparse_rows_stay_sparse(n_classes, unaided, monkeypatch):
    monkeypatch.setattr(basis, "_DENSE_CELLS", 0)
    monkeypatch.setattr(curvature, "_LEADING_COLUMNS", 5)
    X, y, new = blobs(n_classes, width=20)
    X[np.abs(X) < 1], X[:, 0] = 0, 0
    assert_exact(unaided, X, y, new, sparse.csr_array)


@pytest.mark.parametrize("seed", range(8))
def test_awkward_problems_are_within_tol(seed, torch_device):
    X, y, new, options = oracle.awkward_problem(seed)
    model = Logistic(options["C"], device=torch_device)
    model = PNMLClassifier(model, train_weight=options["train_weight"]).fit(
        X, y, options["weights"]
    )
    with np.errstate(all="ignore"):
        expected = oracle.genie(X, y, new, **options), oracle.left_out_genie(X, y, [0], **options)
    assert_allclose(model.assess(new).genie, expected[0], 0, 1e-4)
    assert_allclose(model.assess_loo().genie[[0]], expected[1], 0, 1e-4)


def test_tiny_regret_is_right_to_one_percent(unaided):
    X, y, new = blobs(3, n_rows=10_000)
    regret = PNMLClassifier(Logistic(device=unaided)).fit(X, y).assess(new).regret
    assert_allclose(regret, np.log(oracle.genie(X, y, new, C=1).sum(axis=1)), rtol=0.01)


def test_reduced_precision_settings_change_nothing(torch_device, device):
    X, y, new = blobs(3)
    model = PNMLClassifier(Logistic(device=torch_device)).fit(X, y)
    expected, before = model.assess(new).genie, torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device, torch.bfloat16), torch.inference_mode():
            assert_array_equal(model.assess(new).genie, expected)
    finally:
        torch.set_float32_matmul_precision(before)


@pytest.mark.parametrize("room", [0, 2])
def test_exhausted_memory_gives_smaller_batches_or_a_clear_error(room, unaided, monkeypatch):
    X, y, new = blobs(3)
    model, increase = PNMLClassifier(Logistic(device=unaided)).fit(X, y), Training.increase

    def cramped(training, moves):
        if len(moves) > room:
            raise torch.cuda.OutOfMemoryError
        return increase(training, moves)

    monkeypatch.setattr(Training, "increase", cramped)
    if room:
        assert_allclose(model.assess(new).genie, oracle.genie(X, y, new, C=1), 0, 1e-4)
    else:
        with pytest.raises(MemoryError, match="device='cpu'"):
            model.assess(new)


ESTIMATORS = [
    lambda device: PNMLClassifier(Logistic(device=device)),
    lambda device: PNMLClassifier(KernelLogistic(device=device)),
    lambda device: LastLayerPNML(method="exact", neighbours=True, device=device),
]


@pytest.mark.parametrize("make", ESTIMATORS)
def test_a_model_of_a_device_opens_without_it(make, torch_device, tmp_path, monkeypatch):
    (X, y, new), calls, increase = blobs(3), [], Training.increase
    monkeypatch.setattr(Training, "increase", lambda *args: calls.append(1) or increase(*args))
    model = make(torch_device).fit(X, y)
    expected = model.assess(new).genie
    assert b"torch._utils" not in pickle.dumps(model)  # which is what rebuilds a tensor
    pnml.save(model, tmp_path / "model.pnml")
    calls.clear()
    assert_array_equal(
        pnml.load(tmp_path / "model.pnml", device=torch_device).assess(new).genie, expected
    )
    assert calls
    monkeypatch.setitem(sys.modules, "torch", None)
    calls.clear()
    assert_allclose(pnml.load(tmp_path / "model.pnml").assess(new).genie, expected, 0, 2e-4)
    assert not calls
    with pytest.raises(ModuleNotFoundError, match=r"pnml\[torch\]"):
        pnml.load(tmp_path / "model.pnml", device="cuda")


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize(
    ("name", "message"),
    [("cuda:99", "not available here"), ("gpu", "such as 'cuda'"), ("mps", "double precision")],
)
def test_a_device_that_is_not_there_is_named(make, name, message):
    with pytest.raises(ValueError, match=message):
        make(name).fit(*blobs(2)[:2])
