"""The files that a command reads and writes, checked before any work is done."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pnml._cli import messages
from pnml._cli.options import Reading, ReadingNew
from pnml._files.tables.source import STANDARD_STREAM, Source


def source_of(path: Path, reading: Reading) -> Source:
    return Source(
        path=path,
        say=messages.note,
        sheet=reading.sheet,
        encoding=reading.encoding,
        delimiter=reading.delimiter,
        decimal=reading.decimal,
        dates=reading.dates and reading.dates.value,
        missing=tuple(reading.missing or ()),
        pad_rows=reading.pad_rows,
        rows=reading.rows or slice(None),
        line_breaks=reading.line_breaks,
    )


def new_source_of(path: Path, reading: Reading, own: ReadingNew, *, after_table: bool) -> Source:
    """The new rows' file. After a training table, --sheet and --rows are meant for that."""
    return replace(
        source_of(path, reading),
        role="second" if after_table else "alone",
        sheet=own.new_sheet or (None if after_table else reading.sheet),
        preferred_sheet=reading.sheet,
        encoding=own.new_encoding or reading.encoding,
        delimiter=own.new_delimiter or reading.delimiter,
        rows=own.new_rows or (None if after_table else reading.rows) or slice(None),
        line_breaks=own.new_line_breaks or reading.line_breaks,
    )


def check_paths(inputs: Sequence[Path], outputs: Sequence[Path | None]) -> None:
    """Refuse an input that is not there, and an output that would replace an input."""
    if list(inputs).count(STANDARD_STREAM) > 1:
        raise ValueError("standard input (-) can be only one of the two tables.")
    if STANDARD_STREAM in inputs and sys.stdin is None:
        raise ValueError("standard input (-) is closed.")
    for path in inputs:
        if path != STANDARD_STREAM and not path.exists():
            raise ValueError(f"{path}: there is no such file.")
    for output in outputs:
        if output is None or output == STANDARD_STREAM:
            continue
        folder = output.resolve().parent
        if output.is_dir():
            raise ValueError(f"{output}: it is a folder. Name a file in it.")
        if not folder.is_dir():
            raise ValueError(f"{output}: there is no folder {output.parent}.")
        if not os.access(output if output.exists() else folder, os.W_OK):
            raise ValueError(f"{output}: you are not allowed to write there.")
        if any(_would_change(path, output) for path in inputs):
            raise ValueError(f"{output}: it would overwrite an input. Choose another name.")


def check_report_name(report: Path | None) -> None:
    if report is not None and report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{report}: the name after --report must end in .html.")


def _would_change(path: Path, output: Path) -> bool:
    if path.is_dir():
        return output.suffix != ".html" and output.resolve().is_relative_to(path.resolve())
    if not output.is_file():
        return False
    if path != STANDARD_STREAM:
        return output.samefile(path)
    try:
        return os.path.samestat(os.fstat(sys.stdin.fileno()), output.stat())
    except OSError:  # standard input has no file behind it
        return False


def short_name(path: Path) -> str:
    """A file's name for a report, which should not give away the folders of this computer."""
    return "standard input" if path == STANDARD_STREAM else path.absolute().name


def report_notes(*paths: Path) -> dict[str, bool]:
    """The command's `messages.remarks`, with these files under their short names."""
    notes = dict(messages.remarks)
    for path in paths:
        if len(path.parts) > 1:
            notes = {note.replace(str(path), short_name(path)): notes[note] for note in notes}
    return notes
