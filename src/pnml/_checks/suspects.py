"""Training rows whose target the other rows speak against."""

from typing import Any

import numpy as np
import pandas as pd

from pnml._checks.finding import Finding
from pnml._core.arrays import FloatArray, LabelArray

# A label is suspect if another has these odds against it, and its class is this much less
# likely at its row than at large. The second keeps a rare class off the list.
_SUSPECT_ODDS, _SUSPECT_SHARE = 9.0, 0.2
_SUSPECT_DEVIATIONS = 3.5


def suspect_rows(left_out: Any, y: LabelArray) -> pd.DataFrame:
    """The most suspect first, under the table's index."""
    return _labels(left_out, y) if hasattr(left_out, "classes") else _amounts(left_out, y)


def suspects_finding(count: int, classifies: bool) -> Finding:
    fault = "mislabelled" if classifies else "recorded wrongly"
    if not count:
        return Finding("ok", "suspect rows", f"No row looks {fault}.")
    rows = "1 row" if count == 1 else f"{count:,} rows"
    return Finding("note", "suspect rows", f"{rows} may be {fault}, to judge by the others.")


def _labels(left_out: Any, y: LabelArray) -> pd.DataFrame:
    ranked = left_out.suspect_labels(y)
    counts = ranked.groupby("label")["label"].transform("size").to_numpy()
    unlikely = (ranked["p_label"] < _SUSPECT_SHARE * counts / len(y)) & (counts > 1)
    return ranked[(unlikely & (ranked["suspicion"] >= np.log(_SUSPECT_ODDS))).to_numpy()]


def _amounts(left_out: Any, y: FloatArray) -> pd.DataFrame:
    errors = y - left_out.prediction
    # The median, so that a few gross errors do not hide each other. The rest is for exact fits.
    usual = max(1.4826 * np.median(np.abs(errors)), 0.5 * np.mean(np.abs(errors)), 1e-9 * np.ptp(y))
    suspicion = np.abs(errors) / (usual or np.inf)
    columns = {"target": y, "prediction": left_out.prediction, "regret": left_out.regret}
    rows = pd.DataFrame(columns | {"suspicion": suspicion}, index=left_out.index)
    suspects = rows[suspicion > _SUSPECT_DEVIATIONS]
    return suspects.sort_values("suspicion", ascending=False, kind="stable")
