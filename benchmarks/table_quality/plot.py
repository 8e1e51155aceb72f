"""Each table's loss over that of each peer, as a picture."""

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.table_quality.report import RATIOS

PEERS = {"catboost": "CatBoost", "lightgbm": "LightGBM", "linear": "tuned linear model"}
STYLES = {"design": ("#8fa3b8", "o"), "fresh": ("#d97a00", "^")}
LIMITS = 0.4, 2.0


def draw(figures, path):
    """`figures` is the frame of `report.by_table`. Ratios beyond the limits are drawn at them."""
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.4), sharey=True, layout="constrained")
    sizes = sorted(set(figures.index.get_level_values("rows")))
    lines = [(peer, size) for peer in PEERS for size in sizes if peer == "linear" or size >= 100]
    rng = np.random.default_rng(0)
    for ax, (task, of_task) in zip(axes, figures.groupby("task"), strict=True):
        for place, (peer, size) in enumerate(lines):
            column = f"loss over {peer}"
            tables = of_task.xs(size, level="rows").dropna(subset=column)
            for group, (colour, marker) in STYLES.items():
                ratios = tables.loc[tables["group"] == group, column].clip(*LIMITS)
                heights = place + rng.uniform(-0.25, 0.25, len(ratios))
                label = None if place else f"{group} table"
                ax.plot(ratios, heights, marker, color=colour, markersize=4, label=label)
            label = None if place else "median"
            ax.plot(tables[column].median(), place, "k|", markersize=20, mew=2, label=label)
        ax.axvline(1, color="0.4", linewidth=0.8)
        ax.set(
            xscale="log", xlabel=f"pnml's {RATIOS['loss'][task]} over the peer's; left is better"
        )
        ax.set_xticks([0.5, 0.7, 1, 1.4, 2], ["0.5", "0.7", "1", "1.4", "2"])
        ax.minorticks_off()
        ax.set_title(task)
    axes[0].set_yticks(range(len(lines)), [f"{PEERS[peer]}, {size} rows" for peer, size in lines])
    axes[0].invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=110)
