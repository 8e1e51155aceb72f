"""Reading a training table, and then new rows in the same way."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from pnml._features.layout import Column, Layout
from pnml._files.tables.blocks import open_table
from pnml._files.tables.cells import Block, FileColumn
from pnml._files.tables.header import locate
from pnml._files.tables.kinds import infer_kind, learn_categories, note_amounts, refuse_tick_lists
from pnml._files.tables.quantities import read_number
from pnml._files.tables.schema import UNNAMED, Notation, Schema
from pnml._files.tables.source import Source
from pnml._files.tables.values import Converter, categories_of
from pnml._files.words import GAPS, counted, fold, listing, quote, suggestion


@dataclass(frozen=True, kw_only=True)
class TypedRows:
    """Typed rows. Both frames are indexed by the row's number in its file."""

    features: pd.DataFrame
    ids: pd.DataFrame


@dataclass(frozen=True, kw_only=True)
class Training(TypedRows):
    target: pd.Series
    schema: Schema


@dataclass(frozen=True, kw_only=True)
class NewRows:
    source: Source
    blocks: Iterator[TypedRows]
    length: int | None  # known in advance only for Parquet

    def held(self) -> list[TypedRows]:
        """All the blocks at once, if they are few enough to be held in memory."""
        blocks, length = [], 0
        for block in self.blocks:
            blocks.append(block)
            length += len(block.features)
            self.source.check_size(self.length or length, block.features.shape[1])
        return blocks


@dataclass(frozen=True)
class Plan:
    """Which columns of a file of new rows to read, and as what."""

    source: Source
    columns: tuple[Column, ...]
    notations: Mapping[str, Notation]
    ids: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*(column.name for column in self.columns), *self.ids]))

    def convert(self, block: Block, converter: Converter) -> TypedRows:
        pairs = [(column, block.cells(self.source, column.name)) for column in self.columns]
        features = pd.DataFrame(converter.convert(pairs), index=block.rows)
        return TypedRows(features=features, ids=_ids(self.source, block, self.ids))


def read_training(
    source: Source,
    *,
    target: str,
    ids: Sequence[str] = (),
    drop: Sequence[str] = (),
    text: Sequence[str] = (),
    task: str | None = None,
) -> Training:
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
        _note_unknown_columns(source, distinct)
        block = table.whole([target, *ids, *names])
    as_typed = {fold(name) for name in text}
    block = _with_target(source, block, target, as_typed=fold(target) in as_typed)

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
        notations={name: converter.learned[name] for name in features},
        target=target,
        ids=tuple(ids),
        missing=source.missing,
    )
    return Training(features=features, ids=_ids(source, block, ids), target=answers, schema=schema)


@contextmanager
def read_new(source: Source, schema: Schema, *, ids: Sequence[str] = ()) -> Iterator[NewRows]:
    """Open new rows to be read in blocks. The first is read at once, so that its faults show."""
    named = [column.name for column in schema.columns if column.name != UNNAMED]
    with open_table(source, named, ids or schema.ids) as table:
        plan = plan_new(source, schema, table.names, ids)
        converter = Converter(plan.source, table.delimiter, plan.notations, training=False)

        def blocks() -> Iterator[TypedRows]:
            empty = None
            for block in table.blocks(plan.names):
                rows = plan.convert(block, converter)
                blank = rows.features.isna().all()
                empty = blank if empty is None else empty & blank
                yield rows
            if empty is None:
                raise source.fault("it has a header and no rows.")
            if empty.any():
                source.note(f"no row has a value for {listing(empty.index[empty])}.")

        rest = blocks()
        yield NewRows(source=source, blocks=chain([next(rest)], rest), length=table.length)


def plan_new(source: Source, schema: Schema, header: Sequence[str], ids: Sequence[str]) -> Plan:
    """Match a model's columns to a header. Without `ids`, those of training serve if present."""
    present = {fold(name) for name in header}
    if not ids:
        ids = [name for name in schema.ids if fold(name) in present]
        if absent := [name for name in schema.ids if name not in ids]:
            source.note(f"there is no id column {listing(absent)}, so the results go without it.")
    spoken_for = {"", *map(fold, [*ids, schema.target or "", *(c.name for c in schema.columns)])}
    spare = [name for name in header if fold(name) not in spoken_for]
    columns = schema.columns
    if columns[0].name == UNNAMED:
        columns, spare = _by_position(source, columns, spare), []
    if source.role == "alone":
        _note_unknown_columns(source, header)
    source = replace(source, missing=(*schema.missing, *source.missing))
    plan = Plan(source, columns, schema.notations, tuple(dict.fromkeys(ids)))
    try:
        locate(source, header, plan.names)
    except ValueError as error:
        absent = [column.name for column in columns if fold(column.name) not in present]
        if not absent or absent[0] == schema.target:
            raise
        remedy = f"Add it, or train without it: --drop {shlex.quote(absent[0])}."
        raise ValueError(f"{error} The model predicts from {absent[0]!r}. {remedy}") from None
    if spare:
        source.note(f"not using {counted(len(spare), 'extra column')}: {listing(spare)}.")
    return plan


def _note_unknown_columns(source: Source, names: Sequence[str]) -> None:
    """A slip in the column of --missing COL=TEXT would otherwise leave the gaps as values."""
    for text in source.missing:
        column, sign, _ = text.rpartition("=")
        is_known = any(fold(text).replace(" =", "=").startswith(f"{fold(n)}=") for n in names)
        if sign and column[:1].isalpha() and not is_known:
            problem = f"there is no column {quote(column)}, so --missing {quote(text)} is read as"
            source.note(f"{problem} one text. {suggestion(column, names)}")


def _by_position(source: Source, columns: Sequence[Column], names: list[str]) -> tuple[Column, ...]:
    if len(names) != len(columns):
        raise source.fault(
            f"the model was fitted on {counted(len(columns), 'column')} without names, and this "
            f"file has {len(names)}. Name any others in --id."
        )
    counting = [str(position) for position in range(len(names))]
    if names != counting and all(np.isfinite(read_number(name)).any() for name in names):
        raise source.fault("the first row holds numbers. Put a row of names above it.")
    source.note("the model was fitted without column names, so columns are taken in order.")
    return tuple(column._replace(name=name) for column, name in zip(columns, names, strict=True))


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
    quiet = replace(source, say=lambda _: None)
    cells = block.cells(quiet, target)
    if as_typed or infer_kind(cells) == "category":
        labels = learn_categories(cells, as_typed=as_typed)
        known = ~pd.isna(categories_of(labels, cells, as_typed=as_typed))
    else:
        known = cells.filled[cells.codes]
    if not known.any():
        raise source.fault("no row has a value for the target.", column=target)
    if not known.all():
        absent = block.rows[~known].tolist()
        source.note(
            f"left out {counted(len(absent), 'row')} with no value for {target!r}: "
            f"row{'s' * (len(absent) > 1)} {listing(absent)}."
        )
    return block if known.all() else block.keep(known)


def _ids(source: Source, block: Block, names: Sequence[str]) -> pd.DataFrame:
    """Ids as they were typed. Parquet's whole numbers keep their type, for a later join."""
    columns = {}
    for name in names:
        array = block.columns[name]
        if not pa.types.is_integer(array.type):
            array = block.cells(source, name).as_typed()
        columns[name] = pd.arrays.ArrowExtensionArray(array)
    return pd.DataFrame(columns, index=block.rows)
