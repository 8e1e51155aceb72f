"""An estimator and how to read rows for it, from a training table or from a saved file."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from pnml import TableClassifier, TableRegressor
from pnml._cli import messages
from pnml._cli.options import Answering, Learning, Reading, ReadingNew
from pnml._cli.paths import check_paths, new_source_of, source_of
from pnml._cli.training import apply_options, is_model, prepare, without_ids
from pnml._features import layout
from pnml._files.reading import Training
from pnml._files.saved.archive import load_with_columns, save_with_columns
from pnml._files.schema import UNNAMED, Column, Schema
from pnml._files.source import STANDARD_STREAM, Source
from pnml._files.words import fold
from pnml._files.writing import TABLE_SUFFIXES


@dataclass
class Model:
    """The fit waits in `pending`, so that a fault in the new rows' file can show before it."""

    estimator: Any
    schema: Schema
    pending: Training | None = None

    @property
    def gives_verdicts(self) -> bool:
        return isinstance(self.estimator, TableClassifier | TableRegressor)

    def finish(self) -> None:
        if self.pending is not None:
            with messages.progress("Fitting"):
                self.estimator.fit(self.pending.features, self.pending.target)
            self.pending = None


def fit_and_save(
    train: Path, output: Path, learning: Learning, answering: Answering, reading: Reading
) -> None:
    if output == STANDARD_STREAM or output.suffix.lower() in TABLE_SUFFIXES:
        raise ValueError(f"{output}: a model is not a table. Name it like model.pnml.")
    check_paths([train], [output])
    model = _from_table(source_of(train, reading), learning, answering, reading)
    model.finish()
    save_with_columns(model.estimator, output, model.schema.to_json())
    messages.say(f"Wrote {output}. It contains the training rows, so guard it as you do them.")


def model_and_source(
    train: Path,
    new: Path,
    learning: Learning,
    answering: Answering,
    reading: Reading,
    reading_new: ReadingNew,
) -> tuple[Model, Source]:
    """Read or load, whichever `train` calls for, and say how `new` is to be read."""
    if is_model(new):
        raise ValueError(f"{new}: a saved model comes first, and the new rows second.")
    saved = is_model(train)
    if saved:
        model = _load(train, learning, answering)
    else:
        source = replace(source_of(train, reading), role="first")
        model = _from_table(source, learning, answering, reading)
    return model, new_source_of(new, reading, reading_new, after_table=not saved)


def _from_table(
    source: Source, learning: Learning, answering: Answering, reading: Reading
) -> Model:
    estimator, training = prepare(source, learning, answering, reading)
    training = without_ids(source, training)
    return Model(estimator, training.schema, training)


def _load(path: Path, learning: Learning, answering: Answering) -> Model:
    with messages.progress("Loading"):
        estimator, stored = load_with_columns(path)
    try:
        schema = _schema_of(estimator) if stored is None else Schema.from_json(stored)
    except ValueError as error:
        raise ValueError(f"{path}: {error}.") from error
    if learning.target and fold(learning.target) == fold(schema.target or learning.target):
        learning = replace(learning, target=None)
    for option in fields(learning):
        if getattr(learning, option.name) is not None:
            flag = "--" + option.name.replace("_", "-")
            raise ValueError(f"{path}: {flag} was settled by the fit. Fit again to change it.")
    apply_options(answering, estimator)
    if "progress" in estimator.get_params(deep=False):
        estimator.set_params(progress=False)
    return Model(estimator, schema)


def _schema_of(estimator: Any) -> Schema:
    """How to read rows for a model that was saved from Python."""
    named = hasattr(estimator, "feature_names_in_")
    if isinstance(estimator, TableClassifier | TableRegressor):
        known = estimator._layout.columns
        ids = tuple(column.name for column in known if named and column.kind == "id")
        columns = [_column_of(column) for column in known if column.name not in ids]
    elif hasattr(estimator, "n_features_in_"):
        names = estimator.feature_names_in_ if named else [UNNAMED] * estimator.n_features_in_
        ids, columns = (), [Column(name=name, kind="number") for name in names]
    else:
        raise ValueError("this model does not take rows of a table. Use it from Python")
    if not named:
        columns = [replace(column, name=UNNAMED) for column in columns]
    return Schema(columns=tuple(columns), ids=ids)


def _column_of(column: layout.Column) -> Column:
    if column.kind == "duration":
        raise ValueError(
            f"its column {column.name!r} holds durations, which table files do not. "
            "Use it from Python, or fit it again with that column as numbers"
        )
    if column.kind == "number" or column.kind == "date":
        return Column(name=column.name, kind=column.kind)
    levels = tuple(level for level in column.levels if level is not None)
    case_counts = len({fold(level) for level in levels}) < len(levels)
    return Column(name=column.name, kind="text", categories=levels, as_typed=case_counts)
