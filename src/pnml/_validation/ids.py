"""The column, if any, that says which rows come from the same subject."""

import re

import numpy as np
import pandas as pd

from pnml._features.cells import amounts, categories
from pnml._features.layout import ID_NAME, Column, Layout

_SUBJECT = re.compile(
    r"(?i)(u?u?id|mrn|(patient|pat|pt|u?subj(ect)?|participant|person|individual|respondent|"
    r"volunteer|donor|student|pupil|customer|client|user|employee|animal|mouse|rat)"
    r"[\W_]?(id|no|nr|num|number|code|name)?\.?)"
)
_POSITION = re.compile(r"(?i)index|row[\W_]?(names?|number)?|unnamed: \d+")
# Such as P017: a prefix and a number of at least two digits.
_SERIAL = re.compile(r"([^\W\d]+[-_ #]?)\d{2,}")
_CODE = re.compile(r"\d|^.{1,3}$")

# With fewer values than this, a column named for its subjects describes them, as "client" may.
FEWEST_SUBJECTS = 6
# Other ids, such as site_id, are features unless they have this many values, and more values
# than rows for each.
_FEWEST_VALUES = 20


def repeating_id(frame: pd.DataFrame, layout: Layout, other_than: str | None) -> str | None:
    """The id that repeats. Of several it is a subject's, and then the one with fewest values."""
    found = []
    for column in layout.columns:
        if column.name == other_than or column.kind in ("date", "duration"):
            continue
        is_subject = bool(_SUBJECT.fullmatch(column.name))
        is_named = is_subject or bool(ID_NAME.fullmatch(column.name))
        if _POSITION.fullmatch(column.name) or (column.kind == "number" and not is_named):
            continue
        values = frame[column.name].dropna()
        names = categories(values)[1]
        # A column called subject that holds a few plain words is about school, not about people.
        is_coded = all(_CODE.search(name or "") for name in names)
        fewest = max(_FEWEST_VALUES, np.sqrt(len(values)))
        if is_subject and (is_coded or column.name.lower().endswith(("id", "name"))):
            fewest = FEWEST_SUBJECTS
        if fewest <= len(names) < len(values) and _holds_ids(column, values, names, is_named):
            found.append((not is_subject, len(names), column.name))
    return min(found)[-1] if found else None


def _holds_ids(column: Column, values: pd.Series, names: list[str | None], is_named: bool) -> bool:
    if column.kind == "number":
        return not (amounts(values, "number") % 1).any()
    if is_named:
        return True
    prefixes = {match and match[1] for match in map(_SERIAL.fullmatch, map(str, names))}
    return len(prefixes) == 1 and None not in prefixes
