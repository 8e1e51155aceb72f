"""The warnings that users may want to filter by kind."""


class SaturationWarning(UserWarning):
    """The model fits any label at typical rows, so regret is near its maximum and says nothing."""


class CoverageWarning(UserWarning):
    """There are too few training rows for a prediction set to leave a label out."""


class ColumnWarning(UserWarning):
    """A column of a training table looks like an id, or like numbers that were read as text."""
