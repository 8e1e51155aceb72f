"""Which columns hold free text, and their cells as strings."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray, LabelArray

# Thai, kana and Chinese characters, which are written without spaces.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{UNSPACED}]{{1,3}}|[^\W\d_{UNSPACED}]+")
# Text has this many different values, and either this share of its rows or too many for categories.
_FEWEST_DISTINCT, _DISTINCT_SHARE, _MOST_CATEGORIES = 10, 0.3, 100
# With this many words a value is a sentence. With fewer it may be a name or an address.
_SENTENCE, _PHRASE = 8, 3
_SAMPLED = 300


class Text(NamedTuple):
    """One column's cells, with "" for a gap. `place` is its column in `Cells.amounts`.

    `vectors` are a sentence encoder's, and have no columns without one.
    """

    place: int
    strings: LabelArray
    vectors: FloatArray

    def take(self, rows: Any) -> "Text":
        return Text(self.place, self.strings[rows], self.vectors[rows])


def is_text(column: pd.Series) -> bool:
    """Whether a column of categories holds varied sentences, or phrases mostly in lower case."""
    filled = column.dropna()
    distinct = [value for value in filled.unique() if isinstance(value, str)]
    if len(distinct) < max(_FEWEST_DISTINCT, min(_DISTINCT_SHARE * len(filled), _MOST_CATEGORIES)):
        return False
    sample = sorted(distinct)[:: -(-len(distinct) // _SAMPLED)]
    # Codes and paths have letters between their digits and marks too, but few spaces.
    n_words = [min(len(_WORD.findall(value)), _n_pieces(value)) for value in sample]
    words = [word for value in sample for word in _WORD.findall(value[:500])]
    in_lower_case = sum(not word[0].isupper() for word in words) > len(words) / 2
    return bool(np.mean(n_words) >= (_PHRASE if in_lower_case else _SENTENCE))


def strings(column: pd.Series) -> LabelArray:
    found = np.empty(len(column), dtype=object)
    found[:] = [str(value).strip() for value in column.astype(object).where(column.notna(), "")]
    return found


def fingerprints(texts: LabelArray) -> FloatArray:
    """What stands for a text among the amounts: its length, and a fraction that tells it from
    other texts of that length. A gap is NaN."""
    lengths = np.array([len(text) for text in texts], dtype=np.float64)
    encoded = np.array([text.encode(errors="replace") for text in texts], dtype=object)
    fractions = (pd.util.hash_array(encoded, categorize=False) >> 28) / 2.0**37
    return np.where(lengths > 0, lengths + fractions, np.nan)


def _n_pieces(value: str) -> int:
    return len(value.split()) + len(re.findall(f"[{UNSPACED}]{{3}}", value))
