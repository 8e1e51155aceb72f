"""An estimator as a tree of JSON values, with its arrays set aside, and back again.

An object whose only key starts with ``$`` is a tag with a list of parts. Everything else stands
for itself. A file chooses among fixed tables of tags and classes, and can reach nothing beyond.
"""

import hashlib
import math
from collections.abc import Callable
from enum import Enum
from functools import partial
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from pnml._files.saved.format_1.table import is_frozen, restore_frozen_table
from pnml._files.saved.frames import table_bytes, table_of
from pnml._files.saved.values import BUILDERS, PLAIN_KINDS, take_apart
from pnml._tables.estimator import TableEstimator
from pnml.models._names import CLASSIFICATION_MODELS, REGRESSION_MODELS

# Where each class is public. Saved files hold these names, so none may change or go.
ESTIMATORS = {
    "PNMLClassifier": "pnml",
    "PNMLRegressor": "pnml",
    "TwiceUniversalClassifier": "pnml",
    "TableClassifier": "pnml",
    "TableRegressor": "pnml",
    "LastLayerPNML": "pnml.torch",
}
MODELS = dict.fromkeys(CLASSIFICATION_MODELS + REGRESSION_MODELS, "pnml.models")


class UnknownNameError(Exception):
    """A well-formed tree names a tag, class or parameter that this release does not have."""


def to_tree(value: Any, arrays: dict[str, Any]) -> Any:
    """`value` as JSON values. Arrays and tables are set aside in `arrays`, by member name."""
    if isinstance(value, Enum) and isinstance(value, str | int):
        value = value.value  # which compares equal, and needs no class to come back
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [to_tree(item, arrays) for item in value]
    if kind is dict and all(type(key) is str and not key.startswith("$") for key in value):
        return {key: to_tree(item, arrays) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in PLAIN_KINDS:
        return {"$array": [_set_aside(value, arrays)]}
    if isinstance(value, pa.Table):
        return {"$arrow": [_set_aside_table(value, arrays)]}
    tagged = _estimator_parts(value) if isinstance(value, BaseEstimator) else take_apart(value)
    if tagged is not None:
        return {f"${tagged[0]}": to_tree(tagged[1], arrays)}
    if hasattr(value, "__array__") and np.ndim(value) == 1 and not isinstance(value, np.ndarray):
        return to_tree(np.asarray(value), arrays)  # a polars Series of classes, for one
    raise ValueError(
        f"A saved model holds data only, and cannot hold the {kind.__name__} {value!r:.80}. "
        "Use text, numbers or dates in its place."
    )


def from_tree(tree: Any, read_array: Callable[[str], Any], device: Any = None) -> Any:
    """The inverse of `to_tree`. Estimators are fitted again on the way, for this `device`."""
    if isinstance(tree, list):
        return [from_tree(item, read_array, device) for item in tree]
    if not isinstance(tree, dict):
        return tree
    key = next(iter(tree), "")
    if not key.startswith("$"):
        return {name: from_tree(item, read_array, device) for name, item in tree.items()}
    tag = key.removeprefix("$")
    own: dict[str, Any] = {
        "model": partial(_model, device),
        "estimator": partial(_estimator, device),
    }
    own |= {"array": read_array, "arrow": lambda name: table_of(read_array(name))}
    build = own.get(tag) or BUILDERS.get(tag)
    if build is None:
        raise UnknownNameError(f"a value of the kind {tag!r:.80}")
    return build(*from_tree(tree[key], read_array, device))


def _set_aside(array: Any, arrays: dict[str, Any]) -> str:
    array = np.asarray(array, order="C")
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(array.reshape(-1).view(np.uint8))
    name = f"{digest.hexdigest()[:32]}.npy"
    arrays[name] = array
    return name


def _set_aside_table(table: pa.Table, arrays: dict[str, Any]) -> str:
    data = table_bytes(table)
    name = f"{hashlib.sha256(data).hexdigest()[:32]}.arrow"
    arrays[name] = data
    return name


def _estimator_parts(value: Any) -> tuple[str, list[Any]]:
    kind = type(value)
    name = kind.__name__
    if name in MODELS and kind is _class_named(name, MODELS):
        return "model", [name, _portable(value.get_params(deep=False))]
    if name in ESTIMATORS and kind is _class_named(name, ESTIMATORS):
        check_is_fitted(value)
        has_own = hasattr(value, "_saved_params")
        params = value._saved_params() if has_own else value.get_params(deep=False)
        return "estimator", [name, _portable(params), value._saved_state()]
    raise ValueError(
        f"pnml.save cannot store {name}: a saved model holds no code, so it takes only pnml's own "
        "estimators and models, with no other estimator inside or around them. Use skops "
        "(skops.io.dump) for this one, or pickle if it holds a pandas frame, which skops refuses."
    )


def _portable(params: dict[str, Any]) -> dict[str, Any]:
    """A device belongs to a machine, so a file names none."""
    return {name: value for name, value in params.items() if name != "device"}


def _class_named(name: str, table: dict[str, str]) -> Any:
    if name not in table:
        raise UnknownNameError(f"a class named {name!r:.80}")
    return getattr(import_module(table[name]), name)


def _unfitted(name: str, params: dict[str, Any], table: dict[str, str], device: Any) -> Any:
    kind = _class_named(name, table)
    if unknown := params.keys() - signature(kind).parameters.keys():
        raise UnknownNameError(f"a parameter of {name} named {min(unknown)!r:.80}")
    if "device" in signature(kind).parameters:
        params = {**params, "device": device}
    return kind(**params)


def _model(device: Any, name: str, params: dict[str, Any]) -> Any:
    return _unfitted(name, params, MODELS, device)


def _estimator(device: Any, name: str, params: dict[str, Any], state: dict[str, Any]) -> Any:
    estimator = _unfitted(name, params, ESTIMATORS, device)
    if isinstance(estimator, TableEstimator) and is_frozen(state):
        return estimator._hold(restore_frozen_table(state, is_classifier(estimator)))
    estimator._restore(state)
    return estimator
