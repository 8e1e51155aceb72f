"""Numbers as a reader wants them."""

import math

from pnml._checks.wording import percent, written
from pnml._files.words import counted

_NOTHING = "\N{EN DASH}"


def count(number: int, noun: str = "") -> str:
    """Such as "1,200", "1 row" or "3 rows"."""
    return counted(number, noun) if noun else f"{number:,}"


def share(value: float) -> str:
    return _NOTHING if math.isnan(value) else percent(value)


def probability(value: float) -> str:
    """A model's probability, which only rounding makes certain."""
    return share(min(max(value, 0.001), 0.999))


def measure(value: float, metric: str) -> str:
    """A measure with the digits that it has in the findings."""
    return _NOTHING if math.isnan(value) else written(metric, value)


def rows_of_evidence(rows: float) -> str:
    """To two digits, which is all that evidence can claim."""
    if math.isnan(rows):
        return _NOTHING
    return "<1" if rows < 1 else ">1,000,000" if rows > 1e6 else f"{float(f'{rows:.2g}'):,.0f}"


def factor(log_odds: float) -> str:
    """What a part in log-odds does to the odds, such as "x3" or "/2.5" with the proper signs."""
    size = math.exp(min(abs(log_odds), 30))
    sign = "\N{DIVISION SIGN}" if log_odds < 0 and size >= 1.05 else "\N{MULTIPLICATION SIGN}"
    return f"{sign}{float(f'{size:.2g}'):,g}"


def exact(*values: float) -> str:
    """Numbers for a script to sort by and to write out, apart by spaces."""
    return " ".join(f"{value:.12g}" for value in values)


def quantity(value: float, scale: float | None = None) -> str:
    """`value` to the third digit of `scale`, its uncertainty; by default to its own third digit."""
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "-∞"}.get(value, _NOTHING)
    if scale is None or not 0 < scale < math.inf:
        scale = abs(value) / (1 if scale is None else 1e3) or 100.0
    decimals = 2 - math.floor(math.log10(scale))
    if decimals > 7 or abs(value) >= 1e12:
        digits = math.log10(max(abs(value) / scale, 1.0))
        return f"{value:.{3 + min(int(digits), 12)}g}"
    return f"{value:z,.{max(decimals, 0)}f}"
