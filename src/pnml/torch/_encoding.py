"""From inputs to embeddings, a batch at a time. This module does not import torch."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from pnml._core.arrays import FloatArray
from pnml.torch._batches import InputBatch, batches, count_rows, is_tensor, is_text, to_numpy

Encode = Callable[[Any], Any]

_NO_ENCODER = "With no encoder (give a loaded model its own with set_params), the inputs"


def make_encoder(
    encoder: Any, head: str | None, device: Any, width: int | None = None
) -> Encode | None:
    """A function that embeds one batch, and changes no network of the caller's.

    `width` is that of the embeddings in a fit that the encoder is to serve.
    """
    if encoder is not None and not callable(encoder):
        raise TypeError(f"encoder must be a module, a function or None, not {type(encoder)}.")
    if head is not None and not isinstance(head, str):
        raise TypeError(f"head must be the name of a layer, such as 'fc', not {type(head)}.")
    if encoder is not None and sys.modules.get("torch") is not None:
        from torch import nn

        from pnml.torch._function_encoder import call_guarded
        from pnml.torch._module_encoder import ModuleEncoder

        if isinstance(encoder, nn.Module):
            return ModuleEncoder(encoder, head, device, width)
        if isinstance(getattr(encoder, "__self__", None), nn.Module):
            return ModuleEncoder(encoder.__self__, head, device, width, encoder.__name__)
        encoder = partial(call_guarded, encoder)
    if head is not None:
        raise ValueError(f"head={head!r} names a layer, so the encoder must be a PyTorch module.")
    function: Encode | None = encoder
    return function


def linear_layer(encode: Encode | None) -> tuple[FloatArray, FloatArray] | None:
    """The weights and intercepts of the layer that `head` named, if it is linear."""
    layer = getattr(encode, "linear_head", lambda: None)()
    if layer is None:
        return None
    weights, intercepts = (to_numpy(part).astype(np.float64) for part in layer)
    return weights, intercepts


def embedded(
    encode: Encode | None, inputs: Any, batch_size: int, width: int | None = None
) -> Iterator[InputBatch]:
    """Batches of finite embeddings of one width, each a fresh array."""
    done = 0
    for batch in batches(inputs, batch_size):
        given = batch.inputs
        if encode is None:
            rows = _as_matrix(given, _NO_ENCODER)
        else:
            is_text_column = hasattr(given, "tolist") and is_text(given)
            rows = _encoded(encode, given.tolist() if is_text_column else given)
        width = width or rows.shape[1]
        if rows.shape[1] != width:
            raise ValueError(
                f"These embeddings have {rows.shape[1]} columns, but those seen first in fit had "
                f"{width}. Use the same encoder (give a loaded model its own with set_params), "
                "and pool over tokens if their number varies."
            )
        if not (finite := np.isfinite(rows).all(axis=1)).all():
            raise ValueError(f"The embedding of row {done + finite.argmin()} has NaN or infinity.")
        done += len(rows)
        yield InputBatch(rows, batch.labels)


def _encoded(encode: Encode, inputs: Any) -> FloatArray:
    output = encode(inputs)
    if not (is_tensor(output) or isinstance(output, np.ndarray | list)):
        raise TypeError(
            f"The encoder returned a {type(output).__name__}, not one tensor or array. Name the "
            "layer that takes the embedding in `head`, or wrap the encoder to pick it out."
        )
    output = to_numpy(output)
    if output.shape[:1] != (count_rows(inputs),):
        raise ValueError(
            f"The encoder turned {count_rows(inputs)} inputs into shape {output.shape}; it must "
            "give one row for each."
        )
    return _as_matrix(output.reshape(len(output), -1), "The encoder's outputs")


def _as_matrix(values: Any, subject: str) -> FloatArray:
    rows = to_numpy(values)
    if rows.ndim != 2 or not rows.size or rows.dtype.kind not in "biuf":
        raise ValueError(
            f"{subject} must be numbers of shape (rows, columns); a batch had shape {rows.shape} "
            f"and type {rows.dtype}."
        )
    return np.array(rows, dtype=np.result_type(rows.dtype, np.float32), order="C")
