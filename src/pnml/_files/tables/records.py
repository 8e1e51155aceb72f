"""Which rows below the header are records: not units, questions, summaries or a key."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

from pnml._files.tables.habits import Habits
from pnml._files.tables.header import Header, is_filled
from pnml._files.tables.source import Source
from pnml._files.words import GAPS, counted, fold, listing, quote

_MOST_CAPTIONS = 3
_MOST_FOOTERS = 100
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "mean", "median"}
# These may also be a name or a category, as Max, SD and Average are.
_SUMMARY = re.compile(
    rf"(?:{'|'.join(_TOTALS)}|subtotal|overall|average|avg|mittelwert|min(imum)?|max(imum)?|range"
    r"|s\.?d|se|sem|st(d|andard)?\.? ?(dev|err)\w*|std|var(iance)?|count|n)\b"
)


class NumberedRow(NamedTuple):
    number: int
    cells: list[Any]


def records(source: Source, header: Header) -> Iterator[NumberedRow]:
    """The records, each at least as wide as the header. --rows replaces the guess at either end."""
    width, stray = len(header.names), set[int]()
    unnamed = [position for position, name in enumerate(header.names) if not name]
    for row in _trimmed(source, _filled_rows(source, header), width):
        if len(row.cells) != width or unnamed:
            if header.grid.delimiter:
                _check_width(source, header, row)
            loose = (*unnamed, *range(width, len(row.cells)))
            row.cells.extend([""] * (width - len(row.cells)))
            stray.update(position + 1 for position in loose if is_filled(row.cells[position]))
        yield row
    if stray:
        source.note(f"left out what has no name in the header: column {listing(sorted(stray))}.")


def _filled_rows(source: Source, header: Header) -> Iterator[NumberedRow]:
    first = source.rows.start or header.row + 1
    length = source.rows.stop and max(0, source.rows.stop - header.row)
    rows = islice(header.grid.below(header), first - header.row - 1, length)
    # In a file of one column, programs write a gap as "", to tell it from a blank line.
    gap = [""] if header.grid.delimiter and len(header.names) == 1 else None
    # Files that were joined end to end repeat the header. Names such as 0 and 1 may be a record.
    top, repeats = header.grid.top[header.row - 1], []
    word = next((name for name in top[:0:-1] if str(name).strip()[:1].isalpha()), None)
    blank, previous = 0, first - 1
    for number, cells in enumerate(rows, start=first):
        if any(map(is_filled, cells)) or cells == gap:
            blank, previous = blank + number - previous - 1, number
            if word and word in cells and not source.rows.start and _folded(cells) == _folded(top):
                repeats.append(NumberedRow(number, cells))
            else:
                yield NumberedRow(number, cells)
    if blank:
        source.note(f"skipped {counted(blank, 'blank row')}.")
    if repeats:
        _note_skipped(source, repeats, "like the header", f"{first}:")


def _folded(cells: list[Any]) -> list[str]:
    return [fold(str(cell)).strip('"') for cell in cells]  # a byte-order mark hides a quotation


def _check_width(source: Source, header: Header, row: NumberedRow) -> None:
    width, delimiter, cells = len(header.names), str(header.grid.delimiter), row.cells
    # Two dittos in one row enclose a delimiter, and leave the row short in its middle.
    has_dittos = source.line_breaks is None and any(cell[:1] == delimiter for cell in cells)
    column = header.names[len(cells)] if len(cells) < width else None
    if len(cells) < width and has_dittos:
        advice = f"If quotation marks are stray, pass {source.flag('line-breaks', 'split')}."
    elif len(cells) < width and not source.pad_rows:
        advice = "If only cells at the end of the row are missing, pass --pad-rows to read them as "
        advice += "gaps."
    elif any(map(is_filled, cells[width:])):
        advice = (
            f"Put quotation marks around a value that contains {delimiter!r}, name the extra "
            f"column, or pass --delimiter if {delimiter!r} is not what separates the columns."
        )
    else:
        return
    if 2 * len(cells) <= width:
        is_first = row.number == header.row + 1
        advice += source.bounds_advice(row.number + 1 if is_first else None, row.number - 1)
    problem = f"the row has {counted(len(cells), 'cell')} and the header has {width}. {advice}"
    raise source.fault(problem, row=row.number, column=column)


def _trimmed(source: Source, rows: Iterator[NumberedRow], width: int) -> Iterator[NumberedRow]:
    """The last rows are held back, until it is plain that the table does not end above them."""
    first = list(islice(rows, _MOST_FOOTERS))
    if not source.rows.start and (captions := _count_captions([row.cells for row in first])):
        _note_skipped(source, first[:captions], "under the header", f"{first[0].number}:")
        del first[:captions]
    held = deque(first)
    for row in rows:
        held.append(row)
        yield held.popleft()
    last = list(held)
    if len(last) > 1 and not source.rows.stop:
        end = _end_of_table(first, last, width)
        if last[end:]:
            _note_skipped(source, last[end:], "below the table", f":{last[-1].number}")
        elif (label := _summary_label(last[-1].cells)) and _label_counts(first, last)[label] == 1:
            advice = source.bounds_advice(None, last[-1].number - 1)
            source.note(f"reading the row marked {label!r} as a record.{advice}", row=last[-1][0])
        del last[end:]
    yield from last


def _count_captions(rows: list[list[Any]]) -> int:
    """How many of the first rows describe the columns, as units or a survey's questions do."""
    for count in range(min(_MOST_CAPTIONS, len(rows) - 1), 0, -1):
        habits = Habits(rows[count:])
        is_survey = any(str(cell).startswith('{"ImportId"') for cell in rows[count - 1])
        if is_survey or all(_is_caption(cells, habits) for cells in rows[:count]):
            return count
    return 0


