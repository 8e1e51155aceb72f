"""Kernel logistic and softmax regression, solved from the Gram matrix alone.

`fit` fits the training rows, and `posterior` refits with one more row. K classes have M = K - 1
logits, each relative to the first class. An array over n training rows has shape (..., M, n).

W is the Hessian of the training loss in the training rows' logits, and Sigma is their Laplace
covariance, inverse(inverse(prior) + W). A *pull* is a force on some logits: a pull v on the
training rows shifts their logits by Sigma v.
"""
