"""An evaluation's measures as tables for a terminal."""

import pandas as pd

from pnml._checks.evaluation import Evaluation
from pnml._checks.wording import MEASURES, level_text, quoted, with_interval
from pnml._cli.findings import show_section
from pnml._cli.output import table_of

# A terminal has room for a few measures beside each subgroup.
_BY_SUBGROUP = ("auc", "accuracy", "rmse", "bias", "coverage")
_SHOWN_SUBGROUPS = 40


def show_measures(evaluation: Evaluation, rows: str) -> None:
    """`rows` says which rows were scored."""
    overall = evaluation.overall
    cells = {
        "value (95% interval)": [with_interval(*row) for row in overall.itertuples()],
        "meaning": [MEASURES[metric].meaning for metric in overall.index],
    }
    title = f"Measures on {rows}"
    if evaluation.threshold is not None:
        title += (
            f"; a case is {quoted(evaluation.pos_label)}, predicted from a probability of "
            f"{level_text(evaluation.threshold)}"
        )
    names = [MEASURES[metric].name for metric in overall.index]
    show_section(title, table_of(pd.DataFrame(cells, index=names), index="measure"))
    if evaluation.by is not None:
        _show_subgroups(evaluation, evaluation.by)


def _show_subgroups(evaluation: Evaluation, by: str) -> None:
    sizes, frame = evaluation.sizes.iloc[1:], evaluation.to_frame()
    shown = sizes.iloc[:_SHOWN_SUBGROUPS].to_frame()
    for metric in evaluation.overall.index.intersection(_BY_SUBGROUP, sort=False):
        estimates = frame.xs(metric, level="metric").iloc[1 : len(shown) + 1]
        shown[MEASURES[metric].name] = [with_interval(metric, *row) for row in estimates.to_numpy()]
    table = table_of(shown, index=by)
    more = f"And {len(sizes) - len(shown):,} more. " * (len(sizes) > len(shown))
    table.caption = f"{more}Get every measure with -o FILE."
    show_section(f"By {quoted(by)}", table)
