"""How to read new rows for a model: the model's own columns, and how files spell them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from pnml._features.layout import Column

# The name of each column of a model that was fitted on an array. They are matched by position.
UNNAMED = ""


@dataclass(frozen=True, kw_only=True)
class Notation:
    """How the training file wrote one column."""

    as_typed: bool = False  # letter case counts, and only an empty cell is a gap
    convention: str | None = None  # the decimal mark, or the order of day and month
    grouped: bool = False  # its numbers had thousands separators
    symbol: str = ""  # the percent or currency sign that its numbers had


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The columns that a file of new rows must have, and what the training file taught us.

    Kinds and categories belong to the model, which saves them itself. The rest is saved beside it.
    """

    columns: tuple[Column, ...]
    notations: Mapping[str, Notation] = field(default_factory=dict)
    target: str | None = None
    ids: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        columns = [{"name": name, **asdict(notation)} for name, notation in self.notations.items()]
        return {"columns": columns, "target": self.target, "ids": self.ids, "missing": self.missing}

    @classmethod
    def from_json(cls, stored: Any, columns: tuple[Column, ...]) -> Schema:
        """The inverse of `to_json`, for a model's columns. Raises ValueError on anything else.

        Some files also repeat each column's kind and categories. Those are not read.
        """
        keys = [key.name for key in fields(Notation)]
        try:
            notations = {
                column["name"]: Notation(**{key: column[key] for key in keys})
                for column in stored["columns"]
            }
            target, ids, missing = stored["target"], tuple(stored["ids"]), tuple(stored["missing"])
        except (KeyError, TypeError) as error:
            raise ValueError(f"its record of the columns is damaged ({error!r})") from error
        texts = [*ids, *missing, target or ""]
        for name, notation in notations.items():
            texts += [name, notation.symbol, notation.convention or ""]
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("its record of the columns is damaged")
        return cls(columns=columns, notations=notations, target=target, ids=ids, missing=missing)
