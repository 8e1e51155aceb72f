"""An encoder that is a function. The modules that it calls cannot be copied, so it is watched."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pnml.torch._batches import to_numpy


@torch.no_grad()
def call_guarded(function: Callable[[Any], Any], inputs: Any) -> Any:
    """Call `function`, refusing a network whose training mode would change it or its answers."""
    thread, in_training = threading.get_ident(), []

    def watch(module: nn.Module, _: Any) -> None:
        if module.training and thread == threading.get_ident():
            if _is_unsteady(module):
                raise _refusal(module)
            in_training.append(module)

    before = _random_state()
    with nn.modules.module.register_module_forward_pre_hook(watch):
        output = function(inputs)
    # Dropout also hides in recurrent layers, in attention and in a network's own forward.
    # Something else may have drawn the random numbers, so a second call decides.
    if in_training and not torch.equal(before, _random_state()):
        first, second = to_numpy(output).copy(), to_numpy(function(inputs))
        if not np.allclose(first, second, atol=1e-6, equal_nan=True):
            raise _refusal(in_training[0])
    return output


def _is_unsteady(module: nn.Module) -> bool:
    """Whether, in training mode, this layer is known to mix rows, write statistics or drop out."""
    known = nn.modules.batchnorm._BatchNorm, nn.modules.dropout._DropoutNd
    return isinstance(module, known) or getattr(module, "track_running_stats", False)


def _random_state() -> Tensor:
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return torch.cat([torch.get_rng_state(), *on_gpus])


def _refusal(module: nn.Module) -> ValueError:
    return ValueError(
        f"The encoder calls a {type(module).__name__} in training mode. Call eval() on the "
        "network, or pass the module itself as the encoder."
    )
