"""`TableRegressor`'s own model: ridge regression on a learned kernel, for a transformed target.

With t the transform and f a function of the kernel's space, the model is

    t(y) = t(offset) + intercept + f(x) + the effect of the row's group + noise,

where the size of the noise may depend on the row. A refit to any target of a new row is in closed
form. The row's leverage gives its regret and evidence, and held-out rows calibrate its interval.
"""

from pnml._tables.predictors.kernel_regression.predictor import restore
from pnml._tables.predictors.kernel_regression.search import fit

__all__ = ["fit", "restore"]
