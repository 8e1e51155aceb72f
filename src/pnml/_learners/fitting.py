"""Fitting that either finishes or changes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def all_or_nothing(estimator: object) -> Iterator[None]:
    """Fit afresh, but keep the earlier fit whole if this one fails or is interrupted."""
    state = vars(estimator)
    before = dict(state)
    for name in ("n_features_in_", "feature_names_in_"):
        state.pop(name, None)
    try:
        yield
    except BaseException:
        state.clear()
        state.update(before)
        raise
