"""Whether the regions of Proposition 1 (Rosas, Mediano and Gastpar) hold the true parameters."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pnml._reproduce.canvas import Result, curve, legend_below, log_axis, means, panels
from pnml._reproduce.samples import TWO_CLASSES, Rows
from pnml._solvers.glm.newton import SeparationError
from pnml.models import LogisticRegion, TrainingSet
from pnml.models._logistic_region import Shape

SHAPES: tuple[Shape, ...] = ("ball", "ellipsoid", "likelihood")


def draw(rng: np.random.Generator, trials: int = 1000) -> Result:
    rows = []
    for n_train in np.repeat([30, 100, 300, 1000], trials):
        covered = regions_cover(TWO_CLASSES.draw(rng, n_train))
        rows += [(shape, n_train, covered.get(shape, 0.0), float(not covered)) for shape in SHAPES]
    columns = ["shape", "n_train", "coverage", "separated"]
    numbers = means(pd.DataFrame(rows, columns=columns), "shape", "n_train")

    figure, [panel] = panels(1)
    shapes = numbers.groupby("shape", sort=False)
    for shape, part in shapes:
        curve(panel, part.n_train, part.coverage, part.coverage_se, label=shape)
    panel.axhline(0.95, color="k", linestyle=":", label="nominal, 0.95")
    panel.set(title="A correct logistic model with three parameters")
    panel.set(xlabel="training rows n", ylabel="share of training sets", ylim=(None, 1.002))
    log_axis(panel.xaxis, numbers.n_train)
    legend_below(figure, columns=3)
    ranges = (
        f"{shape} {part.coverage.min():.3f} to {part.coverage.max():.3f}" for shape, part in shapes
    )
    finding = (
        f"Coverage at a nominal 0.95, over {trials} training sets a size: {'; '.join(ranges)}."
    )
    return Result(figure, numbers.drop(columns="separated_se"), finding)


def regions_cover(sample: Rows) -> dict[Shape, float]:
    """1 for each region that holds the truth, else 0. Separated data have no regions."""
    training = TrainingSet(
        X=sample.X, y=sample.y, weights=np.ones(len(sample.y)), classes=np.arange(2)
    )
    try:
        fitted = LogisticRegion().make_genie(training)
    except SeparationError:
        return {}
    covered = {}
    for shape in SHAPES:  # they share their centre, which is nearly all of the work
        radius = LogisticRegion(shape=shape)._radius(fitted.plain.fit, training)
        region = replace(fitted, shape=shape, radius=radius)
        covered[shape] = float(region.contains(TWO_CLASSES.coef, TWO_CLASSES.intercept))
    return covered
