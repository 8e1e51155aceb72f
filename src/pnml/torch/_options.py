"""From the options of `LastLayerPNML` and its training data to the head that they describe."""

from types import SimpleNamespace
from typing import Any

from pnml._core.arrays import FloatArray, LabelArray
from pnml._core.assessment import label_positions
from pnml._core.devices import check_device
from pnml.torch._flagging import require_positive
from pnml.torch._head import Head, HeadSettings, unit_rows
from pnml.torch._neighbours import fit_distance_rule
from pnml.torch._own_head import Layer, own_head

_CHOICES = {
    "method": ("laplace", "exact", "closed_form"),
    "hessian": ("auto", "full", "kronecker"),
    **dict.fromkeys(["normalize", "neighbours", "own_logits"], (True, False)),
}
# Forming the full Hessian takes rows * parameters^2 operations in each Newton step.
_MOST_FULL_PARAMETERS = 1500
# A correction that is as free as a whole head flattens the probabilities that it should keep.
_CORRECTION_SHARE = 0.2


def checked_options(params: dict[str, Any]) -> SimpleNamespace:
    """Refuse bad options before any input is embedded, which can take hours."""
    options = SimpleNamespace(**params)
    require_positive(
        {"batch_size": options.batch_size}, {"C": options.C, "train_weight": options.train_weight}
    )
    for name, choices in _CHOICES.items():
        if params[name] not in choices:
            raise ValueError(f"{name} must be one of {choices}, not {params[name]!r}.")
    if options.neighbours and options.method == "closed_form":
        raise ValueError("neighbours=True needs refits. Use method='laplace' or 'exact'.")
    check_device(options.device)
    return options


def checked_layer(layer: Layer | None, options: SimpleNamespace) -> Layer | None:
    if layer is None and (options.own_logits or options.classes is not None):
        option = "own_logits=True" if options.own_logits else "`classes`"
        raise ValueError(
            f"{option} needs the network as the encoder, and `head` to name its last nn.Linear, "
            "such as 'fc' or 'classifier.out_proj'."
        )
    return layer


def new_head(
    options: SimpleNamespace, embeddings: FloatArray, labels: LabelArray, layer: Layer | None
) -> Head:
    """Make every choice that depends on the data, so that a saved head need not make it again."""
    width, is_closed_form = embeddings.shape[1], options.method == "closed_form"
    if options.normalize and width == 1:
        raise ValueError("One column scaled to length 1 is a sign. Set normalize=False.")
    wanted = options.own_logits or is_closed_form
    if layer is not None and len(layer[0]) != width:
        if wanted or options.classes is not None:
            raise ValueError(
                "The layer that `head` names scores several tokens of each input, and the network "
                "makes no one row of logits from them. So it cannot serve as the head."
            )
        layer = None
    classes, layer = own_head(layer, embeddings, labels, options.classes, wanted=wanted)
    if len(classes) < 2:
        raise ValueError(f"The training data have only one class, {classes.tolist()[0]!r}.")

    own_logits = bool(options.own_logits or (layer is not None and not is_closed_form))
    hessian, rule = options.hessian, None
    if hessian == "auto":
        is_large = (len(classes) - 1) * (width + 1) > _MOST_FULL_PARAMETERS
        hessian = "kronecker" if is_large else "full"
    if options.neighbours:
        X = unit_rows(embeddings) if options.normalize else embeddings
        rule = fit_distance_rule(X, label_positions(labels, classes), bool(options.normalize))
    settings = HeadSettings(
        method=options.method,
        C=float(options.C) * (_CORRECTION_SHARE if own_logits else 1),
        train_weight=float(options.train_weight),
        normalize=bool(options.normalize),
        hessian=hessian,
        own_logits=own_logits,
    )
    return Head(
        settings=settings,
        embeddings=embeddings,
        labels=labels,
        classes=classes,
        layer=layer,
        distance_rule=rule,
    )
