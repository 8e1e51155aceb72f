"""TF-IDF of a text's words, or of its pairs of neighbouring words."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray
from pnml._features.text.reading import UNSPACED

# A mark of punctuation is a word too: it says much about a text's tone.
_TOKEN = rf"[^\W{UNSPACED}]+|\S"
_MOST_TERMS, _MOST_CHARACTERS = 300_000, 20_000
_N_HASHES = 2**31 - 1  # so many that two terms hardly ever share one


class Terms(NamedTuple):
    """The terms of the training texts as sorted `hashes`, each with its inverse frequency.

    A term is `n_words` matches of `pattern` in the first `most_characters` of a text.
    """

    pattern: str
    n_words: int
    most_characters: int
    hashes: IntArray
    weights: FloatArray
    unseen_weight: float

    @classmethod
    def fit(cls, texts: LabelArray, n_words: int) -> Self:
        empty = cls(_TOKEN, n_words, _MOST_CHARACTERS, np.empty(0, np.intp), np.empty(0), 0.0)
        hashes, n_texts = np.unique(empty._counts(texts).indices, return_counts=True)
        kept = np.sort(np.argsort(-n_texts, kind="stable")[:_MOST_TERMS])
        weights = 1 + np.log((1 + len(texts)) / (1 + np.r_[n_texts[kept], 1]))
        return empty._replace(
            hashes=hashes[kept], weights=weights[:-1], unseen_weight=float(weights[-1])
        )

    def of(self, texts: LabelArray) -> tuple[sparse.csr_array, FloatArray]:
        """Each text's vector, and its squared length with the terms that training never showed.

        That length is 1 unless there are no terms. A training text's rare terms take their share
        of its length, so a new text's unseen terms must too, or its scores would be too bold.
        """
        counts = self._counts(texts)
        places, is_known = lookup(self.hashes, counts.indices)
        weights = np.append(self.weights, self.unseen_weight)[np.where(is_known, places, -1)]
        values = (1 + np.log(counts.data)) * weights
        rows = np.repeat(np.arange(len(texts)), np.diff(counts.indptr))
        lengths = np.sqrt(np.bincount(rows, values**2, len(texts)))
        known = (values / lengths[rows])[is_known], (rows[is_known], places[is_known])
        return sparse.csr_array(known, shape=(len(texts), len(self.hashes))), 1.0 * (lengths > 0)

    def _counts(self, texts: LabelArray) -> sparse.csr_array:
        if not len(texts):
            return sparse.csr_array((0, _N_HASHES))
        hasher = HashingVectorizer(
            token_pattern=self.pattern,
            ngram_range=(self.n_words, self.n_words),
            n_features=_N_HASHES,
            alternate_sign=False,
            norm=None,
        )
        shortened = (text[: self.most_characters].encode(errors="replace") for text in texts)
        return sparse.csr_array(hasher.transform(shortened))


def lookup(
    keys: FloatArray | IntArray, wanted: FloatArray | IntArray
) -> tuple[IntArray, BoolArray]:
    """Where each wanted value is among the sorted keys, and whether it is there at all."""
    if not len(keys):
        return np.zeros(len(wanted), dtype=np.intp), np.zeros(len(wanted), dtype=bool)
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return places, keys[places] == wanted
