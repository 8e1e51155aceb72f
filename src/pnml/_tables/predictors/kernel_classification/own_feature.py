"""The feature that an unfamiliar row has to itself, so that the model owns up to it.

It is 0 on every training row. Only the penalty restrains its weight, so a refit can use it to give
the row any label. Regret then rises towards ln(classes), and the probabilities flatten.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from pnml._core.arrays import FloatArray


class OwnFeature(NamedTuple):
    """Its squared size is ``train_weight * (onset + growth * strangeness * (1 + lead))``.

    A squared size v lets a refit shift the row's log-odds by ``v * (1 - genie) / train_weight``.
    The onset is the shift that adds `least_gain` to the second label's genie, so that a row that is
    strange at all has more regret than ordinary rows. The lead is the range of the row's logits,
    which a refit must overcome to flatten the probabilities.
    """

    train_weight: float
    least_gain: float
    growth: float

    def variance(self, strangeness: FloatArray, logits: FloatArray) -> FloatArray:
        """`logits` are relative to the first class, and lack its column."""
        variance, is_strange = np.zeros(len(logits)), strangeness > 0
        logits = np.pad(logits[is_strange], ((0, 0), (1, 0)))
        second = np.sort(softmax(logits, axis=1), axis=1)[:, -2].clip(1e-300)
        genie = second + self.least_gain
        onset = (logit(genie) - logit(second)) / (1 - genie)
        flattening = self.growth * strangeness[is_strange] * (1 + np.ptp(logits, axis=1))
        variance[is_strange] = self.train_weight * (onset + flattening)
        return variance
