"""Which columns a fitted table estimator leans on, and which way each pushes its answers."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pnml._features.cells import amounts, categories
from pnml._features.layout import Column
from pnml._report import pictures

_MOST_RANKED, _MOST_DRAWN, _MOST_LEVELS = 12, 4, 10
_MOST_ROWS, _MOST_CLASSES = 300, 6
_LEAST_SHARE = 0.03


class Level(NamedTuple):
    """A category, or None for a gap, and the mean of its rows' parts."""

    name: str | None
    part: float


class Effect(NamedTuple):
    """One column's parts in the target, or in the log-odds of `label`.

    Amounts have a picture. `levels` are a column's categories, or else only its gap.
    """

    column: str
    label: Any
    picture: str | None
    levels: list[Level]
    largest: float


class Effects(NamedTuple):
    importances: pd.Series
    n_unranked: int
    drawn: list[Effect]


def effects_of(estimator: Any, pos_label: Any) -> Effects:
    """The effects are those of ``explain`` on training rows, so each rests on real rows."""
    table = estimator._fitted()
    used = {column.name: column for column in table.layout.used}
    shares = estimator.importances_[list(used)].sort_values(ascending=False, kind="stable")
    # Free text has no values to plot against.
    leading = [name for name in shares.index[shares >= _LEAST_SHARE] if used[name].kind != "text"]

    chosen = np.random.default_rng(0).permutation(len(table.training.counts))[:_MOST_ROWS]
    rows = table.training.frame.iloc[chosen]
    parts = {
        label: table.explainer.parts(rows, np.full(len(rows), output), estimator.n_jobs)
        for label, output in _outputs(table.training, pos_label).items()
    }
    drawn = []
    for name in leading[:_MOST_DRAWN]:
        label = max(parts, key=lambda label: parts[label][name].abs().mean())
        drawn.append(_effect(used[name], rows[name], parts[label][name].to_numpy(), label))
    return Effects(shares[:_MOST_RANKED], max(len(shares) - _MOST_RANKED, 0), drawn)


def _outputs(training: Any, pos_label: Any) -> dict[Any, int]:
    """The labels whose log-odds may be shown, and their positions. A numeric target has None."""
    if training.classes is None:
        return {None: 0}
    labels = training.classes.tolist()
    if pos_label is not None:
        return {pos_label: labels.index(pos_label)}
    commonest = np.argsort(-np.bincount(training.targets, training.counts), kind="stable")
    return {labels[place]: place for place in commonest[:_MOST_CLASSES]}


def _effect(column: Column, cells: pd.Series, parts: Any, label: Any) -> Effect:
    picture, sizes = None, parts
    if column.kind == "category":
        codes, names = categories(cells)
        counts = np.bincount(codes)
        means = np.bincount(codes, parts) / counts
        commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        levels = [Level(names[code], means[code]) for code in commonest]
        sizes = means[commonest]
        levels.sort(key=lambda level: -level.part)
    else:
        values = amounts(cells, column.kind)
        gaps = np.isnan(values)
        levels = [Level(None, parts[gaps].mean())] if gaps.any() else []
        if not gaps.all():
            picture = pictures.effect(values[~gaps], parts[~gaps], column.kind, label is not None)
    return Effect(column.name, label, picture, levels, float(np.abs(sizes).max()) or 1.0)
