"""Groups of options that several commands share."""

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from functools import partial, wraps
from typing import Annotated, Any

from typer import BadParameter, Option

from pnml._core.devices import check_device


class TaskChoice(StrEnum):
    classification = "classification"
    regression = "regression"


class DateOrder(StrEnum):
    day_first = "day-first"
    month_first = "month-first"


class LineBreaks(StrEnum):
    keep_in_cell = "keep"
    split_rows = "split"


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 < share < 1:
        raise BadParameter(f"{text!r} is not between 0 and 1. Write it as 0.9 or as 90%.")
    return share


def _threshold(text: str) -> str:
    label, _, share = text.rpartition("=")
    if not label:
        raise BadParameter("give a label and its probability, as in bad=10%.")
    return f"{label}={_share(share)!r}"


def _not_negative(value: float | None) -> float | None:
    if value is not None and not value >= 0:
        raise BadParameter("it must be 0 or more.")
    return value


def _positive(value: float | None) -> float | None:
    if value is not None and not value > 0:
        raise BadParameter("it must be above 0.")
    return value


def _jobs(value: int | None) -> int | None:
    if value == 0:
        raise BadParameter("give a number of threads, or -1 for all cores.")
    return value


def _device(name: str | None) -> str | None:
    try:
        check_device(name)
    except (ValueError, ModuleNotFoundError) as error:
        raise BadParameter(str(error).replace("device='cpu'", "--device cpu")) from None
    return name


def _encoding(name: str) -> str:
    try:
        "".encode(name)  # also refuses codecs, such as zip, that are not for text
    except LookupError:
        raise BadParameter(f"{name!r} is unknown. Usual are utf-8, cp1252 and utf-16.") from None
    return name


