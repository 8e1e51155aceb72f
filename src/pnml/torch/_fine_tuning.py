"""pNML with a few steps of fine-tuning in place of each refit."""

from typing import Any, Self

from pnml.torch._variants import differentiating, gradients, tracked

# isort: split
import numpy as np
import torch
from torch import Tensor

from pnml._core.assessment import label_positions
from pnml._learners.fitting import all_or_nothing
from pnml.torch._batches import InputBatch, batches, drawn_rows, training_labels
from pnml.torch._flagging import require_positive
from pnml.torch._whole_network import WholeNetworkClassifier


class FineTunedPNML(WholeNetworkClassifier):
    """pNML over all of a network's weights, by fine-tuning it to each label of each input.

    This is pALG (Fogel and Feder): the genie is an algorithm, here `steps` of plain SGD from the
    trained weights, with the new input added to each batch of training rows. Every input and
    label meets the same batches. Dropout is off and batch-norm statistics are fixed.

    Parameters
    ----------
    network : torch.nn.Module
        A trained classifier that returns logits, or an object with ``logits``. One logit means
        two classes. Frozen weights stay fixed, unless all are frozen. `fit` takes a copy.
    steps : int, default=5
    learning_rate : float, default=0.01
        Too high a rate fits any label, so that regret is near ln(classes) everywhere.
    batch_size : int, default=32
        Training rows in each step.
    train_weight : float, default=1.0
        Weight of a training row against the new input, within a batch.
    classes : list, default=None
        The label of each output. None means 0, 1, 2 and so on.
    random_state : int, RandomState or None, default=0
        Draws the batches.
    progress : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    threshold_ : float
        Set by `calibrate`.
    """

    def __init__(
        self,
        network: Any,
        *,
        steps: int = 5,
        learning_rate: float = 0.01,
        batch_size: int = 32,
        train_weight: float = 1.0,
        classes: Any = None,
        random_state: Any = 0,
        progress: bool = False,
    ) -> None:
        self.network = network
        self.steps = steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.train_weight = train_weight
        self.classes = classes
        self.random_state = random_state
        self.progress = progress

    def fit(self, inputs: Any, y: Any = None) -> Self:
        """Copy the network, and draw batches from its training data in one pass. Nothing trains.

        `inputs` is a tensor, an array, a dict of these, a Dataset or a DataLoader. Leave `y` out
        if the batches hold the labels.
        """
        require_positive(
            {"steps": self.steps, "batch_size": self.batch_size},
            {"learning_rate": self.learning_rate, "train_weight": self.train_weight},
        )
        with all_or_nothing(self), differentiating():
            self._forget_threshold()
            n_drawn = self.steps * self.batch_size
            drawn, n_rows, carried = drawn_rows(batches(inputs, 1024), n_drawn, self.random_state)
            self._adopt(next(iter(drawn.values())))
            codes = label_positions(training_labels(inputs, carried, y, n_rows), self.classes_)
            size = min(self.batch_size, n_rows)
            self._steps = [
                self._collated([drawn[row] for row in rows], codes[rows])
                for rows in np.resize(list(drawn), (self.steps, size))
            ]
            rate = self.learning_rate / (self.train_weight * size + 1)
            self._rates = rate * self.train_weight, rate
        return self

    def _collated(self, rows: list[Any], codes: Any) -> list[InputBatch]:
        """One batch, in as many parts as its rows have shapes: texts differ in length."""
        groups: dict[str, list[int]] = {}
        for position, row in enumerate(rows):
            values = row.values() if isinstance(row, dict) else [row]
            groups.setdefault(str([np.shape(value) for value in values]), []).append(position)
        return [
            InputBatch(
                _joined([self._variants.placed(rows[position]) for position in group]),
                torch.tensor(codes[group], device=self._variants.device),
            )
            for group in groups.values()
        ]

    def _rows_per_pass(self) -> int:
        return 1 + sum(len(part.labels) for part in self._steps[0])

    def _refit(self, inputs: Any, labels: Tensor) -> tuple[Tensor, Tensor]:
        variants, (train_rate, own_rate) = self._variants, self._rates
        weights = tracked(variants.stack(len(labels)))
        for parts in self._steps:
            loss = own_rate * _summed_loss(variants.logits(weights, inputs), labels[:, None])
            for part in parts:
                logits = variants.logits(weights, part.inputs, shared=True)
                loss = loss + train_rate * _summed_loss(logits, part.labels[None])
            for name, step in gradients(loss, weights).items():
                weights[name].detach().sub_(step)
        with torch.no_grad():
            return variants.logits(weights, inputs)[:, 0], torch.ones_like(labels, dtype=torch.bool)


def _summed_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return -logits.log_softmax(dim=2).take_along_dim(labels[:, :, None], dim=2).sum()


def _joined(rows: list[Any]) -> Any:
    if isinstance(rows[0], dict):
        return {name: torch.cat([row[name] for row in rows]) for name in rows[0]}
    return torch.cat(rows)
