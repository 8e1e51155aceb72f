"""How unlike the training rows a row is, judged by its columns, and which cells are to blame."""

from pnml._tables.novelty.novelty import Novelty

__all__ = ["Novelty"]
