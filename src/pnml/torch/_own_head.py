"""The network's own last layer, and whether its outputs stand for the labels given to `fit`."""

from typing import Any, NamedTuple

import numpy as np

from pnml._core.arrays import FloatArray, LabelArray
from pnml._core.assessment import label_positions

Layer = tuple[FloatArray, FloatArray]


class OwnHead(NamedTuple):
    """The classes of a fit, and the network's weights and intercepts if the fit builds on them."""

    classes: LabelArray
    layer: Layer | None


def own_head(
    layer: Layer | None, embeddings: FloatArray, labels: LabelArray, names: Any, *, wanted: bool
) -> OwnHead:
    """Use the network's `layer` if it is `wanted`, or if it knows classes that the labels lack.

    `names` is the option `classes`: the label of each of the layer's outputs.
    """
    present = np.unique(labels)
    if layer is None:
        return OwnHead(present, None)
    count = len(layer[1])
    if names is not None:
        classes = output_names(names, count)
        label_positions(present, classes)  # refuses a label that no output has
        return OwnHead(classes, layer if wanted or len(present) < count else None)

    are_positions = present.dtype.kind in "biuf" and present[0] >= 0 and present[-1] < count
    if wanted and not are_positions:
        raise ValueError(
            "This uses the network's own head, so the labels must be the positions of its outputs, "
            f"from 0 to {count - 1}. For other labels, give that of each output in `classes`."
        )
    if not are_positions or len(present) == count:
        return OwnHead(present, layer if wanted else None)
    if wanted or (len(present) > 1 and _predicts(layer, embeddings, labels.astype(np.intp))):
        return OwnHead(np.arange(count), layer)
    return OwnHead(present, None)


def output_names(names: Any, count: int) -> LabelArray:
    """The label of each of a network's outputs. None means 0, 1, 2 and so on."""
    classes = np.arange(count) if names is None else np.array(names)
    if classes.shape != (count,) or len(np.unique(classes)) != count:
        raise ValueError(f"classes must give a different name to each of the {count} outputs.")
    return classes


def _predicts(layer: Layer, embeddings: FloatArray, labels: Any) -> bool:
    """Whether the layer gets most rows right, on average over the classes.

    If not, the labels are those of another task, for which the network is only an encoder.
    """
    some = np.concatenate([np.flatnonzero(labels == label)[:200] for label in np.unique(labels)])
    hits = (embeddings[some] @ layer[0] + layer[1]).argmax(axis=1) == labels[some]
    recalls = [hits[labels[some] == label].mean() for label in np.unique(labels)]
    return bool(np.mean(recalls) > 0.5)
