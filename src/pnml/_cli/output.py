"""Results on their way out: to a file, down a pipe, or as a table on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from pnml._cli import messages
from pnml._cli.messages import printable
from pnml._files.atomic import atomic_write, naming
from pnml._files.tables.source import STANDARD_STREAM
from pnml._files.tables.writing import write_table, write_text
from pnml._files.words import counted

SHOWN_ROWS = 50
_STYLES = {"ambiguous": "yellow", "unfamiliar": "bold red"}


def beside(ids: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The id columns, then the results. An id that has a result's name gives way."""
    for name in ids.columns.intersection(results.columns):
        messages.note(f"the id column {name!r} is written as {f'id_{name}'!r}.")
        ids = ids.rename(columns={name: f"id_{name}"})
    return pd.concat([ids, results], axis=1)


def deliver(frames: Iterable[pd.DataFrame], path: Path | None) -> Group | None:
    """Write the results. For a terminal, return a table to show once the progress bar is gone."""
    if path is not None and path != STANDARD_STREAM:
        write_table(frames, path)
    elif path is not None or not sys.stdout.isatty():
        write_text(frames, sys.stdout.buffer)
    else:
        return _preview(frames)
    return None


def show(*parts: object) -> None:
    """Print to standard output, for people."""
    with naming("standard output"):
        Console(highlight=False).print(*parts)


def table_of(frame: pd.DataFrame, *, index: str | None = None) -> Table:
    """A frame for reading: short numbers, and verdicts in colour."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    if index is not None:
        table.add_column(printable(index), overflow="fold")
    for name, dtype in frame.dtypes.items():
        justify = "right" if dtype.kind in "fiu" else "left"
        table.add_column(printable(name), justify=justify, overflow="fold")  # type: ignore[arg-type]
    cells = [_cells(values) for _, values in frame.items()]
    if index is not None:
        cells.insert(0, [printable(label) for label in frame.index])
    for row in zip(*cells, strict=True):
        table.add_row(*row)
    return table


def _cells(values: pd.Series) -> list[Text]:
    if values.dtype.kind == "f":
        size = values.abs()[values.abs() < float("inf")].max()
        is_share = str(values.name).startswith("p_") or values.name in ("probability", "regret")
        spec = ".3f" if is_share or 0.1 <= size < 100 else ",.1f" if 100 <= size < 1e12 else ".3g"
        values = values.map(lambda value: format(value, spec), na_action="ignore")
    styles = _STYLES if values.name == "verdict" else {}
    return [printable("" if pd.isna(cell) else cell, styles.get(cell, "")) for cell in values]


def _preview(frames: Iterable[pd.DataFrame]) -> Group:
    """The first rows. On a narrow terminal the reasons go below, and probabilities become one."""
    kept, length = [], 0
    for frame in frames:
        if length < SHOWN_ROWS:
            kept.append(frame.iloc[: SHOWN_ROWS - length])
        length += len(frame)
    shown = pd.concat(kept)
    index = "row" if shown.columns[0] == "prediction" else None
    left_out = [counted(length - len(shown), "more row")] if length > len(shown) else []
    below = []
    if "reason" in shown and not _fits(table_of(shown, index=index)):
        flagged = shown[shown["verdict"] == "unfamiliar"]
        names = flagged.index if index else flagged.iloc[:, 0]
        pairs = zip(names, flagged["reason"], strict=True)
        below = [printable(f"{index or shown.columns[0]} {name}: {why}") for name, why in pairs]
        shown = shown.drop(columns="reason")
    answers = shown.columns[shown.columns.get_loc("prediction") :]
    probabilities = [name for name in answers if name.startswith("p_")]
    if probabilities and not _fits(table_of(shown, index=index)):
        shown[probabilities[0]] = shown[probabilities].max(axis=1)
        shown = shown.drop(columns=probabilities[1:]).rename(
            columns={probabilities[0]: "probability"}
        )
        left_out.append("the other labels' probabilities")
    if left_out:
        below.append(
            Text(f"Not shown: {' and '.join(left_out)}. Get everything with -o FILE.", "dim")
        )
    return Group(table_of(shown, index=index), "", *below)


def _fits(table: Table) -> bool:
    return Console(width=10**6).measure(table).maximum <= Console().width


def write_page(page: str, path: Path) -> None:
    with atomic_write(path) as stream:
        stream.write(page.encode(errors="replace"))  # a file's name need not be valid text
    messages.say(f"Wrote {path}.")
