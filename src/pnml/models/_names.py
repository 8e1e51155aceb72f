"""The table of model names. An entry gives a model saving and the shared test suite."""

# Saved files hold these names, so none may change or go.
CLASSIFICATION_MODELS = (
    "Isotonic",
    "KernelLogistic",
    "Logistic",
    "LogisticRegion",
    "Multinomial",
    "Threshold",
)
REGRESSION_MODELS = ("Kernel", "Linear", "Poisson")
