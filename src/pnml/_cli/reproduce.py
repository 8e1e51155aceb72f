"""`pnml reproduce`: the papers' figures, each with what it shows."""

from pathlib import Path

from pnml._cli import messages
from pnml._reproduce import FIGURES, reproduce


def draw_figures(folder: Path, only: list[str], seed: int) -> None:
    outcomes = reproduce(folder, only=only, seed=seed)
    with messages.progress("Drawing", len(set(only) or FIGURES)) as advance:
        for outcome in outcomes:
            if outcome.path is None:
                messages.warn(f"{outcome.name}: {outcome.message}")
            else:
                messages.say(f"Wrote {outcome.path}. {outcome.message}")
            advance(1)
