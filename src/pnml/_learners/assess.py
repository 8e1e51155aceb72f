"""`assess` for an estimator inside scikit-learn's wrappers, and for rows that Dask holds."""

from __future__ import annotations

import warnings
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sklearn.exceptions import ConvergenceWarning

from pnml._core.arrays import Rows
from pnml._core.rows import take
from pnml._learners.unwrapping import Unwrapped, unwrap

if TYPE_CHECKING:
    import pandas as pd


def assess(estimator: Any, X: Rows) -> Any:
    """Assess rows with a fitted pnml estimator, or with the one inside scikit-learn's wrappers.

    Those forward ``predict`` and its like, but not ``assess``. This does what each of them would,
    however they are nested:

    - A ``Pipeline`` passes the rows through every step before the last.
    - A search, such as ``GridSearchCV``, answers with its best estimator.
    - ``FixedThresholdClassifier`` and ``TunedThresholdClassifierCV`` decide ``prediction``. A
      `TableClassifier` inside them takes their threshold for its sets and verdicts too.
    - ``TransformedTargetRegressor`` gives predictions, intervals and densities in the target's
      own units. Its transform must be monotone. ``std`` is half the width of the central 68%.

    Parameters
    ----------
    estimator : fitted estimator
    X : array or frame of shape (rows, features)
        Whatever the estimator's ``predict`` takes, or a Dask frame or array.

    Returns
    -------
    Assessment, or a Dask frame
        What the pnml estimator's own ``assess`` returns, under the index of `X`. For Dask input,
        a lazy frame with the columns of its ``to_frame``.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from pnml import PNMLRegressor, assess
    >>> X, y = [[0], [1], [2], [3], [5]], [0.5, 1.0, 2.5, 2.5, 5.5]
    >>> pipeline = make_pipeline(StandardScaler(), PNMLRegressor()).fit(X, y)
    >>> assess(pipeline, [[2], [10]]).regret.round(2)
    array([0.18, 1.53])
    """
    unwrapped = unwrap(estimator)
    return _lazy_frame(unwrapped, X) if hasattr(X, "__dask_graph__") else unwrapped.assess(X)


def _lazy_frame(unwrapped: Unwrapped, X: Any) -> Any:
    from pnml._learners.distributed import map_partitions

    # Dask already fills the cores, and nobody watches a worker's terminal.
    final = copy(unwrapped.final)
    quiet = {"n_jobs": None, "progress": False}
    vars(final).update({name: value for name, value in quiet.items() if name in vars(final)})
    with warnings.catch_warnings(action="ignore"):  # they would be about a row that nobody asked
        meta = _example(final).to_frame()
    return map_partitions(_assessed_frame, replace(unwrapped, final=final), X, meta=meta)


def _example(estimator: Any) -> Any:
    """Any assessment by `estimator`, to learn its columns without reading the caller's rows."""
    if hasattr(estimator, "_example_assessment"):
        return estimator._example_assessment()
    keeper = getattr(estimator, "estimators_", [estimator])[0]
    return estimator.assess(take(keeper._given.X, slice(1)))


def _assessed_frame(unwrapped: Unwrapped, X: Rows) -> pd.DataFrame:
    assessment = unwrapped.assess(X)
    if hasattr(assessment, "converged") and not assessment.converged.all():
        from distributed import warn

        # The frame has no column for this, and a plain warning would stay in the worker's log.
        count = (~assessment.converged).any(axis=1).sum()
        warn(
            f"The refits of {count} rows of a partition did not converge, so their results are "
            "approximate. Assess the partition locally to see which, in `converged`.",
            ConvergenceWarning,
        )
    frame: pd.DataFrame = assessment.to_frame()
    return frame
