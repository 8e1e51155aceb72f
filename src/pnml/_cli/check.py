"""`pnml check`: the findings about a training table, as text and as a page."""

from pathlib import Path

import pandas as pd
from rich.table import Table

from pnml._checks.check import check_table
from pnml._checks.evaluation import Evaluation
from pnml._checks.record import TableCheck
from pnml._checks.wording import level_text
from pnml._cli import messages
from pnml._cli.findings import show_conclusion, show_section
from pnml._cli.measures import show_measures
from pnml._cli.messages import printable
from pnml._cli.options import Answering, Learning, Reading
from pnml._cli.output import show, table_of, write_page
from pnml._cli.paths import check_paths, check_report_name, report_notes, short_name, source_of
from pnml._cli.training import ids_among, prepare
from pnml._files.tables.reading import TrainingTable

_SHOWN_COLUMNS = 40
_SHOWN_SUSPECTS = 15


def check_file(
    train: Path, page: Path | None, learning: Learning, answering: Answering, reading: Reading
) -> None:
    check_paths([train], [page])
    check_report_name(page)
    estimator, training = prepare(source_of(train, reading), learning, answering, reading)
    with messages.progress("Checking"):
        check = check_table(estimator, training.features, training.target)
    ids = _ids(training, reading)
    if page is not None:
        from pnml._report import check_page

        html = check_page(check, source=short_name(train), ids=ids, notes=report_notes(train))
        write_page(html, page)
    _show_check(check, ids)


def _ids(training: TrainingTable, reading: Reading) -> pd.DataFrame:
    """The columns in --id, or else those that only name the rows, and their group."""
    if reading.ids:
        return training.ids
    found = training.features[ids_among(training.schema.columns)]
    return found.convert_dtypes().join(training.ids)  # 7, and not 7.0


def _show_check(check: TableCheck, ids: pd.DataFrame) -> None:
    show_conclusion(check.conclusion, check.gravity, check.findings)

    # Of many columns, those with something to say come first.
    columns = check.columns
    if len(columns) > _SHOWN_COLUMNS:
        columns = columns.sort_values("note", key=lambda notes: notes == "", kind="stable")
    if (columns["note"] == "").all():
        columns = columns.drop(columns="note")
    show_section("Columns", _first(columns, _SHOWN_COLUMNS, "column"))
    if check.held_out is not None:
        _show_held_out(check, check.held_out)
    if len(check.suspects):
        suspects = pd.concat(
            [ids.loc[check.suspects.index].astype("string"), check.suspects], axis=1
        )
        show_section("Rows whose target may be wrong", _first(suspects, _SHOWN_SUSPECTS, "row"))


def _first(frame: pd.DataFrame, rows: int, index: str) -> Table:
    table = table_of(frame.iloc[:rows], index=index)
    if len(frame) > rows:
        table.caption = f"and {len(frame) - rows:,} more; see --report"
    return table


def _show_held_out(check: TableCheck, held_out: Evaluation) -> None:
    show()
    show(printable(check.method))
    show_measures(held_out, "rows held out")
    higher = ", except accuracy and AUC" if check.task == "classification" else ""
    show_section(
        f"Error on rows held out (lower is better{higher})", table_of(check.scores, index="method")
    )
    promise = "sets" if check.task == "classification" else "intervals"
    coverage = check.coverage.rename(columns=lambda name: name.replace("_", " "))
    level = level_text(check.confidence_level)
    show_section(
        f"How often the {level} {promise} held the truth, and their size",
        table_of(coverage, index=check.target),
    )
    if len(check.learning_curve) > 1:
        curve = check.learning_curve.rename(columns={"loss": check.scores.columns[0]})
        show_section("Error by the number of training rows, with its 95% interval", table_of(curve))
