"""Values that are no measurements: codes for a gap, such as 99 or -9, and wild slips."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from pnml._checks.finding import Finding
from pnml._checks.wording import listed, quoted
from pnml._core.arrays import FloatArray, IntArray
from pnml._features.cells import Kind, as_text, range_text
from pnml._tables.rows import TrainingRows

# What surveys and instruments write for "no answer", "refused" or "not measured".
_CODE = re.compile(r"-?(9+[5-9]|7{2,}|8{2,}|9+\.9+)|[789]|-[1-9]")
_MOST_CODES = 4
# Codes lie beyond the other values by this many of the steps that those take near that end.
_STEPS = 3
# A value is wild if it lies this many times the range of the others beyond them.
_WILD_RANGES, _FEWEST_OTHERS = 5, 10


def code_findings(rows: TrainingRows, target: Any) -> Iterator[Finding]:
    columns: list[tuple[Any, Kind, FloatArray]] = [
        (column.name, column.kind, cells)
        for column, cells in zip(rows.layout.numeric, rows.cells.amounts.T, strict=True)
        if column.kind != "text"
    ]
    n_columns = len(columns)
    if rows.classes is None:
        columns.append((target, "number", rows.targets))
    coded: list[str] = []
    wild: list[str] = []
    for place, (name, kind, cells) in enumerate(columns):
        is_filled = ~np.isnan(cells)
        values, positions = np.unique(cells[is_filled], return_inverse=True)
        counts = np.bincount(positions, rows.counts[is_filled]).astype(np.intp)
        is_code = np.zeros(len(values), dtype=bool)
        if kind == "number":
            is_code[: _n_codes(values, counts)] = True
            kept = np.flatnonzero(~is_code)[::-1]
            is_code[kept[: _n_codes(values[kept], counts[kept])]] = True
        if is_code.any():
            usual = range_text(values[~is_code][0], values[~is_code][-1], kind)
            n_rows = int(counts[is_code].sum())
            coded.append(
                f"{quoted(name)} has {' or '.join(as_text(values[is_code], kind))} in "
                f"{n_rows:,} row{'s' * (n_rows > 1)} beside {usual}"
            )
        elif place < n_columns:  # a wild target is among the suspect rows
            wild += _wild(name, values, kind)
    if coded:
        yield Finding(
            "warning",
            "codes for gaps",
            f"Values that look like codes for a gap: {listed(coded)}. They were taken as real "
            "amounts. If they mean no answer, make them gaps with --missing COLUMN=VALUE.",
        )
    if wild:
        yield Finding(
            "warning",
            "wild values",
            f"Wild values: {listed(wild)}. Such a value makes errors of its size look familiar. "
            "If it is a slip or a code for a gap, correct it.",
        )


def _n_codes(values: FloatArray, counts: IntArray) -> int:
    """How many of the first distinct values are codes. The values run inwards from one end."""
    for size in range(min(_MOST_CODES, len(values) - 2), 0, -1):
        codes, rest, n_rows = values[:size], values[size:], counts[:size].sum()
        if 2 * n_rows > counts.sum():
            continue
        steps = np.abs(np.diff(rest[:6]))
        gap, span = abs(rest[0] - codes[-1]), np.ptp(rest)
        is_apart, recurs = gap >= _STEPS * steps.max(), n_rows >= max(3, 0.005 * counts.sum())
        if all(_CODE.fullmatch(f"{code:.15g}") for code in codes):
            is_far = gap >= span and (np.abs(codes).min() >= 9 or recurs)
            # In a column that is otherwise never negative, the sign alone sets a code apart.
            has_odd_sign = codes.max() < 0 <= rest.min() and (
                codes.max() <= -7 or (size == 1 and recurs and len(rest) >= _FEWEST_OTHERS)
            )
            is_spike = (
                is_apart and recurs and counts[:size].max() >= 3 * np.median(counts[size:][:5])
            )
            if (is_apart and (is_far or (recurs and gap >= span / 2))) or has_odd_sign or is_spike:
                return size
        # So is a zero where no measurement comes near zero, as for a blood pressure.
        is_zero = size == 1 and codes[0] == 0 and len(rest) >= 2 * _FEWEST_OTHERS
        if is_zero and is_apart and recurs and gap >= span / 5 and 5 * n_rows <= counts.sum():
            return size
    return 0


def _wild(name: Any, values: FloatArray, kind: Kind) -> Iterator[str]:
    for inwards in values, values[::-1]:
        for size in range(1, _MOST_CODES):
            ends, rest = np.sort(inwards[:size]), np.sort(inwards[size:])
            # A full run of whole numbers is a scale, whose range is known however short it is.
            is_scale = len(rest) >= 3 and (np.diff(rest) == 1).all()
            if len(rest) < _FEWEST_OTHERS and not is_scale:
                break
            if abs(inwards[size] - inwards[size - 1]) > _WILD_RANGES * np.ptp(rest):
                usual = range_text(rest[0], rest[-1], kind)
                yield f"{quoted(name)} has {' and '.join(as_text(ends, kind))} beside {usual}"
                break
