"""Whether a target is a label or an amount."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pnml._features.cells import amounts, kind_of

_MOST_CLASSES = 10
_ROWS_PER_CLASS = 3


class Task(NamedTuple):
    name: Literal["classification", "regression"]
    reason: str


def infer_task(y: ArrayLike) -> Task:
    """Text is classified, and so are two numbers, or a few whole numbers that each recur."""
    column = pd.Series(y).dropna()
    kind, n_values = kind_of(column), column.nunique()
    values = f"{n_values:,} distinct value{'' if n_values == 1 else 's'}"
    if kind == "category":
        return Task("classification", f"it holds text with {values}")
    if kind != "number":
        raise ValueError(
            f"The target holds {kind}s, which are neither labels nor numbers. Turn them into "
            "a number of days, or into labels such as the year."
        )
    if n_values <= 2:
        return Task("classification", f"it holds numbers with only {values}")
    numbers = amounts(column, kind)
    if (numbers != np.round(numbers)).any():
        return Task("regression", f"it holds numbers with fractions, and {values}")
    few = n_values <= min(_MOST_CLASSES, len(column) / _ROWS_PER_CLASS)
    return Task("classification" if few else "regression", f"it holds whole numbers with {values}")
