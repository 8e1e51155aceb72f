"""The table that every classifier fills: one refit for each row and label."""

from dataclasses import dataclass
from typing import Any, ClassVar

from pnml._core.arrays import BoolArray, FloatArray


@dataclass(frozen=True, eq=False)
class Refits:
    """What a genie returns.

    Attributes
    ----------
    log_genie : array of shape (rows, classes)
        Log-probability of each label under the model refitted to favour that label.
    converged : bool array of shape (rows, classes), optional
        Which refits reached their tolerance. Leave it out when all are exact.
    """

    # A subclass with more fields names the Assessment subclass that has fields of the same names.
    _assessment_type: ClassVar[Any] = None

    log_genie: FloatArray
    converged: BoolArray | None = None
