"""Private copies of a caller's network, and inputs in the form that it takes."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from itertools import chain
from typing import Any

import numpy as np

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("Networks need PyTorch: pip install 'pnml[torch]'.") from error
from torch import Tensor, nn

from pnml.torch._batches import is_text


def private_copy(network: nn.Module) -> nn.Module:
    """A copy in evaluation mode, on the same device, that nothing else holds.

    Restoring the original afterwards would not do: some layers write to their own weights in
    any mode, and the caller may go on training it.
    """
    if any(nn.parameter.is_lazy(tensor) for tensor in _tensors(network)):
        raise ValueError("The network has lazy layers that were never run, so it is not trained.")
    # deepcopy refuses tensors computed from weights, which weight_norm and pruning leave about.
    values = (value for module in network.modules() for value in vars(module).values())
    derived = [value for value in values if isinstance(value, Tensor) and not value.is_leaf]
    with torch.inference_mode(False):
        copy = deepcopy(network, {id(value): value.detach().clone() for value in derived}).eval()
    for module in copy.modules():
        if isinstance(module, nn.RNNBase):
            module.flatten_parameters()
        elif isinstance(module, nn.Embedding | nn.EmbeddingBag):
            module.sparse = False  # the same gradients, in a form that can be stacked
        elif isinstance(module, nn.DataParallel):
            module.device_ids = []  # run in this thread, where the weights are
    return copy


def unwrapped(network: nn.Module) -> nn.Module:
    """The network inside any wrappers that share its work among devices."""
    while isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel):
        network = network.module
    return network


def placed(inputs: Any, network: nn.Module) -> Any:
    """`inputs` as tensors on the network's device, with floats of its precision.

    They are copies, since a layer such as ``ReLU(inplace=True)`` writes to its input.
    """
    if isinstance(inputs, Mapping):
        # A tokenised dataset keeps its texts beside their tokens.
        numbers = {name: value for name, value in inputs.items() if not is_text(value)} or inputs
        return {name: placed(value, network) for name, value in numbers.items()}
    if isinstance(inputs, list | tuple) and isinstance(inputs[0], Tensor):
        inputs = torch.stack(inputs)
    if not isinstance(inputs, Tensor):
        try:
            array = np.array(inputs)
        except ValueError as error:
            raise ValueError(
                "The inputs do not form one array. Pad them to one shape, and put a list of "
                "(input, label) pairs in a DataLoader."
            ) from error
        if array.dtype.kind not in "biuf":
            raise TypeError(
                f"A module takes numbers, not {array.dtype}. Tokenise texts first, or give "
                "LastLayerPNML a function from texts to embeddings, such as model.encode."
            )
        inputs = torch.from_numpy(array)
    weights = next((tensor for tensor in _tensors(network) if tensor.is_floating_point()), inputs)
    dtype = weights.dtype if inputs.is_floating_point() else inputs.dtype
    return inputs.detach().to(weights.device, dtype, copy=True)


def logits_of(output: Any) -> Any:
    """A network's output itself, or the entry ``logits`` of a Hugging Face model's."""
    if isinstance(output, Mapping):
        return output.get("logits", output)
    return getattr(output, "logits", output)


def as_arguments(inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Positional and keyword arguments for `forward`."""
    return ((), dict(inputs)) if isinstance(inputs, Mapping) else ((inputs,), {})


def _tensors(network: nn.Module) -> Iterator[Tensor]:
    return chain(network.parameters(), network.buffers())
