"""Whether to trust a table estimator on one training table."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from pnml._checks import learning_curve
from pnml._checks.answers import positive_class
from pnml._checks.codes import code_findings
from pnml._checks.columns import column_findings, describe_columns
from pnml._checks.coverage import badly_covered, coverage_findings, subgroup_findings, subgroups_of
from pnml._checks.cross_validation import CrossValidation
from pnml._checks.finding import Finding, worst_first
from pnml._checks.grave import TOO_FEW
from pnml._checks.held_out import Contest, method_of
from pnml._checks.leaks import find_leaks, leak_findings
from pnml._checks.performance import performance_findings
from pnml._checks.record import TableCheck
from pnml._checks.requirements import requirement_findings, saturation_findings
from pnml._checks.separation import separating_columns, separation_findings
from pnml._checks.suspects import suspect_rows, suspects_finding
from pnml._checks.unnamed_design import unnamed_design
from pnml._checks.wording import listed, quoted
from pnml._core.threads import one_blas_thread
from pnml._features.linear import Encoder
from pnml._tables.record import FittedTable
from pnml._tables.suspicions import column_suspicions


@one_blas_thread()
def check_table(estimator: Any, X: Any, y: ArrayLike) -> TableCheck:
    """Fit a copy of a table estimator and test it. What would be a warning becomes a finding."""
    target = getattr(y, "name", None) or "target"
    with warnings.catch_warnings(action="ignore"):
        fitted = clone(estimator).fit(X, y)
        table: FittedTable = fitted._fitted()
        rows, left_out = table.training, fitted.assess_loo()
        classifies, suspects = rows.classes is not None, suspect_rows(left_out, table.y)
        columns, leaking, found = _about_the_columns(table, target)
        validation = CrossValidation.of(table, fitted._settings())
        figures, measured = _measured(validation, fitted, target)
    found = [*measured, *found, *requirement_findings(rows, fitted._request())]
    if table.penalty is not None:  # tuning would not choose a model that fits anything
        found += saturation_findings(rows, left_out.regret)
    return TableCheck(
        task="classification" if classifies else "regression",
        target=target,
        estimator=fitted,
        y=table.y,
        left_out=left_out,
        columns=columns,
        suspects=suspects,
        method=method_of(validation),
        leaking=leaking,
        findings=worst_first([*found, suspects_finding(len(suspects), classifies)]),
        **figures,
    )


def _about_the_columns(
    table: FittedTable, target: Any
) -> tuple[pd.DataFrame, list[str], list[Finding]]:
    """What needs no fit: the columns' descriptions, those that leak, and the findings."""
    rows, design = table.training, table.design
    leaks = find_leaks(rows)
    leaking = [name for leak in leaks if leak.role != "time" for name in leak.columns]
    found = [*leak_findings(leaks, target), *code_findings(rows, target)]
    found += [Finding("note", "groups", note) for note in design.notes]
    found += unnamed_design(table, is_time_named=any(leak.role == "time" for leak in leaks))
    found += [Finding("note", "columns", note) for note in table.growth_notes.values()]
    notes: dict[str, str] = {}
    if rows.classes is not None:
        notes = separating_columns(rows.layout, rows.cells, rows.targets)
        if not leaks:
            features = Encoder(rows.cells).encode(rows.cells).plain()
            found += separation_findings(notes, features, rows.targets)
    for each in column_suspicions(table.layout, table.frame):
        if each.column not in (design.group, design.time):
            notes[each.column] = each.note
            level: Any = "note" if "left out" in each.note else "warning"
            found.append(Finding(level, "columns", each.message))
    notes |= dict.fromkeys(leaking, "may give the target away")
    roles = {design.group: "the group; held out whole", design.time: "the time"}
    columns = describe_columns(table, notes | {name: roles[name] for name in roles if name})
    return columns, leaking, [*found, *column_findings(columns, len(table.y))]


def _measured(
    validation: CrossValidation, fitted: Any, target: Any
) -> tuple[dict[str, Any], list[Finding]]:
    """The fields of `TableCheck` that come from holding rows out, and the findings."""
    if not validation.splits:
        empty = dict.fromkeys(["scores", "coverage", "subgroups", "learning_curve"], pd.DataFrame())
        return {"held_out": None, "evidence": pd.Series(dtype=float), **empty}, [TOO_FEW]
    rows = validation.table.training
    positive: tuple[int | None, float] = None, 0.5
    if rows.classes is not None:
        totals = np.bincount(rows.targets, rows.counts)
        positive = positive_class(
            rows.classes, validation.table.decision(fitted._request()), totals
        )
    contest = Contest.run(validation, fitted._request(), target, positive)
    ours = contest.ours
    cells = rows.cells.take(rows.order[validation.rows])
    subgroups = badly_covered(ours, subgroups_of(rows.layout, cells))
    losses = learning_curve.losses_by_size(validation, ours)
    evidence = learning_curve.evidence_spread(ours.assessment.evidence)

    found = [*contest.findings(), *coverage_findings(ours, ours.per_class)]
    if ours.has_skill:  # or else these would only repeat that there is none
        amounts = [column.name for column in rows.layout.numeric if rows.classes is not None]
        found += performance_findings(ours)
        found += subgroup_findings(subgroups, ours.confidence_level, amounts)
        found.append(learning_curve.evidence_finding(evidence))
    if texts := [quoted(column.name) for column in rows.layout.used if column.kind == "text"]:
        message = (
            f"The methods that pnml is compared with did not read the words in {listed(texts)}."
        )
        found.append(Finding("note", "peer", message))
    figures = {
        "held_out": ours,
        "scores": contest.scores(),
        "coverage": contest.coverage(),
        "subgroups": subgroups,
        "learning_curve": learning_curve.learning_curve(losses, ours),
        "evidence": evidence,
    }
    return figures, [*found, *learning_curve.size_findings(losses, ours)]
