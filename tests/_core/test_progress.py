import time

import pytest

from pnml import TableClassifier
from pnml._core import progress
from tests._tables.clinic import OUTCOME, TRAIN


@pytest.mark.parametrize(
    ("is_terminal", "patience", "is_shown"), [("1", 0, True), ("1", 60, False), ("0", 0, False)]
)
def test_only_a_long_wait_in_a_terminal_is_shown(
    is_terminal, patience, is_shown, monkeypatch, capsys
):
    monkeypatch.setenv("TTY_COMPATIBLE", is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", patience)
    with progress.shown("Fitting"):
        progress.step("the kernel")
        time.sleep(0.3)
    printed = capsys.readouterr()
    assert ("Fitting: the kernel" in printed.err) == is_shown
    assert printed.out == ""


def test_a_fit_tells_its_steps():
    steps = []
    with progress.listening(steps.append):
        TableClassifier().fit(TRAIN, OUTCOME)
    assert steps[:2] == ["learning the kernel", "tuning the penalty"]
