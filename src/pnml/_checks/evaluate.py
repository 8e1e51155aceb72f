"""Scoring a fitted model on another labelled table."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pnml._checks import independence, skill
from pnml._checks.answers import answers_of, positive_class, regions_of
from pnml._checks.coverage import bands, members
from pnml._checks.evaluation import Evaluation
from pnml._checks.wording import listed, quoted
from pnml._core.arrays import IntArray, LabelArray, Rows
from pnml._features.cells import amounts, kind_of
from pnml._features.frames import as_frame
from pnml._learners import diagnostics
from pnml._learners.alignment import warn_if_misaligned
from pnml._learners.inputs import checked_labels
from pnml._learners.regressor_inputs import checked_targets
from pnml._learners.unwrapping import Unwrapped, unwrap
from pnml._tables.decision import Decision
from pnml._tables.estimator import TableEstimator
from pnml._validation.intervals import Sample

_MOST_SUBGROUPS = 1000
# A column of numbers with more values than this is cut into quarters.
_MOST_VALUES = 50


def evaluate(
    estimator: Any,
    X: Rows,
    y: ArrayLike,
    *,
    by: str | ArrayLike | None = None,
    group: str | ArrayLike | None = None,
    pos_label: Any = None,
    confidence_level: float | None = None,
) -> Evaluation:
    """Score a fitted model on labelled rows that it has not seen, with 95% confidence intervals.

    Parameters
    ----------
    estimator : fitted estimator
        Any pnml estimator, alone or inside the wrappers that `pnml.assess` reaches through.
    X : array or frame of shape (rows, features)
    y : array of shape (rows,)
        The true targets.
    by : str or array of shape (rows,), optional
        A column of `X`, or a value for each row. Each of its subgroups is scored too. Numbers and
        dates with over 50 values are cut into quarters, and gaps form the subgroup "(blank)".
    group : str or array of shape (rows,), optional
        Rows that are not independent, such as one patient's. This widens the intervals. The
        default is a table estimator's own group column, or an id in `X` that repeats.
    pos_label : label, optional
        The class that sensitivity and net benefit are about. The default is the one that has a
        threshold. Of two classes it is otherwise the larger number, the opposite of a "no", or
        the label that was rarer in a table estimator's training.
    confidence_level : float, optional
        That of the prediction sets or intervals. The default is the model's own, or 0.9.

    Returns
    -------
    Evaluation
        ``to_frame()`` is indexed by (group, metric), with the group "all" first, and has the
        columns ``value``, ``lower`` and ``upper``. A measure that a subgroup leaves undefined is
        NaN. ``conclusion`` and ``findings`` say in words what the figures mean.

    Notes
    -----
    The metrics for classes are ``auc``, ``accuracy``, ``sensitivity``, ``specificity``, ``brier``,
    ``log_loss``, ``calibration_slope`` and ``calibration_intercept``, and then ``coverage`` and
    ``set_size`` if the model gives sets. A positive class adds ``ppv``, ``npv``,
    ``observed_over_expected``, ``net_benefit`` and ``net_benefit_treat_all``. Without one, AUC,
    sensitivity and specificity are means over the classes, and calibration is that of the
    likeliest class. Slope and intercept are fitted together, as by ``val.prob`` in R's rms.

    The metrics for numbers are ``rmse``, ``mae``, ``bias``, ``r2``, ``coverage`` and ``width``.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import pnml
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = pnml.TableClassifier(C=0.1).fit(X[::2], y[::2])
    >>> scores = pnml.evaluate(model, X[1::2], y[1::2]).to_frame()
    >>> scores.loc[("all", "auc")].round(2).tolist()
    [0.99, 0.98, 1.0]
    """
    if hasattr(X, "__dask_graph__"):
        raise TypeError("X is a Dask collection, but its rows are needed. Pass X.compute().")
    model = unwrap(estimator)
    classes = getattr(model.final, "classes_", None)
    truth = checked_targets(y) if classes is None else _known_labels(y, classes)
    if hasattr(X, "shape") and X.shape[0] != len(truth):
        raise ValueError(f"X has {X.shape[0]} rows, but y has {len(truth)} targets.")
    warn_if_misaligned(X, y=y, by=by, group=group)
    table = model.final._fitted() if isinstance(model.final, TableEstimator) else None
    parts, ids = _column(X, by, "by", len(truth)), _column(X, group, "group", len(truth))
    subgroups = {} if parts is None else _subgroups(parts)
    if pos_label is not None and classes is None:
        raise ValueError("pos_label is for a classifier, but this model predicts numbers.")
    positive: tuple[int | None, float] = None, 0.5
    if classes is not None:
        threshold = getattr(model.final, "threshold", None)
        decision = Decision.of(dict([model.threshold]) if model.threshold else threshold, classes)
        totals = table and np.bincount(table.training.targets, table.training.counts)
        positive = positive_class(classes, decision, totals, pos_label)

    confidence_level = model.confidence_level(confidence_level)
    diagnostics.checked_significance(confidence_level)
    rows = _as_fitted(estimator, X, [by, group])
    assessment, regions = _assessed(model, rows, confidence_level)
    if len(assessment.regret) != len(truth):
        raise ValueError(f"X has {len(assessment.regret)} rows, but y has {len(truth)} targets.")

    found = []
    if table is not None:
        frame = model.final._matched(model.rows(rows))
        ids = independence.own_groups(table, frame) if ids is None else ids
        found = list(independence.findings(table, frame, truth, ids))
    for finding in found:
        if finding.level == "warning":
            diagnostics.warn(finding.message, UserWarning)
    answers = answers_of(assessment, truth, regions, positive)
    sample = Sample(np.ones(len(truth)), independence.group_numbers(ids, len(truth)))
    return Evaluation(
        target=getattr(y, "name", None) or "target",
        assessment=assessment,
        y=truth,
        answers=answers,
        sample=sample,
        guess_losses=skill.constant_losses(answers, sample),
        confidence_level=confidence_level,
        per_class=bool(getattr(model.final, "per_class", False)),
        group=None if ids is None else str(ids.name),
        by=None if parts is None else str(parts.name),
        subgroups=subgroups,
        about_the_rows=tuple(found),
    )


def _known_labels(y: Any, classes: LabelArray) -> LabelArray:
    labels = checked_labels(y)
    if len(unknown := pd.Index(labels).unique().difference(pd.Index(classes), sort=False)):
        raise ValueError(
            f"The model was not trained on {listed(map(repr, unknown.tolist()))}. Its classes are "
            f"{listed(map(repr, classes.tolist()))}. Correct those labels, or leave their rows out."
        )
    return labels


def _column(X: Rows, given: Any, option: str, n_rows: int) -> pd.Series | None:
    """The values that `by` or `group` names or holds."""
    if given is None:
        return None
    if isinstance(given, str):
        if given not in list(getattr(X, "columns", ())):
            raise ValueError(f"{option} is {given!r}, but X has no such column.")
        return as_frame(X[[given]])[given]
    if np.shape(given) != (n_rows,):
        raise ValueError(
            f"{option} must name one column of X, or have a value for each of the {n_rows} rows."
        )
    return pd.Series(given, name=getattr(given, "name", None) or option)


def _subgroups(column: pd.Series) -> dict[Any, IntArray]:
    kind, n_values = kind_of(column), column.nunique()
    names: list[Any]
    if kind != "category" and n_values > _MOST_VALUES:
        codes, names = bands(amounts(column, kind), kind)
    elif n_values > _MOST_SUBGROUPS:
        raise ValueError(
            f"{quoted(column.name)} has {n_values:,} values, and the limit is "
            f"{_MOST_SUBGROUPS:,} subgroups. Split the rows by a coarser column."
        )
    else:
        codes, values = pd.factorize(column, sort=True)
        codes, names = np.where(codes < 0, len(values), codes), values.tolist()
    names = [f"{column.name}={name}" if name in ("all", "(blank)") else name for name in names]
    return dict(members(codes, [*names, "(blank)"]))


def _as_fitted(estimator: Any, X: Rows, options: list[Any]) -> Rows:
    """`X` without the columns that only split its rows, which most estimators would refuse."""
    known = list(getattr(estimator, "feature_names_in_", ()))
    spare = {name for name in options if isinstance(name, str) and name not in known}
    if not spare or (known and isinstance(estimator, TableEstimator)):
        return X
    return X[[name for name in X.columns if name not in spare]]


def _assessed(model: Unwrapped, X: Rows, level: float) -> tuple[Any, Any]:
    """The assessment, and the sets or intervals if the model has any."""
    if isinstance(model.final, TableEstimator):
        final = copy(model.final).set_params(confidence_level=level)
        assessment = replace(model, final=final).assess(X)
        return assessment, regions_of(assessment)
    assessment, regions = model.assess(X), None
    try:
        if hasattr(model.final, "predict_set"):
            regions = model.final.predict_set(model.rows(X), confidence_level=level)
        elif hasattr(model.final, "predict_interval"):
            regions = model.predict_interval(X, confidence_level=level)
    except ValueError:  # the rows and the level are sound, so it is the model that has none
        pass
    return assessment, regions
