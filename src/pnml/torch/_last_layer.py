"""pNML over a network's last layer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from pnml._core.arrays import FloatArray
from pnml._core.assessment import Assessment, index_of, normalise
from pnml._core.refits import Refits
from pnml._learners.batching import map_slices
from pnml._learners.diagnostics import warn_if_unconverged
from pnml._learners.fitting import all_or_nothing
from pnml.models._base import Genie
from pnml.torch._batches import InputBatch, drawn_rows, training_labels
from pnml.torch._checking import compared
from pnml.torch._encoding import embedded, linear_layer, make_encoder
from pnml.torch._flagging import FlaggingClassifier, require_positive
from pnml.torch._head import Head
from pnml.torch._options import checked_layer, checked_options, new_head
from pnml.torch._progress import counting

if TYPE_CHECKING:
    import pandas as pd


class LastLayerPNML(FlaggingClassifier):
    """pNML over a softmax head on a frozen encoder. Embeddings alone need no PyTorch.

    Parameters
    ----------
    encoder : torch.nn.Module, function or None, default=None
        Turns a batch of inputs into one embedding each. None means that the inputs are embeddings.
        `fit` takes a copy of a module, and runs it on its own device. Texts go to its ``encode``
        method if it has one, as a SentenceTransformer does.
    head : str, default=None
        The name of a classifier's last layer, such as ``"fc"``. Its input is the embedding. If
        it scores every token, as in GPT-2, the embedding is the token that the network reads.
    method : {"laplace", "exact", "closed_form"}, default="laplace"
        ``"exact"`` refits `pnml.models.Logistic` for each input and label. ``"laplace"`` is the
        shortcut that takes the training loss to be quadratic. ``"closed_form"`` is the formula of
        Bibas, Feder and Hassner, on the network's own head if that is a linear layer.
    C : float, default=5.0
        Inverse strength of the penalty on the head's weights.
    train_weight : float, default=3.0
        Weight of the training data against the new input. 1 is plain pNML; more keeps the
        shortcut close to exact refits. The closed form has no such weight.
    normalize : bool, default=True
        Scale each embedding to length 1. Turn it off where the length is what marks a strange
        input, as with a few raw columns, and choose `C` again.
    hessian : {"auto", "full", "kronecker"}, default="auto"
        For the shortcut. ``"auto"`` is Kronecker-factored beyond 1,500 weights in the head.
    batch_size : int, default=256
        Inputs embedded at once, unless a loader sets that.
    n_jobs : int, default=None
        Workers that share each batch's refits, as in joblib.
    progress : bool, default=False
        Show a progress bar on standard error.
    neighbours : bool, default=False
        Give each new input a feature of its own, which grows with its distance from the nearest
        training embedding. Recommended for flagging: it finds more unfamiliar inputs. It also
        flattens the probabilities. The closed form has no such feature.
    own_logits : bool, default=False
        Keep the logits of the linear layer that `head` names, and refit only a correction to
        them, so that the probabilities stay close to the network's. The correction is penalised
        by a fifth of `C`. This is always done if the layer knows a class that `fit` is not given.
    classes : list, default=None
        The label of each output of that layer. None means 0, 1, 2 and so on.
    device : str, default=None
        A PyTorch device such as ``"cuda"``, for the copy of the encoder and for exact refits. None
        leaves the encoder on its own device, and refits on the CPU. The shortcut and the closed
        form read no training rows, and always run on the CPU.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The labels: sorted, or in the order of `classes`.
    hessian_ : {"full", "kronecker"}
        What `hessian` came to.
    own_logits_ : bool
        Whether the network's own logits are used.
    threshold_ : float
        Set by `calibrate`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from pnml.torch import LastLayerPNML
    >>> X, y = load_digits(return_X_y=True)
    >>> model = LastLayerPNML().fit(X[y < 3][:400], y[y < 3][:400])
    >>> bool(model.assess(X[y == 4]).regret.mean() > model.assess(X[y < 3][400:]).regret.mean())
    True
    """

    def __init__(
        self,
        encoder: Any = None,
        *,
        head: str | None = None,
        method: str = "laplace",
        C: float = 5.0,
        train_weight: float = 3.0,
        normalize: bool = True,
        hessian: str = "auto",
        batch_size: int = 256,
        n_jobs: int | None = None,
        progress: bool = False,
        neighbours: bool = False,
        own_logits: bool = False,
        classes: Any = None,
        device: Any = None,
    ) -> None:
        self.encoder = encoder
        self.head = head
        self.method = method
        self.C = C
        self.train_weight = train_weight
        self.normalize = normalize
        self.hessian = hessian
        self.batch_size = batch_size
        self.n_jobs = n_jobs
        self.progress = progress
        self.neighbours = neighbours
        self.own_logits = own_logits
        self.classes = classes
        self.device = device

    def fit(self, inputs: Any, y: Any = None) -> Self:
        """Embed the training inputs and fit the head. A failed call leaves an earlier fit whole.

        `inputs` is a tensor, an array, a list, a dict of these, a Dataset or a DataLoader. Leave
        `y` out if the batches hold the labels.
        """
        options = checked_options(self.get_params(deep=False))
        with all_or_nothing(self):
            self._forget_threshold()
            self._encode = make_encoder(self.encoder, self.head, self.device)
            layer = checked_layer(linear_layer(self._encode), options)
            parts = []
            with counting("Embedding", inputs, self.progress) as advance:
                for batch in self._embedded(inputs, None):
                    parts.append(batch)
                    advance(len(batch.inputs))
            embeddings = np.concatenate([part.inputs for part in parts])
            labels = training_labels(inputs, [part.labels for part in parts], y, len(embeddings))
            del parts
            self._adopt(new_head(options, embeddings, labels, layer))
        return self

    def check_shortcut(
        self, inputs: Any, *, n_rows: int = 20, tolerance: float = 0.05, random_state: Any = 0
    ) -> pd.DataFrame:
        """Compare this method with exact refits, and give a `ShortcutWarning` if they part.

        Parameters
        ----------
        inputs : as for `assess`
            Include strange inputs if you have any: that is where a shortcut fails first.
        n_rows : int, default=20
            How many of them to draw. Each costs one exact refit for each class.
        tolerance : float, default=0.05
            The widest gap in a genie probability that passes.
        random_state : int, RandomState or None, default=0

        Returns
        -------
        pandas.DataFrame
            ``regret``, ``exact_regret`` and ``genie_gap``, under each drawn row's position.
        """
        check_is_fitted(self)
        require_positive({"n_rows": n_rows}, {"tolerance": tolerance})
        stream = self._embedded(inputs, self._head.embeddings.shape[1])
        drawn = dict(sorted(drawn_rows(stream, n_rows, random_state).rows.items()))
        sample = np.concatenate(list(drawn.values()))
        settings = self._head.settings
        is_exact = settings.method == "exact"
        exact = self._genie if is_exact else self._head.genie("exact", self.device)
        shortcut, refitted = (
            self._assessed(genie, iter([InputBatch(sample)]), sample, list(drawn))
            for genie in (self._genie, exact)
        )
        return compared(shortcut, refitted, tolerance, settings)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `encoder` and `head` act at once, to give a loaded model its network."""
        if hasattr(self, "_encode") and params.keys() & {"encoder", "head"}:
            encoder, head = params.get("encoder", self.encoder), params.get("head", self.head)
            device, width = params.get("device", self.device), self._head.embeddings.shape[1]
            self._encode = make_encoder(encoder, None if encoder is None else head, device, width)
        super().set_params(**params)
        return self

    def _adopt(self, head: Head) -> None:
        self._head, self._genie = head, head.genie(head.settings.method, self.device)
        self.classes_, self.hessian_ = head.classes, head.settings.hessian
        self.own_logits_ = head.settings.own_logits

    def _embedded(self, inputs: Any, width: int | None) -> Iterator[InputBatch]:
        if hasattr(inputs, "columns"):
            validate_data(self, inputs, reset=width is None, skip_check_array=True)
        return embedded(self._encode, inputs, self.batch_size, width)

    def _assess(self, inputs: Any) -> Assessment:
        check_is_fitted(self)
        stream = self._embedded(inputs, self._head.embeddings.shape[1])
        return self._assessed(self._genie, stream, inputs, index_of(inputs))

    def _assessed(
        self, genie: Genie, stream: Iterator[InputBatch], inputs: Any, index: Any
    ) -> Assessment:
        refit = partial(genie.refit, train_weight=self._head.settings.train_weight)
        log_genie, converged = [], []
        with counting("Refitting", inputs, self.progress) as advance:
            for batch in stream:
                rows: FloatArray = batch.inputs
                log_genie.append(np.empty((len(rows), len(self.classes_))))
                converged.append(np.ones(log_genie[-1].shape, dtype=bool))
                for part, refits in map_slices(
                    refit, rows, genie, n_jobs=self.n_jobs, progress=False
                ):
                    log_genie[-1][part] = refits.log_genie
                    converged[-1][part] = True if refits.converged is None else refits.converged
                    advance(len(refits.log_genie))
        refits = Refits(np.concatenate(log_genie), np.concatenate(converged))
        assessment = self._normalised(refits, index)
        warn_if_unconverged(assessment)
        return assessment

    def _example_assessment(self) -> Assessment:
        return self._normalised(Refits(np.zeros((1, len(self.classes_)))), None)

    def _normalised(self, refits: Refits, index: Any) -> Assessment:
        settings = self._head.settings
        # The closed form is no refit, so its regret counts no rows of evidence.
        train_weight = None if settings.method == "closed_form" else settings.train_weight
        return normalise(refits, self.classes_, index, train_weight=train_weight)

    def _saved_params(self) -> dict[str, Any]:
        return {**self.get_params(deep=False), "encoder": None, "head": None}

    def _saved_state(self) -> dict[str, Any]:
        return {
            **self._head.state(),
            "threshold": getattr(self, "threshold_", None),
            "feature_names": getattr(self, "feature_names_in_", None) if not self._encode else None,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._encode = None
        self._adopt(Head.from_state(state))
        if state["threshold"] is not None:
            self.threshold_ = float(state["threshold"])
        if state["feature_names"] is not None:
            self.feature_names_in_ = np.asarray(state["feature_names"], dtype=object)
