"""Comparing output that a page shows with what a command really prints."""

import re

_TOKEN = re.compile(r"(?P<figure>(?<![\w.])-?\d[\d,]*(?:\.(?P<decimals>\d+))?(?P<percent>%)?)|\w+")


def shows(printed, line):
    """Whether `printed` has the words and figures of `line`, however the terminal wraps them."""
    real, shown = list(_TOKEN.finditer(printed)), list(_TOKEN.finditer(line))
    starts = range(len(real) - len(shown) + 1)
    return any(all(map(_agree, shown, real[start : start + len(shown)])) for start in starts)


def _agree(shown, real):
    """Another machine's rounding may move a figure by 2%, or one in its last digit if rounded."""
    if not (shown["figure"] and real["figure"] and shown["percent"] == real["percent"]):
        return shown[0] == real[0]
    stated, value = (float(each[0].rstrip("%").replace(",", "")) for each in (shown, real))
    is_rounded = shown["decimals"] or shown["percent"]
    last_digit = 10.0 ** -len(shown["decimals"] or "") if is_rounded else 0
    return abs(stated - value) <= max(0.02 * abs(stated), 1.001 * last_digit)
