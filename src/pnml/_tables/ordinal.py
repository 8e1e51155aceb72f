"""Whether the classes lie on a scale, so that a prediction set must not skip one."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pnml._core.arrays import BoolArray, FloatArray, IntArray, LabelArray
from pnml._tables.rows import TrainingRows

# Text says nothing of its order, and a CSV file has only text. These scales are plain enough.
_SCALES = (
    "none, very low, low, mid, middle, medium, moderate, intermediate, high, very high",
    "none, normal, minimal, mild, moderate, severe, very severe, critical",
    "very poor, very bad, poor, bad, fair, average, good, very good, excellent",
    "small, medium, large, very large",
    "never, rarely, seldom, sometimes, often, usually, always",
    "very negative, negative, neutral, positive, very positive",
    "strongly disagree, disagree, neutral, agree, strongly agree",
)
_MOST_COMPARED, _MOST_ROWS = 30, 5000
# Numbers are mere names if this share of all threes of classes is clearly out of order.
_OUT_OF_ORDER = 0.15


def declared_order(y: Any) -> list[Any] | None:
    """The categories of a categorical target from low to high, or none if they have no order.

    None means that the target's type does not say.
    """
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return dtype.categories.tolist() if dtype.ordered else []
    if type(dtype).__name__ == "Enum":  # polars' ordered type
        return list(getattr(dtype, "categories", []))
    return None


def class_order(training: TrainingRows, declared: list[Any] | None) -> IntArray | None:
    """The positions of the classes from low to high, or None if they have no order."""
    classes = training.classes
    if classes is None or len(classes) < 3:
        return None
    if declared:
        return np.argsort(pd.Index(declared).get_indexer(classes))
    if pd.api.types.infer_dtype(classes) == "string":
        return _order_of_words(classes)
    if declared is None and pd.api.types.is_numeric_dtype(pd.Series(classes).infer_objects()):
        return None if _are_mere_names(training) else np.arange(len(classes))
    return None


def without_holes(sets: BoolArray, order: IntArray) -> BoolArray:
    """The sets, each with every class that lies between two of its own."""
    ordered, filled = sets[:, order], np.empty_like(sets)
    from_below = np.logical_or.accumulate(ordered, axis=1)
    filled[:, order] = from_below & np.logical_or.accumulate(ordered[:, ::-1], axis=1)[:, ::-1]
    return filled


def _order_of_words(classes: LabelArray) -> IntArray | None:
    numbers = pd.to_numeric(pd.Series(classes), errors="coerce")
    if numbers.notna().all() and (numbers % 1).any():  # such as half stars; whole ones are codes
        return np.argsort(numbers.to_numpy(), kind="stable")
    words = [" ".join(label.lower().replace("_", " ").split()) for label in classes]
    for scale in (each.split(", ") for each in _SCALES):
        if set(words) <= set(scale):
            return np.argsort([scale.index(word) for word in words], kind="stable")
    return None


def _are_mere_names(training: TrainingRows) -> bool:
    """Whether the columns clearly contradict the order of numbers, as images of digits do.

    Of three classes on a scale, the outer two should be the furthest apart.
    """
    squares, error = _distances_between_classes(training)
    threes = np.array(list(combinations(range(len(squares)), 3)), dtype=np.intp).reshape(-1, 3)
    low, middle, high = threes.T
    least = squares - error
    against = np.sum(
        squares[low, high].clip(0) < np.maximum(least[low, middle], least[middle, high])
    )
    in_favour = np.sum(least[low, high] > np.maximum(squares[low, middle], squares[middle, high]))
    return bool(against > max(int(in_favour), _OUT_OF_ORDER * len(threes)))


def _distances_between_classes(training: TrainingRows) -> tuple[FloatArray, FloatArray]:
    """Unbiased squared distances between the classes' mean ranks, and two standard errors."""
    rows = slice(None, None, 1 + len(training.targets) // _MOST_ROWS)
    cells, labels = training.cells.take(rows), training.targets[rows]
    ranks = pd.DataFrame(cells.amounts).rank(pct=True)
    commonest = [codes == np.bincount(codes).argmax() for codes in cells.codes.T]
    features = np.column_stack([(ranks - ranks.mean()).fillna(0).to_numpy(), *commonest])
    features = features[:, np.ptp(features, axis=0) > 1e-9]
    grouped = pd.DataFrame(features / features.std(axis=0)).groupby(labels)
    means, noise = grouped.mean().to_numpy(), 1 / grouped.size().to_numpy()
    means, noise = means[:_MOST_COMPARED], noise[:_MOST_COMPARED]
    noise, width = noise[:, None] + noise, features.shape[1]
    lengths = (means**2).sum(axis=1)
    squares = lengths[:, None] + lengths - 2 * means @ means.T - width * noise
    return squares, 2 * np.sqrt(4 * squares.clip(0) * noise + 2 * width * noise**2)
