"""What a page needs to know about any number of rows, in bounded memory."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pnml._report.page import MOST_LISTED_ROWS, MOST_PLOTTED_ROWS

VERDICTS = ("ok", "ambiguous", "unfamiliar")


class Tally:
    """Exact counts, the rows to list, and a uniform sample to plot, however rows are batched.

    Rows are kept as frames with the columns name, prediction, regret, verdict and reason, and
    either probability (of the prediction) or lower and upper.
    """

    def __init__(self, classes: Any = None) -> None:
        self.verdicts = dict.fromkeys(VERDICTS, 0)
        self.by_prediction: Counter[tuple[int, str]] = Counter()
        self.sample = pd.DataFrame()
        self._listed = dict.fromkeys(VERDICTS, self.sample)
        self._classes = classes
        self._random = np.random.default_rng(0)

    @property
    def n_rows(self) -> int:
        return sum(self.verdicts.values())

    def listed(self, verdict: str) -> list[Any]:
        """The rows to list under a verdict: the most extreme first, or for "ok" the first ones."""
        return list(self._listed[verdict].itertuples(index=False))

    def add(self, results: pd.DataFrame, row_names: Sequence[str]) -> None:
        """Count a batch with the columns of a table estimator's ``to_frame``."""
        kept = ["prediction", "regret", "verdict", "reason"]
        if self._classes is None:
            rows = results[[*kept, "lower", "upper"]]
        else:
            proba = results[[f"p_{label}" for label in self._classes]].to_numpy(dtype=np.float64)
            rows = results[kept].assign(probability=proba.max(axis=1))
            pairs = pd.DataFrame({"code": proba.argmax(axis=1), "verdict": rows["verdict"].array})
            self.by_prediction.update(pairs.value_counts().to_dict())
        rows = rows.reset_index(drop=True).assign(name=np.asarray(row_names, dtype=object))

        ranks = {
            "ok": np.zeros(len(rows)),
            "ambiguous": rows.get("probability", 0.0),
            "unfamiliar": -rows["regret"],
        }
        for verdict, rank in ranks.items():
            found = rows.assign(rank=rank)[rows["verdict"] == verdict]
            self.verdicts[verdict] += len(found)
            self._listed[verdict] = _lowest(self._listed[verdict], found, MOST_LISTED_ROWS)
        drawn = rows.drop(columns=["name", "reason"]).assign(rank=self._random.random(len(rows)))
        self.sample = _lowest(self.sample, drawn, MOST_PLOTTED_ROWS)


def _lowest(earlier: pd.DataFrame, later: pd.DataFrame, count: int) -> pd.DataFrame:
    parts = [part for part in (earlier, later) if len(part)]
    if not parts:
        return earlier
    # A copy, or the slice would keep its whole batch alive.
    return pd.concat(parts).sort_values("rank", kind="stable").head(count).copy()
