"""The record of a check on a training table, and what it means in words."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pandas as pd
from scipy.stats import binom

from pnml._core.arrays import LabelArray

_LEVELS = ("warning", "note", "ok")
_MOST_LISTED = 5
# How seldom chance alone may give a warning about coverage.
_SIGNIFICANCE = 0.02


class Finding(NamedTuple):
    level: Literal["warning", "note", "ok"]
    topic: str
    message: str


@dataclass(frozen=True, kw_only=True, eq=False)
class TableCheck:
    """`scores` has a row each for pnml, a tuned peer and a guess. `coverage` ends with all rows."""

    task: Literal["classification", "regression"]
    target: Any
    estimator: Any
    y: LabelArray
    left_out: Any
    columns: pd.DataFrame
    scores: pd.DataFrame
    coverage: pd.DataFrame
    suspects: pd.DataFrame
    about_the_table: list[Finding]

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def confidence_level(self) -> float:
        return float(self.estimator.confidence_level)

    @property
    def false_alarm_rate(self) -> float:
        return float(self.estimator.false_alarm_rate)

    @property
    def regret_threshold(self) -> float:
        return float(self.estimator.regret_threshold_)

    @cached_property
    def findings(self) -> list[Finding]:
        """The worst first."""
        found = [
            *self._skill(),
            *self.about_the_table,
            *self._rare_classes(),
            *self._coverage(),
            *self._false_alarms(),
            self._suspects(),
        ]
        return sorted(found, key=lambda finding: _LEVELS.index(finding.level))

    @property
    def conclusion(self) -> str:
        warned = [finding.topic for finding in self.findings if finding.level == "warning"]
        if "skill" in warned:
            return (
                "Do not rely on predictions from this table: on rows held out, they were not "
                "shown to beat ignoring the columns."
            )
        if warned:
            topics = ", ".join(dict.fromkeys(warned))
            return f"The columns do predict the target, but first read the warnings on {topics}."
        return "The columns predict the target, and the check found no reason for distrust."

    def _skill(self) -> Iterator[Finding]:
        ours, peer, guess = self.scores.iloc[:, 0]
        _, peer_name, guess_name = self.scores.index
        if math.isnan(ours):
            yield Finding("warning", "skill", "There are too few rows to hold any out.")
            return
        measure = "log-loss" if self.task == "classification" else "typical error"
        yield Finding(
            "ok" if ours < 0.99 * guess else "warning",
            "skill",
            f"On rows held out, the {measure} is {_figure(ours)}, against {_figure(peer)} for "
            f"{peer_name} and {_figure(guess)} for the {guess_name}.",
        )
        if peer < 0.9 * ours and ours - peer > 0.05 * guess:
            yield Finding("note", "peer", f"On this table, {peer_name} predicted better.")

    def _rare_classes(self) -> Iterator[Finding]:
        if self.task == "regression":
            return
        counts, needed = self.coverage["rows"].iloc[:-1], _rows_needed(1 - self.confidence_level)
        if counts.min() >= needed:
            yield Finding("ok", "rare classes", f"Every class has at least {counts.min():,} rows.")
            return
        rare = listed(f"{label!r} has {count}" for label, count in counts.items() if count < needed)
        yield Finding(
            "warning",
            "rare classes",
            f"Rare classes: {rare}. Their probabilities rest on little, and "
            f"{_percent(self.confidence_level)} coverage of a class needs {needed} of its rows.",
        )

    def _coverage(self) -> Iterator[Finding]:
        level, table = self.confidence_level, self.coverage
        promise = "sets" if self.task == "classification" else "intervals"
        aim = f"The {_percent(level)} {promise}"
        if self.n_rows < (needed := _rows_needed(1 - level)):
            message = f"{aim} need {needed} rows, so with {self.n_rows} they rule nothing out."
            yield Finding("warning", "coverage", message)
            return
        hits = (table["coverage"] * table["rows"]).round()
        short = binom.cdf(hits, table["rows"], level) < _SIGNIFICANCE
        overall = f"{aim} held the truth for {table['coverage'].iloc[-1]:.0%} of rows"
        if not short.any():
            yield Finding("ok", "coverage", f"{overall}.")
            return
        groups = table["coverage"].iloc[:-1][short[:-1]].items()
        if self.task == "classification":
            missed = listed(f"{share:.0%} of {label!r}" for label, share in groups)
            remedy = "Ask for per-class sets (--per-class, or per_class=True) if that matters."
        else:
            missed = listed(f"{share:.0%} of the {third} predictions" for third, share in groups)
            remedy = "The noise is uneven: consider predicting the logarithm of the target."
        detail = f", but for only {missed}. {remedy}" if missed else "."
        yield Finding("warning", "coverage", overall + detail)

    def _false_alarms(self) -> Iterator[Finding]:
        rate = self.false_alarm_rate
        if rate and self.n_rows < (needed := _rows_needed(rate)):
            yield Finding(
                "note",
                "false alarms",
                f"A false-alarm rate of {_percent(rate)} needs {needed} rows. With {self.n_rows}, "
                f"about {1 / (self.n_rows + 1):.0%} of ordinary rows will be called unfamiliar.",
            )

    def _suspects(self) -> Finding:
        fault = "mislabelled" if self.task == "classification" else "recorded wrongly"
        if not (count := len(self.suspects)):
            return Finding("ok", "suspect rows", f"No row looks {fault}.")
        rows = "1 row" if count == 1 else f"{count:,} rows"
        return Finding("note", "suspect rows", f"{rows} may be {fault}, to judge by the others.")


def listed(items: Iterable[str]) -> str:
    """The first few items, and a count of the rest."""
    texts = list(items)
    more = len(texts) - _MOST_LISTED
    return ", ".join(texts[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _rows_needed(rate: float) -> int:
    return math.ceil(1 / rate - 1 - 1e-9)


def _percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
