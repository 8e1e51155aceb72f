"""Ridge regression in closed form: leverage, leave-one-out and full conformal intervals.

The objective is ``sum_i weight_i * (y_i - f(x_i) - b)^2 + alpha * |f|^2``, with the intercept b
unpenalised. Adding a row x with target y, whose plain prediction is m, leaves it the residual
``t = (y - m) / (1 + leverage)`` and takes ``influence_i * t`` off that of training row i.
"""
