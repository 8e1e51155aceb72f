"""A table file, and what the user has said about how to read it."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

STANDARD_STREAM = Path("-")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
PARQUET_SUFFIXES = (".parquet", ".pq")
SPELLED = {"\t": "tab", " ": "space"}


@dataclass(frozen=True, kw_only=True)
class Source:
    """One input. Each option settles something that the file may leave open."""

    path: Path
    say: Callable[[str], None]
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

    def flag(self, option: str, value: str = "") -> str:
        """How a message tells the user to set an option for this file."""
        value = value and f" {shlex.quote(value)}"
        if self.role == "second":
            return f"--new-{option}{value} (or --{option}{value} for both files)"
        return f"--{option}{value}"

    def note(self, message: str, *, row: int | None = None, column: str | None = None) -> None:
        """Tell the user of a choice that was made for them."""
        self.say(self._locate(message, row, column))

    def fault(
        self, message: str, *, row: int | None = None, column: str | None = None
    ) -> ValueError:
        """An error that says where in the file it lies."""
        return ValueError(self._locate(message, row, column))

    def _locate(self, message: str, row: int | None, column: str | None) -> str:
        place = [self.name]
        if row is not None:
            place.append(f"row {row}")
        if column is not None:
            place.append(f"column {column!r}")
        return f"{', '.join(place)}: {message}"
