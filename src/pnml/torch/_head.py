"""A softmax head on embeddings, and its refits by each named method."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from pnml._core.arrays import FloatArray, LabelArray
from pnml._core.assessment import label_positions
from pnml._core.refits import Refits
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.fit import fit_glm
from pnml._solvers.glm.solver import Solver
from pnml.models._base import Genie
from pnml.torch._closed_form import closed_form
from pnml.torch._laplace import LaplaceShortcut
from pnml.torch._neighbours import DistanceRule, Neighbours
from pnml.torch._own_head import Layer


class HeadSettings(NamedTuple):
    """The options that decide the answers. Saved files hold these names."""

    method: str
    C: float
    train_weight: float
    normalize: bool
    hessian: str
    own_logits: bool = False


class Method(Protocol):
    """Refits rows of features. Their offsets are logits relative to the first class."""

    def refit(self, X: FloatArray, train_weight: float, offsets: FloatArray | None) -> Refits: ...

    def rows_per_slice(self, memory: int) -> int: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Head:
    """All that a fit depends on. `layer` is the network's own weights and intercepts, if used."""

    settings: HeadSettings
    embeddings: FloatArray
    labels: LabelArray
    classes: LabelArray
    layer: Layer | None
    distance_rule: DistanceRule | None

    def state(self) -> dict[str, Any]:
        """The head as the data that a saved file holds."""
        return {
            "settings": self.settings._asdict(),
            "embeddings": self.embeddings,
            "y": self.labels,
            "layer": self.layer,
            "classes": self.classes,
            "neighbours": self.distance_rule and self.distance_rule._asdict(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`. Files of the first release lack its last two entries."""
        rule = state.get("neighbours")
        return cls(
            settings=HeadSettings(**state["settings"]),
            embeddings=state["embeddings"],
            labels=state["y"],
            layer=state["layer"],
            classes=state["classes"] if "classes" in state else np.unique(state["y"]),
            distance_rule=None if rule is None else DistanceRule(**rule),
        )

    def features(self, embeddings: FloatArray) -> FloatArray:
        return unit_rows(embeddings) if self.settings.normalize else embeddings

    def offsets(self, embeddings: FloatArray) -> FloatArray | None:
        """The network's own logits, relative to that of the first class, if they are used."""
        if self.layer is None or not self.settings.own_logits:
            return None
        weights, intercepts = self.layer
        blocks = np.array_split(embeddings, -(-len(embeddings) // 4096))
        logits = np.vstack([block @ weights for block in blocks]) + intercepts
        relative: FloatArray = logits[:, 1:] - logits[:, :1]
        return relative

    def genie(self, method: str, device: Any) -> "HeadGenie":
        X, neighbours = self.features(self.embeddings), None
        if self.distance_rule is not None:
            neighbours = Neighbours(self.distance_rule, X)
            X = np.pad(X, [(0, 0), (0, 1)])  # a new row's own feature is 0 in every training row
        return HeadGenie(self, self._method(method, X, device), neighbours)

    def _method(self, method: str, X: FloatArray, device: Any) -> Method:
        n_classes = len(self.classes)
        if method == "closed_form" and self.settings.own_logits:
            return closed_form(X, np.zeros((X.shape[1], n_classes)), np.zeros(n_classes))
        if method == "closed_form" and self.layer is not None:
            return closed_form(X, *self.layer)
        exact = method == "exact" or (method == "laplace" and self.settings.hessian == "full")
        fit = fit_glm(
            Softmax(n_classes),
            X.astype(np.float64) if exact else X,
            label_positions(self.labels, self.classes),
            np.ones(len(X)),
            C=self.settings.C,
            # Nothing would restrain an intercept where the network is sure of every training row.
            fit_intercept=not self.settings.own_logits,
            offsets=self.offsets(self.embeddings),
            exact=exact,
        )
        if method == "exact":
            return Solver(fit, device=device)
        if method == "laplace":
            if exact and not fit.is_exact:
                raise ValueError(
                    f"The full Hessian of {n_classes} classes and {X.shape[1]} columns is too "
                    "large to hold. Use hessian='kronecker'."
                )
            return LaplaceShortcut(fit)
        weights, intercepts = fit.coefficients()
        return closed_form(X, np.pad(weights.T, [(0, 0), (1, 0)]), np.pad(intercepts, (1, 0)))


@dataclass(frozen=True, eq=False)
class HeadGenie(Genie):
    """Turns new embeddings into features and offsets, as the training ones were, and refits."""

    head: Head
    method: Method
    neighbours: Neighbours | None

    def refit(self, X: FloatArray, train_weight: float) -> Refits:
        features = self.head.features(X).astype(np.float64)
        if self.neighbours is not None:
            # The penalty gives each weight a prior variance of C.
            own = np.sqrt(self.neighbours.variances(features) / self.head.settings.C)
            features = np.column_stack([features, own])
        return self.method.refit(features, train_weight, self.head.offsets(X))

    def _rows_per_slice(self, memory: int) -> int:
        return self.method.rows_per_slice(memory)


def unit_rows(embeddings: FloatArray) -> FloatArray:
    """Rows scaled to length 1, in their own precision. Rows of zeros stay as they are."""
    lengths = np.sqrt(np.einsum("nd,nd->n", embeddings, embeddings, dtype=np.float64))
    lengths[lengths == 0] = 1
    rows: FloatArray = np.divide(embeddings, lengths[:, None], out=np.empty_like(embeddings))
    return rows
