"""One array or assessment from those of several blocks of rows."""

from dataclasses import fields, replace
from typing import Any

import numpy as np


def joined(parts: list[Any], order: Any = slice(None)) -> Any:
    """The parts end to end, with their rows then taken in `order`."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)[order]
    names = {field.name for field in fields(parts[0])} - {"classes", "index"}
    by_row = [name for name in names if isinstance(getattr(parts[0], name), np.ndarray)]
    arrays = {name: joined([getattr(part, name) for part in parts], order) for name in by_row}
    return replace(parts[0], **arrays)
