"""PyTorch's datasets and loaders: the order of their rows, and how rows are joined in a batch."""

import copy
import sys
from collections.abc import Iterator, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np


def is_torch(value: Any, *kinds: str) -> bool:
    """Whether `value` is one of these classes of ``torch.utils.data``, without importing it."""
    data = sys.modules.get("torch.utils.data")
    return data is not None and isinstance(value, tuple(getattr(data, kind) for kind in kinds))


def as_loader(source: Any, batch_size: int) -> Any:
    """A loader for a dataset or loader, in whose batches each row stays whole."""
    import torch
    from torch.utils.data import DataLoader, default_collate

    if not isinstance(source, DataLoader):
        # A loader draws a seed each time that it is read, by default from the caller's stream.
        return DataLoader(source, batch_size, collate_fn=_collate, generator=torch.Generator())
    if source.collate_fn is not default_collate:
        return source
    loader = copy.copy(source)
    # Workers that persist from an earlier reading would keep the function that they began with.
    vars(loader).update(collate_fn=_collate, persistent_workers=False)
    return loader


def is_reordered(inputs: Any) -> bool:
    """Whether a loader may give rows out of their dataset's order, or drop its last batch."""
    if not is_torch(inputs, "DataLoader"):
        return False
    if getattr(inputs.batch_sampler, "drop_last", False):
        return True
    is_iterable = is_torch(inputs.dataset, "IterableDataset")
    if inputs.num_workers > 1 and (is_iterable or not getattr(inputs, "in_order", True)):
        return True
    if is_iterable:
        return False
    order = inputs.sampler if inputs.batch_sampler is None else inputs.batch_sampler
    if type(order) is sys.modules["torch.utils.data"].BatchSampler:
        order = order.sampler
    shufflers = "RandomSampler", "SubsetRandomSampler", "WeightedRandomSampler"
    # Reading an iterator, to see its order, would use it up.
    if is_torch(order, *shufflers) or isinstance(order, Iterator):
        return True
    positions = np.hstack([np.empty(0), *(np.asarray(entry).ravel() for entry in order)])
    return not (positions[1:] > positions[:-1]).all()


def _collate(rows: list[Any]) -> Any:
    """As ``default_collate``, which would turn rows of 12 tokens into 12 tensors of rows."""
    first = rows[0]
    is_tokens = isinstance(first, list) and all(isinstance(entry, Number) for entry in first)
    if isinstance(first, list | tuple) and not is_tokens:
        return [_joined(part) for part in zip(*rows, strict=True)]
    return [_joined(rows)]


def _joined(values: Sequence[Any]) -> Any:
    import torch

    first = values[0]
    if isinstance(first, Mapping):
        return {name: _joined([value[name] for value in values]) for name in first}
    if not isinstance(first, list | tuple):
        return torch.utils.data.default_collate(list(values))
    if len({len(value) for value in values}) > 1 or not first or isinstance(first[0], str):
        return list(values)  # words, or rows of several lengths, are left for the encoder
    return torch.stack([_joined(value) for value in values])
