"""`TableClassifier` gives the same answers on a PyTorch device, whichever model it has chosen."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pnml import TableClassifier
from pnml._solvers.glm.backends.pytorch.backend import TorchBackend
from pnml._tables.predictors.kernel_classification import search


@pytest.mark.parametrize("kind", ["whole kernel", "landmarks", "given C"])
def test_new_rows_are_refitted_there(kind, torch_device, monkeypatch):
    if kind == "landmarks":
        monkeypatch.setattr(search, "_MOST_WHOLE_ROWS", 0)
    rng, calls, refit = np.random.default_rng(0), [], TorchBackend.refit
    monkeypatch.setattr(TorchBackend, "refit", lambda *args: calls.append(1) or refit(*args))
    table = pd.DataFrame(rng.normal(size=(96, 3)), columns=["a", "b", "c"])
    y, new = np.digitize(table.a + rng.normal(size=96), [-0.5, 0.5]), table[90:].copy()
    new.iloc[-1] = 12.0
    model = TableClassifier(C=1.0 if kind == "given C" else None).fit(table[:90], y[:90])
    expected = model.assess(new)
    assert not calls
    found = model.set_params(device=torch_device).assess(new)
    assert calls
    assert_allclose(found.genie, expected.genie, atol=2e-4)
    assert_allclose(found.regret, expected.regret, rtol=0.02)
    assert_array_equal(found.verdict, expected.verdict)
    assert_array_equal(pickle.loads(pickle.dumps(model)).assess(new).genie, found.genie)


def test_a_missing_device_is_refused_before_the_fit():
    with pytest.raises(ValueError, match="not available here"):
        TableClassifier(device="cuda:99").fit(None, [0, 1])
