"""Why a row is unfamiliar, in words that name its columns and values."""

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.cells import as_text, categories, range_text
from pnml._features.layout import Cells, Column, Layout
from pnml._features.linear import Encoder
from pnml._files.saved.format_1.familiarity import Familiarity

_MOST_NAMED = 3
# A further column is named if it has this much of the blame of the first.
_SHARE_OF_FIRST = 0.3


def unfamiliar_reasons(layout: Layout, familiarity: Familiarity, frame: pd.DataFrame) -> LabelArray:
    """One text for each row, about the columns that set it furthest from the training rows."""
    cells, encoder = layout.read(frame), familiarity.encoder
    encoded = encoder.encode(cells)
    blame = familiarity.blame(encoded)
    worth_naming = (blame >= _SHARE_OF_FIRST * blame.max(axis=1, keepdims=True)) & (blame > 0)
    worth_naming |= encoded.surprise > 0
    ranked = np.argsort(np.where(worth_naming, -blame, np.inf), axis=1, kind="stable")

    reasons = np.full(len(frame), "", dtype=object)
    for rank, places in enumerate(ranked.T[:_MOST_NAMED]):
        named = worth_naming[np.arange(len(frame)), places] | (rank == 0)
        for place in np.unique(places[named]):
            rows = np.flatnonzero(named & (places == place))
            clauses = _clauses(layout, encoder, place, frame, cells, rows)
            reasons[rows] += ". " + clauses if rank else clauses
    return reasons


def _clauses(
    layout: Layout, encoder: Encoder, place: int, frame: pd.DataFrame, cells: Cells, rows: IntArray
) -> LabelArray:
    if place < len(layout.numeric):
        return _of_amounts(layout.numeric[place], encoder, place, cells.amounts[rows, place])
    place -= len(layout.numeric)
    column = layout.categorical[place]
    return _of_categories(column, encoder.counts[place], frame[column.name].iloc[rows])


def _of_amounts(column: Column, encoder: Encoder, place: int, values: FloatArray) -> LabelArray:
    low, high, gaps = encoder.low[place], encoder.high[place], np.isnan(values)
    clauses = np.empty(len(values), dtype=object)
    usual = "seldom" if encoder.has_gaps[place] else "never"
    clauses[gaps] = f"{column.name} is missing; it {usual} was in training"
    if np.isnan(low):
        endings = ["; it was always missing in training"] * 2
    elif not encoder.varies[place]:
        endings = [f"; it was always {range_text(low, low, column.kind)} in training"] * 2
    else:
        span = f"training range {range_text(low, high, column.kind)}"
        endings = [f"; {span}", f"; within the {span}, but unusual for such a row"]
    filled = values[~gaps]
    ending = np.array(endings, dtype=object)[((low <= filled) & (filled <= high)).astype(np.intp)]
    if encoder.has_two_values[place]:
        for end, count in zip((low, high), encoder.at_ends[:, place], strict=True):
            ending[filled == end] = f"; {_seen(count, encoder.n_rows)}"
    clauses[~gaps] = f"{column.name} is " + as_text(filled, column.kind) + ending
    return clauses


def _of_categories(column: Column, counts: IntArray, values: pd.Series) -> LabelArray:
    positions, names = categories(values)
    seen, clauses = dict(zip(column.levels, counts.tolist(), strict=False)), []
    for name in names:
        value = "missing" if name is None else f"'{name}'"
        clauses.append(f"{column.name} is {value}; {_seen(seen.get(name, 0), counts.sum())}")
    written: LabelArray = np.array(clauses, dtype=object)[positions]
    return written


def _seen(count: int, n_rows: int) -> str:
    return f"seen in {count} of {n_rows} training rows" if count else "never seen in training"
