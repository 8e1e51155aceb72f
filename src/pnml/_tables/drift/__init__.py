"""Whether a batch of rows differs from the training rows, column by column.

Each column is summed up by a few yes-or-no questions about a cell: is it a gap, is it above this
quantile, is it this category? A batch is reduced to how often each answer was yes. Such tallies
have a fixed size and can be added, so a file of any length can be streamed or shared out.
"""

from pnml._tables.drift.baseline import Baseline
from pnml._tables.drift.questions import DriftTally

__all__ = ["Baseline", "DriftTally"]
