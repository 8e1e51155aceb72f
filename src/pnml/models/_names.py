"""The table of model names. An entry gives a model saving and the shared test suite."""

from typing import Any

from pnml import models

# Saved files hold these names, so none may change or go.
CLASSIFICATION_MODELS = (
    "Isotonic",
    "KernelLogistic",
    "Logistic",
    "LogisticRegion",
    "Multinomial",
    "Threshold",
)
REGRESSION_MODELS = ("Kernel", "Linear")


def model_class(name: str) -> Any:
    """The class of that name. Nothing outside the table can be reached."""
    if name not in CLASSIFICATION_MODELS + REGRESSION_MODELS:
        raise ValueError(f"This version of pnml has no model named {name!r}.")
    return getattr(models, name)
