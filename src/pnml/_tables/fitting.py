"""From a user's table, or from saved data, to the record that a table estimator holds."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pnml._core.arrays import FloatArray, IntArray, LabelArray, Rows
from pnml._core.assessment import index_of
from pnml._core.progress import step
from pnml._core.threads import one_blas_thread
from pnml._features.frames import as_frame, has_names, named_columns
from pnml._features.layout import Layout
from pnml._features.text.encoder import SentenceVectors
from pnml._learners import inputs
from pnml._tables.later_rows import find_stand_ins
from pnml._tables.novelty import Novelty
from pnml._tables.offsets.base import Base
from pnml._tables.offsets.choice import (
    Fitted,
    check_classes,
    fit_alone,
    fit_on_base,
    restore_source,
)
from pnml._tables.offsets.user_model import RowForm, check_model
from pnml._tables.ordinal import class_order
from pnml._tables.predictors import (
    kernel_classification,
    kernel_regression,
    linear_classification,
    linear_regression,
)
from pnml._tables.predictors.protocol import Predictor
from pnml._tables.record import FittedTable
from pnml._tables.rows import TrainingRows
from pnml._validation.design import Design, categorical_time, find_design
from pnml._validation.frequencies import counts_people
from pnml._validation.holdout import Holdout

# Weights are repeats, and each repeat has an answer in `assess_loo`.
_MOST_REPEATS = 10**7


class Settings(NamedTuple):
    """The checked parameters that shape a fit. `penalty` is the given C or alpha."""

    classifies: bool
    penalty: float | None
    train_weight: float | None
    group: str | Literal[False] | None = None
    time: str | None = None
    bounds: Any = None
    base: Any = None
    n_jobs: int | None = None
    encoder: Any = None


@one_blas_thread()
def fit_table(
    X: Rows,
    y: LabelArray,
    sample_weight: ArrayLike | None,
    settings: Settings,
    declared_order: list[Any] | None = None,
) -> FittedTable:
    """Type the columns, find the groups, fit the model and learn what ordinary rows look like."""
    given = as_frame(X)
    if len(given) != len(y):
        raise ValueError(f"X has {len(given)} rows, but y has {len(y)} targets.")
    counts = _counts(sample_weight, len(y))
    if counts.sum() < 2:
        raise ValueError(f"Fitting needs at least two rows, but got {counts.sum()} sample(s).")
    frame, y, counts = named_columns(given)[counts > 0], y[counts > 0], counts[counts > 0]
    layout = Layout.of(frame, reads_text=settings.penalty is None)
    targets, classes = _coded(y, settings.classifies)
    form = _base_form(X, settings, classes)
    may_count_people = classes is not None and not settings.group and counts.max() > 1
    if may_count_people and counts_people(layout.read(frame), targets, counts):
        rows = np.repeat(np.arange(len(y)), counts)
        frame, y, targets, counts = frame.iloc[rows], y[rows], targets[rows], np.ones_like(rows)
    design = find_design(frame, layout, targets, counts, settings.group, settings.time)
    layout = layout.without(design.group).without(categorical_time(frame, design))
    if not layout.used:
        raise ValueError(
            "Every column looks like an id, with a value of its own in nearly every row or group, "
            "so there is nothing to predict from. Convert any numbers that are held as text."
        )
    layout = _with_encoder(layout, frame, settings)
    rows = np.repeat(np.arange(len(y)), counts)
    frame, holdout = frame.iloc[rows], design.holdout.take(rows)
    training = TrainingRows.of(frame, layout, targets[rows], classes, holdout, time=design.time)
    training, predictor, source = _fit(training, settings, form)
    step("learning what ordinary rows look like")
    novelty = Novelty.fit(training)
    return FittedTable(
        frame=frame,
        y=y[rows],
        has_names=has_names(given),
        has_index=index_of(X) is not None,
        design=Design(holdout, design.group, design.time, design.notes),
        training=training,
        penalty=settings.penalty,
        predictor=predictor,
        source=source,
        novelty=novelty,
        class_order=class_order(training, declared_order),
        stand_ins=_stand_ins(training, novelty, predictor, settings),
    )


@one_blas_thread()
def fit_part(whole: FittedTable, rows: IntArray, settings: Settings) -> FittedTable:
    """A fresh fit to some of a record's rows, whose columns and groups stay as they were found."""
    frame, y, holdout = whole.frame.iloc[rows], whole.y[rows], whole.design.holdout.take(rows)
    layout = Layout.of(frame, [column.kind for column in whole.layout.columns])
    layout = replace(layout, sentences=whole.layout.sentences)
    targets, classes = _coded(y, settings.classifies)
    training = TrainingRows.of(frame, layout, targets, classes, holdout, time=whole.design.time)
    form = whole.source.form if isinstance(whole.source, Base) else None
    training, predictor, source = _fit(training, settings, form)
    novelty = Novelty.fit(training)
    return FittedTable(
        frame=frame,
        y=y,
        has_names=True,
        has_index=True,
        design=Design(holdout, whole.design.group, whole.design.time, ()),
        training=training,
        penalty=settings.penalty,
        predictor=predictor,
        source=source,
        novelty=novelty,
        class_order=class_order(training, _order_of(whole)),
        stand_ins=_stand_ins(training, novelty, predictor, settings),
    )


