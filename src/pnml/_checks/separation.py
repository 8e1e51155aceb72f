"""Columns that split the classes, where an unpenalised fit would claim certainty."""

from collections.abc import Iterator

import numpy as np

from pnml._checks.finding import Finding
from pnml._checks.wording import listed, quoted
from pnml._core.arrays import FloatArray, IntArray, LabelArray
from pnml._features.layout import Cells, Layout
from pnml._likelihoods.softmax import Softmax
from pnml._solvers.glm.fit import fit_glm
from pnml._solvers.glm.newton import SeparationError

# Fewer rows than this stand apart by chance all the time.
_FEWEST_ROWS = 3


def separating_columns(layout: Layout, cells: Cells, labels: LabelArray) -> dict[str, str]:
    """For each column that does it alone: "separates" or "partly separates" the classes."""
    classes, codes = np.unique(labels, return_inverse=True)
    found = {}
    for column, values in zip(layout.numeric, cells.amounts.T, strict=True):
        filled = ~np.isnan(values)
        found[column.name] = _by_amount(values[filled], codes[filled])
    for column, levels in zip(layout.categorical, cells.codes.T, strict=True):
        counts = np.zeros((len(column.levels), len(classes)), dtype=np.intp)
        np.add.at(counts, (levels, codes), 1)
        pure = np.count_nonzero(counts, axis=1) == 1
        if (pure & (counts.sum(axis=1) >= _FEWEST_ROWS)).any():
            found[column.name] = "separates" if pure.all() else "partly separates"
    return {name: f"{how} the classes" for name, how in found.items() if how}


def separation_findings(
    columns: dict[str, str], features: FloatArray, labels: LabelArray
) -> Iterator[Finding]:
    whole = [quoted(name) for name, how in columns.items() if not how.startswith("partly")]
    part = [quoted(name) for name, how in columns.items() if how.startswith("partly")]
    comfort = "Ordinary logistic regression would claim certainty there; pnml does not."
    if whole:
        yield Finding(
            "warning",
            "telling columns",
            f"One column alone tells a class from all the others: {listed(whole)}. Make sure that "
            "it is known before the target, and not derived from it.",
        )
    if part:
        message = f"Some values of {listed(part)} always come with a class, or never do."
        yield Finding("note", "telling columns", f"{message} {comfort}")
    if not columns and _is_separated(features, labels):
        message = "Together the columns split the classes without error, at least for some rows."
        yield Finding("note", "telling columns", f"{message} {comfort}")
    elif not columns:
        yield Finding("ok", "telling columns", "No column or combination separates the classes.")


def _by_amount(values: FloatArray, codes: IntArray) -> str:
    found = ""
    for code in np.unique(codes):
        own, others = values[codes == code], values[codes != code]
        if min(len(own), len(others)) < _FEWEST_ROWS:
            continue
        for lower, upper in (own, others), (others, own):
            cut = lower.max()
            if cut < upper.min():
                return "separates"
            if cut == upper.min() and np.count_nonzero(values != cut) >= _FEWEST_ROWS:
                found = "partly separates"
    return found


def _is_separated(features: FloatArray, labels: LabelArray) -> bool:
    classes, codes = np.unique(labels, return_inverse=True)
    try:
        fit_glm(Softmax(len(classes)), features, codes, np.ones(len(codes)), C=np.inf)
    except SeparationError:
        return True
    return False
