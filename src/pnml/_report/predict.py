"""The page for a file of new rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from scipy.stats import betabinom

from pnml._checks import skill
from pnml._checks.evaluation import Evaluation
from pnml._checks.finding import Finding, worst_first
from pnml._checks.performance import performance_findings
from pnml._checks.wording import listed, percent, quoted
from pnml._report.effects import effects_of
from pnml._report.page import render
from pnml._report.record import right_among, training_record
from pnml._report.tally import VERDICTS, Tally

# How seldom chance alone may make the page say that too many rows are unfamiliar.
_EXCESS_SIGNIFICANCE = 0.01


class PredictReport:
    """Takes a table estimator's results batch by batch, in bounded memory, and makes a page."""

    def __init__(self, estimator: Any, *, target: Any, training: str, source: str) -> None:
        self._estimator, self._target = estimator, target
        self._tally = Tally(getattr(estimator, "classes_", None))
        self._names = {"training": training, "source": source}

    def add(self, results: pd.DataFrame, ids: pd.DataFrame) -> None:
        """Take the next batch of ``assess(X).to_frame()``, and its ids under their row numbers."""
        self._tally.add(results, ids)

    def page(
        self,
        *,
        findings: Sequence[Finding],
        drift: pd.DataFrame | None,
        notes: Mapping[str, bool],
    ) -> str:
        """The HTML for all the batches so far.

        `findings` are the grave ones about the training table, `drift` is what the estimator's
        method of that name gives, and `notes` are as in `render`.
        """
        estimator, tally = self._estimator, self._tally
        record = training_record(estimator, self._target)
        n_training = len(estimator._fitted().y)
        # However low the rate, a new row can be less familiar than every training row.
        usual_share = max(estimator.false_alarm_rate, 1 / (n_training + 1))
        shifted = None
        if drift is not None:
            shifted = drift[drift["shifted"]].sort_values("size", ascending=False, kind="stable")
        has_skill = not any(finding.topic == "skill" for finding in findings)
        found = worst_first(
            [
                *findings,
                *self._about_the_file(shifted, usual_share, n_training),
                *(_about_the_model(record) if has_skill else ()),
            ]
        )
        return render(
            "predict.html",
            findings=found,
            notes=notes,
            target=self._target,
            estimator=estimator,
            n_training=n_training,
            record=record,
            how_good=skill.how_good(record),
            error=record.overall["value"].get("rmse"),
            right={verdict: right_among(record, verdict) for verdict in VERDICTS},
            tally=tally,
            predicted=self._predicted(),
            usual_share=usual_share,
            shifted=shifted,
            effects=effects_of(estimator, record.pos_label) if has_skill else None,
            **self._names,
        )

    def _about_the_file(
        self, shifted: pd.DataFrame | None, usual_share: float, n_training: int
    ) -> Iterator[Finding]:
        if shifted is not None and len(shifted):
            yield Finding(
                "warning",
                "drift",
                f"This file differs from the training rows in {listed(map(quoted, shifted.index))}."
                " The model's record may not carry over to it.",
            )
        unfamiliar, n_rows = self._tally.verdicts["unfamiliar"], self._tally.n_rows
        if is_excess(unfamiliar, n_rows, usual_share, n_training):
            yield Finding(
                "warning",
                "unfamiliar rows",
                f"More rows are unfamiliar than chance explains: {percent(unfamiliar / n_rows)}, "
                f"where about {percent(usual_share)} is usual. Look for typing errors, other units "
                "or a different population.",
            )

    def _predicted(self) -> list[tuple[Any, list[int]]]:
        """Each label that was predicted, and how often under each verdict."""
        counts = self._tally.by_prediction
        rows = [
            (label, [counts[code, verdict] for verdict in reversed(VERDICTS)])
            for code, label in enumerate(getattr(self._estimator, "classes_", ()))
        ]
        return [(label, numbers) for label, numbers in rows if any(numbers)]


def _about_the_model(record: Evaluation) -> Iterator[Finding]:
    if (grade := skill.grade(record)) == skill.LOWEST_GRADE:
        yield Finding("warning", "weak link", f"The columns predict the target {grade}.")
    for finding in performance_findings(record):
        if finding.level == "warning":
            message = f"In training, {finding.message[0].lower()}{finding.message[1:]}"
            yield finding._replace(message=message)


def is_excess(n_unfamiliar: int, n_rows: int, usual_share: float, n_training: int) -> bool:
    """Whether more rows are unfamiliar than false alarms explain.

    The threshold is itself a quantile of the training rows, so the count is beta-binomial.
    """
    above = usual_share * (n_training + 1)
    chance = betabinom.sf(n_unfamiliar - 1, n_rows, above, n_training + 1 - above)
    return bool(chance < _EXCESS_SIGNIFICANCE)
