"""Deciding, from the training file alone, what kind of column each one is."""

import re
from collections import Counter

import numpy as np

from pnml._features.cells import Kind
from pnml._features.layout import Column
from pnml._files.tables.cells import FileColumn
from pnml._files.tables.quantities import FAILED_NUMBER
from pnml._files.words import GAPS, fold, listing, quote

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
            cells.source.note(
                f"reading the column as categories, since half or more of it is words such as "
                f"{quote(text)}. If they stand for gaps, name them with --missing.",
                row=row,
                column=cells.name,
            )
    return "date" if cells.counts[cells.fitting("date")].sum() > half else "category"


def note_amounts(cells: FileColumn) -> None:
    """Say so if a column of categories is more likely one of measurements, as in "61 kg"."""
    amounts = np.array([_WITH_UNIT.fullmatch(text) is not None for text in cells.texts])
    is_most = 2 * cells.counts[amounts].sum() > cells.counts[cells.filled].sum()
    if is_most and amounts.sum() > _MOST_DOSES:
        row, text = cells.first(amounts)
        cells.source.note(
            f"cells such as {quote(text)} are read as categories, not as amounts. "
            "For amounts, move the unit into the header.",
            row=row,
            column=cells.name,
        )


def _are_codes(texts: list[str]) -> bool:
    """Whether these are like 007 and 012: padded to one length, so names and not amounts."""
    width = len(texts[0])
    padded = all(len(text) == width and text.isdecimal() for text in texts)
    return padded and width > 2 and any(text.startswith("0") for text in texts)


def learn_categories(cells: FileColumn, *, as_typed: bool) -> Column:
    """A text column, with the commonest spelling of each of its categories."""
    gaps = cells.gaps([""] if as_typed else GAPS)
    if "+" in cells.texts:
        gaps.discard("-")  # a negative result, not a blank
    groups: dict[str, Counter[str]] = {}
    for text, count in zip(cells.texts, cells.counts, strict=True):
        if fold(text) not in gaps:
            groups.setdefault(text if as_typed else fold(text), Counter())[text] += int(count)
    merged = next((group for group in groups.values() if len(group) > 1), None)
    if merged:
        cells.source.note(
            f"reading {listing(merged)} as {quote(merged.most_common(1)[0][0])}. "
            "Name the column in --text to keep spellings apart.",
            column=cells.name,
        )
    categories = tuple(group.most_common(1)[0][0] for group in groups.values())
    stray = (text for text in categories if text[-1] in ".,;" and fold(text[:-1]) in groups)
    if not as_typed and (text := next(stray, "")):
        row, _ = cells.first(np.array([other == text for other in cells.texts]))
        problem = f"{quote(text)} is read as another category than {quote(text[:-1])}."
        cells.source.note(problem, row=row, column=cells.name)
    return Column(0, cells.name, "category", categories)
