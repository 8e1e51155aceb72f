"""An estimator and how to read rows for it, from a training table or from a saved file."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from pnml import TableClassifier, TableRegressor
from pnml._checks.finding import Finding
from pnml._checks.grave import grave_findings
from pnml._cli import messages
from pnml._cli.options import Answering, Learning, Reading, ReadingNew
from pnml._cli.paths import check_paths, new_source_of, source_of
from pnml._cli.training import apply_options, is_model, prepare, without_ids
from pnml._features.layout import Column
from pnml._files.saved.archive import load_with_columns, save_with_columns
from pnml._files.tables.reading import TrainingTable
from pnml._files.tables.schema import UNNAMED, Schema
from pnml._files.tables.source import STANDARD_STREAM, Source
from pnml._files.tables.writing import TABLE_SUFFIXES
from pnml._files.words import fold


@dataclass
class FileModel:
    """The fit waits in `pending`, so that a fault in the new rows' file can show before it."""

    estimator: Any
    schema: Schema
    pending: TrainingTable | None = None

    @property
    def gives_verdicts(self) -> bool:
        return isinstance(self.estimator, TableClassifier | TableRegressor)

    def finish(self) -> None:
        if self.pending is not None:
            with messages.progress("Fitting"):
                self.estimator.fit(self.pending.features, self.pending.target)
            self.pending = None
        if self.gives_verdicts:
            for note in self.estimator.growing_columns_.values():
                messages.note(note)

    def warn_of_grave_findings(self) -> list[Finding]:
        """Repeat what `pnml check` would say of a leak, or of a lack of skill."""
        if not self.gives_verdicts:
            return []
        with messages.progress("Checking"):
            findings = grave_findings(self.estimator, self.schema.target or "the target")
        for finding in findings:
            messages.warn(finding.message)
        return findings


def fit_and_save(
    train: Path, output: Path, learning: Learning, answering: Answering, reading: Reading
) -> None:
    if output == STANDARD_STREAM or output.suffix.lower() in TABLE_SUFFIXES:
        raise ValueError(f"{output}: a model is not a table. Name it like model.pnml.")
    check_paths([train], [output])
    model = _from_table(source_of(train, reading), learning, answering, reading)
    model.finish()
    model.warn_of_grave_findings()
    save_with_columns(model.estimator, output, model.schema.to_json())
    messages.say(f"Wrote {output}. It contains the training rows, so guard it as you do them.")


def model_and_source(
    train: Path,
    new: Path,
    learning: Learning,
    answering: Answering,
    reading: Reading,
    reading_new: ReadingNew,
) -> tuple[FileModel, Source]:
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
) -> FileModel:
    estimator, training = prepare(source, learning, answering, reading)
    training = without_ids(source, training, estimator, reading)
    return FileModel(estimator, training.schema, training)


def _load(path: Path, learning: Learning, answering: Answering) -> FileModel:
    with messages.progress("Loading"):
        estimator, stored = load_with_columns(path, device=answering.device)
    try:
        schema = _schema_of(estimator, stored)
    except ValueError as error:
        raise ValueError(f"{path}: {error}.") from error
    if learning.target and fold(learning.target) == fold(schema.target or learning.target):
        learning = replace(learning, target=None)
    if isinstance(estimator, TableClassifier | TableRegressor):
        _give_encoder_back(path, estimator, learning.encoder)
        learning = replace(learning, encoder=None)
    for option in fields(learning):
        if getattr(learning, option.name) is not None:
            flag = "--" + option.name.replace("_", "-")
            raise ValueError(f"{path}: {flag} was settled by the fit. Fit again to change it.")
    if hasattr(getattr(estimator, "_model", None), "device"):  # loading has given it that
        answering = replace(answering, device=None)
    apply_options(answering, estimator, getattr(estimator, "classes_", []))
    if "progress" in estimator.get_params(deep=False):
        estimator.set_params(progress=False)
    return FileModel(estimator, schema)


def _give_encoder_back(path: Path, estimator: Any, name: str | None) -> None:
    """A file never names its encoder, so that opening it cannot start a download."""
    had_one = estimator._table.layout.sentences is not None
    if had_one and name is None:
        raise ValueError(f"{path}: name the sentence encoder that it was fitted with in --encoder.")
    if name is not None and not had_one:
        raise ValueError(f"{path}: it was fitted without --encoder. Fit again to use one.")
    estimator.set_params(encoder=name)


def _schema_of(estimator: Any, stored: Any) -> Schema:
    """How to read rows for a saved model. One that was saved from Python has nothing `stored`."""
    if isinstance(estimator, TableClassifier | TableRegressor):
        known = estimator._table.layout.columns
    elif hasattr(estimator, "n_features_in_"):
        names = getattr(estimator, "feature_names_in_", [UNNAMED] * estimator.n_features_in_)
        known = tuple(Column(position, name, "number") for position, name in enumerate(names))
    else:
        raise ValueError("this model does not take rows of a table. Use it from Python")
    if not hasattr(estimator, "feature_names_in_"):
        return Schema(columns=tuple(column._replace(name=UNNAMED) for column in known))
    columns = tuple(column for column in known if column.kind != "id")
    if stored is not None:
        return Schema.from_json(stored, columns)
    return Schema(columns=columns, ids=tuple(c.name for c in known if c.kind == "id"))
