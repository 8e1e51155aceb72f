"""An encoder that is a PyTorch module."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from pnml._core.devices import torch_device
from pnml.torch._batches import is_text
from pnml.torch._modules import as_arguments, logits_of, placed, private_copy, unwrapped

# The input and output of a head that is applied to every token. Each thread has its own list.
_TOKENS: ContextVar[list[Tensor]] = ContextVar("tokens")


class ModuleEncoder:
    """Embeds with a private copy of a module: its output, or what reaches the layer `head`."""

    def __init__(
        self,
        module: nn.Module,
        head: str | None,
        device: Any,
        width: int | None,
        method: str = "__call__",
    ) -> None:
        self._module, self._method = private_copy(unwrapped(module)), method
        if device is not None:
            with torch.inference_mode(False):
                self._module.to(torch_device(device))
        self._head = None if head is None else _layer(self._module, head, module)
        if self._head is None:
            return
        # A saved model whose embeddings hold all the tokens side by side must go on getting those.
        pools = isinstance(self._head, nn.Linear) and width in (None, self._head.in_features)
        self._head.register_forward_pre_hook(_stop_unless_tokens if pools else _stop)
        self._head.register_forward_hook(_follow_tokens)

    def __call__(self, inputs: Any) -> Any:
        tokens: list[Tensor] = []
        earlier = _TOKENS.set(tokens)
        try:
            with torch.inference_mode(False), torch.no_grad():
                output = self._run(inputs)
                if tokens:
                    return _pooled(tokens[0], tokens[1], logits_of(output))
        except _HeadReached as reached:
            return reached.args[0]
        finally:
            _TOKENS.reset(earlier)
        if self._head is not None:
            raise ValueError("The network never calls the layer that `head` names.")
        return output

    def _run(self, inputs: Any) -> Any:
        method = self._method
        if method == "__call__" and hasattr(self._module, "encode"):
            is_one_column = isinstance(inputs, Mapping) and len(inputs) == 1
            texts = next(iter(inputs.values())) if is_one_column else inputs
            if is_text(texts):  # a SentenceTransformer's forward takes tokens, not texts
                method, inputs = "encode", list(texts)
        args, kwargs = as_arguments(inputs if is_text(inputs) else placed(inputs, self._module))
        return getattr(self._module, method)(*args, **kwargs)

    def linear_head(self) -> tuple[Tensor, Tensor] | None:
        """The head's weights, of shape (columns, classes), and intercepts, if it is linear."""
        if not isinstance(self._head, nn.Linear):
            return None
        weights, bias = self._head.weight.T, self._head.bias
        intercepts = torch.zeros_like(weights[0]) if bias is None else bias
        if len(intercepts) == 1:
            return nn.functional.pad(weights, (1, 0)), nn.functional.pad(intercepts, (1, 0))
        return weights, intercepts


def _layer(network: nn.Module, name: str, original: nn.Module) -> nn.Module:
    """The layer of this name. One in a wrapper such as DataParallel has two: module.fc and fc."""
    if isinstance(network, torch.jit.ScriptModule):
        raise TypeError("`head` cannot reach inside a scripted network. Pass the original.")
    layers: dict[str, nn.Module] = dict(network.named_modules(remove_duplicate=False))
    if name not in layers and unwrapped(original) is not original:
        name = name.removeprefix("module.")
    if name not in layers:
        linear = [each for each, layer in layers.items() if isinstance(layer, nn.Linear)]
        hint = f" Its last linear layer is {linear[-1]!r}." if linear else ""
        raise ValueError(f"The network has no layer named {name!r}.{hint}")
    return layers[name]


class _HeadReached(Exception):
    """Carries the head's input out of the forward pass."""


def _stop(_: nn.Module, args: tuple[Any, ...]) -> None:
    raise _HeadReached(args[0])


def _stop_unless_tokens(head: nn.Module, args: tuple[Any, ...]) -> None:
    if args[0].ndim != 3 or args[0].shape[1] == 1:
        _stop(head, args)


def _follow_tokens(_: nn.Module, args: tuple[Any, ...], scores: Tensor) -> Tensor:
    """Record what the rest of the network does with each token's scores."""
    scores = scores.detach().requires_grad_()
    _TOKENS.get().extend([args[0], scores])
    torch.set_grad_enabled(True)  # until the encoder's own no_grad block ends
    return scores.clone()


def _pooled(tokens: Tensor, scores: Tensor, logits: Any) -> Tensor:
    """The token that the network takes its logits from, or the mean of those that it averages.

    A decoder such as GPT-2 scores every token, and then picks the last that is not padding. The
    gradient of the logits shows which that was, whatever the network's rule. If it makes no one
    row of logits from the scores, all the tokens are the embedding.
    """
    logits = logits[0] if isinstance(logits, tuple) else logits
    if not isinstance(logits, Tensor) or logits.shape != scores[:, 0].shape:
        return tokens
    # The least likely class, since the slope of a probability vanishes as it rounds to 1.
    (slopes,) = torch.autograd.grad(logits.amin(dim=1).sum(), scores)
    shares = slopes.abs().sum(dim=2, keepdim=True).double()
    shares = (shares / shares.sum(dim=1, keepdim=True)).to(tokens.dtype)
    return (tokens * shares).where(shares != 0, 0).sum(dim=1)
