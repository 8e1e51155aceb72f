"""The page that says how a model did on another labelled table."""

from collections.abc import Mapping

from pnml._checks.evaluation import Evaluation
from pnml._report.page import render

# A page has room for a few measures beside each subgroup.
_BY_SUBGROUP = ("auc", "accuracy", "sensitivity", "calibration_slope", "rmse", "bias", "coverage")


def evaluation_page(
    evaluation: Evaluation, *, model: str, source: str, notes: Mapping[str, bool]
) -> str:
    """The HTML. `model` and `source` name the two files."""
    table = evaluation.to_frame()
    metrics = [metric for metric in _BY_SUBGROUP if metric in evaluation.overall.index]
    # By position, since a subgroup may itself be called "all".
    estimates = [table.xs(metric, level="metric").to_numpy() for metric in metrics]
    subgroups = list(zip(evaluation.sizes.index, evaluation.sizes, *estimates, strict=True))
    return render(
        "evaluation.html",
        findings=evaluation.findings,
        notes=notes,
        record=evaluation,
        model=model,
        source=source,
        metrics=metrics,
        subgroups=subgroups[1:],
    )
