"""Holding a shortcut against exact refits."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pnml._core.assessment import Assessment
from pnml._learners.diagnostics import warn
from pnml.torch._head import HeadSettings

if TYPE_CHECKING:
    import pandas as pd


class ShortcutWarning(UserWarning):
    """A shortcut's answers are far from those of exact refits."""


def compared(
    shortcut: Assessment, exact: Assessment, tolerance: float, settings: HeadSettings
) -> pd.DataFrame:
    """Each row's two regrets and largest gap in a genie probability. Warns of a wide gap."""
    import pandas as pd

    gaps = np.abs(shortcut.genie - exact.genie).max(axis=1)
    if n_wide := np.count_nonzero(gaps > tolerance):
        worst = gaps.argmax()
        warn(
            f"The shortcut parts from exact refits on {n_wide} of {len(gaps)} rows, by up to "
            f"{gaps[worst]:.2g} in a genie probability. There its regret is "
            f"{shortcut.regret[worst]:.2g}, and the exact one {exact.regret[worst]:.2g}. "
            f"{_remedy(settings)}",
            ShortcutWarning,
        )
    columns = {"regret": shortcut.regret, "exact_regret": exact.regret, "genie_gap": gaps}
    return pd.DataFrame(columns, index=shortcut.index)


def _remedy(settings: HeadSettings) -> str:
    if settings.method == "closed_form":
        return "The closed form only resembles a refit. Use method='laplace' or 'exact'."
    full = "hessian='full' or " if settings.hessian == "kronecker" else ""
    return f"Raise train_weight, lower C, or use {full}method='exact'."
