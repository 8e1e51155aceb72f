"""`pnml evaluate`: how a saved model does on another table whose answers are known."""

from __future__ import annotations

import warnings
from pathlib import Path

from pnml._checks.evaluate import evaluate
from pnml._cli import messages
from pnml._cli.findings import show_conclusion
from pnml._cli.labelled import read_labelled
from pnml._cli.measures import show_measures
from pnml._cli.model import model_and_source
from pnml._cli.options import Answering, Learning, Reading, ReadingNew
from pnml._cli.output import deliver, write_page
from pnml._cli.paths import check_paths, check_report_name, report_notes, short_name
from pnml._cli.training import is_model
from pnml._files.tables.source import STANDARD_STREAM
from pnml._files.tables.writing import check_format
from pnml._files.words import counted, fold


def evaluate_file(
    saved: Path,
    labelled: Path,
    output: Path | None,
    page: Path | None,
    target: str | None,
    by: str | None,
    group: str | None,
    encoder: str | None,
    answering: Answering,
    reading: Reading,
) -> None:
    check_paths([saved, labelled], [output, page])
    check_report_name(page)
    if output is not None:
        check_format(output)
    if not is_model(saved):
        raise ValueError(
            f"{saved}: this is not a saved model. Make one with 'pnml fit', or test a training "
            "table on itself with 'pnml check'."
        )
    learning = Learning(encoder=encoder)
    model, source = model_and_source(saved, labelled, learning, answering, reading, ReadingNew())
    target = target or model.schema.target
    if target is None:
        raise source.fault("say which column holds the true answers with --target COL.")
    named = [name for name in (by, group, *(reading.ids or ())) if name is not None]
    table, y = read_labelled(model, source, target, named)
    columns = {fold(name): column for name, column in (*table.items(), (target, y))}
    for name in named:
        if fold(name) not in columns:
            raise source.fault(f"there is no column {name!r}.")
    if not model.gives_verdicts:  # only a table estimator passes over columns that it does not know
        table = table[[column.name for column in model.schema.columns]]
    parts, groups = (None if name is None else columns[fold(name)] for name in (by, group))
    with messages.progress("Scoring"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* also training rows")  # it is among the findings
        evaluation = evaluate(model.estimator, table, y, by=parts, group=groups)
    if page is not None:
        from pnml._report import evaluation_page

        notes = report_notes(saved, labelled)
        names = {"model": short_name(saved), "source": short_name(labelled)}
        write_page(evaluation_page(evaluation, notes=notes, **names), page)
    if output is not None:
        deliver([evaluation.to_frame().reset_index().astype({"group": str})], output)
    if output == STANDARD_STREAM:
        return
    show_conclusion(evaluation.conclusion, evaluation.gravity, evaluation.findings)
    groups = f" in {evaluation.n_groups:,} groups" if evaluation.group else ""
    show_measures(evaluation, counted(evaluation.n_rows, "row") + groups)
    if output is not None:
        messages.say(f"Wrote {output}.")
