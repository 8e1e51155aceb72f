"""What every region solver returns, and the scale on which they all work.

The *rival odds* of a label are ``logsumexp(other logits) - own logit``. They are convex in the
logits, the label's log-probability is ``-softplus`` of them, and unlike that log-probability they
do not flatten out as it nears zero. So the solvers minimise rival odds.
"""

from dataclasses import dataclass

import numpy as np

from pnml._core.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Suprema:
    """A bracket around each label's largest log-probability.

    Attributes
    ----------
    upper : array of shape (rows, classes)
        No parameter in the region exceeds this.
    lower : array of shape (rows, classes)
        A parameter in the region attains this.
    logits : array of shape (rows, classes, classes)
        ``logits[row, label]`` are the row's logits under that parameter.
    """

    upper: FloatArray
    lower: FloatArray
    logits: FloatArray


def rivals(n_classes: int) -> IntArray:
    """For each label, the positions of the others, of shape (classes, classes - 1)."""
    return np.nonzero(~np.eye(n_classes, dtype=bool))[1].reshape(n_classes, -1)


def log_sum_exp(values: FloatArray) -> FloatArray:
    """Log-sum-exp over the first axis, which vectorises well when that axis is short."""
    peak = values.max(axis=0)
    total: FloatArray = peak + np.log(np.exp(values - peak).sum(axis=0))
    return total


def rival_odds(logits: FloatArray, labels: IntArray) -> FloatArray:
    """The rival odds of one label for each row of `logits`."""
    pairs = np.arange(len(labels))
    others = logits[pairs, rivals(logits.shape[1])[labels].T]
    return log_sum_exp(others - logits[pairs, labels])


def log_probability(odds: FloatArray) -> FloatArray:
    """The log-probability of a label with these rival odds."""
    result: FloatArray = -np.logaddexp(0.0, odds)
    return result


def is_tight(upper: FloatArray, lower: FloatArray, tol: float) -> BoolArray:
    """Whether a bracket is within `tol` nats, or a share `tol` of a log-probability below -1."""
    return upper - lower <= tol * np.maximum(1.0, -upper)
