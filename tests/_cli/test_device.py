import numpy as np
import pandas as pd
import pytest

from pnml import PNMLClassifier, save
from pnml._solvers.glm.backends.pytorch.backend import TorchBackend


@pytest.mark.parametrize("model", ["train.csv new.csv --target y", "logistic.pnml new.csv"])
def test_predict_refits_on_the_device(model, pnml, torch_device, monkeypatch):
    rng, calls, refit = np.random.default_rng(0), [], TorchBackend.refit
    monkeypatch.setattr(TorchBackend, "refit", lambda *args: calls.append(1) or refit(*args))
    table = pd.DataFrame(rng.normal(size=(60, 2)).round(2), columns=["a", "b"])
    y = np.where(table.a + rng.normal(size=60) > 0, "yes", "no")
    table.assign(y=y).to_csv("train.csv", index=False)
    table[:5].to_csv("new.csv", index=False)
    save(PNMLClassifier().fit(table, y), "logistic.pnml")
    expected = pnml(f"predict {model} -o -").table
    assert not calls
    found = pnml(f"predict {model} -o - --device {torch_device}").table
    assert calls
    assert found.p_yes.tolist() == pytest.approx(expected.p_yes.tolist(), abs=5e-4)


def test_a_missing_device_is_refused_before_any_file_is_read(pnml):
    ran = pnml("predict train.csv new.csv --target y --device cuda:99", exits=2)
    assert "--device" in ran.err
    assert "available" in ran.err
