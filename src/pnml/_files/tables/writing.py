"""Writing results as CSV, TSV, xlsx or Parquet, a block of rows at a time."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa

from pnml._files.atomic import atomic_write, naming
from pnml._files.tables.source import PARQUET_SUFFIXES
from pnml._files.words import escaped

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
SHEET_CELL_CHARACTERS = 32_767
_TEXT_SUFFIXES = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
TABLE_SUFFIXES = (".csv", ".txt", ".tsv", ".xlsx", *PARQUET_SUFFIXES)
_FORMULA = r"[=+\-@\t\n]"
_HARMLESS = r"[-+]+|[-+]\d+(\.\d+)?([eE][-+]?\d+)?"


def check_format(path: Path) -> None:
    """Refuse a name that `write_table` could not serve, before any work is done."""
    if path.suffix.lower() not in ("", *TABLE_SUFFIXES):
        raise ValueError(f"{path}: results are written as .csv, .tsv, .xlsx or .parquet.")


def check_room(path: Path, rows: int, columns: int = 1) -> None:
    """Refuse a workbook that is too small for these results and their header."""
    if path.suffix.lower() == ".xlsx" and (rows >= SHEET_ROWS or columns > SHEET_COLUMNS):
        raise ValueError(
            f"{path}: a sheet holds {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns. "
            "Write .csv or .parquet instead."
        )


def write_table(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """Write the frames one below another, in the format that the name gives."""
    check_format(path)
    suffix = path.suffix.lower()
    with atomic_write(path) as stream:
        if suffix == ".xlsx":
            _write_workbook(frames, stream, path)
        elif suffix in PARQUET_SUFFIXES:
            _write_parquet(frames, stream)
        else:
            write_text(frames, stream, delimiter=_TEXT_SUFFIXES[suffix])


def write_text(frames: Iterable[pd.DataFrame], stream: BinaryIO, *, delimiter: str = ",") -> None:
    """UTF-8 text, with an apostrophe before whatever a spreadsheet would run as a formula."""
    for number, frame in enumerate(frames):
        safe = frame.apply(_defuse)
        header = _defuse(pd.Series(frame.columns)).tolist() if number == 0 else False
        text = safe.to_csv(sep=delimiter, index=False, header=header, lineterminator="\n")
        data = memoryview((escaped(text) if stream.isatty() else text).encode())
        with naming("standard output"):  # any other stream has named itself
            while data:  # unbuffered standard output may take only a part
                data = data[stream.write(data) :]
            stream.flush()


def _defuse(column: pd.Series) -> pd.Series:
    if not pd.api.types.is_string_dtype(column.dtype):
        return column
    # The csv module would leave a carriage return unquoted, and it would start a new row.
    text = column.astype("string").fillna("").str.replace("\r\n?", "\n", regex=True)
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_HARMLESS), "'" + text)


def _write_parquet(frames: Iterable[pd.DataFrame], stream: BinaryIO) -> None:
    import pyarrow.parquet

    with ExitStack() as stack:
        writer = None
        for frame in frames:
            table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
            if writer is None:
                # Numbers seldom repeat, and looking for repeats would double the time.
                texts = [each.name for each in table.schema if not pa.types.is_floating(each.type)]
                writer = pyarrow.parquet.ParquetWriter(stream, table.schema, use_dictionary=texts)
                stack.enter_context(writer)
            writer.write_table(table.cast(writer.schema))


def _write_workbook(frames: Iterable[pd.DataFrame], stream: BinaryIO, path: Path) -> None:
    import xlsxwriter

    # The sheet grows in the temporary folder, whose disk may be the one that is full.
    with tempfile.TemporaryDirectory() as scratch, naming(tempfile.gettempdir()):
        options = {"constant_memory": True, "tmpdir": scratch}
        book = xlsxwriter.Workbook(Path(scratch, "book.xlsx"), options)
        sheet = book.add_worksheet("results")
        # Not `with book`: that would pack all the rows so far before it let an error or Ctrl-C out.
        with sheet.row_data_fh:
            _fill_sheet(sheet, frames, book.add_format({"bold": True}), path)
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
        with book.filename.open("rb") as packed:
            shutil.copyfileobj(packed, stream)


def _fill_sheet(sheet: Any, frames: Iterable[pd.DataFrame], heading: Any, path: Path) -> None:
    sheet.freeze_panes(1, 0)
    written = 0
    for frame in frames:
        check_room(path, written + len(frame), frame.shape[1])
        if written == 0:
            for position, name in enumerate(frame.columns):
                sheet.set_column(position, position, 60 if name == "reason" else 14)
                sheet.write_string(0, position, name, heading)
        for row in frame.itertuples(index=False, name=None):
            written += 1
            for position, value in enumerate(row):
                if pd.isna(value) or value == "":
                    continue
                # A sheet keeps 15 digits of a number, and has no infinity.
                if not (type(value) is bool or isinstance(value, str) or abs(value) >= 1e15):
                    sheet.write_number(written, position, value)
                elif len(str(value)) <= SHEET_CELL_CHARACTERS:
                    sheet.write_string(written, position, str(value))
                else:
                    raise ValueError(
                        f"{path}, row {written + 1}: a cell is too long for a sheet. "
                        "Write .csv or .parquet instead."
                    )
    sheet.autofilter(0, 0, written, sheet.dim_colmax or 0)
