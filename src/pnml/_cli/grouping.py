"""Which columns of a training file say who a row is about, and when."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from pnml._cli.options import Learning
from pnml._features.layout import Layout
from pnml._files.tables.header import locate
from pnml._files.tables.reading import TrainingTable
from pnml._files.tables.source import Source
from pnml._files.words import GAPS, fold
from pnml._validation.ids import FEWEST_SUBJECTS, repeating_id


def with_design(
    source: Source, training: TrainingTable, learning: Learning
) -> tuple[TrainingTable, dict[str, str | bool | None]]:
    """The rows with their group among the features, and the estimator's `group` and `time`."""
    if learning.group and learning.no_groups:
        raise ValueError("--group and --no-groups contradict each other. Give one of them.")
    ids = pd.DataFrame({name: as_subjects(column) for name, column in training.ids.items()})
    table = training.features.join(ids)
    time = _named(source, table, learning.time)
    if time in ids:
        raise ValueError(f"{time!r} is in --time, so it cannot also be in --id.")
    if learning.no_groups:
        return training, {"group": False, "time": time}
    group = _named(source, table, learning.group)
    if group is None:
        group = repeating_id(table, Layout.of(table), time) or _repeating(ids)
        if group is None:
            return training, {"group": None, "time": time}
        source.note(
            f"{group!r} is an id that repeats ({table[group].nunique():,} values in {len(table):,} "
            "rows), so rows that share one are held out together, and it is not used to predict. "
            "If the rows are independent, pass --no-groups."
        )
    # New rows need no group. A column that is typed as an id stays, since it also names results.
    columns = tuple(c for c in training.schema.columns if c.name != group or c.kind == "id")
    features = training.features.assign(**{group: table[group]})
    training = replace(
        training, features=features, schema=replace(training.schema, columns=columns)
    )
    return training, {"group": group, "time": time}


def as_subjects(ids: pd.Series) -> pd.Series:
    """Ids as they were typed, with the spellings of one id made equal, and gaps as None."""
    spellings: dict[str, str | None] = dict.fromkeys(GAPS)
    subjects = [spellings.setdefault(fold(text), text) for text in ids.astype("string").fillna("")]
    return pd.Series(subjects, index=ids.index, name=ids.name, dtype=object)


def _named(source: Source, table: pd.DataFrame, name: str | None) -> str | None:
    if name is None:
        return None
    names = list(table.columns)
    return str(names[locate(source, names, [name])[name]])


def _repeating(ids: pd.DataFrame) -> str | None:
    """The finest column in --id, if even that one repeats. The user has said that it is an id."""
    if ids.columns.empty:
        return None
    name = ids.nunique().idxmax()
    return str(name) if FEWEST_SUBJECTS <= ids[name].nunique() < ids[name].count() else None
