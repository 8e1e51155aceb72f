"""`TableClassifier`'s own model: one penalised logistic model on a learned kernel.

With f a function of the kernel's space, a row's logits are

    offset + intercept + f(x) + the effect of the row's group + the row's own feature.

The kernel is frozen once it is learned, so the refit for a new row and label is exact.
"""

from pnml._tables.predictors.kernel_classification.predictor import fit, restore

__all__ = ["fit", "restore"]
