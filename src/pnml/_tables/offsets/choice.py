"""Which model, if any, a table's self-tuned predictor corrects."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from pnml._core.arrays import LabelArray
from pnml._learners import diagnostics
from pnml._tables.offsets.base import Base
from pnml._tables.offsets.seen_rows import looks_seen
from pnml._tables.offsets.source import OffsetSource
from pnml._tables.offsets.trees import Trees
from pnml._tables.offsets.user_model import RowForm, is_fitted, known_classes
from pnml._tables.rows import TrainingRows

_FEWEST_FOR_TREES = 3000  # distinct rows; on fewer, trees seldom add anything to the kernel


class Fitted(NamedTuple):
    """`training` holds the offsets if there is a `source` of them."""

    training: TrainingRows
    predictor: Any
    source: OffsetSource | None = None


def fit_on_base(
    fit: Callable[..., Any], training: TrainingRows, model: Any, form: RowForm
) -> Fitted:
    base, offset = Base.fit(model, form, training)
    training = replace(training, offset=offset)
    return Fitted(training, fit(training), base)


def fit_alone(fit: Callable[..., Any], training: TrainingRows, n_jobs: int | None) -> Fitted:
    """On a large table, correct boosted trees if that does better on held-out rows."""
    if len(training.counts) < _FEWEST_FOR_TREES or training.holdout.n_groups < 2:
        return Fitted(training, fit(training))
    trees, offset = Trees.fit(training, n_jobs)
    with_trees = replace(training, offset=offset)
    predictor = fit(with_trees, may_drop_offset=True)
    return (
        Fitted(with_trees, predictor, trees)
        if predictor.uses_offset
        else Fitted(training, predictor)
    )


def restore_source(state: dict[str, Any] | None, training: TrainingRows) -> OffsetSource | None:
    if state is None:
        return None
    return Trees.restore(state) if state["kind"] == Trees.name else Base.restore(state, training)


def check_classes(model: Any, classes: LabelArray | None) -> None:
    """Refuse a fitted base that has a class which the labelled rows lack."""
    if classes is None or not is_fitted(model):
        return
    known, labels = known_classes(model, classes), classes.tolist()
    if absent := [label for label in known if label not in labels]:
        raise ValueError(
            f"base has the classes {known!r:.200}, but y has no row of {absent[0]!r}: its labels "
            f"are {labels!r:.200}. Give y the labels that base was trained on, with some of each."
        )


def warn_if_seen(model: Any, training: TrainingRows) -> None:
    if model is not None and is_fitted(model) and looks_seen(training):
        diagnostics.warn(
            "These look like the rows that base was trained on: it fits them as a model fits only "
            "rows that it has seen. If they are, sets and intervals will be too small, and "
            "probabilities too sure. Give fit other labelled rows, or give it an unfitted base, "
            "which is cross-fitted.",
            UserWarning,
        )