@one_blas_thread()
def restore_table(state: dict[str, Any], classifies: bool) -> FittedTable:
    """The inverse of `FittedTable.state`."""
    frame: pd.DataFrame = state["frame"]
    holdout = Holdout(state["groups"], state["times"])
    targets, classes = _coded(state["y"], classifies)
    layout = Layout.of(frame, state["kinds"])
    if (vectors := state["sentences"]) is not None:
        sentences = SentenceVectors.from_state(vectors, layout.all_texts(frame))
        layout = replace(layout, sentences=sentences)
    training = TrainingRows.of(
        frame, layout, targets, classes, holdout, time=state["time"], order=state["order"]
    )
    training = replace(training, offset=state["offset"])
    is_linear = state["penalty"] is not None
    kind: Any
    if classifies:
        kind = linear_classification if is_linear else kernel_classification
    else:
        kind = linear_regression if is_linear else kernel_regression
    return FittedTable(
        frame=frame,
        y=state["y"],
        has_names=state["has_names"],
        has_index=state["has_index"],
        design=Design(holdout, state["group"], state["time"], tuple(state["notes"])),
        training=training,
        penalty=state["penalty"],
        predictor=kind.restore(training, state["predictor"]),
        source=restore_source(state["source"], training),
        novelty=Novelty.restore(state["novelty"], layout),
        class_order=state["class_order"],
        stand_ins=state["stand_ins"],
    )


def _fit(training: TrainingRows, settings: Settings, form: RowForm | None) -> Fitted:
    penalty, fit = settings.penalty, _fit_function(settings)
    if form is not None:
        return fit_on_base(fit, training, settings.base, form)
    if penalty is None:
        return fit_alone(fit, training, settings.n_jobs)
    return Fitted(training, fit(training))


def _fit_function(settings: Settings) -> Callable[..., Predictor]:
    penalty, weight = settings.penalty, settings.train_weight
    if settings.classifies:
        if penalty is None:
            return partial(kernel_classification.fit, train_weight=weight)
        return partial(linear_classification.fit, C=penalty, train_weight=weight)
    if penalty is None:
        return partial(kernel_regression.fit, train_weight=weight, bounds=settings.bounds)
    return partial(
        linear_regression.fit, alpha=penalty, train_weight=weight, bounds=settings.bounds
    )


def _stand_ins(
    training: TrainingRows, novelty: Novelty, predictor: Predictor, settings: Settings
) -> FloatArray | None:
    if settings.penalty is not None:
        return None
    return find_stand_ins(training, novelty.growth, predictor)


def _with_encoder(layout: Layout, frame: pd.DataFrame, settings: Settings) -> Layout:
    if settings.encoder is None:
        return layout
    if settings.penalty is not None:
        name = "C" if settings.classifies else "alpha"
        raise ValueError(f"With {name} given, the model reads no text. Drop {name} or the encoder.")
    if not len(texts := layout.all_texts(frame)):
        raise ValueError(
            "An encoder was given, but no column holds free text, which is at least ten different "
            "sentences or phrases."
        )
    step("encoding the texts")
    return replace(layout, sentences=SentenceVectors.fit(settings.encoder, texts))


def _base_form(X: Rows, settings: Settings, classes: LabelArray | None) -> RowForm | None:
    """Check the user's base, if there is one, and note how it takes its rows."""
    if settings.base is None:
        return None
    if settings.penalty is not None:
        name = "C" if settings.classifies else "alpha"
        raise ValueError(
            f"With a base, the correction tunes its own penalty. Leave {name} as None."
        )
    check_model(settings.base, settings.classifies)
    check_classes(settings.base, classes)
    return RowForm.of(X, settings.base, settings.group or None)


def _order_of(table: FittedTable) -> list[Any]:
    classes, order = table.training.classes, table.class_order
    return [] if classes is None or order is None else list(classes[order])


def _coded(y: LabelArray, classifies: bool) -> tuple[LabelArray, LabelArray | None]:
    """Labels as positions among the sorted classes, and those. Numbers stay as they are."""
    if not classifies:
        return y, None
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"The training data have only one class, {classes.tolist()[0]!r}. Add rows of another."
        )
    return codes, classes


def _counts(sample_weight: ArrayLike | None, n_rows: int) -> IntArray:
    weights = inputs.checked_weights(sample_weight, n_rows) if n_rows else np.ones(0)
    if (weights % 1).any():
        raise ValueError(
            "sample_weight must be whole numbers that count repeated rows: under fractional "
            "weights, neither the coverage nor the false-alarm rate would hold."
        )
    if weights.sum() > max(_MOST_REPEATS, n_rows):
        raise ValueError(
            f"sample_weight counts {weights.sum():,.0f} rows, and the limit is {_MOST_REPEATS:,}. "
            "Divide the weights by a common number, and round them."
        )
    return weights.astype(np.intp)
