"""When two spellings are the same word, and how words appear in messages."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

GAPS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "missing", "?", "."}
    | {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
# "None" is an answer to "complications?", but not to "age?".
GAPS_AMONG_QUANTITIES = GAPS | {"none", "nil", "unknown"}

_INVISIBLE = re.compile("[\x00\u200b\u200e\u200f\ufeff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}")


def tidy(text: str) -> str:
    """The text as it looks on a screen: no stray spaces, and one form for each accent."""
    if text.isascii() and text.isprintable() and "  " not in text:  # the same, several times faster
        return text.strip()
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def fold(text: str) -> str:
    """What the spellings of one header or category have in common."""
    folded = unicodedata.normalize("NFKC", tidy(text)).casefold().replace("\u2019", "'")
    whole = _WHOLE_NUMBER.fullmatch(folded)
    return whole[1] if whole else folded


def escaped(text: str) -> str:
    """The text with nothing in it that a terminal would obey, except tabs and line breaks."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def quote(text: str) -> str:
    """A cell as a message shows it."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listing(items: Iterable[object], *, most: int = 6) -> str:
    """The first few items, and how many more there are."""
    shown = [quote(item) if isinstance(item, str) else str(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the nearest of `names`, or else lists them."""
    spellings = {fold(other): other for other in names if 0 < len(other) <= 200}
    nearest = difflib.get_close_matches(fold(name), spellings, n=1)
    if nearest:
        return f"Did you mean {quote(spellings[nearest[0]])}?"
    return f"It has {listing(spellings.values(), most=12)}." if spellings else ""
