"""The page that says whether a training table can be trusted."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pnml._checks.record import TableCheck
from pnml._report.effects import effects_of
from pnml._report.page import render
from pnml._report.tally import MOST_LISTED_ROWS, Tally, named_rows

_MOST_COLUMNS = 200


class _Suspect(NamedTuple):
    number: int
    name: str
    row: Any


def check_page(
    check: TableCheck, *, source: str, ids: pd.DataFrame, notes: Mapping[str, bool]
) -> str:
    """The HTML. The checked table and its `ids` are indexed by the rows' numbers in their file."""
    results, record = check.left_out.to_frame(), check.held_out
    unfamiliar = (results["verdict"] == "unfamiliar").to_numpy()
    tally = Tally(getattr(check.left_out, "classes", None))
    tally.add(results[unfamiliar], ids[unfamiliar])

    suspects = check.suspects.head(MOST_LISTED_ROWS)
    names = named_rows(ids.loc[suspects.index])[1]

    columns = check.columns
    if len(columns) > _MOST_COLUMNS:
        noted_first = columns.sort_values("note", key=lambda notes: notes == "", kind="stable")
        columns = noted_first.head(_MOST_COLUMNS)

    # What a model without skill leans on is noise.
    skilled = record if record is not None and record.has_skill else None
    return render(
        "check.html",
        findings=check.findings,
        notes=notes,
        source=source,
        check=check,
        record=record,
        estimator=check.estimator,
        error=None if check.task == "classification" else _typical_error(check),
        tally=tally,
        suspects=list(map(_Suspect, suspects.index, names, suspects.itertuples(index=False))),
        columns=list(columns.itertuples()),
        effects=skilled and effects_of(check.estimator, skilled.pos_label),
    )


def _typical_error(check: TableCheck) -> float:
    """The scale to which the listed rows' numbers are rounded."""
    return float(np.sqrt(np.mean((check.left_out.prediction - check.y) ** 2)))
