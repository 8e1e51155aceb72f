"""Regret in a unit that people know: the number of rows that an answer rests on.

Take N training rows with the same features as the new row, and K classes. A label that n of them
have gets the genie ``(lambda n + 1) / (lambda N + 1)``, so that

    exp(regret) - 1 = (K - 1) / (lambda N + 1)

With a numeric target it is ``1 / (lambda N)``. Evidence is the N that would give a row's regret.
To first order it is the effective sample size of Thomassen et al., "Effective sample size: a
measure of individual uncertainty in predictions".
"""

import numpy as np

from pnml._core.arrays import FloatArray
from pnml._core.beta_quantiles import beta_interval

# An exact refit never gives a negative regret, but two that are each 1e-4 off can give this.
_LEAST_REGRET = -2e-4
_MOST_ROWS = 1e13  # beyond this, the quantiles of the beta distribution lose their precision


def class_evidence(
    regret: FloatArray, n_classes: int, train_weight: float = 1.0
) -> FloatArray | None:
    """Evidence from the regret at `train_weight`. None at 0 and infinity, where regret is fixed."""
    if not 0 < train_weight < np.inf:
        return None
    excess = np.expm1(np.where(regret <= 0, 0.0, regret))  # never -0.0, which would give -inf
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        rows = ((n_classes - 1) / excess - 1).clip(0) / train_weight
    return np.where(regret < _LEAST_REGRET, np.nan, rows)


def jeffreys_interval(
    genie: FloatArray, regret: FloatArray, evidence: FloatArray, confidence_level: float
) -> FloatArray:
    """Jeffreys' interval for each label's share of the rows, of shape (rows, classes, 2).

    Evidence takes all labels to be equally open. With more than two, regret often comes from a
    few of them, whose probabilities then rest on fewer rows. The genie does not say how many, so
    each label gets the lower of two counts. With two labels, both are the evidence itself.
    """
    excess = np.expm1(regret.clip(0))[:, None]
    one_row = _one_row(genie, excess)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        share = np.nan_to_num((genie - one_row) / (1 - one_row)).clip(0, 1)
        step = np.fmax(one_row, _one_row_by_logits(share, excess))
        discount = (1 / step - 1) / ((genie.shape[1] - 1) / excess - 1)
    rows = (evidence[:, None] * np.nan_to_num(discount, nan=1.0).clip(1e-9, 1)).clip(max=_MOST_ROWS)
    hits = rows * share + 0.5
    if genie.shape[1] > 2:
        return beta_interval(hits, rows * (1 - share) + 0.5, confidence_level)
    # Two labels' intervals mirror each other. The rarer label's is computed, since one less a
    # number near 1 would lose its digits.
    fewer = np.minimum(hits[:, :1], hits[:, 1:])
    rarer = beta_interval(fewer, np.maximum(hits[:, :1], hits[:, 1:]), confidence_level)
    mirrored: FloatArray = np.where((hits == fewer)[..., None], rarer, 1 - rarer[..., ::-1])
    return mirrored


def _one_row(genie: FloatArray, excess: FloatArray) -> FloatArray:
    """The probability u that the new row adds to its label, which is ``1 / (lambda N + 1)``.

    A label that the model rules out gains less than u, and at most its own genie. So u solves
    ``sum(min(genie, u)) - u = exp(regret) - 1``. With the genies in falling order, that is the
    largest over m of ``(exp(regret) - 1 - the genies after the m-th) / (m - 1)``.
    """
    rising = np.sort(genie, axis=1)
    smaller = (np.cumsum(rising, axis=1) - rising)[:, :-1]
    candidates = (excess - smaller) / np.arange(genie.shape[1] - 1, 0, -1)
    largest: FloatArray = candidates.max(axis=1, initial=0.0, keepdims=True).clip(max=1)
    return largest


def _one_row_by_logits(share: FloatArray, excess: FloatArray) -> FloatArray:
    """The same for each label, if every logit is equally uncertain.

    Label y then gains in proportion to ``p_y |e_y - p|^2``, and these sum to ``1 - |p|^2``. A gain
    is ``u (1 - p_y)``. u is largest with two labels, where it is ``exp(regret) - 1``.
    """
    squares = np.sum(share**2, axis=1, keepdims=True)
    part = share * (1 - 2 * share + squares) / ((1 - squares) * (1 - share))
    step: FloatArray = excess * part.clip(0, 1)
    return step


def check_confidence_level(confidence_level: float) -> None:
    if not 0 < confidence_level < 1:
        raise ValueError(
            f"confidence_level must lie between 0 and 1, such as 0.9, not {confidence_level!r}."
        )