def _is_caption(cells: list[Any], habits: Habits) -> bool:
    usual, strange, wordy, new, neutral, lacking = habits.compare(cells)
    is_unlike = wordy > 1 or (strange > 0 and strange + wordy + new + lacking > 1)
    # A neutral cell may be the name of someone who gave the same odd answer to every question.
    is_anonymous = 3 * neutral <= min(strange + wordy, len(set(cells)) - neutral)
    return not usual and is_unlike and is_anonymous


def _end_of_table(first: list[NumberedRow], last: list[NumberedRow], width: int) -> int:
    """The position in `last` of the first row that is surely no record, and has none below it."""
    habits = Habits([row.cells for row in first if not _summary_label(row.cells)])
    labels = _label_counts(first, last)
    steps = [below.number - above.number for above, below in pairwise(last)]
    end = len(last)
    for position in range(len(last) - 1, 0, -1):
        cells = last[position].cells
        usual, strange, wordy, new, _, lacking = habits.compare(cells)
        stands_apart = strange + wordy > 0 or steps[position - 1] > min(steps)
        is_sparse = 2 * sum(map(is_filled, cells)) <= width
        if (label := _summary_label(cells)) and labels[label] == 1:
            if label in _TOTALS or stands_apart or (lacking and not new):
                end = position
        elif is_sparse and not usual and stands_apart:
            end = position
        elif (usual > 1 and not strange) or (usual > strange + new and not is_sparse):
            break
    return end


def _summary_label(cells: list[Any]) -> str:
    """The first cell, if it is a word such as "Total" and no other words follow it."""
    label, *rest = [fold(str(cell)[:200]) for cell in cells[:200] if is_filled(cell)] or [""]
    has_words = any(text[:1].isalpha() and text not in GAPS for text in rest)
    return label.strip(" :") if _SUMMARY.match(label) and not has_words else ""


def _label_counts(first: list[NumberedRow], last: list[NumberedRow]) -> Counter[str]:
    """How many rows start with each text. A "Total" that recurs is a category."""
    starts = (next(filter(is_filled, cells), "") for cells in dict([*first, *last]).values())
    return Counter(fold(str(start)).strip(" :") for start in starts)


def _note_skipped(source: Source, rows: list[NumberedRow], where: str, bounds: str) -> None:
    start = next((cell for cell in rows[0].cells if fold(str(cell)) not in GAPS), "")
    source.note(
        f"skipped {counted(len(rows), 'row')} {where}, starting with {quote(str(start))}. "
        f"Pass {source.flag('rows', bounds)} if there are records among them.",
        row=rows[0].number,
    )
