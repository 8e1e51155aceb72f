"""NML, leakage and Theorem 1 for a finite set of distributions (Rosas, Mediano and Gastpar).

A *channel* is an array of shape (hypotheses, outcomes), each row of it a distribution.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from pnml._core.arrays import FloatArray
from pnml._core.bounds import error_bound, sharp_error_bound
from pnml.theory import _checks


def worst_case_regret(channel: ArrayLike, proba: ArrayLike) -> float:
    """The largest ``ln(p / proba)`` over rows p and outcomes: eq. 6 of Rosas et al.

    With the true distribution as the only row, it is the redundancy r of their eq. 16: the label
    that `proba` favours errs at most ``exp(r) - 1`` more often than the best label.

    Parameters
    ----------
    channel : array of shape (hypotheses, outcomes)
        Each row is a distribution.
    proba : array of shape (outcomes,)
        The distribution to judge.
    """
    suprema = _channel(channel).max(axis=0)
    return float(_largest_log_ratio(suprema, _checks.distributions(proba, "proba", len(suprema))))


def nml(channel: ArrayLike) -> FloatArray:
    """The normalised maximum likelihood distribution: eq. 7 and 12 of Rosas et al.

    Parameters
    ----------
    channel : array of shape (hypotheses, outcomes)
        Each row is a distribution.

    Returns
    -------
    array of shape (outcomes,)
        Each outcome's largest probability, normalised. No distribution has a smaller
        `worst_case_regret`.
    """
    suprema = _channel(channel).max(axis=0)
    proba: FloatArray = suprema / suprema.sum()
    return proba


def stochastic_complexity(channel: ArrayLike) -> float:
    """The worst-case regret of `nml`, ``ln sum_y max p(y)``: eq. 8 of Rosas et al.

    Parameters
    ----------
    channel : array of shape (hypotheses, outcomes)
        Each row is a distribution.
    """
    return max(0.0, float(np.log(_channel(channel).max(axis=0).sum())))


def maximal_leakage(channel: ArrayLike, *, prior: ArrayLike | None = None) -> float:
    """What an outcome can reveal about the hypothesis: eq. 10 and 13 of Rosas et al.

    It is the `stochastic_complexity` of the rows that are possible.

    Parameters
    ----------
    channel : array of shape (hypotheses, outcomes)
        Each row is a distribution.
    prior : array of shape (hypotheses,), optional
        A distribution over the rows. All that matters is where it is zero.

    Examples
    --------
    >>> from pnml.theory import maximal_leakage
    >>> round(maximal_leakage([[0.9, 0.1], [0.2, 0.8]]), 4)  # ln(0.9 + 0.8)
    0.5306
    """
    table = _channel(channel)
    if prior is not None:
        table = table[_checks.distributions(prior, "prior", len(table)) > 0]
    return stochastic_complexity(table)


def multinomial_complexity(n_symbols: int, *, n_classes: int = 2) -> float:
    """The stochastic complexity of all i.i.d. distributions on sequences of a given length.

    The time is at most linear in `n_symbols`, whatever the number of classes.

    Parameters
    ----------
    n_symbols : int
        The length of the sequence.
    n_classes : int, default=2
        The size of the alphabet.
    """
    n = _checks.whole_number(n_symbols, "n_symbols", least=0)
    size = _checks.whole_number(n_classes, "n_classes", least=1)
    if size == 1:
        return 0.0
    # The normaliser is the sum over k = 0..n of binom(size - 2 + k, k) n! / ((n - k)! n^k).
    block, total, last = 2**16, 0.0, 0.0
    for start in range(1, n + 1, block):
        k = np.arange(start, min(start + block, n + 1), dtype=np.float64)
        terms = last + np.cumsum(np.log1p((size - 2) / k) + np.log1p((1 - k) / n))
        total, last = float(np.logaddexp(total, logsumexp(terms))), float(terms[-1])
        if last < total - 40 - np.log(float(n)):
            break  # the terms rise once and then fall, so the rest is lost in rounding
    return total


@dataclass(frozen=True, kw_only=True)
class LeakageBounds:
    """Theorem 1 of Rosas, Mediano and Gastpar at one input.

    Attributes
    ----------
    decision : int
        The first of the labels that NML makes most probable.
    leakage : float
        The maximal leakage of the channel.
    misfit : float
        The paper's Delta: the smallest, over rows p, of the largest ``ln(truth / p)``.
    error_bound : float
        ``exp(misfit + leakage) - 1``. It says nothing once it passes 1.
    sharp_error_bound : float
        The same, less ``exp(misfit)`` times the lead of the largest supremum over the next.
    excess_error : float or None
        What both bound: how much more often `decision` errs than the best decision. None if no
        truth was given.
    """

    decision: int
    leakage: float
    misfit: float
    error_bound: float
    sharp_error_bound: float
    excess_error: float | None


def leakage_bounds(channel: ArrayLike, *, truth: ArrayLike | None = None) -> LeakageBounds:
    """Bound the excess error of the NML decision: Theorem 1 of Rosas et al.

    Parameters
    ----------
    channel : array of shape (hypotheses, labels)
        Each hypothesis's distribution of the label at one input.
    truth : array of shape (labels,), optional
        The true distribution. Without it, the truth is assumed to be one of the rows.
    """
    table = _channel(channel)
    if table.shape[1] < 2:
        raise ValueError("A decision needs two labels or more, but channel has one column.")
    suprema, leakage = table.max(axis=0), np.array(stochastic_complexity(table))
    decision, misfit, excess = int(suprema.argmax()), 0.0, None
    if truth is not None:
        true = _checks.distributions(truth, "truth", table.shape[1])
        misfit = float(_largest_log_ratio(true, table).min())
        excess = float(true.max() - true[decision])
    with np.errstate(divide="ignore"):
        log_suprema = np.log(suprema)
    return LeakageBounds(
        decision=decision,
        leakage=float(leakage),
        misfit=misfit,
        error_bound=float(error_bound(leakage, misfit)),
        sharp_error_bound=float(sharp_error_bound(log_suprema, leakage, misfit)),
        excess_error=excess,
    )


def _channel(channel: ArrayLike) -> FloatArray:
    return _checks.distributions(channel, "channel", "hypotheses", "outcomes")


def _largest_log_ratio(reference: FloatArray, judged: FloatArray) -> FloatArray:
    """Along the last axis, over the outcomes that `reference` allows."""
    possible = reference > 0
    with np.errstate(divide="ignore"):
        ratios = np.log(reference[possible]) - np.log(judged[..., possible])
    largest: FloatArray = np.maximum(ratios.max(axis=-1), 0.0)
    return largest
