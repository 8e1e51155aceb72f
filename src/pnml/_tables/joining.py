"""One assessment from those of several blocks of rows."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result", bound=Any)


def joined(parts: list[Result], order: Any = slice(None)) -> Result:
    """The parts end to end, with their rows then taken in `order`."""
    by_row = vars(parts[0]).keys() - {"classes", "index"}
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in by_row}
    return replace(parts[0], **{name: array[order] for name, array in arrays.items()})
