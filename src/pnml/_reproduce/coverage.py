"""Whether the regions of Proposition 1 (Rosas, Mediano and Gastpar) hold the true parameters."""

import numpy as np
import pandas as pd

from pnml._reproduce.canvas import Result, curve, means, panels
from pnml._reproduce.samples import TWO_CLASSES, Rows
from pnml._solvers.logistic.newton import SeparationError
from pnml.models import LogisticRegion, TrainingSet
from pnml.models._logistic_region import Shape

SHAPES: tuple[Shape, ...] = ("ball", "ellipsoid", "likelihood")


def draw(rng: np.random.Generator, trials: int = 1000) -> Result:
    rows = []
    for n_train in np.repeat([30, 100, 300, 1000, 3000], trials):
        sample = TWO_CLASSES.draw(rng, n_train)
        rows += [(shape, n_train, *_covers(shape, sample)) for shape in SHAPES]
    columns = ["shape", "n_train", "coverage", "separated"]
    numbers = means(pd.DataFrame(rows, columns=columns), "shape", "n_train")

    figure, [panel] = panels(1)
    shapes = numbers.groupby("shape", sort=False)
    for shape, part in shapes:
        curve(panel, part.n_train, part.coverage, part.coverage_se, label=shape)
    panel.axhline(0.95, color="k", linestyle=":", label="nominal, 0.95")
    panel.set(title="A correct logistic model with three parameters", xscale="log")
    panel.set(xlabel="training rows n", ylabel="share of training sets", ylim=(None, 1.002))
    panel.legend()
    ranges = (
        f"{shape} {part.coverage.min():.3f} to {part.coverage.max():.3f}" for shape, part in shapes
    )
    finding = (
        f"Coverage at a nominal 0.95, over {trials} training sets a size: {'; '.join(ranges)}."
    )
    return Result(figure, numbers.drop(columns="separated_se"), finding)


def _covers(shape: Shape, sample: Rows) -> tuple[float, float]:
    """Whether the region holds the truth, and whether it missed for want of a best fit."""
    training = TrainingSet(
        X=sample.X, y=sample.y, weights=np.ones(len(sample.y)), classes=np.arange(2)
    )
    try:
        region = LogisticRegion(shape=shape).make_genie(training)
    except SeparationError:
        return 0.0, 1.0
    return float(region.contains(TWO_CLASSES.coef, TWO_CLASSES.intercept)), 0.0
