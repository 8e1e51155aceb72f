"""Dates and counters, whose values in new rows lie beyond all those of training."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._tables.rows import TrainingRows

_YEAR = 365.25
# A date is a mistake if it is later than training by ten years and ten times the training period.
_LATEST = 10
# A column that may be a sorted measurement is trusted for this many training ranges more.
_LATEST_IF_UNSURE = 3
_FEWEST_ROWS, _FEWEST_VALUES = 20, 10
# "Time" alone names a clock, but "reaction time" is a measurement.
_COUNTER_NAME = re.compile(
    r"^(t|time|day|week|month|quarter|period|step|run|order|number)s?$|\b(id|no|nr|date)$"
    r"|\b(timestamp|epoch|seq|sequence|serial|counter|cum|cumulative|so far|odometer)\b"
    r"|\b(invoice|order|ticket|batch|row|record) (num|number|index)$"
)


@dataclass(frozen=True, eq=False)
class Growth:
    """What is done with the numeric columns that grow.

    Those in `ignored` never count. In the others, a value above `last` and up to `horizon` is
    merely later, and is taken as unknown. `notes` says so in words, by column. `noticed` names
    those that were found to grow, where the user may not expect it. `long_ago` marks the other
    dates and years that span over a decade. Like a year of birth, these tend to describe the row,
    and not when it was recorded.
    """

    ignored: BoolArray
    last: FloatArray
    horizon: FloatArray
    notes: dict[str, str]
    noticed: list[str]
    long_ago: BoolArray

    @classmethod
    def of(cls, training: TrainingRows) -> Self:
        columns, amounts = training.layout.numeric, training.cells.amounts
        order, time, is_alone = training.order, training.time, len(training.layout.used) == 1
        first, last = np.fmin.reduce(amounts), np.fmax.reduce(amounts)
        ignored, horizon, notes = np.zeros(len(columns), dtype=bool), last.copy(), {}
        clocks = [p for p, c in enumerate(columns) if c.kind == "date" or c.name == time]
        rises = _rises(amounts, order)
        with_clock = np.zeros(len(columns), dtype=bool)
        for place in clocks:
            found = _rises(amounts, np.argsort(amounts[:, place]), amounts[:, place])
            with_clock |= found & (np.arange(len(columns)) != place)

        for place, (_, name, kind, *_) in enumerate(columns):
            span = last[place] - first[place]
            if name == time:
                ignored[place], note = True, "is the time column, so it makes no row unfamiliar"
            elif kind == "date":
                horizon[place] += _LATEST * max(span, _YEAR)
                note = "holds dates, so a later one makes no row unfamiliar"
            elif 1800 < first[place] <= last[place] < 2200 and _holds_years(name):
                horizon[place] += _LATEST * max(span, 1)
                note = "holds years, so a later one makes no row unfamiliar"
            elif with_clock[place] or (rises[place] and _COUNTER_NAME.search(_words(name))):
                ignored[place], note = True, "only grows, so it makes no row unfamiliar"
            elif rises[place] and not is_alone and _climbs_evenly(amounts[order, place]):
                horizon[place] += _LATEST_IF_UNSURE * span
                note = (
                    f"only grows from row to row, so values up to {horizon[place]:.6g} make no row "
                    "unfamiliar. If the table is merely sorted by it, shuffle the rows"
                )
            else:
                continue
            notes[name] = f"Column {name!r} {note}."
        grew = {columns[place].name for place in np.flatnonzero(rises | with_clock)} - {time}
        decade = np.array([10 * (_YEAR if column.kind == "date" else 1) for column in columns])
        long_ago = (horizon > last) & (last - first > decade) & ~(rises | with_clock)
        noticed = [name for name in notes if name in grew]
        return cls(ignored, last, horizon, notes, noticed, long_ago)

    def counted(self, cells: Cells) -> Cells:
        """The cells with a constant in place of each ignored column."""
        if not self.ignored.any():
            return cells
        return cells._replace(amounts=np.where(self.ignored, 0.0, cells.amounts))

    def is_later(self, cells: Cells) -> BoolArray:
        """Which cells are merely later than training, of shape (rows, columns of `cells`)."""
        later = (cells.amounts > self.last) & (cells.amounts <= self.horizon)
        return np.hstack([later, np.zeros(cells.codes.shape, dtype=bool)])


def _rises(amounts: FloatArray, order: IntArray, clock: FloatArray | None = None) -> BoolArray:
    """Which columns take many values and never fall, as the rows go by in `order`.

    Rows at one moment of the `clock` may come in any order.
    """
    starts = np.arange(len(order))
    if clock is not None:
        order = order[~np.isnan(clock[order])]
        starts = np.flatnonzero(np.diff(clock[order], prepend=-np.inf))
    rises = np.zeros(amounts.shape[1], dtype=bool)
    if len(order) < _FEWEST_ROWS or len(starts) < _FEWEST_VALUES:
        return rises
    # A few rows rule out nearly every column, and spare a pass over a long table.
    glimpse = amounts[order[starts[:: max(len(starts) // 50, 1)]]]
    places = np.flatnonzero(~(np.diff(glimpse, axis=0) < 0).any(axis=0))
    values = amounts[np.ix_(order, places)]
    lows, highs = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    before = np.fmax.accumulate(highs)[:-1]
    n_values = 1 + (highs[1:] > before).sum(axis=0)
    rises[places] = ~(lows[1:] < before).any(axis=0) & (n_values >= _FEWEST_VALUES)
    return rises


def _climbs_evenly(values: FloatArray) -> bool:
    """Whether the values keep to a line as a sum of random steps does. A sorted bell does not."""
    known = values[~np.isnan(values)]
    shares = (known - known[0]) / (known[-1] - known[0])
    return bool(np.corrcoef(shares, np.arange(len(known)))[0, 1] >= 0.996 - 0.6 / len(known))


def _holds_years(name: str) -> bool:
    return bool(re.search(r"\b(years?|yr|season)\b", _words(name)))


def _words(name: str) -> str:
    """Such as "invoice no" for InvoiceNo or invoice_no."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", name).strip().lower()
