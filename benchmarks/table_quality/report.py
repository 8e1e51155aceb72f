"""The benchmark's figures. Every comparison uses only the splits that both sides have run."""

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.markdown import markdown
from benchmarks.table_quality.cases import GROUPS

SPLIT, TABLE = ["task", "table", "rows", "seed"], ["task", "table", "rows"]
# Each measure that is compared as a ratio, and its name for each task.
RATIOS = {
    "loss": {"classification": "log-loss", "regression": "RMSE"},
    "interval score": {"regression": "interval score"},
    "size": {"classification": "set size at equal coverage"},
    "seconds": {"classification": "fit time", "regression": "fit time"},
}
COVERAGES = ("coverage", "top coverage")


def by_table(cases, ours):
    """For each table and size, our mean scores, and their ratios to each other method's."""
    own = cases[cases["method"] == ours].set_index(SPLIT).sort_index()
    measures = [name for name in (*RATIOS, *COVERAGES) if name in own]
    columns = {"splits": own.groupby(TABLE).size(), **own[measures].groupby(TABLE).mean()}
    for peer, rows in cases[cases["method"] != ours].groupby("method"):
        theirs = rows.set_index(SPLIT).reindex(own.index)
        theirs["size"] = _sizes_at(own["coverage"], theirs)
        for measure in (name for name in RATIOS if name in measures):
            both = pd.concat([own[measure], theirs[measure]], axis=1, keys=["ours", "theirs"])
            means = both.dropna().groupby(TABLE).mean()
            if len(means):
                columns[f"{measure} over {peer}"] = means["ours"] / means["theirs"]
    figures = pd.DataFrame(columns)
    is_fresh = figures.index.get_level_values("table").isin(list(GROUPS["fresh"]))
    figures.insert(0, "group", np.where(is_fresh, "fresh", "design"))
    return figures


def summary(cases, ours):
    """Markdown for each task: the median (and geometric mean) of the ratios, and the worst."""
    sections = []
    for task, figures in by_table(cases, ours).groupby("task"):
        figures = figures.droplevel("task").dropna(axis=1, how="all")
        means = {
            f"{group}, {size} rows": _means(part, task)
            for (group, size), part in figures.groupby(["group", "rows"])
        }
        sections += [f"## {task}", markdown(pd.DataFrame(means).fillna("").rename_axis("measure"))]
        for column in figures.filter(like="loss over "):
            ratios = figures[column].dropna().sort_values(ascending=False)
            worst = ", ".join(f"{r:.2f} ({t}, {n})" for (t, n), r in ratios.head(5).items())
            n_worse = (ratios > 1.03).sum()
            sections.append(f"{column}: above 1.03 in {n_worse} of {len(ratios)}. Worst: {worst}.")
    return "\n\n".join(sections)


def _means(figures, task):
    means = {"tables": len(figures)}
    for measure, names in RATIOS.items():
        for column in figures.filter(regex=f"^{measure} over "):
            ratios = figures[column].dropna()
            if task in names and len(ratios):
                name = column.replace(measure, names[task], 1)
                means[name] = f"{ratios.median():.2f} ({gmean(ratios):.2f})"
    return means | {name: f"{figures[name].mean():.3f}" for name in COVERAGES if name in figures}


def _sizes_at(coverages, peer):
    """The size of a peer's sets where they cover as ours do. NaN outside the levels it ran."""
    if "sizes" not in peer:
        return np.nan
    return [
        np.interp(coverage, along, sizes, np.nan, np.nan) if isinstance(sizes, list) else np.nan
        for coverage, along, sizes in zip(coverages, peer["coverages"], peer["sizes"], strict=True)
    ]
