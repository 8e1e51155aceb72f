"""The figures of the table benchmark as Markdown: the targets first, then every table."""

import numpy as np
import pandas as pd

from benchmarks.markdown import markdown

LOSSES = ["loss pnml", "loss tuned", "loss sigmoid", "loss Firth"]
SETS = [f"{of} {who}" for who in ("pnml", "split", "cross") for of in ("coverage", "size")]
INTERVALS = [name.replace("cross", "jackknife+") for name in SETS]
AUROCS = ["auroc pnml", "auroc Mahalanobis", "auroc forest", "auroc top"]


def report(cases):
    """`cases` has a row for each table, training size and split."""
    targets = {f"{group} tables": _targets(rows) for group, rows in cases.groupby("group")}
    sections = {"Targets": pd.DataFrame(targets).rename_axis(["measure", "target"])}
    for title, task, columns in [
        ("Log-loss", "classification", LOSSES),
        ("90% sets", "classification", [*SETS, "class coverage"]),
        ("Unfamiliar rows", "classification", [*AUROCS, "flagged", "named", "false alarms"]),
        ("90% intervals", "regression", [*INTERVALS, "false alarms"]),
    ]:
        rows = cases[cases["task"] == task]
        means = rows.groupby(["group", "table", "rows"], sort=False)[columns].mean()
        sections[title] = means.map(_figure)
    return "\n\n".join(f"## {title}\n\n{markdown(table)}" for title, table in sections.items())


def _figure(value):
    return "" if np.isnan(value) else f"{value:.{3 if value < 10 else 1}f}"


def _targets(cases):
    labelled, amounts = (cases[cases["task"] == task] for task in ("classification", "regression"))
    by_table = labelled.groupby(["table", "rows"])[LOSSES].mean()
    excess = by_table["loss pnml"] - by_table["loss tuned"]
    mean = labelled.mean(numeric_only=True)
    return {
        **{
            (f"log-loss against {peer}", "-3% or less"): _change(labelled, "loss", peer)
            for peer in ("tuned", "sigmoid", "Firth")
        },
        ("worst table against tuned", "+0.05 or less"): "{:+.3f} ({}, {})".format(
            excess.max(), *excess.idxmax()
        ),
        ("coverage of sets", "0.89 or more"): _figure(mean["coverage pnml"]),
        ("per-class sets: mean class", "0.89 or more"): _figure(mean["class coverage"]),
        ("per-class sets: rarest class", "0.89 or more"): _figure(mean["rarest coverage"]),
        **{
            (f"set size against MAPIE {peer}", "-5% or less"): _change(labelled, "size", peer)
            for peer in ("split", "cross")
        },
        ("AUROC, one cell times 10", "0.95 or more"): _figure(mean["auroc pnml"]),
        ("the same: Mahalanobis, forest, top", ""): ", ".join(map(_figure, mean[AUROCS[1:]])),
        ("reason names the column", "0.90 or more"): _figure(mean["named"]),
        ("clean rows called unfamiliar", "0.03 to 0.07"): _figure(cases["false alarms"].mean()),
        ("coverage of intervals", "0.89 or more"): _figure(amounts["coverage pnml"].mean()),
        **{
            (f"interval width against MAPIE {peer}", "0% or less"): _width_change(amounts, peer)
            for peer in ("split", "jackknife+")
        },
    }


def _change(cases, measure, peer):
    """Our mean against the peer's, over the cases that it did not refuse."""
    ours, theirs = cases[[f"{measure} pnml", f"{measure} {peer}"]].dropna().mean()
    return f"{ours / theirs - 1:+.1%} ({ours:.3f} against {theirs:.3f})"


def _width_change(cases, peer):
    """Widths have each table's own unit, so their ratios are averaged."""
    both = cases.dropna(subset=f"size {peer}").groupby(["table", "rows"]).mean(numeric_only=True)
    return f"{(both['size pnml'] / both[f'size {peer}']).mean() - 1:+.1%}"
