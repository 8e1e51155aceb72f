"""Many variants of one network at once: a set of weights for each row and label."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pnml.torch._modules import as_arguments, logits_of, placed, private_copy, unwrapped

# isort: split
import torch
from sklearn import get_config
from torch import Tensor, nn

from pnml.torch._batches import count_rows, take

Weights = dict[str, Tensor]

# functional_call swaps a module's weights while it runs.
_SWAPPING = threading.RLock()
# On a CPU, variants gain from sharing a call only while they all fit in the cache.
_CPU_BYTES = 2**25


class Variants:
    """A private copy of a classifier, run with stacks of weights in place of its own.

    The weights that vary are those that require gradients, or all of them if none does.
    """

    def __init__(self, network: Any, sample: Any) -> None:
        if not isinstance(network, nn.Module) or isinstance(network, torch.jit.ScriptModule):
            raise TypeError(f"network must be a torch.nn.Module, not scripted: {type(network)}.")
        self.network = private_copy(unwrapped(network))
        if next(self.network.parameters(), torch.empty(0)).element_size() < 4:
            self.network.float()  # small steps would round away
        for module in self.network.modules():
            if isinstance(module, nn.RNNBase):  # cuDNN has no backward pass in evaluation mode
                module.train().dropout = 0.0
        named = {name: p for name, p in self.network.named_parameters() if p.is_floating_point()}
        chosen = {name: p for name, p in named.items() if p.requires_grad} or named
        if not chosen:
            raise ValueError("The network has no weights to vary.")
        self.network.requires_grad_(False)
        self.trained: Weights = {name: weight.detach() for name, weight in chosen.items()}
        self.device = next(iter(chosen.values())).device
        with differentiating():
            self._probe(self.placed(take(sample, slice(2))))

    def placed(self, inputs: Any) -> Any:
        return placed(inputs, self.network)

    def stack(self, count: int) -> Weights:
        """`count` copies of the trained weights."""
        return {name: w.expand(count, *w.shape).clone() for name, w in self.trained.items()}

    def at_once(self, rows_each: int) -> int:
        """How many variants to stack, if each is run on this many rows."""
        if not self._vectorises:
            return 1
        budget = int(get_config()["working_memory"] * 2**20)
        budget = min(budget, _CPU_BYTES) if self.device.type == "cpu" else budget
        weight_bytes = sum(weight.nbytes for weight in self.trained.values())
        return max(1, budget // (6 * weight_bytes + 2 * rows_each * self._row_bytes))

    def logits(self, weights: Weights, inputs: Any, *, shared: bool = False) -> Tensor:
        """Shape (variants, rows, classes): each variant on its own row, or on all if `shared`."""
        with _SWAPPING, warnings.catch_warnings():
            # Two remarks on speed that a user could do nothing about.
            warnings.filterwarnings("ignore", "There is a performance drop|RNN module weights")
            if len(next(iter(weights.values()))) == 1:
                return self._forward({name: w[0] for name, w in weights.items()}, inputs)[None]
            inputs = inputs if shared else take(inputs, (slice(None), None))
            run = torch.vmap(self._forward, in_dims=(0, None if shared else 0))
            logits: Tensor = run(weights, inputs)
            return logits

    def _forward(self, weights: Weights, inputs: Any) -> Tensor:
        args, kwargs = as_arguments(_cloned(inputs))
        logits = logits_of(torch.func.functional_call(self.network, weights, args, kwargs))
        if not isinstance(logits, Tensor):
            raise TypeError(f"The network returned a {type(logits).__name__}, not logits.")
        if logits.ndim > 2 or logits.numel() % (n_rows := count_rows(inputs)):
            raise ValueError(
                f"The network's logits have shape {logits.shape}, not (rows, classes)."
            )
        logits = logits.reshape(n_rows, -1)
        return nn.functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits

    def _probe(self, sample: Any) -> None:
        """Count the classes, measure a pass's memory, and try whether variants can share it."""
        weights, kept = self.stack(1), []
        own = {weight.untyped_storage().data_ptr() for weight in tracked(weights).values()}

        def measure(tensor: Tensor) -> Tensor:
            kept.append(0 if tensor.untyped_storage().data_ptr() in own else tensor.nbytes)
            return tensor.detach()

        with torch.autograd.graph.saved_tensors_hooks(measure, lambda tensor: tensor):
            logits = self.logits(weights, sample, shared=True)[0]
        self.n_classes: int = logits.shape[1]
        self._row_bytes = sum(kept) // len(logits)
        if (logits > 0).all() and ((logits.sum(dim=1) - 1).abs() < 1e-5).all():
            raise ValueError("The network returns probabilities. Remove its final softmax.")
        try:
            pair = tracked(self.stack(2))
            gradients(self.logits(pair, take(sample, [0, 0])).sum(), pair)
            self._vectorises = True
        except (RuntimeError, ValueError):  # recurrent layers, branches on data, checkpoints
            self._vectorises = False


def tracked(weights: Weights) -> Weights:
    return {name: weight.requires_grad_() for name, weight in weights.items()}


def gradients(total: Tensor, weights: Weights) -> Weights:
    """Each variant's gradient, given the sum of their objectives."""
    found = torch.autograd.grad(total, list(weights.values()), materialize_grads=True)
    return dict(zip(weights, found, strict=True))


@contextmanager
def differentiating() -> Iterator[None]:
    """Allow gradients, though the caller may have turned them off."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def _cloned(inputs: Any) -> Any:
    if isinstance(inputs, dict):
        return {name: value.clone() for name, value in inputs.items()}
    return inputs.clone()
