"""How far an embedding lies from the nearest training one, as a variance of its logits.

A linear head extrapolates, so it can be sure of an input that is like none of its training rows.
Such an input gets a feature of its own, which is 0 in every training row. Only the penalty
restrains that feature's weights, so the same refits now give the input a high regret.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from pnml._core.arrays import FloatArray, IntArray

# The first three were chosen on the tuning seeds of benchmarks/network_quality.py.
_SHRINKAGE = 3.0  # added to the variance in each direction, in units of the mean variance
_START = -1.0  # where the feature leaves 0, in standard deviations from the median distance
_VARIANCE_PER_DEVIATION = 2.4
# Logits grow with the distance too, so beyond this the variance grows with its square.
_BEND = 10.0

_SCALING_ROWS = 2000
_MOST_VARIANCE = 1e8  # an input with this much takes any label


class DistanceRule(NamedTuple):
    """The variance is `slope` times the distance beyond `start`, until it reaches `bend`.

    Distances are taken after a product with `whitening`, and a scaling to length 1 if `on_sphere`.
    Saved files hold these names.
    """

    whitening: FloatArray
    on_sphere: bool
    start: float
    slope: float
    bend: float

    def coordinates(self, X: FloatArray) -> FloatArray:
        whitened: FloatArray = X @ self.whitening
        return normalize(whitened, copy=False) if self.on_sphere else whitened


def fit_distance_rule(X: FloatArray, labels: IntArray, on_sphere: bool) -> DistanceRule:
    """Take the scale of distances from those between training rows, so that no others are needed.

    Copies of a row count once, since a new input has no copy to lie next to.
    """
    X, first = np.unique(X, axis=0, return_index=True)
    rule = DistanceRule(_whitening(X, labels[first]), on_sphere, 0.0, 0.0, _BEND)
    distances = np.zeros(1)
    if len(X) > 1:
        points = _centred(rule.coordinates(X))[0]
        some = points[:: -(-len(points) // _SCALING_ROWS)]
        distances = _index(points).kneighbors(some, 2)[0][:, 1].astype(np.float64)
    median = float(np.median(distances))
    if not median > 0:
        raise ValueError("neighbours=True needs training embeddings that differ from each other.")
    deviation = max(float(distances.std()), median / 20)
    return rule._replace(
        start=max(median + _START * deviation, 0.0), slope=_VARIANCE_PER_DEVIATION / deviation
    )


class Neighbours:
    """The training rows, ready for the search."""

    def __init__(self, rule: DistanceRule, X: FloatArray) -> None:
        points, self._centre = _centred(rule.coordinates(X))
        self._rule, self._index, self._dtype = rule, _index(points), points.dtype

    def variances(self, X: FloatArray) -> FloatArray:
        """The prior variance that each row's own feature adds to each of its logits."""
        points = (self._rule.coordinates(X) - self._centre).clip(-1e15, 1e15)
        distances = self._index.kneighbors(points.astype(self._dtype), 1)[0][:, 0]
        linear = self._rule.slope * (distances.astype(np.float64) - self._rule.start)
        variances: FloatArray = linear * np.maximum(linear / self._rule.bend, 1)
        return variances.clip(0, _MOST_VARIANCE)


def _whitening(X: FloatArray, labels: IntArray) -> FloatArray:
    """Shorten the directions in which rows of one class differ most, since they say least."""
    scatter = np.zeros((X.shape[1], X.shape[1]))
    for label in np.unique(labels):
        deviations = _centred(X[labels == label].astype(np.float64))[0]
        scatter += deviations.T @ deviations
    variances, axes = linalg.eigh(scatter / len(X), driver="evd")
    floor = _SHRINKAGE * variances.mean() or 1.0
    whitening: FloatArray = axes / np.sqrt(variances + floor)
    return whitening.astype(X.dtype)


def _centred(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Distances come from inner products, which would cancel far from the origin."""
    centre = points.mean(axis=0, dtype=np.float64).astype(points.dtype)
    points -= centre
    return points, centre


def _index(points: FloatArray) -> NearestNeighbors:
    return NearestNeighbors(algorithm="brute").fit(points)
