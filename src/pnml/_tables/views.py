"""The sets of features among which tuning chooses. None of them depends on the target."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler

from pnml._core.arrays import FloatArray
from pnml._tables.encoding import Encoded

# Saved files hold these names.
VIEWS = ("linear", "tamed", "curved")

_POWERS = (-1.0, 3.0)
_LONGEST_TAIL = 4.0  # standard deviations
_LANDMARKS, _CURVED_FEATURES = 150, 40


class Views:
    """Three readings of the same rows, each with one last feature for the row's surprise.

    linear: standardised numbers and flags.
    tamed: the same after a Yeo-Johnson transform against skew, with long tails drawn in.
    curved: the leading components of a Gaussian kernel on the tamed features.
    """

    def __init__(self, training: Encoded) -> None:
        self._training = training

    def of(self, rows: Encoded, names: Iterable[str]) -> dict[str, FloatArray]:
        wanted, features = set(names), {}
        if "linear" in wanted:
            features["linear"] = rows.plain()
        if wanted - {"linear"}:
            features["tamed"] = self._tamer.transform(rows)
        if "curved" in wanted:
            kernel, scale = self._kernel
            features["curved"] = scale * kernel.transform(features["tamed"])
        surprise = np.sqrt(rows.surprise.sum(axis=1))
        return {name: np.column_stack([features[name], surprise]) for name in names}

    @cached_property
    def _tamer(self) -> "_Tamer":
        return _Tamer(self._training)

    @cached_property
    def _kernel(self) -> tuple[Any, float]:
        tamed = self._tamer.transform(self._training)
        spread, landmarks = total_variance(tamed), min(len(tamed), _LANDMARKS)
        kernel = make_pipeline(
            Nystroem(gamma=0.5 / spread, n_components=landmarks, random_state=0),
            PCA(min(landmarks, _CURVED_FEATURES), svd_solver="covariance_eigh"),
        )
        return kernel, np.sqrt(spread / total_variance(kernel.fit_transform(tamed)))


class _Tamer:
    def __init__(self, training: Encoded) -> None:
        numbers = training.numbers
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        self._graded = ((numbers > low) & (numbers < high)).any(axis=0)
        # A column of two values is a category, whose two flags put its rows this far apart.
        self._step = np.sqrt(2) / (high - low)
        if self._graded.any():
            graded = numbers[:, self._graded]
            self._power = PowerTransformer(standardize=False).fit(graded)
            self._power.lambdas_ = self._power.lambdas_.clip(*_POWERS)
            self._scaler = StandardScaler().fit(self._power.transform(graded))

    def transform(self, rows: Encoded) -> FloatArray:
        numbers = rows.numbers * self._step
        if self._graded.any():
            even = self._scaler.transform(self._power.transform(rows.numbers[:, self._graded]))
            numbers[:, self._graded] = even
        numbers /= np.sqrt(1 + (numbers / _LONGEST_TAIL) ** 2)
        return rows._replace(numbers=numbers).plain()


def total_variance(features: FloatArray) -> float:
    """The mean squared distance of rows from their centre, or 1 if they are all alike."""
    return float(features.var(axis=0).sum()) or 1.0
