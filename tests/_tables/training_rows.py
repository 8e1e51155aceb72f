"""`TrainingRows` from a frame, for tests of the parts that need no fitted model."""

import numpy as np

from pnml._features.layout import Layout
from pnml._tables.rows import TrainingRows
from pnml._validation.holdout import Holdout


def training_rows(frame, labels=None, *, groups=None, time=None):
    layout = Layout.of(frame)
    classes, targets = None, np.zeros(len(frame))
    if labels is not None:
        classes, targets = np.unique(labels, return_inverse=True)
    holdout = Holdout(
        np.arange(len(frame)) if groups is None else np.asarray(groups),
        None if time is None else frame[time].to_numpy(float),
    )
    return TrainingRows.of(frame, layout, targets, classes, holdout, time=time)
