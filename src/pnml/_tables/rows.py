"""Training rows and new rows, in the form that every part of a table estimator takes."""

from dataclasses import dataclass

import pandas as pd

from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.layout import Cells, Layout
from pnml._validation.holdout import Holdout


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingRows:
    """Each distinct labelled row once, in an order that depends on the rows' content alone.

    Attributes
    ----------
    frame : the rows as the user gave them, under the layout's names.
    layout, cells : the types of the columns, and the rows read accordingly.
    targets : each row's position in `classes`, or its number if `classes` is None.
    counts : how many times each row occurred, as a copy or by its weight.
    holdout : how these rows are validated.
    offset : another model's answer for each row, made without seeing that row. It holds
        log-probabilities of shape (rows, classes), or predictions in the target's units.
    """

    frame: pd.DataFrame
    layout: Layout
    cells: Cells
    targets: LabelArray
    classes: LabelArray | None
    counts: IntArray
    holdout: Holdout
    offset: FloatArray | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class NewRows:
    """A block of rows to predict.

    `strangeness` is 0 for an ordinary row, about 1 for one that is clearly unfamiliar, and grows
    from there. A model gives such a row a feature of its own.
    """

    cells: Cells
    strangeness: FloatArray
    offset: FloatArray | None = None
