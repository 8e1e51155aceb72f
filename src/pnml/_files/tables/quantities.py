"""Numbers and dates as people write them.

Each kind has two conventions. A cell is read under both, and is NaN under one that it does not
fit. The cells that fit only one then show what the others mean.
"""

import re
from datetime import UTC
from math import isfinite, nan

import dateutil.parser

CONVENTIONS = {"number": (".", ","), "date": ("day-first", "month-first")}
# A two-digit year is the one from here to 99 years later.
FIRST_SHORT_YEAR = 1940
CURRENCIES = "$€£¥"

Pair = tuple[float, float]
NEITHER = (nan, nan)


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '\u2019]\d{{3}})+"
    digits = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+]?(?:{digits})(?:[eE][-+]?\d+)?")


_POINT, _COMMA = _number_pattern(".", ","), _number_pattern(",", ".")
_WITHOUT_COMMAS = str.maketrans("", "", ", '\u2019")
_WITHOUT_POINTS = str.maketrans(",", ".", ". '\u2019")
# The minus sign, and the full-width minus, point and comma.
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0e\uff0c", "--.,")
_SYMBOL = re.compile(rf" ?[{CURRENCIES}] ?| ?%$")
PLAIN = r"^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$"
GROUPED_BY_POINT = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}($|[eE])"
# An accountant's negative amount, unless it is a standard error or a range left open.
_AMOUNT = rf"[{CURRENCIES}]?\d++[.,][\d.,]++"
MAYBE_NEGATIVE = re.compile(rf"[{CURRENCIES}]? ?\({_AMOUNT}\)|{_AMOUNT}-")
# What a laboratory or a spreadsheet writes where a number should be.
FAILED_NUMBER = re.compile(
    rf"[<>≤≥~]=? ?-?[\d.,]+|#[A-Z/0]+[!?]|###+|[-+]?(?i:inf(inity)?)|{MAYBE_NEGATIVE.pattern}"
)

_YEAR_FIRST = re.compile(r"\d{4}([-/.])(\d\d?)\1\d\d?(?:[ T]\d.*)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(,? \d.*)?")
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAME = re.compile(
    rf"(?:[a-z]+, )?({_DAY}[- /]?{_MONTH}|{_MONTH}[- /]{_DAY}(?!\d))"
    r",?[- /]?(\d{4}|\d\d)(,? \d.*)?",
    re.IGNORECASE,
)
_DURATION = re.compile(
    r"(?:(-?\d{1,9}) (?i:days?),? )?(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
)
# dateutil would take GMT+1 for an hour behind, as POSIX does. People mean an hour ahead.
_ZONE_BEFORE_OFFSET = re.compile(r"(?<=[\d ])[A-Z]{3,4} ?(?=[-+]\d)", re.IGNORECASE)
_LONGEST_DATE = 80


def read_number(text: str) -> Pair:
    """The value with a decimal point, and with a decimal comma. 12% is 0.12."""
    if text[:1].isalpha():  # spares the search of a long text
        return NEITHER
    digits = _SYMBOL.sub("", text, count=1).translate(_PLAIN_SIGNS)
    point = float(digits.translate(_WITHOUT_COMMAS)) if _POINT.fullmatch(digits) else nan
    comma = float(digits.translate(_WITHOUT_POINTS)) if _COMMA.fullmatch(digits) else nan
    if text.endswith("%"):
        point, comma = point / 100, comma / 100
    return (point, comma) if isfinite(point) or isfinite(comma) else NEITHER


def symbol_of(text: str) -> str:
    """The percent or currency sign that a number carries, if any."""
    found = _SYMBOL.search(text)
    return found[0].strip() if found else ""


def read_date(text: str) -> Pair:
    """Seconds since 1970 if the day comes first, and if the month does."""
    if len(text) > _LONGEST_DATE:
        return NEITHER
    if found := _YEAR_FIRST.fullmatch(text):
        # dateutil would take 2024-13-01 for the 13th of January.
        return (_seconds(text),) * 2 if int(found[2]) <= 12 else NEITHER
    if found := _YEAR_LAST.fullmatch(text):
        first, _, second, year, time = found.groups("")
        return (
            _seconds(f"{_full(year)}-{second}-{first}{time}") if int(second) <= 12 else nan,
            _seconds(f"{_full(year)}-{first}-{second}{time}") if int(first) <= 12 else nan,
        )
    if found := _MONTH_NAME.fullmatch(text):
        day_and_month, year, time = found.groups("")
        return (_seconds(f"{re.sub('[-/.]', ' ', day_and_month)} {_full(year)}{time}"),) * 2
    return NEITHER


def read_duration(text: str) -> Pair:
    """The seconds in 36:15 (hours and minutes), 36:15:00 or "1 day, 12:15:00"."""
    if not (found := _DURATION.fullmatch(text)):
        return NEITHER
    days, hours, minutes, seconds = map(float, found.groups("0"))
    return (((days * 24 + hours) * 60 + minutes) * 60 + seconds,) * 2


READERS = {"number": read_number, "date": read_date, "duration": read_duration}


def is_quantity(text: str) -> bool:
    """Whether a cell has the form of a number, a date or a duration, or stands for a number."""
    forms = (_POINT, _YEAR_FIRST, _YEAR_LAST, _MONTH_NAME, _DURATION, FAILED_NUMBER)
    return any(form.fullmatch(text.upper()) for form in forms) or read_number(text) is not NEITHER


def has_short_year(text: str) -> bool:
    found = _YEAR_LAST.fullmatch(text) or _MONTH_NAME.fullmatch(text)
    return found is not None and len(found.groups()[-2]) == 2


def _full(year: str) -> int:
    if len(year) == 4:
        return int(year)
    return FIRST_SHORT_YEAR + (int(year) - FIRST_SHORT_YEAR) % 100


def _seconds(text: str) -> float:
    try:
        moment = dateutil.parser.parse(_ZONE_BEFORE_OFFSET.sub("", text), tzinfos=_offset)
        return float(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        return nan


def _offset(name: str | None, seconds: int | None) -> int | None:
    """Refuse a zone such as EST, which dateutil would read by this computer's settings."""
    if name and seconds is None:
        raise ValueError(f"unknown time zone {name}")
    return seconds
