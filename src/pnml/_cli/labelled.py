"""A file of rows with known answers, read in the way that a saved model needs."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from pnml._cli.grouping import as_subjects
from pnml._cli.model import FileModel
from pnml._cli.scoring import refuse_gaps
from pnml._features.layout import Column
from pnml._files.tables.new_rows import read_new
from pnml._files.tables.reading import note_rows_without_target
from pnml._files.tables.schema import UNNAMED
from pnml._files.tables.source import Source
from pnml._files.words import fold, listing


def read_labelled(
    model: FileModel, source: Source, target: str, others: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """The model's columns, with its ids and `others` where the file has them, and the answers."""
    schema, classes = model.schema, getattr(model.estimator, "classes_", None)
    if schema.columns[0].name == UNNAMED:
        raise source.fault("the model was fitted without column names. Use pnml.evaluate on it.")
    used = {fold(column.name) for column in schema.columns}
    if fold(target) in used:
        raise source.fault(f"the model predicts from {target!r}, so that cannot be the target.")
    labels = {}
    if classes is not None and classes.dtype.kind not in "iuf":
        labels = {str(label): label for label in classes.tolist()}
    answers = Column(len(used), target, "category" if labels else "number", tuple(labels))
    group = model.estimator._fitted().design.group if model.gives_verdicts else None
    extra = {fold(name): name for name in (*others, *schema.ids, group) if name is not None}
    ids = tuple(name for key, name in extra.items() if key not in used | {fold(target)})
    schema = replace(schema, columns=(*schema.columns, answers), target=target, ids=ids)
    with read_new(source, schema, held=True) as new:
        blocks = list(new.blocks)

    table = pd.concat(block.features for block in blocks)
    y = _answers(source, table.pop(target), labels, classes)
    refuse_gaps(model, source, table.loc[y.index])
    for name, column in pd.concat(block.ids for block in blocks).items():
        table[name] = _as_numbers_if_all_are(as_subjects(column))
    return table.loc[y.index], y


def _answers(source: Source, y: pd.Series, labels: dict[str, object], classes: object) -> pd.Series:
    note_rows_without_target(source, str(y.name), y.index, y.notna().to_numpy())
    y = y.dropna()
    if classes is None:
        return y
    known = labels or {label: label for label in pd.Index(classes).tolist()}
    for row, value in y[~y.isin(list(known))].head(1).items():
        problem = f"the model was not trained on {value!r}, but on {listing(list(known))}."
        raise source.fault(f"{problem} Correct it, or remove the row.", row=row, column=str(y.name))
    return y.astype(object).map(known)


def _as_numbers_if_all_are(texts: pd.Series) -> pd.Series:
    """So that subgroups such as ages come in order. Only what would be written the same counts."""
    numbers = pd.to_numeric(texts, errors="coerce").convert_dtypes()
    is_faithful = numbers.count() == texts.count() and numbers.nunique() == texts.nunique()
    return numbers if is_faithful and not texts.dropna().str.match(r"0\d").any() else texts
