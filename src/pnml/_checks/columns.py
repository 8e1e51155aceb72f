"""How each column of a training table was read, and what stands out about it."""

from collections.abc import Iterator

import pandas as pd

from pnml._checks.finding import Finding
from pnml._checks.wording import listed, quoted
from pnml._features.cells import range_text
from pnml._features.linear import Encoder
from pnml._tables.record import FittedTable

_MOST_LEVELS = 5


def describe_columns(table: FittedTable, notes: dict[str, str]) -> pd.DataFrame:
    """``kind``, ``missing``, ``values`` and ``note`` for each column, in the table's order."""
    layout, encoder = table.layout, Encoder(table.training.cells)
    values, constant = {}, set()
    for place, column in enumerate(layout.numeric):
        low, high = encoder.low[place], encoder.high[place]
        values[column.name] = range_text(low, high, column.kind)
        if column.kind == "text":
            values[column.name] = f"{low:,.0f} to {high:,.0f} characters"
        if not encoder.varies[place]:
            constant.add(column.name)
    for column in layout.categorical:
        levels = [level for level in column.levels if level is not None]
        more = f" and {len(levels) - _MOST_LEVELS:,} more" * (len(levels) > _MOST_LEVELS)
        values[column.name] = ", ".join(levels[:_MOST_LEVELS]) + more
        if len(levels) < 2:
            constant.add(column.name)
    names, gaps = [column.name for column in layout.columns], table.frame.isna().sum()
    empty = {name: "empty" for name in constant if gaps[name] and not values[name]}
    notes = {name: "constant" for name in constant if not gaps[name]} | empty | notes
    described = {
        "kind": [column.kind for column in layout.columns],
        "missing": gaps.to_numpy(),
        "values": [values.get(name, "") for name in names],
        "note": [notes.get(name, "") for name in names],
    }
    return pd.DataFrame(described, index=names)


def column_findings(columns: pd.DataFrame, n_rows: int) -> Iterator[Finding]:
    if constant := listed(map(quoted, columns.index[columns["note"].isin(["constant", "empty"])])):
        message = f"No value varies in {constant}. A new row that differs there gets more regret."
        yield Finding("note", "columns", message)
    if sparse := listed(map(quoted, columns.index[2 * columns["missing"] > n_rows])):
        yield Finding("note", "columns", f"Over half of the values are missing in {sparse}.")
    if len(columns) > n_rows:
        message = f"There are more columns ({len(columns):,}) than rows ({n_rows:,})."
        yield Finding("note", "columns", f"{message} Dropping those of no interest usually helps.")
