"""The result of NML over a region of parameters: an assessment with certificates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from pnml._core import bounds
from pnml._core.arrays import FloatArray
from pnml._core.assessment import Assessment
from pnml._core.refits import Refits

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False)
class RegionAssessment(Assessment):
    """An `Assessment` from `LogisticRegion` or `Submodel`, with bounds on each row's error.

    `genie` holds each label's largest probability over the region. A row's *excess error* is how
    much more often its prediction is wrong than that of the best possible classifier. Both
    bounds on it hold if the region contains the true probabilities, and say nothing otherwise.

    Attributes
    ----------
    gap : array of shape (rows, classes)
        `log_genie` is an upper bound, and lies at most this many nats above the supremum.
    fisher_bound : array of shape (rows,) or None
        An upper bound on `leakage` from Fisher information (Lemma 1 of Rosas, Mediano and
        Gastpar). None for a `Submodel`, which is not convex.
    radius : array of shape (rows,) or None
        The size of the region used, as `LogisticRegion` defines it. None for a `Submodel`.
    """

    gap: FloatArray
    fisher_bound: FloatArray | None
    radius: FloatArray | None

    @property
    def leakage(self) -> FloatArray:
        """The maximal leakage from the parameters to each row's label, which is the regret."""
        return self.regret

    @property
    def error_bound(self) -> FloatArray:
        """Theorem 1's bound on each row's excess error, ``exp(leakage) - 1``."""
        return bounds.error_bound(self.regret.clip(0))

    @property
    def sharp_error_bound(self) -> FloatArray:
        """`error_bound` less the lead of the largest supremum over the next, and at least 0.

        Where it is 0, every model in the region makes the same prediction.
        """
        return bounds.sharp_error_bound(self.log_genie, self.regret)

    def to_frame(self) -> pd.DataFrame:
        """Return the columns of `Assessment.to_frame`, and one for each bound."""
        frame = super().to_frame()
        for name in ("error_bound", "sharp_error_bound", "fisher_bound"):
            if (values := getattr(self, name)) is not None:
                frame[name] = values
        return frame


@dataclass(frozen=True, kw_only=True, eq=False)
class RegionRefits(Refits):
    """What the genie of a region returns. See `RegionAssessment`."""

    _assessment_type: ClassVar[Any] = RegionAssessment

    gap: FloatArray
    fisher_bound: FloatArray | None = None
    radius: FloatArray | None = None
