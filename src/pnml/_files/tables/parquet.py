"""A Parquet file, or a folder of them, a batch of rows at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import UUID

import numpy as np
import pyarrow as pa

from pnml._files.tables.cells import Block
from pnml._files.tables.header import locate
from pnml._files.tables.source import PARQUET_SUFFIXES, Source
from pnml._files.words import fold, tidy

_BLOCK_BYTES = 64 * 2**20
_DICTIONARY_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Piece:
    """Consecutive row groups of one file. Pieces can be read independently."""

    path: Path
    row_groups: tuple[int, ...]
    partition: dict[str, str]  # columns that the folders' names hold, as in site=Leeds/
    first_row: int
    length: int
    offset: int  # how many rows of its file come before it
    casts: dict[str, Any] = field(default_factory=dict)  # to types that all the files share


def survey(source: Source, asked: Sequence[str], *, rows: int) -> tuple[list[str], list[Piece]]:
    """The columns' names, and pieces of at least `rows` rows where the files allow it.

    An index that pandas stored only as a range counts as a column if it is `asked` for.
    """
    if source.rows != slice(None):
        raise source.fault("--rows is for text files and workbooks, and this is Parquet.")
    names: list[str] = []
    pieces: list[Piece] = []
    first_row = 1
    common: dict[str, Any] = {}
    casts: dict[str, Any] = {}
    for path in _files(source):
        partition, start = _partition(path, source.path), first_row
        with _open(source, path) as file:
            schema, metadata = file.schema_arrow, file.metadata
            counters = [name for name in _counters(file) if fold(name) in map(fold, asked)]
        stored = schema.names
        source.check_width(len(stored))
        for name, own in dict(zip(stored, schema.types, strict=True)).items():
            own = own.value_type if pa.types.is_dictionary(own) else own
            if metadata.num_rows and common.setdefault(name, own) != own:
                common[name] = casts[name] = _wider(common[name], own)
        # pandas stores an unnamed index under this name.
        names = names or [
            tidy(name)
            for name in (*stored, *(key for key in (*partition, *counters) if key not in stored))
            if not name.startswith("__index_level") and name != "__null_dask_index__"
        ]
        groups, length = [], 0
        for group in range(metadata.num_row_groups):
            groups.append(group)
            length += metadata.row_group(group).num_rows
            if length >= rows or (length and group + 1 == metadata.num_row_groups):
                place = (path.absolute(), tuple(groups), partition, first_row)
                pieces.append(Piece(*place, length, offset=first_row - start))
                groups, length, first_row = [], 0, first_row + length
    return names, [replace(piece, casts=casts) for piece in pieces]


def _wider(earlier: Any, own: Any) -> Any:
    """A type that holds both: a column may be empty, whole or text in only some of the files."""
    schemas = [pa.schema({"cells": earlier}), pa.schema({"cells": own})]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def sizes(source: Source, piece: Piece, columns: Sequence[str]) -> dict[str, int]:
    """The unpacked bytes of these columns in one piece, by the names that the file has for them."""
    keys = set(map(fold, columns))
    with _open(source, piece.path) as file:
        groups = list(map(file.metadata.row_group, piece.row_groups))
        return {
            leaf.path: sum(group.column(n).total_uncompressed_size for group in groups)
            for n, leaf in enumerate(file.schema)
            if fold(leaf.path) in keys
        }


def read_piece(source: Source, piece: Piece, columns: Sequence[str], rows: int) -> Iterator[Block]:
    """These columns of one piece, in blocks of at most `rows` rows."""
    with _open(source, piece.path) as file:
        schema, counters, leaves = file.schema_arrow, _counters(file), list(file.schema)
    stored = set(schema.names)
    names = schema.names + [key for key in (*piece.partition, *counters) if key not in stored]
    positions = locate(replace(source, path=piece.path), names, columns)
    found = {name: names[position] for name, position in positions.items()}
    in_file = [name for name in dict.fromkeys(found.values()) if name in stored]
    uuids = {leaf.path for leaf in leaves if leaf.logical_type.type == "UUID"}
    size = sizes(source, piece, columns)
    # Text is read as categories, since a small file can repeat a long text very often. Not so if
    # the rows spell theirs out: Arrow would copy all the earlier texts into each batch.
    coded = {name for name in size if size[name] < _DICTIONARY_BYTES + 4 * piece.length} & stored
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    rows = max(1, min(rows, _BLOCK_BYTES * piece.length // max(sum(size.values()), 1)))
    done = 0
    with _open(source, piece.path, [name for name in texts if name in coded]) as file:
        for batch in file.iter_batches(rows, piece.row_groups, in_file, use_threads=False):
            places, arrays = np.arange(done, done + len(batch)), {}
            for name, own in found.items():
                if own in stored:
                    arrays[name] = _simple(batch[own], piece.casts.get(own), own in uuids)
                elif own in piece.partition:
                    arrays[name] = _simple(pa.repeat(piece.partition[own], len(batch)))
                else:
                    start, step = counters[own]
                    arrays[name] = pa.array(start + step * (piece.offset + places))
            yield Block(arrays, piece.first_row + places)
            done += len(batch)


@contextmanager
def _open(source: Source, path: Path, categories: Sequence[str] = ()) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    part = replace(source, path=path if source.path.is_dir() else source.path)
    with path.open("rb") as stream, part.blame("not a readable Parquet file"):
        yield ParquetFile(
            stream,
            buffer_size=2**16,
            pre_buffer=False,
            read_dictionary=categories,
            coerce_int96_timestamp_unit="us",  # as nanoseconds, dates past 2262 wrap round
        )


def _counters(file: Any) -> dict[str, tuple[int, int]]:
    """The start and step of a named range index, unless rows have come or gone since."""
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    return {
        str(index["name"]): (index["start"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"]
        if len(range(index["start"], index["stop"], index["step"])) == file.metadata.num_rows
    }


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


def _simple(cells: Any, cast: Any = None, is_uuid: bool = False) -> Any:
    """Text of any Arrow type as categories, and other categories as their values."""
    if is_uuid:
        codes = getattr(cells, "storage", cells).to_pylist()
        cells = pa.array([code and str(UUID(bytes=code)) for code in codes], pa.string())
    is_coded = pa.types.is_dictionary(cells.type)
    values = cells.dictionary if is_coded else cells
    values = values if cast is None else values.cast(cast)
    if values.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return values.take(cells.indices) if is_coded else values
    values = values.cast(pa.large_string())
    if not is_coded:
        return values.dictionary_encode()
    used = cells.indices.cast(pa.int32()).dictionary_encode()  # a batch has all its group's values
    return pa.DictionaryArray.from_arrays(used.indices, values.take(used.dictionary))
