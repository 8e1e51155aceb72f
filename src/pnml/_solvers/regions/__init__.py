"""The largest probability that each label reaches over a region of logistic parameters."""
