"""One kernel for a raw table, learned from the labels and then frozen.

With s the standardised columns, z the same with skew and long tails tamed, and r their ramps:

    k(x, x') = a0 * sum_j w_j s_j s'_j                           straight
             + a1 * sum_j w_j z_j z'_j                           tamed
             + a2 * sum_j w_j <r_j, r'_j>                        additive curves
             + a3 * Matern32(d)                                  interactions
             + sum_m c_m <t_m, t'_m>                             vectors of free text
             + b * [x and x' are of one group]

    d^2 = sum_j w_j (g1 * (z_j - z'_j)^2 + g2 * |r_j - r'_j|^2)

Distance in ramps grows like the number of quantiles between two values, and so allows steps.

Categories, two-valued columns and gaps enter every part as flags. The features use no labels. The
relevances w and the other factors maximise a Gaussian marginal likelihood under a log-normal prior.
"""
