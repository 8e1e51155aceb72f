"""The Laplace shortcut: refits in which the training objective is its quadratic model.

The new row's own loss stays exact. That leaves a problem in the row's logits, which touches no
training row. It is where the solver's exact refits start.
"""

from dataclasses import dataclass

from pnml._core.arrays import FloatArray
from pnml._core.refits import Refits
from pnml._solvers.glm.batch import Batch, Pairs
from pnml._solvers.glm.curvature import KroneckerCurvature
from pnml._solvers.glm.fit import Fit
from pnml._solvers.glm.start import quadratic_start
from pnml.torch._shifts import log_genies


@dataclass(frozen=True, eq=False)
class LaplaceShortcut:
    fit: Fit

    def refit(self, X: FloatArray, train_weight: float, offsets: FloatArray | None) -> Refits:
        fit, features = self.fit, self.fit.basis.features(X)[0]
        logits = features @ fit.parameters.T + (0 if offsets is None else offsets)
        if isinstance(fit.curvature, KroneckerCurvature):
            spectra, axes = fit.curvature.spectra(features)
            return Refits(*log_genies(logits, spectra / train_weight, axes))
        shape = len(X), fit.likelihood.n_labels
        pairs = Pairs.every_label(*shape, 1 / train_weight)
        found = quadratic_start(fit, Batch(features=features, logits=logits, pairs=pairs)).refits
        return Refits(-found.losses.reshape(shape), found.solved.reshape(shape))

    def rows_per_slice(self, memory: int) -> int:
        if not self.fit.is_exact:
            return max(1, min(1024, memory // (64 * sum(self.fit.parameters.shape))))
        row_bytes = 16 * self.fit.likelihood.n_labels * self.fit.parameters.size
        return max(1, min(memory, 2**25) // row_bytes)
