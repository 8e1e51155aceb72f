import numpy as np
import torch

from pnml._reproduce import network


def test_error_and_leakage_shrink_and_torch_is_left_as_it_was():
    before = torch.get_rng_state()
    numbers = network.draw(np.random.default_rng(0), trials=2).numbers
    first, last = numbers.iloc[0], numbers.iloc[-1]
    assert 0 < last.nml_excess < first.nml_excess / 4
    assert (np.diff(numbers.leakage) < 0).all()
    assert last.leakage < last.fixed_leakage / 4
    assert torch.equal(torch.get_rng_state(), before)
