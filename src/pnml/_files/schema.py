"""What the training file taught us about its columns. It is saved with the model."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Literal

Kind = Literal["number", "date", "text"]
# The name of each column of a model that was fitted on an array. They are matched by position.
UNNAMED = ""


@dataclass(frozen=True, kw_only=True)
class Column:
    """How to read one column of a later file."""

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()  # the spelling that each category has in the model
    as_typed: bool = False  # letter case counts, and only an empty cell is a gap
    convention: str | None = None  # the decimal mark, or the order of day and month
    grouped: bool = False  # its numbers had thousands separators
    symbol: str = ""  # the percent or currency sign that its numbers had


@dataclass(frozen=True, kw_only=True)
class Schema:
    """How to read new rows for a model."""

    columns: tuple[Column, ...]
    target: str | None = None
    ids: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Any) -> Schema:
        """The inverse of `to_json`. Raises ValueError on anything else."""
        try:
            columns = tuple(
                Column(**{**column, "categories": tuple(column["categories"])})
                for column in stored["columns"]
            )
            ids, missing = tuple(stored["ids"]), tuple(stored["missing"])
            schema = cls(columns=columns, target=stored["target"], ids=ids, missing=missing)
        except (KeyError, TypeError) as error:
            raise ValueError(f"its record of the columns is damaged ({error!r})") from error
        texts = [*ids, *missing, schema.target or ""]
        for column in columns:
            texts += [column.name, column.symbol, column.convention or "", *column.categories]
        known = all(column.kind in ("number", "date", "text") for column in columns)
        if not (columns and known and all(isinstance(text, str) for text in texts)):
            raise ValueError("its record of the columns is damaged")
        return schema
