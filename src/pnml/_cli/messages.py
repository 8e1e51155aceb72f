"""Everything that goes to standard error: notes, warnings, errors and progress."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.text import Text

from pnml._core.progress import listening
from pnml._files.words import escaped

_console = Console(stderr=True, soft_wrap=True)
_OPTIONS = {
    "confidence_level": "--confidence",
    "false_alarm_rate": "--false-alarm",
    "train_weight": "--train-weight",
}
_PARAMETER = re.compile(r"(?<= )(?:" + "|".join(_OPTIONS) + r")\b")

# The notes and warnings of this command, in order, with True for a warning. A report repeats them.
remarks: dict[str, bool] = {}


def printable(text: object, style: str = "") -> Text:
    """Text that may come from a user's file, with nothing in it that a terminal would obey."""
    return Text(escaped(str(text)).replace("\t", "\\t"), style)


def say(message: str) -> None:
    _console.print(printable(message))


def note(message: str) -> None:
    """A choice that was made for the user."""
    _remark("note: ", "cyan", message)


def warn(message: str) -> None:
    """A warning of the library's, with its parameters under their names as options."""
    _remark("warning: ", "yellow", _PARAMETER.sub(lambda found: _OPTIONS[found[0]], message))


def error(message: str) -> None:
    _console.print(Text.assemble(("error: ", "bold red"), printable(message)))


def _remark(label: str, style: str, message: str) -> None:
    if message not in remarks:
        remarks[message] = label.startswith("warning")
        _console.print(Text.assemble((label, style), printable(message)))


@contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar, or a spinner if nothing is counted. Yields the function that advances it."""
    from rich import progress as bars

    counts = (
        [bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()]
        if total
        else [bars.TimeElapsedColumn(), bars.TextColumn("{task.fields[done]}")]
    )
    bar = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        *counts,
        console=_console,
        transient=True,
        redirect_stdout=False,  # it may be carrying results
        redirect_stderr=False,
    )
    with bar if _console.is_terminal else nullcontext():
        task = bar.add_task(doing, total=total, done="")

        def advance(steps: int) -> None:
            bar.update(task, advance=steps, done=f"{bar.tasks[0].completed + steps:,.0f} rows")

        with listening(lambda step: bar.update(task, description=f"{doing}: {step}")):
            yield advance
