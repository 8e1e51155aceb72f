"""A table file, and what the user has said about how to read it."""

from __future__ import annotations

import errno
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pnml._files.tables import limits

STANDARD_STREAM = Path("-")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
PARQUET_SUFFIXES = (".parquet", ".pq")


@dataclass(frozen=True, kw_only=True)
class Source:
    """One input. Each option settles something that the file may leave open."""

    path: Path
    say: Callable[[str], None]  # it may be told the same thing for each block, and says it once
    sheet: str | None = None
    preferred_sheet: str | None = None  # used only if the workbook has it
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] = ()
    pad_rows: bool = False
    rows: slice = field(default_factory=lambda: slice(None))  # the first and the last record
    line_breaks: str | None = None
    # Where two files are read, the options serve both, and the second has --new-... of its own.
    role: Literal["alone", "first", "second"] = "alone"

    @property
    def name(self) -> str:
        return "standard input" if self.path == STANDARD_STREAM else str(self.path)

    @property
    def is_workbook(self) -> bool:
        return self.path.suffix.lower() in WORKBOOK_SUFFIXES

    @property
    def is_parquet(self) -> bool:
        return self.path.suffix.lower() in PARQUET_SUFFIXES or self.path.is_dir()

    @property
    def is_text(self) -> bool:
        return not (self.is_workbook or self.is_parquet)

    def flag(self, option: str, value: str = "") -> str:
        """How a message tells the user to set an option for this file."""
        value = value and f" {shlex.quote(value)}"
        if self.role == "second":
            both = "" if option == "rows" else f" (or --{option}{value} for both files)"
            return f"--new-{option}{value}{both}"
        return f"--{option}{value}"

    def bounds_advice(self, first: int | None, last: int) -> str:
        """For a row that may be no record: how to start at `first`, or else to end at `last`."""
        where = "starts below" if first else "ends above"
        bounds = f"{first}:{self.rows.stop or ''}" if first else f"{self.rows.start or ''}:{last}"
        return f" Pass {self.flag('rows', bounds)} if the table {where} this row."

    def note(self, message: str, *, row: int | None = None, column: str | None = None) -> None:
        """Tell the user of a choice that was made for them."""
        self.say(self._locate(message, row, column))

    def fault(
        self, message: str, *, row: int | None = None, column: str | None = None
    ) -> ValueError:
        """An error that says where in the file it lies."""
        return ValueError(self._locate(message, row, column))

    def long_cell(self, *, row: int, column: str | None = None) -> ValueError:
        problem = f"a cell is longer than the limit of {limits.CELL_CHARACTERS:,} characters."
        return self.fault(problem, row=row, column=column)

    def check_width(self, columns: int) -> None:
        if columns > limits.COLUMNS:
            raise self.fault(f"it has {columns:,} columns, and the limit is {limits.COLUMNS:,}.")

    def check_size(self, rows: int, columns: int, size: int = 0) -> None:
        """Refuse a table that is too large to be held in memory. `size` is in bytes."""
        for amount, limit, unit in [
            (rows, limits.HELD_ROWS, "rows"),
            (rows * columns, limits.HELD_CELLS, "cells"),
            (size / 2**20, limits.HELD_BYTES >> 20, "MB, unpacked"),
        ]:
            if amount > limit:
                raise self.fault(
                    f"it has more than {limit:,} {unit}, which is the limit for a table that is "
                    "held in memory. Use a sample of its rows, or fewer columns."
                )

    @contextmanager
    def blame(self, problem: str, advice: str = "") -> Iterator[None]:
        """Report a parser's failure, of whatever class, as the file's. The machine's are not."""
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            # A damaged archive may ask for a seek before the start, which gives EINVAL.
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise OSError(error.errno, error.strerror, error.filename or self.name) from error
            raise self.fault(f"{problem} ({error}). {advice}".strip()) from error

    def _locate(self, message: str, row: int | None, column: str | None) -> str:
        place = [self.name]
        if row is not None:
            place.append(f"row {row}")
        if column is not None:
            place.append(f"column {column!r}")
        return f"{', '.join(place)}: {message}"
