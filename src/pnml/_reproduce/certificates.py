"""Leakage and the bounds on excess error as the sample grows (Rosas, Mediano and Gastpar)."""

from typing import Any

import numpy as np
import pandas as pd

from pnml._core.arrays import FloatArray
from pnml._core.region import RegionAssessment
from pnml._learners.classifier import PNMLClassifier
from pnml._reproduce.canvas import Result, curve, legend_below, log_axis, means, panels
from pnml._reproduce.coverage import SHAPES
from pnml._reproduce.samples import THREE_CLASSES, TWO_CLASSES, Rows, Truth
from pnml.models import Logistic, LogisticRegion
from pnml.models._logistic_region import Shape

_ERROR_CURVES: dict[str, dict[str, Any]] = {
    "ball_error_bound": {"label": "Theorem 1's bound, ball (Proposition 1)"},
    "error_bound": {"label": "Theorem 1's bound, ellipsoid"},
    "sharp_error_bound": {"label": "the sharper bound, ellipsoid", "color": "C4"},
    "nml_excess": {
        "label": "true excess, NML on the ellipsoid",
        "color": "C8",
        "linewidth": 3,
        "markersize": 7,
    },
    "plug_in_excess": {"label": "true excess, plug-in rule", "color": "k", "linestyle": "--"},
}


def leakage(rng: np.random.Generator, trials: int = 10) -> Result:
    rows = []
    for n_train in np.repeat([100, 300, 1000, 3000, 10_000, 30_000], trials):
        train, X = TWO_CLASSES.draw(rng, n_train), TWO_CLASSES.draw(rng, 40).X
        for shape in SHAPES:
            found = _certify(shape, train, X)
            assert found.fisher_bound is not None
            rows.append((shape, n_train, found.leakage.mean(), found.fisher_bound.mean()))
    columns = ["shape", "n_train", "leakage", "fisher_bound"]
    numbers = means(pd.DataFrame(rows, columns=columns), "shape", "n_train")

    figure, (plain, scaled) = panels(2)
    slopes = []
    for place, (shape, part) in enumerate(numbers.groupby("shape", sort=False)):
        slopes.append(f"{_slope(part, 'leakage', 3000):.2f} ({shape})")
        # The ellipsoid and the likelihood region nearly coincide, so the first is drawn wider.
        style = {"linewidth": 3, "markersize": 7} if shape == "ellipsoid" else {}
        for panel, factor in (plain, 1), (scaled, np.sqrt(part.n_train)):
            values = part.n_train, factor * part.leakage, factor * part.leakage_se
            curve(panel, *values, color=f"C{place}", label=shape, **style)
            panel.plot(part.n_train, factor * part.fisher_bound, ":", color=f"C{place}")
    plain.set(title="A correct logistic model", ylabel="mean leakage (nats)")
    log_axis(plain.yaxis)
    scaled.set(title=r"Flat once leakage falls as $1/\sqrt{n}$", ylim=(0, None))
    scaled.set(ylabel=r"$\sqrt{n}$ times mean leakage (nats)")
    for panel in plain, scaled:
        panel.plot([], [], "k:", label="Lemma 1's bound on each")
        panel.set(xlabel="training rows n")
        log_axis(panel.xaxis, numbers.n_train)
    legend_below(figure, columns=5)
    finding = f"From 3,000 rows on, leakage falls as n to the power {', '.join(slopes)}."
    return Result(figure, numbers, finding)


def excess_error(rng: np.random.Generator, trials: int = 40) -> Result:
    rows = [
        {"classes": len(truth.coef) + 1, "n_train": n_train} | _errors(rng, truth, n_train)
        for truth in (TWO_CLASSES, THREE_CLASSES)
        for n_train in np.repeat([100, 300, 1000, 3000, 10_000], trials)
    ]
    numbers = means(pd.DataFrame(rows), "classes", "n_train")

    figure, axes = panels(2)
    for panel, (n_classes, part) in zip(axes, numbers.groupby("classes"), strict=True):
        for column, style in _ERROR_CURVES.items():
            curve(panel, part.n_train, part[column], part[f"{column}_se"], **style)
        panel.set(title=f"{n_classes} classes, a correct model, 95% regions")
        panel.set(xlabel="training rows n", ylabel="error rate minus the best classifier's")
        log_axis(panel.xaxis, part.n_train)
        log_axis(panel.yaxis)
    legend_below(figure, columns=2)
    two, three = (numbers[numbers.classes == count] for count in (2, 3))
    finding = (
        f"On the ellipsoid, Theorem 1's bound held at every test row for "
        f"{numbers.bound_holds.mean():.1%} of "
        f"training sets, and the sharper one for {numbers.sharp_bound_holds.mean():.1%}. The bound "
        f"falls as n to the power {_slope(numbers, 'error_bound', 1000):.2f}, and the true excess "
        f"as {_slope(numbers, 'nml_excess', 1000):.2f}. NML and the plug-in rule differ on "
        f"{two.decisions_differ.mean():.1%} of rows for two classes and "
        f"{three.decisions_differ.mean():.1%} for three, where their mean excess errors are "
        f"{three.nml_excess.mean():.4f} and {three.plug_in_excess.mean():.4f}."
    )
    return Result(figure, numbers, finding)


def _errors(rng: np.random.Generator, truth: Truth, n_train: int) -> dict[str, Any]:
    train, X = truth.draw(rng, n_train), truth.draw(rng, 1000).X
    found, proba = _certify("ellipsoid", train, X), truth.proba(X)
    plug_in = PNMLClassifier(Logistic(np.inf), train_weight=np.inf).fit(*train).predict(X)
    shortfalls = proba.max(axis=1, keepdims=True) - proba
    excess = shortfalls[np.arange(len(X)), found.prediction]
    return {
        "ball_error_bound": _certify("ball", train, X).error_bound.mean(),
        "error_bound": found.error_bound.mean(),
        "sharp_error_bound": found.sharp_error_bound.mean(),
        "nml_excess": excess.mean(),
        "plug_in_excess": shortfalls[np.arange(len(X)), plug_in].mean(),
        "decisions_differ": np.mean(plug_in != found.prediction),
        "bound_holds": float((excess <= found.error_bound).all()),
        "sharp_bound_holds": float((excess <= found.sharp_error_bound).all()),
    }


def _certify(shape: Shape, train: Rows, X: FloatArray) -> RegionAssessment:
    found = PNMLClassifier(LogisticRegion(shape=shape, tol=1e-5)).fit(*train).assess(X)
    assert isinstance(found, RegionAssessment)
    return found


def _slope(numbers: pd.DataFrame, column: str, least_rows: int) -> float:
    large = numbers[numbers.n_train >= least_rows]
    return float(np.polyfit(np.log(large.n_train), np.log(large[column]), 1)[0])
