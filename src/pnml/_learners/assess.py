"""`assess` for an estimator inside Pipelines and searches, and for rows that Dask holds."""

from __future__ import annotations

import warnings
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from pnml._core.arrays import Rows
from pnml._core.assessment import index_of
from pnml._core.rows import take
from pnml.models._algorithm import is_search

if TYPE_CHECKING:
    import pandas as pd


def assess(estimator: Any, X: Rows) -> Any:
    """Assess rows with a fitted pnml estimator, or with the one that ends a Pipeline or search.

    Pipelines forward ``predict`` and its like, but not ``assess``. This passes the rows through
    every step before the last, and through a search's best estimator, however they are nested.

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
    route = _route(estimator)
    return _lazy_frame(route, X) if hasattr(X, "__dask_graph__") else _assessed(route, X)


class _Route(NamedTuple):
    """The transformers that a row passes through, and the estimator that then assesses it."""

    transformers: list[Any]
    final: Any


def _route(estimator: Any) -> _Route:
    transformers: list[Any] = []
    while True:
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        elif isinstance(estimator, Pipeline):
            *steps, estimator = (step for _, step in estimator.steps)
            transformers += filter(_transforms, steps)
        elif hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif hasattr(estimator, "assess"):
            check_is_fitted(estimator)
            return _Route(transformers, estimator)
        elif is_search(estimator):
            check_is_fitted(estimator)
            raise ValueError(
                f"This {type(estimator).__name__} kept no fitted estimator to assess with. Fit it "
                "with refit=True."
            )
        else:
            raise TypeError(
                "assess needs a pnml estimator, alone or at the end of Pipelines and searches, but "
                f"it reached {estimator!r:.80}. To get regret from a scikit-learn classifier, fit "
                "it as PNMLClassifier(classifier)."
            )


def _transforms(step: Any) -> bool:
    # imbalanced-learn's samplers act on training rows only.
    return not (step is None or isinstance(step, str) or hasattr(step, "fit_resample"))


def _assessed(route: _Route, X: Rows) -> Any:
    rows = X
    for transformer in route.transformers:
        rows = transformer.transform(rows)
    assessment = route.final.assess(rows)
    if not route.transformers:
        return assessment
    if hasattr(X, "shape") and X.shape[0] != len(assessment.regret):
        raise ValueError(
            f"The Pipeline turned {X.shape[0]} rows into {len(assessment.regret)}, so the results "
            "cannot be matched to them. Filter the rows before the Pipeline."
        )
    return replace(assessment, index=index_of(X))


def _lazy_frame(route: _Route, X: Any) -> Any:
    from pnml._learners.distributed import map_partitions

    # Dask already fills the cores, and nobody watches a worker's terminal.
    final = copy(route.final)
    quiet = {"n_jobs": None, "progress": False}
    vars(final).update({name: value for name, value in quiet.items() if name in vars(final)})
    with warnings.catch_warnings(action="ignore"):  # they would be about a row that nobody asked
        meta = _example(final).to_frame()
    return map_partitions(_assessed_frame, route._replace(final=final), X, meta=meta)


def _example(estimator: Any) -> Any:
    """Any assessment by `estimator`, to learn its columns without reading the caller's rows."""
    if hasattr(estimator, "_example_assessment"):
        return estimator._example_assessment()
    keeper = getattr(estimator, "estimators_", [estimator])[0]
    return estimator.assess(take(keeper._given.X, slice(1)))


def _assessed_frame(route: _Route, X: Rows) -> pd.DataFrame:
    assessment = _assessed(route, X)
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
