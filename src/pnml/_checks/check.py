"""Whether to trust a table estimator on one training table."""

import warnings
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier

from pnml._checks.comparison import compare
from pnml._checks.findings import Finding, TableCheck, listed
from pnml._checks.separation import separating_columns, separation_findings
from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray, Rows
from pnml._core.threads import one_blas_thread
from pnml._features.cells import as_text, range_text
from pnml._features.linear import Encoder, LinearFeatures
from pnml._tables.suspicions import column_suspicions

# A label is suspect if another has these odds against it, and its class is this much less
# likely at its row than at large. The second keeps a rare class off the list.
_SUSPECT_ODDS, _SUSPECT_SHARE = 9.0, 0.2
_SUSPECT_DEVIATIONS = 3.5
# A value is wild if it lies this many times the range of the others beyond them.
_WILD_RANGES, _FEWEST_OTHERS = 5, 10
_SATURATED_REGRESSION = np.log(10)


@one_blas_thread()
def check_table(estimator: Any, X: Rows, y: ArrayLike) -> TableCheck:
    """Fit a copy of a table estimator and test it. What would be a warning becomes a finding."""
    with warnings.catch_warnings(action="ignore"):
        fitted = clone(estimator).fit(X, y)
        targets, left_out = fitted._table.y, fitted.assess_loo()
        suspicions = list(column_suspicions(fitted._table.layout, fitted._table.frame))
        notes = {each.column: each.note for each in suspicions}
        found = [
            Finding("note" if "left out" in each.note else "warning", "columns", each.message)
            for each in suspicions
        ]
        if is_classifier(fitted):
            separating = separating_columns(fitted._table.layout, _cells(fitted), targets)
            notes = separating | notes
            found += separation_findings(
                separating, LinearFeatures(_cells(fitted)).of(_cells(fitted))[:, :-1], targets
            )
            coverage, suspects = _set_coverage(fitted, left_out), _suspect_labels(left_out, targets)
        else:
            coverage = _interval_coverage(left_out, targets)
            suspects = _suspect_targets(left_out, targets)
        columns = _columns(fitted, notes)
        found += [*_column_findings(columns, len(targets)), *_wild_values(fitted)]
        found.append(_saturation(fitted, left_out.regret))
        return TableCheck(
            task="classification" if is_classifier(fitted) else "regression",
            target=getattr(y, "name", None) or "target",
            estimator=fitted,
            y=targets,
            left_out=left_out,
            columns=columns,
            scores=compare(fitted),
            coverage=coverage,
            suspects=suspects,
            about_the_table=found,
        )


def _cells(fitted: Any) -> Any:
    return fitted._table.layout.read(fitted._table.frame)


def _columns(fitted: Any, notes: dict[str, str]) -> pd.DataFrame:
    layout, encoder = fitted._table.layout, Encoder(_cells(fitted))
    values, constant = {}, set()
    for place, column in enumerate(layout.numeric):
        values[column.name] = range_text(encoder.low[place], encoder.high[place], column.kind)
        if not encoder.varies[place]:
            constant.add(column.name)
    for column in layout.categorical:
        levels = [level for level in column.levels if level is not None]
        values[column.name] = listed(levels)
        if len(levels) < 2:
            constant.add(column.name)
    names, gaps = [column.name for column in layout.columns], fitted._table.frame.isna().sum()
    notes = notes | {
        name: "constant" if values[name] or not gaps[name] else "empty" for name in constant
    }
    table = {
        "kind": [column.kind for column in layout.columns],
        "missing": gaps.to_numpy(),
        "values": [values.get(name, "") for name in names],
        "note": [notes.get(name, "") for name in names],
    }
    return pd.DataFrame(table, index=names)


def _column_findings(columns: pd.DataFrame, n_rows: int) -> Iterator[Finding]:
    if constant := listed(map(repr, columns.index[columns["note"].isin(["constant", "empty"])])):
        message = f"No value varies in {constant}. A new row that differs there gets more regret."
        yield Finding("note", "columns", message)
    if sparse := listed(map(repr, columns.index[2 * columns["missing"] > n_rows])):
        yield Finding("note", "columns", f"Over half of the values are missing in {sparse}.")
    if len(columns) > n_rows:
        message = f"There are more columns ({len(columns):,}) than rows ({n_rows:,})."
        yield Finding("note", "columns", f"{message} Dropping those of no interest usually helps.")


