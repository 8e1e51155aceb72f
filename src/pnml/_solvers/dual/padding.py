"""Arrays whose last axis, that of the training rows, is padded to whole cache lines."""

import math
from typing import Any

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._solvers.lanes import empty_lines, n_lanes

_MULTIPLE = n_lanes(np.float32)  # which suits double precision too


def empty_padded(shape: tuple[int, ...], dtype: Any) -> FloatArray:
    shape = *shape[:-1], -(-shape[-1] // _MULTIPLE) * _MULTIPLE
    return empty_lines(math.prod(shape) // n_lanes(dtype), dtype).reshape(shape)


def padded(values: FloatArray) -> FloatArray:
    """A copy that is filled up with zeros."""
    copy, length = empty_padded(values.shape, values.dtype), values.shape[-1]
    copy[..., :length], copy[..., length:] = values, 0
    return copy
