"""What a page needs to know about any number of rows, in bounded memory."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from pnml._report.pictures import MOST_PLOTTED_ROWS

VERDICTS = ("unfamiliar", "ambiguous", "ok")
# Each listed row adds about 350 bytes to a page, which must stay quick to open and to send.
MOST_LISTED_ROWS = 50_000
LONGEST_FILE_LISTED_WHOLE = 5_000


class Tally:
    """Exact counts, the rows to list, and a uniform sample to plot, however rows are batched.

    Rows are kept as frames with the columns number (in the file), name, prediction, probability
    (of the prediction, for classes), lower, upper, evidence, verdict and reason.
    """

    def __init__(self, classes: Any = None) -> None:
        self.verdicts = dict.fromkeys(VERDICTS, 0)
        self.by_prediction: Counter[tuple[int, str]] = Counter()
        self.sample = self._listed = pd.DataFrame()
        self.id_heading = ""
        self._classes = classes
        self._random = np.random.default_rng(0)

    @property
    def n_rows(self) -> int:
        return sum(self.verdicts.values())

    @property
    def n_flagged(self) -> int:
        return self.n_rows - self.verdicts["ok"]

    @property
    def lists_ok_rows(self) -> bool:
        return self.n_rows <= LONGEST_FILE_LISTED_WHOLE

    def listed(self) -> list[Any]:
        """The least familiar rows first, then the least sure, then the others in their order."""
        return list(self._listed.itertuples(index=False))

    def add(self, results: pd.DataFrame, ids: pd.DataFrame) -> None:
        """Count a batch of a table estimator's ``to_frame``. `ids` is indexed by row number."""
        self.id_heading, names = named_rows(ids)
        rows = self._answers(results).assign(number=ids.index, name=names)
        for verdict, count in rows["verdict"].value_counts().items():
            self.verdicts[verdict] += count

        group = pd.Index(VERDICTS).get_indexer(rows["verdict"])
        extremes = [-results["novelty"].to_numpy(), rows.get("probability", 0.0), 0.0]
        ranked = rows.assign(group=group, rank=np.choose(group, extremes))
        self._listed = _lowest(self._listed, ranked, ["group", "rank"], MOST_LISTED_ROWS)
        if not self.lists_ok_rows:
            self._listed = self._listed[self._listed["verdict"] != "ok"]
        drawn = rows.drop(columns=["name", "reason"]).assign(rank=self._random.random(len(rows)))
        self.sample = _lowest(self.sample, drawn, ["rank"], MOST_PLOTTED_ROWS)

    def _answers(self, results: pd.DataFrame) -> pd.DataFrame:
        results = results.reset_index(drop=True)
        rows = results[["prediction", "evidence", "verdict", "reason"]]
        if self._classes is None:
            return rows.join(results[["lower", "upper"]])
        codes = pd.Index(self._classes).get_indexer(rows["prediction"])
        pairs = pd.DataFrame({"code": codes, "verdict": rows["verdict"]})
        self.by_prediction.update(pairs.value_counts().to_dict())

        def of_prediction(prefix: str) -> Any:
            table = results[[f"{prefix}_{label}" for label in self._classes]]
            return table.to_numpy(dtype=np.float64)[np.arange(len(codes)), codes]

        ends = {end: of_prediction(end) for end in ("lower", "upper")}
        return rows.assign(probability=of_prediction("p"), **ends)


def named_rows(ids: pd.DataFrame) -> tuple[str, list[str]]:
    """A heading for the id columns, and each row's ids as one text. Both are empty without ids."""
    cells = ids.astype("string").fillna("").to_numpy()
    return ", ".join(ids.columns), [", ".join(row) if any(row) else "" for row in cells]


def _lowest(earlier: pd.DataFrame, later: pd.DataFrame, by: list[str], count: int) -> pd.DataFrame:
    both = pd.concat([earlier, later]) if len(earlier) else later
    # A copy, or the slice would keep its whole batch alive.
    return both.sort_values(by, kind="stable").head(count).copy()
