"""The softmax of single rows, on logits of shape (rows, M), accurate near 0 and 1."""

import torch
from torch import Tensor
from torch.nn.functional import pad


def log_probabilities(logits: Tensor) -> Tensor:
    """Those of all K classes."""
    full = pad(logits, (1, 0))
    peak, top = full.max(dim=1, keepdim=True)
    full = full - peak
    return full - full.exp().scatter(1, top, 0.0).sum(dim=1, keepdim=True).log1p()


def loss_and_gradient(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    log_proba = log_probabilities(logits)
    own = log_proba.gather(1, labels[:, None])
    return -own[:, 0], log_proba.exp().scatter(1, labels[:, None], own.expm1())[:, 1:]


def hessian(logits: Tensor) -> Tensor:
    log_proba = log_probabilities(logits)[:, 1:]
    proba = log_proba.exp()
    matrices = -proba[:, :, None] * proba[:, None, :]
    return torch.diagonal_scatter(matrices, -proba * log_proba.expm1(), dim1=1, dim2=2)


def spread(shifts: Tensor) -> Tensor:
    """The most that each entry's shifts change a difference of two logits, class 0's included."""
    least, most = shifts.flatten(1).aminmax(dim=1)
    return most.clamp_min(0) - least.clamp_max(0)


def times(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Each matrix times its own vector."""
    return (matrices @ vectors[:, :, None])[:, :, 0]


def inner(left: Tensor, right: Tensor) -> Tensor:
    """The inner product of each entry of one stack with that of the other."""
    product: Tensor = torch.linalg.vecdot(left.flatten(1), right.flatten(1))
    return product
