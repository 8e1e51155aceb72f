"""A user's sentence encoder, and the vectors that it gave the training texts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from os import PathLike, fspath
from typing import Any, Self

import numpy as np

from pnml._core.arrays import FloatArray, LabelArray

_CHECKED_TEXTS = 3
# Another device, or half precision, moves a vector by less than this share of its length.
_SAME_VECTOR = 0.02


@dataclass(frozen=True, eq=False)
class SentenceVectors:
    """`known` spares the training texts a second encoding. A saved model has no `encoder`."""

    encoder: Any
    known: dict[str, FloatArray]

    @classmethod
    def fit(cls, encoder: Any, texts: LabelArray) -> Self:
        distinct = sorted(set(texts) - {""})
        return cls(encoder, dict(zip(distinct, _encoded(encoder, distinct), strict=True)))

    def of(self, texts: LabelArray) -> FloatArray:
        """A gap gets zeros."""
        gap = np.zeros_like(next(iter(self.known.values())))
        found = {"": gap}
        if new := sorted({text for text in texts if text and text not in self.known}):
            if self.encoder is None:
                raise ValueError(
                    "This model was fitted with a sentence encoder, which a saved file does not "
                    "hold. Give it back, as in pnml.load(path).set_params(encoder=...), or with "
                    "--encoder on the command line."
                )
            found |= zip(new, _encoded(self.encoder, new), strict=True)
        vectors = [found[text] if text in found else self.known[text] for text in texts]
        return np.array(vectors, dtype=np.float32).reshape(len(texts), len(gap))

    def given_back(self, encoder: Any) -> Self:
        """The same vectors with their encoder, which must still give them."""
        if encoder is not None:
            texts = list(self.known)[:: -(-len(self.known) // _CHECKED_TEXTS)]
            before, now = np.array([self.known[text] for text in texts]), _encoded(encoder, texts)
            limit = _SAME_VECTOR * np.linalg.norm(before)
            if now.shape != before.shape or np.linalg.norm(now - before) > limit:
                raise ValueError(
                    "This encoder gives the training texts other vectors than the one that the "
                    "model was fitted with. Give that one, or fit again."
                )
        return type(self)(encoder, self.known)

    def state(self) -> FloatArray:
        """The vectors of the distinct training texts, in the order of the sorted texts."""
        return np.array(list(self.known.values()))

    @classmethod
    def from_state(cls, vectors: FloatArray, texts: LabelArray) -> Self:
        return cls(None, dict(zip(sorted(set(texts) - {""}), vectors, strict=True)))


def _encoded(encoder: Any, texts: list[str]) -> FloatArray:
    output = _function(encoder)(texts)
    vectors = np.asarray(output.detach().cpu() if hasattr(output, "detach") else output, np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.shape[1]:
        raise ValueError(
            f"The encoder must give one vector for each text, but for {len(texts):,} texts it gave "
            f"an array of shape {vectors.shape}."
        )
    if not np.isfinite(vectors).all():
        culprit = texts[int(np.isfinite(vectors).all(axis=1).argmin())]
        raise ValueError(f"The encoder gave NaN or infinity for {culprit!r:.80}.")
    return vectors


def _function(encoder: Any) -> Callable[[list[str]], Any]:
    if isinstance(encoder, str | PathLike):
        encoder = _named(fspath(encoder))
    function: Callable[[list[str]], Any] = getattr(encoder, "encode", encoder)
    if not callable(function):
        raise ValueError(
            "encoder must be the name or folder of a sentence-transformers model, an object with "
            f"an encode method, or a function from a list of texts to vectors, not {encoder!r:.80}."
        )
    return function


@cache
def _named(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise ValueError("An encoder's name needs pip install 'pnml[text]'.") from error
    try:
        return SentenceTransformer(name)
    except OSError as error:
        raise ValueError(f"The encoder {name!r} could not be loaded: {error}") from error
