"""A Parquet file, or a folder of them, a batch of rows at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from pnml._files.tables.cells import Block
from pnml._files.tables.formats import open_parquet
from pnml._files.tables.header import check_width, locate
from pnml._files.tables.source import PARQUET_SUFFIXES, Source
from pnml._files.words import tidy


@dataclass(frozen=True, kw_only=True)
class Piece:
    """Consecutive row groups of one file. Pieces can be read independently."""

    path: Path
    row_groups: tuple[int, ...]
    partition: dict[str, str]  # columns that the folders' names hold, as in site=Leeds/
    first_row: int
    length: int
    casts: dict[str, Any] = field(default_factory=dict)  # to types that all the files share


def survey(source: Source, *, rows: int) -> tuple[list[str], list[Piece]]:
    """The columns' names, and pieces of at least `rows` rows where the files allow it."""
    names: list[str] = []
    pieces: list[Piece] = []
    first_row = 1
    common: dict[str, Any] = {}
    casts: dict[str, Any] = {}
    for path in _files(source):
        partition = _partition(path, source.path)
        with open_parquet(path) as file:
            schema, metadata = file.schema_arrow, file.metadata
        stored = schema.names
        check_width(source, len(stored))
        for name, own in dict(zip(stored, schema.types, strict=True)).items():
            own = own.value_type if pa.types.is_dictionary(own) else own
            if metadata.num_rows and common.setdefault(name, own) != own:
                common[name] = casts[name] = _wider(common[name], own)
        # pandas stores an unnamed index under this name.
        names = names or [
            tidy(name)
            for name in (*stored, *(key for key in partition if key not in stored))
            if not name.startswith("__index_level") and name != "__null_dask_index__"
        ]
        groups, length = [], 0
        for group in range(metadata.num_row_groups):
            groups.append(group)
            length += metadata.row_group(group).num_rows
            if length >= rows or (length and group + 1 == metadata.num_row_groups):
                pieces.append(
                    Piece(
                        path=path.absolute(),
                        row_groups=tuple(groups),
                        partition=partition,
                        first_row=first_row,
                        length=length,
                    )
                )
                groups, length, first_row = [], 0, first_row + length
    return names, [replace(piece, casts=casts) for piece in pieces]


def _wider(earlier: Any, own: Any) -> Any:
    """A type that holds both: a column may be empty, whole or text in only some of the files."""
    schemas = [pa.schema({"cells": earlier}), pa.schema({"cells": own})]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def read_piece(source: Source, piece: Piece, columns: Sequence[str], rows: int) -> Iterator[Block]:
    """These columns of one piece, in blocks of at most `rows` rows."""
    first_row = piece.first_row
    with open_parquet(piece.path) as file:
        names = file.schema_arrow.names
        stored = set(names)
        names += [key for key in piece.partition if key not in stored]
        positions = locate(replace(source, path=piece.path), names, columns)
        found = {name: names[position] for name, position in positions.items()}
        in_file = [name for name in dict.fromkeys(found.values()) if name in stored]
        for batch in file.iter_batches(rows, piece.row_groups, in_file, use_threads=False):
            arrays = {
                name: _simple(batch[own], piece.casts.get(own))
                if own in stored
                else pa.repeat(piece.partition[own], len(batch))
                for name, own in found.items()
            }
            yield Block(arrays, np.arange(first_row, first_row + len(batch)))
            first_row += len(batch)


def join(blocks: Sequence[Block]) -> Block:
    """Blocks as one."""
    tables = [pa.table(block.columns) for block in blocks]
    table = pa.concat_tables(tables, promote_options="permissive")
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    return Block(columns, np.concatenate([block.rows for block in blocks]))


def _files(source: Source) -> list[Path]:
    """The file itself, or the files of a folder in the order of their numbers."""
    if not source.path.is_dir():
        return [source.path]
    files = [
        path
        for path in source.path.rglob("*")
        if path.suffix.lower() in PARQUET_SUFFIXES
        and path.is_file()
        # Spark and Dask keep their unfinished work and their indexes under such names.
        and not any(name[0] in "._" for name in path.relative_to(source.path).parts)
    ]
    if not files:
        raise source.fault("it is a folder with no .parquet file in it.")
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _partition(path: Path, root: Path) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in path.relative_to(root).parts[:-1] if "=" in folder)
    return {
        unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
    }


def _simple(cells: Any, cast: Any) -> Any:
    """Categories as their values, and durations as seconds whatever unit they were stored in."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cast is not None:
        cells = cells.cast(cast)
    if pa.types.is_duration(cells.type):
        return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    return cells
