"""The sets of features among which tuning chooses. Saved files hold their names."""

from collections.abc import Collection

import numpy as np
from sklearn.preprocessing import PowerTransformer, StandardScaler

from pnml._core.arrays import FloatArray
from pnml._features.linear import Encoded, giving_arrays
from pnml._files.saved.format_1.curves import Curves

_POWERS = (-1.0, 3.0)
_LONGEST_TAIL = 4.0  # standard deviations


class Views:
    """Three readings of the same rows. The last feature is what the training rows never showed.

    linear: standardised numbers and flags.
    tamed: the same after a Yeo-Johnson transform against skew, with long tails drawn in.
    curved: a Gaussian kernel on the tamed features.
    """

    def __init__(self, training: Encoded, n_outputs: int) -> None:
        self._training, self._tamer = training, _Tamer(training)
        self._curves = Curves(self._tamer.transform(training), n_outputs)

    def of_training(self) -> dict[str, FloatArray]:
        curved = np.pad(self._curves.training, ((0, 0), (0, 1)))
        return self.of(self._training, ["linear", "tamed"]) | {"curved": curved}

    def of(self, rows: Encoded, names: Collection[str]) -> dict[str, FloatArray]:
        features, unseen = {}, dict.fromkeys(names, rows.surprise.sum(axis=1))
        if "linear" in names:
            features["linear"] = rows.plain()
        if "tamed" in names or "curved" in names:
            features["tamed"] = self._tamer.transform(rows)
        if "curved" in names:
            features["curved"], beyond = self._curves.of(features["tamed"])
            unseen["curved"] = unseen["curved"] + beyond
        return {name: np.column_stack([features[name], np.sqrt(unseen[name])]) for name in names}


class _Tamer:
    def __init__(self, training: Encoded) -> None:
        numbers = training.numbers
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        self._graded = ((numbers > low) & (numbers < high)).any(axis=0)
        # A column of two values is a category, whose two flags put its rows this far apart.
        self._step = np.sqrt(2) / (high - low)
        if self._graded.any():
            graded = numbers[:, self._graded]
            self._power = giving_arrays(PowerTransformer(standardize=False)).fit(graded)
            self._power.lambdas_ = self._power.lambdas_.clip(*_POWERS)
            self._scaler = giving_arrays(StandardScaler()).fit(self._power.transform(graded))

    def transform(self, rows: Encoded) -> FloatArray:
        numbers = rows.numbers * self._step
        if self._graded.any():
            even = self._scaler.transform(self._power.transform(rows.numbers[:, self._graded]))
            numbers[:, self._graded] = even
        numbers /= np.sqrt(1 + (numbers / _LONGEST_TAIL) ** 2)
        return rows._replace(numbers=numbers).plain()
