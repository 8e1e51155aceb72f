"""Reading new rows for a model, a block at a time, as its training table was read."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pnml._features.layout import Column
from pnml._files.tables.blocks import open_table
from pnml._files.tables.cells import Block
from pnml._files.tables.header import locate
from pnml._files.tables.quantities import read_number
from pnml._files.tables.reading import TypedRows, ids_of, note_unknown_columns
from pnml._files.tables.schema import UNNAMED, Notation, Schema
from pnml._files.tables.source import Source
from pnml._files.tables.values import Converter
from pnml._files.words import counted, fold, listing


@dataclass(frozen=True, kw_only=True)
class NewFile:
    blocks: Iterator[TypedRows]
    length: int | None  # known in advance only for Parquet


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
        return TypedRows(features=features, ids=ids_of(self.source, block, self.ids))


@contextmanager
def read_new(
    source: Source, schema: Schema, *, ids: Sequence[str] = (), held: bool = False
) -> Iterator[NewFile]:
    """Open new rows to be read in blocks. The first is read at once, so that its faults show.

    Rows that will all be `held` in memory have the limits of a training table.
    """
    named = [column.name for column in schema.columns if column.name != UNNAMED]
    with open_table(source, named, ids or schema.ids) as table:
        plan = plan_new(source, schema, table.names, ids)
        converter = Converter(plan.source, table.delimiter, plan.notations, training=False)

        def blocks() -> Iterator[TypedRows]:
            empty: Any = True
            for block in (table.held if held else table.blocks)(plan.names):
                rows = plan.convert(block, converter)
                empty = rows.features.isna().all() & empty
                yield rows
            if empty.any():
                source.note(f"no row has a value for {listing(empty.index[empty])}.")

        rest = blocks()
        yield NewFile(blocks=chain([next(rest)], rest), length=table.length)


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
        note_unknown_columns(source, header)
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
