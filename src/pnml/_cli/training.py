"""From a training file and the options to an estimator that is ready to be fitted."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pnml import TableClassifier, TableRegressor
from pnml._cli import messages
from pnml._cli.grouping import with_design
from pnml._cli.options import Answering, Learning, Reading
from pnml._features.layout import Column, Layout
from pnml._files.saved.archive import is_saved_model
from pnml._files.tables import limits
from pnml._files.tables.reading import TrainingTable, read_training
from pnml._files.tables.source import Source
from pnml._files.words import counted, fold, listing
from pnml._tables.task import infer_task

# All but the first are other tools' models, which the loader refuses in plain words.
_MODEL_SUFFIXES = (".pnml", ".pkl", ".pickle", ".joblib", ".skops", ".npz", ".pt", ".onnx")
_NOUNS = {
    "number": "numbers",
    "date": "dates",
    "duration": "durations",
    "category": "categories",
    "text": "text",
    "id": "ids",
}


def is_model(path: Path) -> bool:
    return path.suffix.lower() in _MODEL_SUFFIXES or is_saved_model(path)


def prepare(
    source: Source, learning: Learning, answering: Answering, reading: Reading
) -> tuple[Any, TrainingTable]:
    """Read a training table, choose the task, and return an estimator that is not yet fitted."""
    if is_model(source.path):
        raise source.fault("this is a saved model, and the command needs the training table.")
    if learning.target is None:
        raise source.fault("say which column to predict with --target COL.")
    for flag, name in ("--group", learning.group), ("--time", learning.time):
        if name is not None and fold(name) == fold(learning.target):
            raise ValueError(f"{name!r} is the target, so it cannot also be in {flag}.")
    with messages.progress("Reading"):
        training = read_training(
            source,
            target=learning.target,
            ids=_with_group(reading.ids or [], learning.group),
            drop=learning.drop or (),
            text=learning.text or (),
            task=learning.task,
        )
    if learning.C is not None or learning.alpha is not None:  # a linear model reads no text
        columns = Layout.of(training.features, reads_text=False).columns
        training = replace(training, schema=replace(training.schema, columns=columns))
    messages.say(_summary(source, training))
    training, design = with_design(source, training, learning)
    if training.target.nunique() == 1:
        problem = "every row has the same value, so there is nothing to predict."
        raise source.fault(problem, column=training.schema.target)
    most_classes = limits.CLASSES if learning.C is None else limits.CLASSES_GIVEN_C
    task = learning.task or _infer_task(source, training.target, most_classes)
    estimator: Any
    if task == "classification":
        if learning.bounds is not None:
            raise ValueError("--bounds is for regression; this is classification.")
        training = replace(training, target=_labels(source, training.target, most_classes))
        estimator, other = TableClassifier(C=learning.C), learning.alpha
    else:
        estimator, other = TableRegressor(alpha=learning.alpha, bounds=learning.bounds), learning.C
    if other is not None:
        raise ValueError(f"--C is for classification and --alpha for regression; this is {task}.")
    estimator.set_params(train_weight=learning.train_weight, encoder=learning.encoder, **design)
    _check_columns(source, training)
    apply_options(answering, estimator, training.target)
    return estimator, training


def without_ids(
    source: Source, training: TrainingTable, estimator: Any, reading: Reading
) -> TrainingTable:
    """Leave out the columns that only name the rows. Unless --id was given, they are the ids."""
    found = ids_among(training.schema.columns)
    # A text of its own in each row is predicted from, and still tells the rows of results apart.
    naming = [
        column.name
        for column in training.schema.columns
        if column.name in found
        or (column.kind == "text" and _is_id(training.features[column.name]))
    ]
    if not naming:
        return training
    if unneeded := [name for name in found if name not in (estimator.group, estimator.time)]:
        source.note(f"not predicting from {listing(unneeded)}: nearly every row has its own value.")
    schema = training.schema
    columns = tuple(column for column in schema.columns if column.name not in found)
    if not columns:
        raise source.fault(f"no column is left to predict {schema.target!r} from.")
    # A group is among the ids too, but does not tell its own rows apart.
    ids = schema.ids if reading.ids else (*naming, *schema.ids)
    schema = replace(schema, columns=columns, ids=ids)
    return replace(training, features=training.features.drop(columns=unneeded), schema=schema)


def apply_options(answering: Answering, estimator: Any, labels: Iterable[Any]) -> None:
    """`labels` are the values of the target, among which --threshold looks for its own."""
    for flag, parameter, value in [
        ("--confidence", "confidence_level", answering.confidence),
        ("--per-class" if answering.per_class else "--overall", "per_class", answering.per_class),
        ("--false-alarm", "false_alarm_rate", answering.false_alarm),
        ("--threshold", "threshold", answering.threshold),
        ("--jobs", "n_jobs", answering.jobs),
        ("--device", "device", answering.device),
    ]:
        if value is None:
            continue
        if parameter not in estimator.get_params(deep=False):
            kind = "regression" if isinstance(estimator, TableRegressor) else "this saved model"
            raise ValueError(f"{flag} does not apply to {kind}.")
        setting = _thresholds(value, labels) if parameter == "threshold" else value
        estimator.set_params(**{parameter: setting})


def _thresholds(given: Any, labels: Iterable[Any]) -> dict[Any, float]:
    """Each LABEL=P under the label that it names, which may be a number or differ in case."""
    known, thresholds = pd.Series(labels).drop_duplicates().tolist(), {}
    for text, _, probability in (each.rpartition("=") for each in given):
        named = [label for label in known if str(label) == text]
        named = named or [label for label in known if fold(str(label)) == fold(text)]
        if len(named) != 1:
            choices = listing(sorted(map(str, known)))
            raise ValueError(f"--threshold: {text!r} is not a label. The labels are {choices}.")
        if named[0] in thresholds:
            raise ValueError(f"--threshold is given twice for {text!r}.")
        thresholds[named[0]] = float(probability)
    return thresholds


def ids_among(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns if column.kind == "id"]


def _with_group(ids: list[str], group: str | None) -> list[str]:
    """A group is read as typed, like an id: 007 is not 7, and there may be any number of them."""
    return ids if group is None or fold(group) in map(fold, ids) else [*ids, group]


def _summary(source: Source, training: TrainingTable) -> str:
    names: dict[str, list[str]] = {noun: [] for noun in _NOUNS.values()}
    for column in training.schema.columns:
        names[_NOUNS[column.kind]].append(column.name)
    parts = [f"{noun} in {listing(some, most=4)}" for noun, some in names.items() if some]
    gaps = counted(int(training.features.isna().to_numpy().sum()), "gap")
    return f"{source.name}: {counted(len(training.target), 'row')}, {gaps}; {'; '.join(parts)}."


def _infer_task(source: Source, target: pd.Series, most_classes: int) -> str:
    task, reason = infer_task(target)
    is_countable = target.nunique() <= most_classes  # or else --task would not help
    if task == "classification" and is_countable and _is_id(target):
        raise source.fault(
            f"nearly every row has its own label ({target.nunique():,} classes). If this is the "
            "column to predict, say so with --task classification.",
            column=str(target.name),
        )
    other = "regression" if task == "classification" else "classification"
    override = f" To change that, pass --task {other}." if target.dtype.kind == "f" else ""
    messages.say(f"Chose {task} for {target.name!r}: {reason}.{override}")
    return task


def _is_id(values: pd.Series) -> bool:
    return Layout.of(values.to_frame(), reads_text=False).columns[0].kind == "id"


def _labels(source: Source, target: pd.Series, most_classes: int) -> pd.Series:
    """Numbers as labels: 1 and not 1.0, so that its probability is called p_1."""
    classes = target.nunique()
    if classes > most_classes:
        raise source.fault(
            f"it has {classes:,} different labels, and the limit is {most_classes:,} classes. "
            "If this is the column to predict, merge the rare ones.",
            column=str(target.name),
        )
    if classes > limits.CLASSES:
        source.note(f"with {classes:,} classes, the fit may take hours. Merge the rare ones.")
    if target.dtype.kind != "f":
        return target
    if (target % 1 == 0).all() and target.abs().max() <= 2**53:
        return target.astype("int64")
    return target.map(lambda value: repr(value).removesuffix(".0"))


def _check_columns(source: Source, training: TrainingTable) -> None:
    size = 0
    for column in training.schema.columns:
        if column.kind == "text":
            size += sum(map(len, training.features[column.name].dropna()))
        if size > limits.FREE_TEXT_BYTES:
            raise source.fault(
                f"the free text comes to more than the limit of {limits.FREE_TEXT_BYTES >> 20} MB. "
                "Use a sample of the rows, or leave the column out with --drop.",
                column=column.name,
            )
        categories = sum(level is not None for level in column.levels)
        if column.kind == "category" and categories > limits.CATEGORIES:
            raise source.fault(
                f"it has {categories:,} categories, and the limit is {limits.CATEGORIES:,}. "
                "Group them, or leave the column out with --drop.",
                column=column.name,
            )
