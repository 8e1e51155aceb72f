"""`pnml check`: the findings about a training table, as text and as a page."""

from pathlib import Path

import pandas as pd
from rich.table import Table

from pnml._checks.check import check_table
from pnml._checks.findings import TableCheck
from pnml._cli import messages
from pnml._cli.messages import printable
from pnml._cli.options import Answering, Learning, Reading
from pnml._cli.output import row_names, show, table_of, write_page
from pnml._cli.paths import check_paths, check_report_name, report_notes, short_name, source_of
from pnml._cli.training import ids_among, prepare
from pnml._files.tables.reading import Training

_SHOWN_COLUMNS = 40
_SHOWN_SUSPECTS = 15
_STYLES = {"ok": "green", "note": "cyan", "warning": "bold yellow"}


def check_file(
    train: Path, page: Path | None, learning: Learning, answering: Answering, reading: Reading
) -> None:
    check_paths([train], [page])
    check_report_name(page)
    estimator, training = prepare(source_of(train, reading), learning, answering, reading)
    with messages.progress("Checking"):
        check = check_table(estimator, training.features, training.target)
    heading, names = row_names(_ids(training))
    if page is not None:
        from pnml._report import check_page

        notes = report_notes(train)
        source = short_name(train)
        html = check_page(check, source=source, row_names=names, row_heading=heading, notes=notes)
        write_page(html, page)
    _show_check(check, pd.Series(names, index=training.ids.index, name=heading))


def _ids(training: Training) -> pd.DataFrame:
    """The columns in --id, or else those that only name the rows."""
    if len(training.ids.columns):
        return training.ids
    found = training.features[ids_among(training.schema.columns)]
    return found.convert_dtypes()  # 7, and not 7.0


def _show_check(check: TableCheck, names: pd.Series) -> None:
    show()
    show(printable(check.conclusion, "bold"))
    findings = Table.grid(padding=(0, 2))
    findings.add_column(no_wrap=True)
    findings.add_column(overflow="fold")
    for finding in check.findings:
        findings.add_row(
            printable(finding.level, _STYLES[finding.level]), printable(finding.message)
        )
    _section("Findings", findings)

    # Of many columns, those with something to say come first.
    columns = check.columns
    if len(columns) > _SHOWN_COLUMNS:
        columns = columns.sort_values("note", key=lambda notes: notes == "", kind="stable")
    if (columns["note"] == "").all():
        columns = columns.drop(columns="note")
    _section("Columns", _first(columns, _SHOWN_COLUMNS, "column"))
    _section(
        "Error on rows held out (lower is better, except accuracy)",
        table_of(check.scores, index="method"),
    )
    promise = "sets" if check.task == "classification" else "intervals"
    _section(
        f"How often the {100 * check.confidence_level:g}% {promise} held the truth, and their size",
        table_of(
            check.coverage.rename(columns=lambda name: name.replace("_", " ")), index=check.target
        ),
    )
    if len(check.suspects):
        suspects = check.suspects.set_axis(names[check.suspects.index])
        _section(
            "Rows whose target may be wrong", _first(suspects, _SHOWN_SUSPECTS, str(names.name))
        )


def _first(frame: pd.DataFrame, rows: int, index: str) -> Table:
    table = table_of(frame.iloc[:rows], index=index)
    if len(frame) > rows:
        table.caption = f"and {len(frame) - rows:,} more; see --report"
    return table


def _section(title: str, table: Table) -> None:
    show()
    show(printable(title, "bold"))
    show(table)
