"""NML on a ball around a network's trained weights."""

from typing import Any, Self

from pnml.torch._variants import Weights, gradients, tracked

# isort: split
import torch
from torch import Tensor

from pnml._learners.fitting import all_or_nothing
from pnml.torch._batches import batches, take
from pnml.torch._flagging import require_positive
from pnml.torch._whole_network import WholeNetworkClassifier

# An ascent has settled once the gradient promises a step less than this share of what all the
# steps have gained in the label's log-odds.
_SETTLED = 1e-3


class WeightBallNML(WholeNetworkClassifier):
    """NML over all weights within `radius` of the trained ones.

    This is Proposition 2 of Rosas, Mediano and Gastpar. The genie of a label is its largest
    probability in the ball, and the regret is the maximal leakage. Projected gradient ascent may
    stop at a local maximum, so **the leakage is a lower estimate** and certifies nothing.

    Parameters
    ----------
    network : torch.nn.Module
        A trained classifier that returns logits, or an object with ``logits``. One logit means
        two classes. Frozen weights stay fixed, unless all are frozen. `fit` takes a copy.
    radius : float
        Euclidean radius over all the weights. It should shrink as the training data grow.
    steps : int, default=20
        The most steps of ascent for each input and label. More can only raise the estimate. The
        assessment's ``converged`` marks the ascents that had settled.
    classes : list, default=None
        The label of each output. None means 0, 1, 2 and so on.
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
        radius: float,
        steps: int = 20,
        classes: Any = None,
        progress: bool = False,
    ) -> None:
        self.network = network
        self.radius = radius
        self.steps = steps
        self.classes = classes
        self.progress = progress

    def fit(self, inputs: Any, y: Any = None) -> Self:
        """Copy the network, and try it on the first of `inputs`. `y` is not needed."""
        require_positive({"steps": self.steps}, {"radius": self.radius})
        with all_or_nothing(self):
            self._forget_threshold()
            self._adopt(next(batches(inputs, 2)).inputs)
            self._radius, self._steps = float(self.radius), self.steps
        return self

    def _rows_per_pass(self) -> int:
        return 1

    def _refit(self, inputs: Any, labels: Tensor) -> tuple[Tensor, Tensor]:
        moves = {name: w.zero_() for name, w in self._variants.stack(len(labels)).items()}
        logits, odds, slopes = self._evaluated(moves, inputs, labels)
        found, start = logits.clone(), odds
        waiting = torch.arange(len(labels), device=labels.device)
        lengths = torch.full_like(odds, 2 * self._radius)
        for _ in range(self._steps):
            stride = lengths / _norms(slopes).clamp_min(1e-20)
            trial = {name: moves[name] + _each(stride, s) * s for name, s in slopes.items()}
            shrink = (self._radius / _norms(trial)).clamp_max(1)
            trial = {name: move.mul_(_each(shrink, move)) for name, move in trial.items()}
            logits, trial_odds, trial_slopes = self._evaluated(trial, inputs, labels)

            better = trial_odds > odds
            found[waiting[better]] = logits[better]
            promised = _inner(slopes, {name: trial[name] - moves[name] for name in moves})
            going = promised > _SETTLED * (odds - start) + 1e-6
            # A step that gains much less than it promised has crossed a ridge.
            lengths = lengths.where(trial_odds - odds > promised / 3, lengths / 3)
            odds = trial_odds.where(better, odds)
            moves, slopes = _chosen(better, trial, moves), _chosen(better, trial_slopes, slopes)
            if not going.all():
                waiting, labels, odds, start, lengths, inputs, moves, slopes = (
                    take(state, going)
                    for state in (waiting, labels, odds, start, lengths, inputs, moves, slopes)
                )
            if not len(waiting):
                break
        return found, torch.ones_like(found[:, 0], dtype=torch.bool).index_fill(0, waiting, False)

    def _evaluated(
        self, moves: Weights, inputs: Any, labels: Tensor
    ) -> tuple[Tensor, Tensor, Weights]:
        """Logits, each label's log-odds, and their gradient, which does not fade as p nears 1."""
        weights = tracked({name: w + moves[name] for name, w in self._variants.trained.items()})
        logits = self._variants.logits(weights, inputs)[:, 0]
        others = logits.scatter(1, labels[:, None], -torch.inf)
        odds = logits.gather(1, labels[:, None])[:, 0] - others.logsumexp(dim=1)
        return logits.detach(), odds.detach(), gradients(odds.sum(), weights)


def _inner(left: Weights, right: Weights) -> Tensor:
    parts = [(part * right[name]).reshape(len(part), -1).sum(dim=1) for name, part in left.items()]
    return torch.stack(parts).sum(dim=0)


def _norms(stack: Weights) -> Tensor:
    return _inner(stack, stack).sqrt()


def _each(values: Tensor, like: Tensor) -> Tensor:
    """One value a variant, shaped to multiply its weights."""
    return values.reshape(-1, *[1] * (like.ndim - 1))


def _chosen(mask: Tensor, where_true: Weights, otherwise: Weights) -> Weights:
    return {name: w.where(_each(mask, w), otherwise[name]) for name, w in where_true.items()}
