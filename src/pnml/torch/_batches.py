"""Whatever holds a user's inputs, as a stream of batches. This module does not import torch."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from pnml._core.arrays import LabelArray
from pnml._learners.inputs import checked_labels
from pnml.torch._loaders import as_loader, is_reordered, is_torch

_LABEL_KEYS = ("labels", "label")


class InputBatch(NamedTuple):
    """`inputs` is one array, or a dict of arrays for keyword arguments."""

    inputs: Any
    labels: Any = None


class InputSample(NamedTuple):
    """Rows drawn uniformly, by position and in random order, and what the whole stream held."""

    rows: dict[int, Any]
    n_seen: int
    labels: list[Any]


def batches(inputs: Any, size: int) -> Iterator[InputBatch]:
    """Slices of rows in memory, or the batches of a loader or iterator as they come."""
    if is_torch(inputs, "Dataset", "DataLoader"):
        inputs = as_loader(inputs, size)
    stream: Iterator[InputBatch]
    if is_stream(inputs):
        stream = map(_unpacked, inputs)
    else:
        # A slice of a Hugging Face dataset is a dict of columns, which may hold the labels.
        starts = range(0, count_rows(inputs), size)
        stream = (_labelled(take(inputs, slice(start, start + size))) for start in starts)
    empty = True
    for batch in stream:
        if count_rows(batch.inputs):
            empty = False
            yield batch
    if empty:
        raise ValueError("The inputs hold no rows. An iterator can be read only once.")


def is_stream(inputs: Any) -> bool:
    """Whether iterating gives batches, and not rows."""
    return hasattr(inputs, "__iter__") and not hasattr(inputs, "__getitem__")


def count_rows(inputs: Any) -> int:
    if isinstance(inputs, Mapping):
        counts = {name: count_rows(value) for name, value in inputs.items()}
        if len(set(counts.values())) != 1:
            raise ValueError(f"Every entry of the inputs needs the same rows; they have {counts}.")
        return max(counts.values())
    shape = getattr(inputs, "shape", None)
    is_single = isinstance(inputs, str | bytes) or shape == () or not hasattr(inputs, "__len__")
    if is_single or sparse.issparse(inputs):
        raise TypeError(
            "The inputs must be a tensor, a dense array, a list, a dict of these or a DataLoader, "
            f"not one {type(inputs).__name__}. Put a single input in a list."
        )
    return len(inputs)


def expected_rows(inputs: Any) -> int | None:
    """How many rows `batches` will give, where that is known beforehand."""
    if is_torch(inputs, "DataLoader"):
        inputs = inputs.dataset
    if isinstance(inputs, Mapping):
        return count_rows(inputs)
    return len(inputs) if hasattr(inputs, "__len__") and not is_stream(inputs) else None


def take(inputs: Any, rows: Any) -> Any:
    if isinstance(inputs, Mapping):
        return {name: take(value, rows) for name, value in inputs.items()}
    return None if inputs is None else getattr(inputs, "iloc", inputs)[rows]


def training_labels(inputs: Any, carried: list[Any], y: Any, n_rows: int) -> LabelArray:
    """The label of each row, from `y` or from what the batches carried."""
    found = None
    if all(part is not None for part in carried):
        found = checked_labels(np.concatenate([to_numpy(part) for part in carried]))
    if y is None and found is None:
        raise ValueError("fit needs labels: pass y, or batches of (inputs, labels).")
    labels = found if y is None else checked_labels(to_numpy(y) if is_tensor(y) else y)
    assert labels is not None
    if len(labels) != n_rows:
        raise ValueError(f"The inputs have {n_rows} rows, but there are {len(labels)} labels.")
    if y is None or (found is not None and _same_grouping(found, labels)):
        return labels.copy()
    if is_reordered(inputs):
        raise ValueError(
            "The loader shuffles, reorders or drops rows, so y cannot be matched to them. Let it "
            "give (inputs, labels) and leave y out, or use a loader with no shuffle or sampler."
        )
    if found is not None:
        raise ValueError("y disagrees with the labels in the batches. Give only one of the two.")
    return labels.copy()


def drawn_rows(stream: Iterable[InputBatch], size: int, random_state: Any) -> InputSample:
    """Each row draws a key and the lowest keys are kept, so the batching makes no difference."""
    rng = check_random_state(random_state)
    kept: list[tuple[float, int, Any]] = []
    seen, labels = 0, []
    for batch in stream:
        keys = rng.random_sample(count_rows(batch.inputs))
        limit = kept[-1][0] if len(kept) == size else 1.0
        for row in np.flatnonzero(keys < limit).tolist():
            kept.append((keys[row], seen + row, _own_row(batch.inputs, row)))
        kept = sorted(kept, key=lambda entry: entry[0])[:size]
        seen += len(keys)
        labels.append(batch.labels)
    return InputSample({position: row for _, position, row in kept}, seen, labels)


def is_text(inputs: Any) -> bool:
    """Whether a batch is a list or a column of texts."""
    is_column = isinstance(inputs, list | tuple) or getattr(inputs, "ndim", None) == 1
    return is_column and isinstance(next(iter(inputs), None), str)


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, getattr(sys.modules["torch"], "Tensor", ()))


def to_numpy(value: Any) -> Any:
    """An array that may share memory with `value`."""
    if not is_tensor(value):
        return np.asarray(value)
    narrow = value.is_floating_point() and value.element_size() < 4  # NumPy has no bfloat16
    return (value.float() if narrow else value).numpy(force=True)


def _own_row(inputs: Any, row: int) -> Any:
    """A copy, since a view would keep its whole batch in memory."""
    if isinstance(inputs, dict):
        return {name: _own_row(value, row) for name, value in inputs.items()}
    view = take(inputs, slice(row, row + 1))
    return view.detach().clone() if is_tensor(view) else np.array(view)


def _same_grouping(codes: LabelArray, names: LabelArray) -> bool:
    pairs = set(zip(codes.tolist(), names.tolist(), strict=True))
    return len(pairs) == len(np.unique(codes)) == len(np.unique(names))


def _labelled(inputs: Any) -> InputBatch:
    """The inputs apart from the labels that a dict of them may hold."""
    if not isinstance(inputs, Mapping):
        return InputBatch(inputs)
    labels = next((inputs[key] for key in _LABEL_KEYS if key in inputs), None)
    return InputBatch({key: inputs[key] for key in inputs if key not in _LABEL_KEYS}, labels)


def _unpacked(batch: Any) -> InputBatch:
    is_sequence = isinstance(batch, list | tuple) and len(batch) > 0
    if not is_sequence or isinstance(batch[0], str):
        return _labelled(batch)
    if len(batch) == 1:
        return _labelled(batch[0])
    if len(batch) > 2:
        raise ValueError(
            f"A batch has {len(batch)} parts; it must be inputs or (inputs, labels). Give a "
            "network's several arguments as a dict."
        )
    inputs, labels = batch
    if hasattr(labels, "shape") and labels.shape and len(labels) != count_rows(inputs):
        raise ValueError(
            f"A batch has {count_rows(inputs)} inputs and {len(labels)} labels. If each row is a "
            "list, make it a tensor: default_collate joins lists by position, and not by row."
        )
    return InputBatch(inputs, labels)
