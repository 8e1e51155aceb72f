"""Weights that count different people, as in a table of frequencies, and not copies of a record."""

import numpy as np

from pnml._core.arrays import IntArray
from pnml._features.layout import Cells
from pnml._validation.copies import Contents

# Each person becomes a row of the fit. Beyond this many, a cell's people are held out together.
_MOST_PEOPLE = 200_000


def counts_people(cells: Cells, codes: IntArray, counts: IntArray) -> bool:
    """Whether weighted rows share their cells with other classes, and equal rows are common there.

    Copies of one record could not disagree about its class.
    """
    if counts.sum() > _MOST_PEOPLE:
        return False
    contents = Contents.of(cells, codes)
    same_cells, equal = contents.alike(with_target=False), contents.alike(with_target=True)
    n_classes = np.bincount(same_cells[np.unique(equal, return_index=True)[1]])
    if not (n_classes[same_cells[counts > 1]] > 1).any():
        return False
    n_recurring = np.count_nonzero(np.bincount(equal, counts) > 1)
    return not contents.are_copies(int(n_recurring), int(counts.sum()))
