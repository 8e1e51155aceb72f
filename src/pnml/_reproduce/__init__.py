"""The figures of both papers, computed afresh."""

from pnml._reproduce.catalogue import FIGURES
from pnml._reproduce.runner import Outcome, reproduce

__all__ = ["FIGURES", "Outcome", "reproduce"]
