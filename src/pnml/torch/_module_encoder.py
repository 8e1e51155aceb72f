"""An encoder that is a PyTorch module, or a function that may call one."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from pnml.torch._modules import as_arguments, placed, private_copy

# Layers that write statistics, or draw at random, in training mode.
_UNSTEADY = (nn.modules.batchnorm._BatchNorm, nn.modules.dropout._DropoutNd)


class ModuleEncoder:
    """Embeds with a private copy of a module: its output, or what reaches the layer `head`."""

    def __init__(self, module: nn.Module, head: str | None, method: str = "__call__") -> None:
        if head is not None and isinstance(module, torch.jit.ScriptModule):
            raise TypeError("`head` cannot reach inside a scripted network. Pass the original.")
        layers = dict(module.named_modules(remove_duplicate=False))
        if head is not None and head not in layers:
            linear = [name for name, layer in layers.items() if isinstance(layer, nn.Linear)]
            hint = f" Its last linear layer is {linear[-1]!r}." if linear else ""
            raise ValueError(f"The network has no layer named {head!r}.{hint}")
        self._module, self._method = private_copy(module), method
        self._head = None if head is None else self._module.get_submodule(head)
        if self._head is not None:
            self._head.register_forward_pre_hook(_stop)

    @torch.no_grad()
    def __call__(self, inputs: Any) -> Any:
        is_text = isinstance(inputs, list | tuple) and isinstance(inputs[0], str)
        args, kwargs = as_arguments(inputs if is_text else placed(inputs, self._module))
        method = self._method
        if is_text and method == "__call__" and hasattr(self._module, "encode"):
            method = "encode"  # a SentenceTransformer's forward takes tokens, not texts
        try:
            output = getattr(self._module, method)(*args, **kwargs)
        except _HeadReached as reached:
            return reached.args[0]
        if self._head is not None:
            raise ValueError("The network never calls the layer that `head` names.")
        return output

    def linear_head(self) -> tuple[Tensor, Tensor] | None:
        """The head's weights, of shape (columns, classes), and intercepts, if it is linear."""
        if not isinstance(self._head, nn.Linear):
            return None
        weights, bias = self._head.weight.T, self._head.bias
        intercepts = torch.zeros_like(weights[0]) if bias is None else bias
        if len(intercepts) == 1:
            return nn.functional.pad(weights, (1, 0)), nn.functional.pad(intercepts, (1, 0))
        return weights, intercepts


@torch.no_grad()
def call_guarded(function: Callable[[Any], Any], inputs: Any) -> Any:
    """Call a function, whose modules cannot be copied, stopping it before it changes one."""
    thread = threading.get_ident()

    def refuse_training(module: nn.Module, _: Any) -> None:
        if module.training and isinstance(module, _UNSTEADY) and thread == threading.get_ident():
            raise ValueError(
                f"The encoder calls a {type(module).__name__} in training mode. Call eval() on "
                "the network, or pass the module itself as the encoder."
            )

    with nn.modules.module.register_module_forward_pre_hook(refuse_training):
        return function(inputs)


class _HeadReached(Exception):
    """Carries the head's input out of the forward pass, so that threads share no state."""


def _stop(_: nn.Module, args: tuple[Any, ...]) -> None:
    raise _HeadReached(args[0])
