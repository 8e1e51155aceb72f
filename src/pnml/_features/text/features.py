"""A text column's part of the kernel: the products of a few vectors of each text."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from pnml._core.arrays import FloatArray, IntArray
from pnml._features.layout import Cells
from pnml._features.text.scores import TermScores
from pnml._features.text.terms import Terms

_SAMPLED_TEXTS = 50_000


class TextVectors(NamedTuple):
    """One kind of vector for some texts. `squares` also count what no training text shares."""

    values: sparse.csr_array
    squares: FloatArray


@dataclass(frozen=True, kw_only=True, eq=False)
class TextFeatures:
    """Words, pairs of words, and perhaps an encoder's vectors and `scores`.

    Each kind of vector has a mean squared length of about 1, and gets an amplitude of its own.
    `place` is the column's in `Cells.amounts`. The encoder's vectors lose `centre` and `scale`.
    """

    place: int
    words: Terms
    pairs: Terms
    centre: FloatArray
    scale: float
    scores: TermScores | None = None

    @classmethod
    def fit(cls, cells: Cells, place: int) -> Self:
        text = cells.text_at(place)
        filled = np.flatnonzero(text.strings != "")
        some = text.take(filled[:: max(len(filled) // _SAMPLED_TEXTS, 1)])
        vectors = some.vectors.astype(np.float64) if len(filled) else text.vectors
        return cls(
            place=place,
            words=Terms.fit(some.strings, 1),
            pairs=Terms.fit(some.strings, 2),
            centre=vectors.mean(axis=0),
            scale=float(np.sqrt(vectors.var(axis=0).sum())) or 1.0,
        )

    def with_scores(self, cells: Cells, targets: FloatArray, groups: IntArray) -> Self:
        if not len(self.words.hashes):
            return self
        terms, keys = _all_terms(self.of(cells)), np.nan_to_num(cells.amounts[:, self.place])
        return replace(self, scores=TermScores.fit(terms, keys, targets, groups))

    def of(self, cells: Cells) -> list[TextVectors]:
        text = cells.text_at(self.place)
        found = [TextVectors(*terms.of(text.strings)) for terms in (self.words, self.pairs)]
        dense = []
        if len(self.centre):
            dense.append((text.vectors - self.centre) / self.scale * (text.strings != "")[:, None])
        if self.scores is not None:
            keys = np.nan_to_num(cells.amounts[:, self.place])
            dense.append(self.scores.of(_all_terms(found), keys))
        return found + [TextVectors(sparse.csr_array(v), (v * v).sum(axis=1)) for v in dense]

    @property
    def widths(self) -> list[int]:
        """The number of columns of each kind of vector."""
        dense = [len(self.centre), 0 if self.scores is None else len(self.scores.centre)]
        return [len(self.words.hashes), len(self.pairs.hashes), *filter(None, dense)]

    def state(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in _PARTS}
        return vars(self) | {name: part and part._asdict() for name, part in parts.items()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        parts = {name: state[name] and kind(**state[name]) for name, kind in _PARTS.items()}
        return cls(**state | parts)


_PARTS: dict[str, Any] = {"words": Terms, "pairs": Terms, "scores": TermScores}


def _all_terms(vectors: list[TextVectors]) -> sparse.csr_array:
    return sparse.hstack([kind.values for kind in vectors[:2]], format="csr")
