"""A conclusion and its findings on a terminal."""

from rich.table import Table

from pnml._checks.finding import Finding, Gravity
from pnml._cli.messages import printable
from pnml._cli.output import show

_STYLES = {"ok": "green", "note": "cyan", "warning": "bold yellow"}
_GRAVE_STYLE = "bold red"


def show_conclusion(conclusion: str, gravity: Gravity, findings: list[Finding]) -> None:
    show()
    show(printable(conclusion, _GRAVE_STYLE if gravity == "stop" else "bold"))
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for finding in findings:
        style = _GRAVE_STYLE if finding.is_grave else _STYLES[finding.level]
        table.add_row(printable(finding.level, style), printable(finding.message))
    if findings:
        show_section("Findings", table)


def show_section(title: str, table: Table) -> None:
    show()
    show(printable(title, "bold"))
    show(table)
