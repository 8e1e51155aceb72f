"""Measures, figures and names as a reader who is no statistician would have them."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple


class Measure(NamedTuple):
    name: str
    meaning: str
    is_share: bool = False


MEASURES = {
    "auc": Measure("AUC", "How often a true case is ranked above another row; 0.5 is chance."),
    "accuracy": Measure("Accuracy", "Rows whose prediction was right.", True),
    "sensitivity": Measure("Sensitivity", "True cases that were found.", True),
    "specificity": Measure("Specificity", "Other rows that were rightly cleared.", True),
    "ppv": Measure("Positive predictive value", "Alerts that were true cases.", True),
    "npv": Measure("Negative predictive value", "Cleared rows that were rightly cleared.", True),
    "brier": Measure("Brier score", "Squared error of the probabilities; lower is better."),
    "log_loss": Measure("Log-loss", "Punishes being sure and wrong; lower is better."),
    "calibration_slope": Measure("Calibration slope", "1 is ideal; under 1 is too sure."),
    "calibration_intercept": Measure("Calibration intercept", "0 is ideal; under 0 is too high."),
    "observed_over_expected": Measure("Observed over expected", "Cases seen per case predicted."),
    "net_benefit": Measure("Net benefit", "Cases found per row, less the cost of false alarms."),
    "net_benefit_treat_all": Measure("Net benefit, treat all", "The same for acting on every row."),
    "coverage": Measure("Coverage", "Rows whose set or interval held the truth.", True),
    "set_size": Measure("Set size", "Answers that were not ruled out, on average."),
    "rmse": Measure("Typical error", "The root mean squared error (RMSE)."),
    "mae": Measure("Mean absolute error", "Less swayed by a few large misses."),
    "bias": Measure("Bias", "The mean of prediction minus truth; 0 is ideal."),
    "r2": Measure("R squared", "The share of the variation that was explained."),
    "width": Measure("Interval width", "The mean distance between an interval's ends."),
}


def with_interval(metric: str, value: float, lower: float, upper: float) -> str:
    """Such as "93% (88% to 96%)"."""
    if math.isnan(value):
        return "not defined"
    if math.isnan(lower):
        return written(metric, value)
    return f"{written(metric, value)} ({written(metric, lower)} to {written(metric, upper)})"


def written(metric: str, value: float) -> str:
    if MEASURES[metric].is_share:
        return percent(value)
    if metric in ("rmse", "mae", "bias", "width") or abs(value) >= 100:
        return figure(value)
    is_coarse = metric.startswith(("calibration", "observed", "set"))
    return f"{value:z.2f}" if is_coarse else f"{value:z.3f}"


def percent(share: float) -> str:
    """A whole percentage, except where rounding would claim all or none."""
    if 0.995 <= share < 1 or 0 < share <= 0.005:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return f"{share:.0%}"


def level_text(share: float) -> str:
    """A level that the user chose, with all its digits."""
    return f"{100 * share:.10g}%"


def figure(value: float) -> str:
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}"


def quoted(name: Any) -> str:
    """A user's text between quotes, without the backslashes that `repr` would add."""
    return f"'{name}'"


def listed(items: Iterable[str], most: int = 5) -> str:
    """The first few items, and a count of the rest."""
    texts = list(items)
    if len(texts) > most:
        texts[most:] = [f"{len(texts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))
