"""The feature that an unfamiliar row has to itself, so that the model owns up to it.

It is 0 on every training row. Only the penalty restrains its weight, so a refit can use it to give
the row any label. Regret then rises towards ln(classes), and the probabilities flatten.
"""

from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray


class OwnFeature(NamedTuple):
    """Its squared size is ``(onset * sqrt(s) + growth * s) * (1 + lead)`` at a strangeness s.

    The lead is the range of the row's logits, which a refit must overcome to change the label.
    `onset` raises the regret as soon as a row is strange at all, and `growth` flattens the
    probabilities of a row that is clearly so.
    """

    onset: float
    growth: float

    def variance(self, strangeness: FloatArray, logits: FloatArray) -> FloatArray:
        """`logits` are relative to the first class, and lack its column."""
        lead = logits.max(axis=1, initial=0.0) - logits.min(axis=1, initial=0.0)
        size = self.onset * np.sqrt(strangeness) + self.growth * strangeness
        variance: FloatArray = size * (1 + lead)
        return variance
