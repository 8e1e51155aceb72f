import numpy as np
import pytest


@pytest.fixture
def no_curve(monkeypatch):
    """Skip the fits of the learning curve, which are two thirds of a check's fits."""
    monkeypatch.setattr("pnml._checks.learning_curve._QUARTERS", ())


@pytest.fixture
def no_peers(monkeypatch):
    """Put a guess in the place of each peer, for tests that do not read their scores."""

    def guesses(training, cells):
        n_rows, classes = len(cells.amounts), training.classes
        guess = np.zeros(n_rows)
        if classes is not None:
            guess = np.full((n_rows, len(classes)), -np.log(len(classes)))
        return dict.fromkeys(["linear", "boosted trees"], guess)

    monkeypatch.setattr("pnml._checks.held_out.peer_answers", guesses)
