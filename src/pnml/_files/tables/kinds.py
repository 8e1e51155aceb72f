"""Deciding, from the training file alone, what kind of column each one is."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pnml._features.cells import Kind
from pnml._features.layout import Column
from pnml._files.tables.cells import FileColumn
from pnml._files.tables.quantities import FAILED_NUMBER, NEITHER, read_number
from pnml._files.words import fold, listing, quote

_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?(?:[^\W\d]|°)[^\s\d]*\d?")
_MOST_DOSES = 8  # a few values such as 5 mg and 10 mg do well as categories


def infer_kind(cells: FileColumn) -> Kind:
    """A column is of the kind that most of its cells are. The others are then errors."""
    if cells.stored_kind:
        return "number" if cells.stored_kind == "number" else "date"
    if cells.plain_numbers is not None:
        return "number"
    half = cells.counts[cells.filled].sum() / 2
    numbers = cells.fitting("number")
    if cells.stored:
        # Dates that have lost their format are stored as numbers, and so are codes like 012-34.
        dates = cells.fitting("date")
        are_days = cells.counts[dates & ~numbers].sum() > half / 5 and (dates | ~numbers).all()
        if are_days and cells.counts[dates].sum() > half:
            return "date"
        numbers = numbers & [read_number(text) is not NEITHER for text in cells.texts]
    # Only a workbook's own durations count. In text, 25:21 may be a score, and 9:30 a time of day.
    if cells.is_timed and cells.counts[cells.fitting("duration")].sum() > half:
        return "duration"
    if numbers.any():
        texts = [text for text, filled in zip(cells.texts, cells.filled, strict=True) if filled]
        if _are_codes(texts):
            return "category"
        meant = numbers.copy()
        for position in np.flatnonzero(cells.filled & ~numbers):
            meant[position] = FAILED_NUMBER.fullmatch(cells.texts[position]) is not None
        if cells.counts[meant].sum() > half:
            return "number"
        if cells.counts[meant].sum() > half / 2:
            row, text = cells.first(cells.filled & ~meant)
            why = f"since half or more of it is words such as {quote(text)}"
            advice = "If they stand for gaps, name them with --missing."
            cells.note(f"reading the column as categories, {why}. {advice}", row)
    return "date" if cells.counts[cells.fitting("date")].sum() > half else "category"


def note_amounts(cells: FileColumn) -> None:
    """Say so if a column of categories is more likely one of measurements, as in "61 kg"."""
    amounts = np.array([_WITH_UNIT.fullmatch(text) is not None for text in cells.texts])
    is_most = 2 * cells.counts[amounts].sum() > cells.counts[cells.filled].sum()
    if is_most and amounts.sum() > _MOST_DOSES:
        row, text = cells.first(amounts)
        problem = f"cells such as {quote(text)} are read as categories, not as amounts."
        cells.note(f"{problem} For amounts, move the unit into the header.", row)


def refuse_tick_lists(numbers: Sequence[FileColumn]) -> None:
    """Stop if the only sign of a decimal comma is cells like 2,5, which may list two choices."""
    with_commas = [c for c in numbers if c.plain_numbers is None and not c.stored_kind]
    with_commas = [cells for cells in with_commas if any("," in text for text in cells.texts)]
    lists = [cells for cells in with_commas if _are_tick_lists(cells.texts)]
    others = (cells.readings("number") for cells in with_commas if not _are_tick_lists(cells.texts))
    if lists and not any((np.isnan(both[:, 0]) & np.isfinite(both[:, 1])).any() for both in others):
        lists[0].refuse(
            np.array(["," in text for text in lists[0].texts]),
            "is ambiguous: it could be a list of ticked choices (pass --text "
            f"{shlex.quote(lists[0].name)}) or a number (pass --decimal ,).",
        )


def _are_tick_lists(texts: list[str]) -> bool:
    """Whether every comma stands between rising whole numbers, from one small stock of them."""
    lists = [text.split(",") for text in texts if "," in text]
    if not all(re.fullmatch("[1-9][0-9]?", part) for parts in lists for part in parts):
        return False
    later = {parts[-1] for parts in lists}
    shared = later & {text.partition(",")[0] for text in texts}
    is_rising = all(int(a) < int(b) for parts in lists for a, b in pairwise(parts))
    return is_rising and len(later) > 1 and 2 * len(shared) >= len(later)


def _are_codes(texts: list[str]) -> bool:
    """Whether these are like 007 and 012: padded to one length, so names and not amounts."""
    width = len(texts[0])
    padded = all(len(text) == width and text.isdecimal() for text in texts)
    return padded and width > 2 and any(text.startswith("0") for text in texts)


def learn_categories(cells: FileColumn, *, as_typed: bool) -> Column:
    """A text column, with the commonest spelling of each of its categories."""
    gaps = cells.category_gaps(as_typed=as_typed)
    groups: dict[str, Counter[str]] = {}
    for text, count in zip(cells.texts, cells.counts, strict=True):
        if fold(text) not in gaps:
            groups.setdefault(text if as_typed else fold(text), Counter())[text] += int(count)
    if merged := next((group for group in groups.values() if len(group) > 1), None):
        choice = f"reading {listing(merged)} as {quote(merged.most_common(1)[0][0])}."
        cells.note(f"{choice} Name the column in --text to keep spellings apart.")
    categories = tuple(group.most_common(1)[0][0] for group in groups.values())
    stray = (text for text in categories if text[-1] in ".,;" and fold(text[:-1]) in groups)
    if not as_typed and (text := next(stray, "")):
        row, _ = cells.first(np.array([other == text for other in cells.texts]))
        cells.note(f"{quote(text)} is read as another category than {quote(text[:-1])}.", row)
    return Column(0, cells.name, "category", categories)
