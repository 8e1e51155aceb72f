"""The page for a file of new rows."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd
from scipy.stats import betabinom

from pnml._report import pictures
from pnml._report.page import render
from pnml._report.record import TrackRecord
from pnml._report.tally import VERDICTS, Tally
from pnml._tables.classifier import TableClassifier
from pnml._tables.regressor import TableRegressor

# How seldom chance alone may make the page say that the new rows differ from the training rows.
_SHIFT_SIGNIFICANCE = 0.01


class _Predicted(NamedTuple):
    label: Any
    verdicts: dict[str, int]


class PredictReport:
    """Takes the results for new rows one batch at a time, in bounded memory, and makes a page."""

    def __init__(
        self,
        estimator: TableClassifier | TableRegressor,
        *,
        target: Any,
        training: str,
        source: str,
        row_heading: str,
    ) -> None:
        self._estimator: Any = estimator
        self._tally = Tally(getattr(estimator, "classes_", None))
        self._target = target
        self._names = {"training": training, "source": source, "row_heading": row_heading}

    def add(self, results: pd.DataFrame, row_names: Sequence[str]) -> None:
        """Take the next batch of ``assess(X).to_frame()``, and a name for each row."""
        self._tally.add(results, row_names)

    def page(self, *, notes: Iterable[str] = ()) -> str:
        """The HTML for all the batches so far. `notes` are sentences that the reader should see."""
        estimator, tally = self._estimator, self._tally
        with warnings.catch_warnings(action="ignore"):  # fitting has given the same ones
            record = TrackRecord(estimator.assess_loo(), estimator._table.y, self._target)
        # However low the rate, a new row can have more regret than every training row.
        usual_share = max(estimator.false_alarm_rate, 1 / (record.n_rows + 1))
        return render(
            "predict.html",
            notes=notes,
            target=self._target,
            estimator=estimator,
            record=record,
            tally=tally,
            predicted=[] if record.is_regression else self._predicted(),
            usual_share=usual_share,
            is_shifted=is_shifted(
                tally.verdicts["unfamiliar"], tally.n_rows, usual_share, record.n_rows
            ),
            pictures=self._pictures(record),
            most_intervals=pictures.MOST_INTERVALS,
            **self._names,
        )

    def _predicted(self) -> list[_Predicted]:
        counts = self._tally.by_prediction
        return [
            _Predicted(label, {verdict: counts[code, verdict] for verdict in VERDICTS})
            for code, label in enumerate(self._estimator.classes_)
            if any(counts[code, verdict] for verdict in VERDICTS)
        ]

    def _pictures(self, record: TrackRecord) -> dict[str, str]:
        sample, threshold = self._tally.sample, self._estimator.regret_threshold_
        if record.is_regression:
            rows = pictures.intervals(sample, self._target)
        else:
            rows = pictures.two_doubts(sample, threshold, len(self._estimator.classes_))
        training = record.left_out.regret
        return {
            "rows": rows,
            "regret": pictures.regret_distribution(training, sample["regret"], threshold),
        }


def is_shifted(n_unfamiliar: int, n_rows: int, usual_share: float, n_training: int) -> bool:
    """Whether more rows are unfamiliar than false alarms explain.

    The threshold is itself a quantile of the training rows, so the count is beta-binomial.
    """
    above = usual_share * (n_training + 1)
    chance = betabinom.sf(n_unfamiliar - 1, n_rows, above, n_training + 1 - above)
    return bool(chance < _SHIFT_SIGNIFICANCE)
