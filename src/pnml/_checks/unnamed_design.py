"""Signs of groups or of an order in time that the model was not told about."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from pnml._checks.finding import Finding
from pnml._checks.wording import percent, quoted
from pnml._tables.record import FittedTable
from pnml._tables.rows import TrainingRows

# A row is in a clump if, among its nearest rows, one is this many times as far as the one before.
_JUMP, _NEAREST = 1.7, 20
# Independent rows seldom have such a jump, unless their columns are all tied to one another.
_CLUMPED_SHARE = 0.75
_FEWEST_ROWS, _FEWEST_COLUMNS, _FEWEST_VALUES = 40, 3, 10
_MOST_TRIED = 300


def unnamed_design(table: FittedTable, is_time_named: bool) -> Iterator[Finding]:
    """`is_time_named` is whether another finding already points to the time."""
    rows, design = table.training, table.design
    if design.group is None and (share := _clumped_share(rows)) >= _CLUMPED_SHARE:
        yield Finding(
            "warning",
            "groups",
            f"{percent(share)} of the rows have near twins, as repeated measurements of one "
            "subject do. If that is what they are, the scores are too good for new subjects: name "
            "the subject's column with --group.",
        )
    dates = [column.name for column in rows.layout.numeric if column.kind == "date"]
    if dates and design.time is None and not is_time_named:
        yield Finding(
            "note",
            "time",
            f"Rows were held out whatever their {quoted(dates[0])}. If you will predict later rows "
            "from earlier ones, test that with --time.",
        )


def _clumped_share(rows: TrainingRows) -> float:
    """Only columns of many values count, since categories put any rows into clumps."""
    measured = [
        column
        for column in rows.cells.amounts.T
        if len(np.unique(column[~np.isnan(column)])) > _FEWEST_VALUES
    ]
    if len(measured) < _FEWEST_COLUMNS:
        return 0.0
    ranks = rankdata(measured, axis=1, nan_policy="omit").T
    points = np.nan_to_num(ranks / np.nanmax(ranks, axis=0), nan=0.5)
    if len(points) < _FEWEST_ROWS:
        return 0.0
    search = NearestNeighbors(n_neighbors=_NEAREST + 1, algorithm="brute").fit(points)
    distances = search.kneighbors(points[:_MOST_TRIED])[0][:, 1:]
    # No distance counts as less than one rank, so that rounding makes no jump.
    distances = np.maximum(distances, 1 / len(points))
    return float(np.mean((distances[:, 1:] > _JUMP * distances[:, :-1]).any(axis=1)))
