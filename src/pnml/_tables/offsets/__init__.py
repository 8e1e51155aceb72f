"""Another model's answers as an offset, to which the table estimators refit a correction.

The model is the user's `base`, or boosted trees of our own on a large table. Either way, every
training row's offset comes from a fit that has not seen the row, just as a new row's does.
"""