def _wild_values(fitted: Any) -> Iterator[Finding]:
    wild = []
    for column, cells in zip(fitted._table.layout.numeric, _cells(fitted).amounts.T, strict=True):
        values = np.unique(cells[~np.isnan(cells)])
        if len(values) <= _FEWEST_OTHERS:
            continue
        for end, rest in (values[:1], values[1:]), (values[-1:], values[:-1]):
            if np.abs(rest - end).min() > _WILD_RANGES * np.ptp(rest):
                usual = range_text(rest[0], rest[-1], column.kind)
                wild.append(f"{column.name!r} has {as_text(end, column.kind)[0]} beside {usual}")
    if wild:
        yield Finding(
            "warning",
            "columns",
            f"Wild values: {listed(wild)}. Such a value squeezes the rest of its column, and makes "
            "errors of its size look familiar. If it is a slip or a code for a gap, correct it.",
        )


def _saturation(fitted: Any, regret: FloatArray) -> Finding:
    typical = float(np.median(regret))
    state = f"a typical row gets {typical:.2g}"
    if is_classifier(fitted):
        ceiling, stronger = np.log(len(fitted.classes_)), "a smaller C"
        state, is_saturated = f"{state} of a possible {ceiling:.2g}", typical >= 0.9 * ceiling
    else:
        stronger, is_saturated = "a larger alpha", typical >= _SATURATED_REGRESSION
    if not is_saturated:
        return Finding("ok", "regret", f"Regret has room to rise for an unfamiliar row: {state}.")
    return Finding(
        "warning",
        "regret",
        f"Regret is saturated: {state}, so the model fits any answer, and unfamiliar rows do not "
        f"stand out. Give {stronger}, or leave it to be tuned.",
    )


def _set_coverage(fitted: Any, left_out: Any) -> pd.DataFrame:
    codes = np.unique(fitted._table.y, return_inverse=True)[1]
    other = copy(fitted).set_params(per_class=not fitted.per_class).assess_loo().sets
    tables = [
        _coverage(sets[np.arange(len(codes)), codes], sets.sum(axis=1), codes, fitted.classes_)
        for sets in (left_out.sets, left_out.sets if fitted.per_class else other)
    ]
    return pd.concat([tables[0], tables[1].drop(columns="rows").add_prefix("per_class_")], axis=1)


def _interval_coverage(left_out: Any, y: FloatArray) -> pd.DataFrame:
    thirds = 3 * np.argsort(np.argsort(left_out.mean, kind="stable")) // len(y)
    covered, widths = (left_out.lower <= y) & (y <= left_out.upper), left_out.upper - left_out.lower
    return _coverage(covered, widths, thirds, np.array(["low", "middle", "high"]))


def _coverage(
    covered: BoolArray, sizes: FloatArray, groups: IntArray, names: LabelArray
) -> pd.DataFrame:
    present = np.unique(groups)
    members = [*(groups == group for group in present), np.ones(len(groups), dtype=bool)]
    rows = [(rows.sum(), covered[rows].mean(), sizes[rows].mean()) for rows in members]
    index = pd.Index([*names[present].tolist(), "all"], dtype=object)
    return pd.DataFrame(rows, index=index, columns=["rows", "coverage", "size"])


def _suspect_labels(left_out: Any, y: LabelArray) -> pd.DataFrame:
    ranked = left_out.suspect_labels(y)
    counts = ranked.groupby("label")["label"].transform("size").to_numpy()
    unlikely = (ranked["p_label"] < _SUSPECT_SHARE * counts / len(y)) & (counts > 1)
    return ranked[(unlikely & (ranked["suspicion"] >= np.log(_SUSPECT_ODDS))).to_numpy()]


def _suspect_targets(left_out: Any, y: FloatArray) -> pd.DataFrame:
    errors = y - left_out.mean
    # The median, so that a few gross errors do not hide each other. The rest is for exact fits.
    usual = max(1.4826 * np.median(np.abs(errors)), 0.5 * np.mean(np.abs(errors)), 1e-9 * np.ptp(y))
    suspicion = np.abs(errors) / (usual or np.inf)
    columns = {"target": y, "prediction": left_out.mean, "regret": left_out.regret}
    rows = pd.DataFrame(columns | {"suspicion": suspicion}, index=left_out.index)
    suspects = rows[suspicion > _SUSPECT_DEVIATIONS]
    return suspects.sort_values("suspicion", ascending=False, kind="stable")
