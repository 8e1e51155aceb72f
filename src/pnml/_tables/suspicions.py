"""Columns of a training table that may not be what their type says."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from pnml._features.cells import amounts
from pnml._features.layout import ID_NAME, Layout

_FEWEST_COUNTED = 20
_FEWEST_NUMBERS = 10


class Suspicion(NamedTuple):
    column: str
    note: str
    message: str


def column_suspicions(layout: Layout, frame: pd.DataFrame) -> Iterator[Suspicion]:
    """Ids, row numbers, and numbers held as text."""
    for _, name, kind, _ in layout.columns:
        values = frame[name].dropna()
        could_be_amounts = kind in ("id", "category") and not ID_NAME.fullmatch(name)
        if could_be_amounts and _is_mostly_numbers(values):
            fate = "was left out, like an id" if kind == "id" else "was read as categories"
            yield Suspicion(
                name,
                "numbers held as text",
                f"Column {name!r} holds numbers as text, and {fate}. If they are amounts, convert "
                "the column, with gaps as NaN.",
            )
        elif kind == "id":
            yield Suspicion(
                name,
                "looks like an id; left out",
                f"Column {name!r} looks like an id, with a value of its own in nearly every row, "
                "so it was left out.",
            )
        elif kind == "number" and len(layout.used) > 1 and _counts_rows(values):
            yield Suspicion(
                name,
                "looks like an id; kept",
                f"Column {name!r} looks like an id: it holds consecutive whole numbers, each once. "
                "It was kept. Drop it unless it is a measurement.",
            )


def _is_mostly_numbers(values: pd.Series) -> bool:
    if values.dtype.kind != "O" or isinstance(values.dtype, pd.CategoricalDtype):
        return False
    texts = values.astype(str)
    if texts.str.match(r"0\d").any():  # nobody pads an amount with zeros
        return False
    numbers = pd.to_numeric(texts, errors="coerce")
    return bool(numbers.nunique() > _FEWEST_NUMBERS and numbers.count() >= 0.8 * len(values))


def _counts_rows(values: pd.Series) -> bool:
    if len(values) < _FEWEST_COUNTED:
        return False
    numbers = np.sort(amounts(values, "number"))
    return bool(numbers[0] % 1 == 0 and (np.diff(numbers) == 1).all())
