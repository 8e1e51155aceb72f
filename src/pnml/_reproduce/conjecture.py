"""Fogel and Feder's conjecture: where regret is small, the plain fit generalises well.

The fit has a penalty (C = 1), since most of these training sets have no unpenalised optimum.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from pnml._core.assessment import Assessment
from pnml._learners.classifier import PNMLClassifier
from pnml._reproduce.canvas import Result, curve, legend_below, log_axis, means, panels
from pnml._reproduce.samples import Rows, assess_quietly, real_tables, split
from pnml.models import Logistic

_FIFTHS = [f"error_in_fifth_{fifth}" for fifth in range(1, 6)]
_SCORES = {"auroc_regret": "ranked by regret", "auroc_doubt": "ranked by top probability"}


def by_row(rng: np.random.Generator, trials: int = 30) -> Result:
    """Within one fit, are its mistakes on the rows of large regret?"""
    n_train, rows = 50, []
    for name, table in _tables().items():
        for _ in range(trials):
            train, test = split(rng, table, n_train, 200)
            pnml, plain, _ = _assess(train, test)
            wrong = plain.prediction != test.y
            fifths = np.array_split(wrong[np.argsort(pnml.regret)], 5)
            row: dict[str, Any] = dict(zip(_FIFTHS, map(np.mean, fifths), strict=True))
            if wrong.any():  # a fit without mistakes has none to rank
                row["auroc_regret"] = roc_auc_score(wrong, pnml.regret)
                row["auroc_doubt"] = roc_auc_score(wrong, -plain.proba.max(axis=1))
            rows.append({"table": name, **row})
    numbers = means(pd.DataFrame(rows), "table")

    figure, (errors, ranking) = panels(2)
    rates, spreads = numbers[_FIFTHS], numbers[[f"{fifth}_se" for fifth in _FIFTHS]]
    for place, name in enumerate(numbers.table):
        curve(errors, range(1, 6), rates.iloc[place], spreads.iloc[place], label=name)
    errors.set_xticks(range(1, 6), ["1\nleast", "2", "3", "4", "5\nmost"])
    errors.set(title=f"Logistic fits to {n_train} rows, C = 1", ylim=(-0.01, None))
    errors.set(xlabel="fifth of the test rows, by regret", ylabel="error rate of the plain fit")
    for (column, label), shift, fill in zip(_SCORES.items(), [-0.1, 0.1], "kw", strict=True):
        places, reach = numbers.index + shift, 2 * numbers[f"{column}_se"]
        ranking.errorbar(
            places, numbers[column], reach, fmt="ko", markerfacecolor=fill, label=label
        )
    ranking.set_xticks(numbers.index, numbers.table.str.replace(" ", "\n", n=1))
    ranking.set(title="What finds the mistakes better?", ylim=(0.5, 1))
    ranking.set(xlabel="table", ylabel="AUROC for mistakes (0.5 is chance)")
    legend_below(figure)
    finding = (
        f"The plain fit errs on {rates.iloc[:, 0].mean():.1%} of the fifth of rows with least "
        f"regret, and {rates.iloc[:, -1].mean():.1%} of the fifth with most. Regret finds the "
        f"mistakes with a mean AUROC of {numbers.auroc_regret.mean():.2f}, and the fit's own top "
        f"probability with {numbers.auroc_doubt.mean():.2f}; regret is ahead on "
        f"{(numbers.auroc_regret > numbers.auroc_doubt).sum()} of {len(numbers)} tables."
    )
    return Result(figure, numbers, finding)


def by_fit(rng: np.random.Generator, trials: int = 15) -> Result:
    """Does a fit's mean regret, which needs no test label, foretell how well it generalises?"""
    rows = []
    for name, table in _tables().items():
        sizes = [size for size in (25, 50, 100, 200, 300) if size <= len(table.y) - 50]
        for n_train in np.repeat(sizes, trials):
            rows.append((name, n_train, *score_fit(*split(rng, table, n_train, 100))))
    fits = pd.DataFrame(rows, columns=["table", "n_train", "regret", "log_loss_gap", "error"])

    figure, axes = panels(2)
    for panel, column in zip(axes, ["log_loss_gap", "error"], strict=True):
        for place, (name, part) in enumerate(fits.groupby("table", sort=False)):
            panel.scatter(part.regret, part[column], s=6, color=f"C{place}", alpha=0.3, linewidth=0)
            centres = means(part.drop(columns="table"), "n_train")
            curve(panel, centres.regret, centres[column], color=f"C{place}", label=name)
        panel.set(xlabel="mean regret on the test rows (nats)")
        log_axis(panel.xaxis)
    axes[0].set(title="Overfitting", ylabel="test minus training log-loss (nats)")
    axes[1].set(title="Error", ylabel="test error rate")
    axes[0].plot([], [], ".", color="0.6", label="one logistic fit, C = 1")
    axes[0].plot([], [], "ko-", markersize=4, label="means at each sample size")
    legend_below(figure, bands=False)

    def rank_correlations(part: pd.DataFrame) -> pd.Series:
        return part.corr(method="spearman").regret

    groups = fits.groupby(["table", "n_train"])[["regret", "log_loss_gap", "error"]]
    between, within = rank_correlations(groups.mean()), groups.apply(rank_correlations).mean()
    finding = (
        f"Across tables and sample sizes, the rank correlation of mean regret is "
        f"{between.log_loss_gap:.2f} with the gap between test and training log-loss, and "
        f"{between.error:.2f} with test error. Among training sets of one table and size, it is "
        f"{within.log_loss_gap:.2f} and {within.error:.2f}."
    )
    return Result(figure, fits, finding)


def score_fit(train: Rows, test: Rows) -> tuple[float, float, float]:
    """Mean regret, and the plain fit's test minus training log-loss and its test error."""
    pnml, plain, fitted = _assess(train, test)
    gap = plain.log_loss(test.y).mean() - fitted.log_loss(train.y).mean()
    return float(pnml.regret.mean()), float(gap), float(np.mean(plain.prediction != test.y))


def _tables() -> dict[str, Rows]:
    """Of the digits, three that look alike: all ten would take longer than every other figure."""
    tables = real_tables()
    X, y = tables.pop("digits")
    alike = np.isin(y, [3, 8, 9])
    return tables | {"digits 3, 8, 9": Rows(X[alike], y[alike])}


def _assess(train: Rows, test: Rows) -> tuple[Assessment, Assessment, Assessment]:
    """pNML on the test rows, and the plain fit on the test rows and on its own."""
    learner = PNMLClassifier(Logistic()).fit(*train)
    pnml = assess_quietly(learner, test.X)
    learner.set_params(train_weight=np.inf)
    return pnml, learner.assess(test.X), learner.assess(train.X)
