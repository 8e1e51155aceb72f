"""The kernel's hyperparameters, as coordinates whose prior is the standard normal."""

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._features.kernel.columns import ColumnFeatures
from pnml._features.kernel.function import TableKernel
from pnml._features.kernel.likelihood import Variances
from pnml._features.text.features import TextFeatures

# The median of each log-normal prior, and the standard deviation of its logarithm. A relevance
# for each column follows these, with 1 for both. Last come the amplitudes of the text vectors.
_PRIORS = {
    "straight": (0.003, 3.0),
    "ramps": (0.1, 1.5),
    "tamed": (0.1, 1.5),
    "distance in ramps": (0.04, 1.5),
    "distance in tamed": (0.25, 1.0),
    "joint": (0.3, 1.5),
    "group": (0.3, 2.0),
    "noise": (0.3, 2.0),
}
_TEXT_PRIOR = (0.3, 1.5)
_FARTHEST = 14.0  # the logarithm of a hyperparameter stays this close to its median's
# A flag's variance among the ramps, where a numeric column's ramps share a variance of 1.
_FLAG_AMONG_RAMPS = 0.32


class Hyperparameters:
    """Turns coordinates into the variances of a kernel, and slopes along those back."""

    def __init__(
        self,
        columns: ColumnFeatures,
        features: FloatArray,
        texts: tuple[TextFeatures, ...],
        group_scale: float,
        least_noise: float,
    ) -> None:
        self._columns, self._sources, self._group_scale = columns, columns.sources, group_scale
        self._feature_variances = np.einsum("ij,ij->j", features, features) / len(features)
        self._texts, self._least_noise = texts, least_noise
        self._text_sources = np.array([text.place for text in texts for _ in text.widths], np.intp)
        priors = [*_PRIORS.values(), *[(1.0, 1.0)] * columns.n_columns]
        self._relevances = slice(len(_PRIORS), len(priors))
        self._medians, self._widths = np.array(priors + [_TEXT_PRIOR] * len(self._text_sources)).T
        self.size = len(self._medians)

        # What each feature adds to the straight, ramp and tamed parts. Each part's variance is 1.
        straight, ramps, tamed, flags = np.repeat(np.eye(4), columns.block_sizes, axis=1)
        ramps[ramps > 0] /= np.bincount(columns.ramps.sources)[columns.ramps.sources]
        parts = np.array([straight + flags, ramps + _FLAG_AMONG_RAMPS * flags, tamed + flags])
        totals = parts @ self._feature_variances
        self._parts = parts / np.where(totals > 0, totals, 1.0)[:, None]
        self._joint = slice(columns.n_graded, None)

    def variances(self, coordinates: FloatArray) -> Variances:
        values = self._values(coordinates)
        joint, group, noise = values[5 : len(_PRIORS)]
        relevances = values[self._relevances][self._sources]
        return Variances(
            weights=values[:3] @ self._parts * relevances,
            joint_weights=(values[3:5] @ self._parts[1:] * relevances)[self._joint],
            joint_variance=float(joint),
            group_variance=float(group * self._group_scale),
            noise=float(noise + self._least_noise),
            text_weights=values[self._relevances.stop :],
        )

    def gradient(self, coordinates: FloatArray, slopes: Variances) -> FloatArray:
        """The chain rule, from the slopes along the variances to those along the coordinates."""
        values, at = self._values(coordinates), self.variances(coordinates)
        relevances = values[self._relevances][self._sources]
        by_feature = slopes.weights * at.weights
        by_feature[self._joint] += slopes.joint_weights * at.joint_weights
        along_joint = slopes.joint_weights * relevances[self._joint]
        by_logarithm: FloatArray = np.r_[
            values[:3] * (self._parts @ (slopes.weights * relevances)),
            values[3:5] * (self._parts[1:, self._joint] @ along_joint),
            slopes.joint_variance * at.joint_variance,
            slopes.group_variance * at.group_variance,
            slopes.noise * (at.noise - self._least_noise),
            self._by_column(by_feature),
            slopes.text_weights * at.text_weights,
        ]
        by_logarithm[np.abs(self._widths * coordinates) >= _FARTHEST] = 0.0
        by_logarithm *= self._widths
        return by_logarithm

    def kernel(self, coordinates: FloatArray, typical_count: float) -> TableKernel:
        at = self.variances(coordinates)
        varies = self._by_column(np.ones(len(self._sources))) > 0
        relevances = self._values(coordinates)[self._relevances] * varies
        np.add.at(relevances, self._text_sources, at.text_weights)
        return TableKernel(
            texts=self._texts,
            columns=self._columns,
            **at._replace(noise=at.noise * typical_count)._asdict(),
            unknown_variances=self._by_column(at.weights * self._feature_variances),
            relevances=relevances,
            n_tuned=float(coordinates @ coordinates),
        )

    def _values(self, coordinates: FloatArray) -> FloatArray:
        logarithms = (self._widths * coordinates).clip(-_FARTHEST, _FARTHEST)
        values: FloatArray = self._medians * np.exp(logarithms)
        return values

    def _by_column(self, by_feature: FloatArray) -> FloatArray:
        return np.bincount(self._sources, by_feature, self._columns.n_columns).astype(np.float64)