def _delimiter(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(mark) != 1 or mark in '"\r\n':
        raise BadParameter("give one character, or the word tab or space.")
    return mark


def _decimal(text: str) -> str:
    if text not in (".", ","):
        raise BadParameter("give . or ,")
    return text


def _bounds(text: str) -> tuple[float, float]:
    try:
        low, high = (end.strip() for end in text.split(","))
        ends = float(low or "-inf"), float(high or "inf")
    except ValueError:
        ends = math.nan, math.nan
    if not ends[0] < ends[1]:
        raise BadParameter("give the least and the greatest value as 0,100, or one of them as 0,")
    return ends


def _rows(text: str) -> slice:
    ends = re.fullmatch(r"([1-9][0-9]{0,11})?:([1-9][0-9]{0,11})?", text)
    if not ends or (all(ends.groups()) and int(ends[1]) > int(ends[2])):
        raise BadParameter("give the first and the last row as 4:60, or one of them as 4: or :60")
    return slice(*(end and int(end) for end in ends.groups()))


_column = partial(Option, metavar="COL", rich_help_panel="Training")
_training = partial(Option, rich_help_panel="Training")
_answers = partial(Option, rich_help_panel="Answers")
_reading = partial(Option, rich_help_panel="Reading files")


@dataclass(frozen=True, kw_only=True)
class Learning:
    """What shapes a fit. A saved model has settled all of these."""

    target: Annotated[str | None, _column(help="The column to predict.")] = None
    drop: Annotated[list[str] | None, _column(help="Leave a column out. Repeatable.")] = None
    text: Annotated[
        list[str] | None, _column(help="Read a column as categories, as typed. Repeatable.")
    ] = None
    group: Annotated[
        str | None, _column(help="Rows that share it, such as a patient's, are held out together.")
    ] = None
    no_groups: Annotated[
        bool | None, _training("--no-groups", help="Take repeated ids and rows as independent.")
    ] = None
    time: Annotated[
        str | None, _column(help="Validate forwards: later rows from earlier ones.")
    ] = None
    task: Annotated[
        TaskChoice | None,
        _training(metavar="TASK", help="classification or regression. Inferred if not given."),
    ] = None
    C: Annotated[
        float | None,
        _training("--C", metavar="X", callback=_positive, help="Inverse penalty of a classifier."),
    ] = None
    alpha: Annotated[
        float | None, _training(metavar="X", callback=_not_negative, help="Penalty of a regressor.")
    ] = None
    train_weight: Annotated[
        float | None,
        _training(
            metavar="X",
            callback=_not_negative,
            help="Weight of the training rows against the new row; 1 is plain pNML.",
        ),
    ] = None
    bounds: Annotated[
        Any,
        _training(metavar="LOW,HIGH", parser=_bounds, help="What a numeric target can take."),
    ] = None
    encoder: Annotated[
        str | None, _training(metavar="MODEL", help="A sentence-transformers model for free text.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Answering:
    """What can change after a fit. None keeps the model's own value."""

    confidence: Annotated[
        float | None,
        _answers(
            metavar="P",
            parser=_share,
            show_default="0.9",
            help="How often a set or interval must hold the truth.",
        ),
    ] = None
    per_class: Annotated[
        bool | None, _answers("--per-class/--overall", help="Hold that confidence in each class.")
    ] = None
    false_alarm: Annotated[
        float | None,
        _answers(
            metavar="P",
            parser=_share,
            show_default="0.05",
            help="The share of ordinary rows that may be called unfamiliar.",
        ),
    ] = None
    threshold: Annotated[
        list[str] | None,
        _answers(
            metavar="LABEL=P",
            parser=_threshold,
            help="Predict a label from this probability up. Repeatable.",
        ),
    ] = None
    jobs: Annotated[
        int | None, _answers(metavar="N", callback=_jobs, help="Threads; -1 for all cores.")
    ] = None
    device: Annotated[
        str | None,
        _answers(metavar="NAME", callback=_device, help="A GPU, such as cuda, to refit new rows."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a file may leave open."""

    ids: Annotated[
        list[str] | None,
        _reading("--id", metavar="COL", help="A column that names the rows. Repeatable."),
    ] = None
    sheet: Annotated[str | None, _reading(metavar="NAME", help="A workbook's sheet.")] = None
    encoding: Annotated[
        str | None, _reading(metavar="NAME", parser=_encoding, help="Such as cp1252 or utf-16.")
    ] = None
    delimiter: Annotated[
        str | None, _reading(metavar="CHAR", parser=_delimiter, help="A character, tab or space.")
    ] = None
    decimal: Annotated[
        str | None, _reading(metavar="CHAR", parser=_decimal, help="The decimal mark: . or ,")
    ] = None
    dates: Annotated[
        DateOrder | None, _reading(metavar="ORDER", help="day-first or month-first.")
    ] = None
    missing: Annotated[
        list[str] | None,
        _reading(metavar="[COL=]TEXT", help="Also read this as a gap. Repeatable."),
    ] = None
    rows: Annotated[
        slice | None,
        _reading(metavar="FIRST:LAST", parser=_rows, help="The rows that hold the records."),
    ] = None
    line_breaks: Annotated[
        LineBreaks | None,
        _reading(metavar="HOW", help="Between quotation marks: keep in the cell, or split rows."),
    ] = None
    pad_rows: Annotated[
        bool, _reading("--pad-rows", help="Fill the end of a short row with gaps.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class ReadingNew:
    """Where the new rows' file differs from the training file."""

    new_sheet: Annotated[str | None, _reading(metavar="NAME", help="For NEW alone.")] = None
    new_encoding: Annotated[
        str | None, _reading(metavar="NAME", parser=_encoding, help="For NEW alone.")
    ] = None
    new_delimiter: Annotated[
        str | None, _reading(metavar="CHAR", parser=_delimiter, help="For NEW alone.")
    ] = None
    new_rows: Annotated[
        slice | None, _reading(metavar="FIRST:LAST", parser=_rows, help="For NEW alone.")
    ] = None
    new_line_breaks: Annotated[
        LineBreaks | None, _reading(metavar="HOW", help="For NEW alone.")
    ] = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options of the command itself."""
    signature = inspect.signature(command)
    groups = {p.name: p.annotation for p in signature.parameters.values()}
    groups = {name: group for name, group in groups.items() if is_dataclass(group)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def flat(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    parameters = [p for p in signature.parameters.values() if p.name not in groups]
    parameters += [p for name in groups for p in fields[name].values()]
    flat.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {p.name: p.annotation for p in parameters}
    return flat
