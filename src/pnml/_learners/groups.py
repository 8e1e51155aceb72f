"""Rows that are left out together."""

from typing import Any

import numpy as np

from pnml._core.arrays import IntArray


def larger_groups(groups: Any, weights: Any) -> list[IntArray]:
    """The positions of each group of several rows. The other rows are left out one at a time."""
    if groups is None:
        return []
    from pandas import factorize

    values = np.asarray(groups, dtype=object if isinstance(groups, list | tuple) else None)
    if values.shape != weights.shape:
        raise ValueError(
            f"groups has shape {values.shape}; it needs one entry for each of the {len(weights)} "
            "rows that fit was given."
        )
    codes = factorize(values)[0]
    if (codes < 0).any():
        raise ValueError(f"groups is missing at position {np.argmax(codes < 0)}.")
    if len(np.unique(codes[weights > 0])) < 2:
        raise ValueError("All the training rows are in one group, so leaving it out leaves none.")
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return [rows for rows in members if len(rows) > 1]
