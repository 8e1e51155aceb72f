"""`pnml predict`: stream new rows through a model, and sum up what was found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from pnml._cli import cluster, messages
from pnml._cli.model import FileModel, model_and_source
from pnml._cli.options import Answering, Learning, Reading, ReadingNew
from pnml._cli.output import beside, deliver, show, write_page
from pnml._cli.paths import check_paths, check_report_name, report_notes, short_name
from pnml._cli.scoring import score_here
from pnml._files.tables.source import STANDARD_STREAM
from pnml._files.tables.writing import check_format, check_room
from pnml._files.words import counted, listing

if TYPE_CHECKING:
    from pnml._report import PredictReport
    from pnml._tables.drift import DriftTally

_MOST_SHIFTS_SHOWN, _FEW_ROWS = 5, 30


def predict_file(
    train: Path,
    new: Path,
    output: Path | None,
    page: Path | None,
    scheduler: str | None,
    learning: Learning,
    answering: Answering,
    reading: Reading,
    reading_new: ReadingNew,
) -> None:
    check_paths([train, new], [output, page])
    check_report_name(page)
    if output is not None:
        check_format(output)
    report: PredictReport | None = None
    totals: Counter[str] = Counter()
    tally: DriftTally | None = None

    with ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(cluster.connect(scheduler, new))
        model, source = model_and_source(train, new, learning, answering, reading, reading_new)
        if page is not None and not model.gives_verdicts:
            raise ValueError(f"{train}: --report needs a model from 'pnml fit'.")
        ids = reading.ids or []
        scoring = stack.enter_context(
            score_here(model, source, ids)
            if client is None
            else cluster.score_there(client, model, source, ids)
        )
        if output is not None and scoring.length is not None:
            check_room(output, scoring.length)
        advance = stack.enter_context(messages.progress("Predicting", scoring.length))

        def frames() -> Iterator[pd.DataFrame]:
            nonlocal report, tally
            for block in scoring.blocks:
                totals.update(rows=len(block.results), gaps=block.gaps)
                if model.gives_verdicts:
                    totals.update(block.results["verdict"].value_counts().to_dict())
                if block.tally is not None:
                    tally = block.tally if tally is None else tally + block.tally
                if page is not None:
                    report = report or _start_report(model, train, new)
                    report.add(block.results, block.ids)
                yield beside(block.ids, block.results)
                advance(len(block.results))

        preview = deliver(frames(), output)

    if preview is not None:
        show(preview)
    messages.say(f"{source.name}: {_summary(totals, model)}.")
    # A page has its own places for what is said from here on.
    notes, drift = report_notes(train, new), None
    if tally is not None:
        rate = model.estimator.false_alarm_rate
        drift = model.estimator._table.drift_baseline.compare(tally, rate)
        _tell_of_drift(drift, source.name, totals["rows"])
    findings = model.warn_of_grave_findings()
    if output not in (None, STANDARD_STREAM):
        messages.say(f"Wrote {output}.")
    if page is not None and report is not None:
        write_page(report.page(findings=findings, drift=drift, notes=notes), page)


def _start_report(model: FileModel, train: Path, new: Path) -> PredictReport:
    from pnml._report import PredictReport

    return PredictReport(
        model.estimator,
        target=model.schema.target,
        training=short_name(train),
        source=short_name(new),
    )


def _tell_of_drift(drift: pd.DataFrame, name: str, n_rows: int) -> None:
    shifted = drift[drift["shifted"]].sort_values("size", ascending=False, kind="stable")
    if shifted.empty:
        but = ", but so few rows could show little" if n_rows < _FEW_ROWS else ""
        messages.say(f"{name}: no column has drifted from the training rows{but}.")
    for column, change in shifted["change"].iloc[:_MOST_SHIFTS_SHOWN].items():
        messages.warn(f"{name}: drift in {column!r}: it is {change}.")
    if len(others := shifted.index[_MOST_SHIFTS_SHOWN:]):
        messages.warn(f"{name}: drift also in {listing(list(others))}.")


def _summary(totals: Counter[str], model: FileModel) -> str:
    size = f"{counted(totals['rows'], 'row')}, {counted(totals['gaps'], 'gap')}"
    if not model.gives_verdicts:
        return size
    verdicts = [name for name in ("ok", "ambiguous") if totals[name]] + ["unfamiliar"]
    expected = model.estimator.false_alarm_rate * totals["rows"]
    chance = f" (chance alone gives about {expected:,.0f})" if expected >= 1 else ""
    return f"{size}; {', '.join(f'{totals[name]:,} {name}' for name in verdicts)}{chance}"
