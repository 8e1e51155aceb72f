"""Logistic and softmax refits in bulk.

The training objective is scikit-learn's, G = sum_i weight_i * loss_i + |W|^2 / (2C). The refit
for a *pair* (a row and a label) minimises G + test_weight * loss(row, label), where test_weight
is 1 / lambda.

Shapes: N training rows, D features after whitening, K classes. Logits are relative to class 0,
so a row has M = K - 1 of them, parameters have shape (M, D), and P = M * D. H is the Hessian of
G at its minimum, J the Jacobian of a row's logits, and S = J inverse(H) J' their covariance.
"""
