"""What the two forms of the kernel model share."""

from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, IntArray
from pnml._solvers.dual.quadratic import quadratic_genie


class Prior(NamedTuple):
    """Logits are ``offset + f(x)``, where f has the covariance ``C * kernel + intercept``.

    The offset is the `base_rates`, moved towards any other model's log-probabilities by
    `offset_weight`. The intercept is penalised, so that a class of one row can be left out.
    """

    C: float
    intercept: float
    base_rates: FloatArray
    offset_weight: float = 1.0

    def offset(self, given: FloatArray | None, n_rows: int) -> FloatArray:
        rates = np.tile(self.base_rates, (n_rows, 1))
        return rates if given is None else rates + self.offset_weight * (given - rates)


class Laplace(NamedTuple):
    """The logits of the training rows at `rows` when they are held out, and their covariances."""

    rows: IntArray
    logits: FloatArray
    covariances: FloatArray

    def log_genie(self, train_weight: float) -> FloatArray:
        return quadratic_genie(self.logits, self.covariances, train_weight)
