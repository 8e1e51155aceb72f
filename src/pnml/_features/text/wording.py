"""How unlike the training texts a text is worded, judged by its runs of a few characters."""

from typing import NamedTuple, Self

import numpy as np

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.layout import Cells
from pnml._features.text.terms import lookup

_LONGEST_RUN, _MOST_CHARACTERS, _SAMPLED_TEXTS = 4, 2000, 5000
_TEXTS_AT_ONCE = 1000
_HASH_BITS, _MULTIPLIER = 32, 0x9E3779B97F4A7C15


class Wording(NamedTuple):
    """A text's oddness is the mean over its runs of minus the log of the share of training texts
    that have the run. Gibberish and another language are made of runs that few of them have.

    `runs` are sorted hashes, each found in `n_texts` of the texts with these `fingerprints`.
    No text is less odd than `floor`, since being very ordinary is no fault.
    """

    place: int
    longest_run: int
    most_characters: int
    runs: IntArray
    n_texts: IntArray
    fingerprints: FloatArray
    floor: float = 0.0

    @classmethod
    def fit(cls, cells: Cells, place: int) -> Self:
        filled = np.flatnonzero(~np.isnan(cells.amounts[:, place]))
        keys, first = np.unique(cells.amounts[filled, place], return_index=True)
        step = -(-len(keys) // _SAMPLED_TEXTS) or 1
        some = cells.take(filled[first[::step]])
        rows, runs = _runs(some.text_at(place).strings, _LONGEST_RUN, _MOST_CHARACTERS)
        once_a_text = np.unique((rows << _HASH_BITS) + runs) % 2**_HASH_BITS
        counted = np.unique(once_a_text, return_counts=True)
        wording = cls(place, _LONGEST_RUN, _MOST_CHARACTERS, *counted, keys[::step])
        return wording._replace(floor=float(np.median(wording.of(some)))) if len(keys) else wording

    def of(self, cells: Cells) -> FloatArray:
        """NaN for a gap. A training text is judged by the others, as if it were new."""
        texts, keys = cells.text_at(self.place).strings, cells.amounts[:, self.place]
        is_known, oddness = lookup(self.fingerprints, keys)[1], np.empty(len(texts))
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = slice(start, start + _TEXTS_AT_ONCE)
            rows, runs = _runs(texts[part], self.longest_run, self.most_characters)
            places, is_seen = lookup(self.runs, runs)
            n_texts = np.append(self.n_texts, 0)[np.where(is_seen, places, -1)]
            others = (n_texts - is_known[part][rows]).clip(0)
            surprise = np.log((len(self.fingerprints) + 1) / (others + 0.5))
            oddness[part] = np.bincount(rows, surprise) / np.bincount(rows)
        return np.where(np.isnan(keys), np.nan, np.maximum(oddness, self.floor))


def wordings_of(cells: Cells) -> list[Wording]:
    return [Wording.fit(cells, text.place) for text in cells.texts]


def with_oddness(cells: Cells, wordings: list[Wording]) -> Cells:
    """The cells without their texts, each of whose amounts is now its oddness."""
    if not wordings:
        return cells
    amounts = cells.amounts.copy()
    for wording in wordings:
        amounts[:, wording.place] = wording.of(cells)
    return Cells(amounts, cells.codes)


def _runs(texts: LabelArray, longest: int, most_characters: int) -> tuple[IntArray, IntArray]:
    """The text and the hash of every run of 2 to `longest` characters."""
    padded = [f" {' '.join(text[:most_characters].lower().split())} " for text in texts]
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in padded])
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), np.uint32)
    hashes, rows, runs = codes.astype(np.uint64) * np.uint64(_MULTIPLIER), [], []
    for extra in range(1, longest):
        hashes = ((hashes[:-1] >> np.uint64(7)) + codes[extra:]) * np.uint64(_MULTIPLIER)
        is_whole = owners[:-extra] == owners[extra:]
        rows.append(owners[extra:][is_whole])
        runs.append((hashes[is_whole] >> np.uint64(64 - _HASH_BITS)).astype(np.int64))
    return np.concatenate(rows), np.concatenate(runs)
