"""Targets that were taken from a frame before it was sorted or shuffled."""

from typing import Any

from pnml._core.arrays import Rows
from pnml._core.assessment import index_of
from pnml._learners import diagnostics


def warn_if_misaligned(X: Rows, **others: Any) -> None:
    """Warn of each of `others` whose pandas index holds that of `X` in another order.

    Rows are paired by position, as in scikit-learn. An index that was reset on one side only looks
    the same and is harmless, so nothing is reordered or refused.
    """
    rows = index_of(X)
    if rows is None or hasattr(X, "__dask_graph__"):
        return
    for name, values in others.items():
        own = index_of(values)
        if own is None or len(own) != len(rows) or own.nlevels != rows.nlevels or own.equals(rows):
            continue
        if own.isin(rows).all() and rows.isin(own).all():
            diagnostics.warn(
                f"X and {name} have the same index in a different order, and were paired by "
                f"position. To pair them by index, pass {name}.loc[X.index]. If position is right, "
                f"pass {name}.to_numpy().",
                UserWarning,
            )
