"""A numeric target that is a formula of a few columns, as a total is of its parts."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from pnml._core.arrays import FloatArray

# A formula leaves this share of the variance at most, which allows for rounding.
_ROUNDING = 1e-4
_MOST_TERMS = 4
# With about as many columns as rows, some formula always fits.
_FEWEST_SPARE_ROWS, _SIGNIFICANCE = 10, 0.01


def formulas(
    amounts: FloatArray, targets: FloatArray, names: list[str], n_groups: int
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The word "sum" or "product", and the columns whose multiples or powers give the target."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scales = [("sum", amounts, targets), ("product", np.log(amounts), np.log(targets))]
    for operation, columns, wanted in scales:
        usable = np.flatnonzero(np.isfinite(columns).mean(axis=0) >= 0.9)
        whole = np.isfinite(columns[:, usable]).all(axis=1) & np.isfinite(wanted)
        spare = min(int(whole.sum()), n_groups) - len(usable) - 1
        if len(usable) < 2 or spare < _FEWEST_SPARE_ROWS or np.mean(whole) < 0.5:
            continue
        table = np.column_stack([columns[whole][:, usable], wanted[whole]])
        table -= table.mean(axis=0)
        table /= np.fmax(np.linalg.norm(table, axis=0), 1e-300)
        weights = np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
        terms = np.argsort(-np.abs(weights))[:_MOST_TERMS]
        terms = np.sort(terms[np.abs(weights[terms]) > np.sqrt(_ROUNDING)])
        left = np.sum((table[:, -1] - table[:, terms] @ weights[terms]) ** 2)
        ratio = (1 - left) / len(usable) / max(left / spare, 1e-300)
        if len(terms) > 1 and left < _ROUNDING and fdtrc(len(usable), spare, ratio) < _SIGNIFICANCE:
            yield operation, tuple(names[place] for place in usable[terms])
