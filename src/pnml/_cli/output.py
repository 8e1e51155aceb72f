"""Results on their way out: to a file, down a pipe, or as a table on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pnml._cli import messages
from pnml._cli.messages import printable
from pnml._files.atomic import atomic_write
from pnml._files.source import STANDARD_STREAM
from pnml._files.words import counted
from pnml._files.writing import write_table, write_text

SHOWN_ROWS = 50
_SHOWN_CLASSES = 4
_STYLES = {"ambiguous": "yellow", "unfamiliar": "bold red"}


def beside(ids: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The id columns, then the results. An id that has a result's name gives way."""
    for name in ids.columns.intersection(results.columns):
        messages.note(f"the id column {name!r} is written as {f'id_{name}'!r}.")
        ids = ids.rename(columns={name: f"id_{name}"})
    return pd.concat([ids, results], axis=1)


def deliver(frames: Iterable[pd.DataFrame], path: Path | None) -> Table | None:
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
        is_share = str(values.name).startswith("p_") or values.name == "regret"
        spec = ".3f" if is_share or 0.1 <= size < 100 else ",.1f" if 100 <= size < 1e12 else ".3g"
        values = values.map(lambda value: format(value, spec), na_action="ignore")
    styles = _STYLES if values.name == "verdict" else {}
    return [printable("" if pd.isna(cell) else cell, styles.get(cell, "")) for cell in values]


def _preview(frames: Iterable[pd.DataFrame]) -> Table:
    kept, length = [], 0
    for frame in frames:
        if length < SHOWN_ROWS:
            kept.append(frame.iloc[: SHOWN_ROWS - length])
        length += len(frame)
    shown = pd.concat(kept)
    left_out = []
    if length > len(shown):
        left_out.append(counted(length - len(shown), "more row"))
    probabilities = [name for name in shown.columns if name.startswith("p_")]
    if len(probabilities) > _SHOWN_CLASSES:
        shown.insert(shown.columns.get_loc(probabilities[0]), "p", shown[probabilities].max(axis=1))
        shown = shown.drop(columns=probabilities)
        left_out.append("the other labels' probabilities")
    table = table_of(shown, index="row" if shown.columns[0] == "prediction" else None)
    if left_out:
        table.caption = f"Not shown: {' and '.join(left_out)}. Get everything with -o FILE."
        table.caption_justify = "left"
    return table


def row_names(ids: pd.DataFrame) -> tuple[str, list[str]]:
    """A heading, and what to call each row: its id, or else its number in the file."""
    if ids.columns.empty:
        return "Row", [str(number) for number in ids.index]
    cells = ids.astype("string").fillna("").to_numpy()
    return ", ".join(ids.columns), [", ".join(row) for row in cells]


def write_page(page: str, path: Path) -> None:
    with atomic_write(path) as stream:
        stream.write(page.encode(errors="replace"))  # a file's name need not be valid text
    messages.say(f"Wrote {path}.")
