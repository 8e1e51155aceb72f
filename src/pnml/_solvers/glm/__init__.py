"""Refits in bulk of a generalised linear model: a likelihood, features and offsets.

The training objective is scikit-learn's, G = sum_i weight_i * loss_i + |W|^2 / (2C). The refit
for a *pair* (a row and a label) minimises G + w * loss(row, label), where w is 1 / lambda. Its
*move* is its parameters less those of the base fit, which minimises G alone.

There are N training rows, D features after whitening, and M logits a row. So parameters have
shape (M, D), and P = M * D. H is the Hessian of G at the base fit, and the *H-norm* of a move v
is sqrt(v'Hv). J is the Jacobian of a row's logits, and S = J inverse(H) J' their covariance.
A row's *standard error* is the most that a move of H-norm 1 changes the log-odds of two labels.
"""
