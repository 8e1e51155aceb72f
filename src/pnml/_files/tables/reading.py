"""Reading a training table, and giving each of its columns a type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pnml._features.layout import Column, Layout
from pnml._files.tables.blocks import open_table
from pnml._files.tables.cells import Block, FileColumn
from pnml._files.tables.header import locate
from pnml._files.tables.kinds import infer_kind, learn_categories, note_amounts, refuse_tick_lists
from pnml._files.tables.schema import Notation, Schema
from pnml._files.tables.source import Source
from pnml._files.tables.values import Converter
from pnml._files.words import GAPS, counted, fold, listing, quote, suggestion


@dataclass(frozen=True, kw_only=True)
class TypedRows:
    """Typed rows. Both frames are indexed by the row's number in its file."""

    features: pd.DataFrame
    ids: pd.DataFrame


@dataclass(frozen=True, kw_only=True)
class TrainingTable(TypedRows):
    target: pd.Series
    schema: Schema


def read_training(
    source: Source,
    *,
    target: str,
    ids: Sequence[str] = (),
    drop: Sequence[str] = (),
    text: Sequence[str] = (),
    task: str | None = None,
) -> TrainingTable:
    """Read a whole table and type its columns. A `task` decides how the target is read."""
    if fold(target) in {fold(name) for name in (*ids, *drop)}:
        raise ValueError(f"{target!r} is the target, so it cannot also be in --id or --drop.")
    with open_table(source, [target], ids) as table:
        distinct = list({fold(name): name for name in table.names}.values())
        target = distinct[locate(source, distinct, [target])[target]]
        locate(source, distinct, [*drop, *text])
        if source.role == "first":  # it is the new rows that need names
            ids = [name for name in ids if fold(name) in map(fold, distinct)]
        ids = [distinct[position] for position in locate(source, distinct, ids).values()]
        unused = {"", *(fold(name) for name in (target, *ids, *drop))}
        names = [name for name in distinct if fold(name) not in unused]
        note_unknown_columns(source, distinct)
        block = table.whole([target, *ids, *names])
    as_typed = {fold(name) for name in text}
    block = _with_target(source, block, target, as_typed=fold(target) in as_typed)

    id_columns = ids_of(source, block, ids)
    cells = block.cells(source, target)
    if not cells.stored_kind:
        cells.check_repeats()
    pairs = [(_describe_target(cells, task, as_typed=fold(target) in as_typed), cells)]
    for name in names:
        cells = block.cells(source, name)
        pairs.append((_describe(cells, as_typed=fold(name) in as_typed), cells))
    _note_gap_words(source, [pair for pair in pairs[1:] if fold(pair[0].name) not in as_typed])
    if not source.decimal:
        refuse_tick_lists([cells for column, cells in pairs if column.kind == "number"])
    notations = {name: Notation(as_typed=fold(name) in as_typed) for name in (target, *names)}
    converter = Converter(source, table.delimiter, notations, training=True)
    typed = converter.convert(pairs)
    if pairs[0][0].kind == "date":
        raise source.fault("the target holds dates. It must be labels or numbers.", column=target)
    answers = pd.Series(typed.pop(target), index=block.rows, name=target)
    if pairs[0][0].kind == "duration":
        source.note("reading the durations as hours.", column=target)
        answers /= pd.Timedelta(hours=1)
    elif pairs[0][0].kind == "category":
        answers = answers.astype(str)

    if empty := [name for name in names if pd.isna(typed[name]).all()]:
        source.note(f"left out {counted(len(empty), 'column')} with no values: {listing(empty)}.")
    features = pd.DataFrame(typed, index=block.rows).drop(columns=empty)
    if features.columns.empty:
        raise source.fault(f"no column is left to predict {target!r} from.")
    schema = Schema(
        columns=Layout.of(features).columns,
        notations={name: converter.conventions.learned[name] for name in features},
        target=target,
        ids=tuple(ids),
        missing=source.missing,
    )
    return TrainingTable(features=features, ids=id_columns, target=answers, schema=schema)


def note_unknown_columns(source: Source, names: Sequence[str]) -> None:
    """A slip in the column of --missing COL=TEXT would otherwise leave the gaps as values."""
    for text in source.missing:
        column, sign, _ = text.rpartition("=")
        is_known = any(fold(text).replace(" =", "=").startswith(f"{fold(n)}=") for n in names)
        if sign and column[:1].isalpha() and not is_known:
            problem = f"there is no column {quote(column)}, so --missing {quote(text)} is read as"
            source.note(f"{problem} one text. {suggestion(column, names)}")


def _describe(cells: FileColumn, *, as_typed: bool) -> Column:
    kind = "category" if as_typed else infer_kind(cells)
    if kind == "category":
        if not as_typed:
            note_amounts(cells)
        return learn_categories(cells, as_typed=as_typed)
    return Column(0, cells.name, kind)


def _describe_target(cells: FileColumn, task: str | None, *, as_typed: bool) -> Column:
    if cells.is_timed and task != "classification":
        return _describe(cells, as_typed=as_typed)
    if task == "regression":
        return Column(0, cells.name, "number")
    padded = any(text.isdecimal() and text[0] == "0" and text != "0" for text in cells.texts)
    if padded or (task and (cells.fitting("number") != cells.filled).any()):
        return learn_categories(cells, as_typed=as_typed)
    return _describe(cells, as_typed=as_typed)


def _note_gap_words(source: Source, pairs: Sequence[tuple[Column, FileColumn]]) -> None:
    """Among categories, NA may be North America and "missing" may be a finding."""
    words: dict[str, None] = {}
    names = []
    for column, cells in pairs:
        if column.kind == "category" and column.levels:
            found = [t for t in cells.texts if t and fold(t) in GAPS and t not in column.levels]
            words.update(dict.fromkeys(found))
            names += [column.name] * bool(found)
    if names:
        source.note(
            f"reading {listing(words)} as a gap among the categories of {listing(names, most=3)}. "
            "Name a column in --text to keep every spelling."
        )


def _with_target(source: Source, block: Block, target: str, *, as_typed: bool) -> Block:
    """Leave out the rows that have no target, before they can sway any column's type."""
    cells = block.cells(replace(source, say=lambda _: None), target)
    if as_typed or infer_kind(cells) == "category":
        gaps = cells.category_gaps(as_typed=as_typed)
        known = np.array([fold(text) not in gaps for text in cells.texts])[cells.codes]
    else:
        known = cells.filled[cells.codes]
    note_rows_without_target(source, target, block.rows, known)
    return block if known.all() else block.keep(known)


def note_rows_without_target(source: Source, target: str, rows: Any, known: Any) -> None:
    if not known.any():
        raise source.fault("no row has a value for the target.", column=target)
    if absent := rows[~known].tolist():
        source.note(
            f"left out {counted(len(absent), 'row')} with no value for {target!r}: "
            f"row{'s' * (len(absent) > 1)} {listing(absent)}."
        )


def ids_of(source: Source, block: Block, names: Sequence[str]) -> pd.DataFrame:
    """Ids as they were typed. Parquet's whole numbers keep their type, for a later join."""
    columns = {}
    for name in names:
        array = block.columns[name]
        if not pa.types.is_integer(array.type):
            array = block.cells(source, name).as_typed()
        columns[name] = pd.arrays.ArrowExtensionArray(array)
    return pd.DataFrame(columns, index=block.rows)
