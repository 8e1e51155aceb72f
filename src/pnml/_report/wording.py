"""Numbers as a reader wants them."""

import math

from pnml._files.words import counted


def count(number: int, noun: str = "") -> str:
    """Such as "1,200", "1 row" or "3 rows"."""
    return counted(number, noun) if noun else f"{number:,}"


def percent(share: float) -> str:
    """A whole percentage that never rounds to never or to always."""
    if math.isnan(share):
        return "\N{EN DASH}"
    if 0 < share < 0.005 or 0.995 <= share < 1:
        return "<1%" if share < 0.5 else ">99%"
    return f"{share:.0%}"


def level(share: float) -> str:
    """A percentage that the user chose, such as "97.5%"."""
    return f"{100 * share:.10g}%"


def quantity(value: float, scale: float | None = None) -> str:
    """`value` to the third digit of `scale`, its uncertainty; by default to its own third digit."""
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "-∞"}.get(value, "\N{EN DASH}")
    if scale is None or not 0 < scale < math.inf:
        scale = abs(value) / (1 if scale is None else 1e3) or 100.0
    decimals = 2 - math.floor(math.log10(scale))
    if decimals > 7 or abs(value) >= 1e12:
        digits = math.log10(max(abs(value) / scale, 1.0))
        return f"{value:.{3 + min(int(digits), 12)}g}"
    return f"{value:z,.{max(decimals, 0)}f}"
