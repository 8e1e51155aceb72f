"""Central intervals of many beta distributions, read from a table.

SciPy searches for each quantile, which takes longer than refitting a row. For a <= b, the log-odds
of a quantile are ``ln(a / b) + h / sqrt(a)``, where h is a smooth function of ``1 / sqrt(a)`` and
``a / b``. So a Chebyshev series in those two serves every a and b from 1/2 up.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.special import betainccinv, betaincinv, expit

from pnml._core.arrays import FloatArray

_TERMS = 32, 24
_LARGEST_LAST_TERM = 1e-10
_ROWS = 2048  # at a time, so that their terms stay in the cache


def beta_interval(a: FloatArray, b: FloatArray, confidence_level: float) -> FloatArray:
    """The lower and upper ends, along a new last axis, for parameters of at least 1/2."""
    fewer, more = np.minimum(a, b).ravel(), np.maximum(a, b).ravel()
    if (series := _series(confidence_level)) is None:
        log_odds = _searched(fewer, more, confidence_level)
    else:
        log_odds = np.empty((2, len(fewer)))
        for start in range(0, len(fewer), _ROWS):
            part = slice(start, start + _ROWS)
            spread, ratio = fewer[part] ** -0.5, fewer[part] / more[part]
            by_ratio = series @ chebvander(np.sqrt(2) * spread - 1, _TERMS[0] - 1).T
            sums = np.einsum("ejn,nj->en", by_ratio, chebvander(2 * ratio - 1, _TERMS[1] - 1))
            log_odds[:, part] = np.log(ratio) + spread * sums
    ends: FloatArray = expit(np.where((a <= b).ravel(), log_odds, -log_odds[::-1]))
    return ends.T.reshape(*a.shape, 2)


@lru_cache(maxsize=32)
def _series(confidence_level: float) -> FloatArray | None:
    """The coefficients of h at both ends, or None at a level so extreme that they are too few."""
    first, second = map(chebpts1, _TERMS)
    spread, ratio = np.meshgrid((first + 1) / np.sqrt(2), (second + 1) / 2)
    h = (_searched(spread**-2, spread**-2 / ratio, confidence_level) - np.log(ratio)) / spread
    if not np.isfinite(h).all():
        return None
    to_first, to_second = (np.linalg.inv(chebvander(x, len(x) - 1)) for x in (first, second))
    series: FloatArray = to_second @ h @ to_first.T
    last_terms = np.abs(np.append(series[:, -2:], series[:, :, -2:]))
    return series if last_terms.max() <= _LARGEST_LAST_TERM else None


def _searched(a: FloatArray, b: FloatArray, confidence_level: float) -> FloatArray:
    """The log-odds of both ends, along a new first axis."""
    tail = (1 - confidence_level) / 2
    ends = np.array([betaincinv(a, b, tail), betainccinv(a, b, tail)])
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(ends) - np.log1p(-ends))
