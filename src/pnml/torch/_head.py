"""A softmax head on embeddings, and its refits by each named method."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, LabelArray
from pnml.models._base import Genie, TrainingSet
from pnml.models._logistic import Logistic
from pnml.torch._closed_form import closed_form_genie
from pnml.torch._kronecker import kronecker_genie
from pnml.torch._laplace import laplace_genie

METHODS = "laplace", "exact", "closed_form"
HESSIANS = "auto", "full", "kronecker"


class Settings(NamedTuple):
    """The options that decide the answers. Saved files hold these names."""

    method: str
    C: float
    train_weight: float
    normalize: bool
    hessian: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Head:
    """All that a fit depends on. `layer` is the network's own weights and intercepts, if used."""

    settings: Settings
    embeddings: FloatArray
    labels: LabelArray
    layer: tuple[FloatArray, FloatArray] | None

    def features(self, embeddings: FloatArray) -> FloatArray:
        """The rows as the head sees them, in their own precision."""
        if not self.settings.normalize:
            return embeddings
        lengths = np.sqrt(np.einsum("nd,nd->n", embeddings, embeddings, dtype=np.float64))
        features = np.zeros_like(embeddings)
        np.divide(embeddings, lengths[:, None], out=features, where=lengths[:, None] > 0)
        return features

    def genie(self, method: str) -> Genie:
        classes, codes = np.unique(self.labels, return_inverse=True)
        X, C = self.features(self.embeddings), self.settings.C
        X = X.astype(np.float64) if method == "exact" else X
        training = TrainingSet(X=X, y=codes, weights=np.ones(len(X)), classes=classes)
        if method == "exact":
            return Logistic(C).make_genie(training)
        if method == "laplace":
            return laplace_genie(training, C, self.settings.hessian)
        if self.layer is not None:
            return closed_form_genie(X, *self.layer)
        fitted = kronecker_genie(training, C)
        return closed_form_genie(X, fitted.weights, fitted.intercepts)
