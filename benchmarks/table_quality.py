"""The table estimators beside other libraries, on every public table. See docs/results.md.

python -m benchmarks.table_quality [--splits 3] [--jobs 2] [--cache FOLDER]
"""

import argparse
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import pnml
from benchmarks.datasets import FRESH_TABLES, TABLES, names
from benchmarks.table_peers import (
    auroc,
    cases,
    interval_scores,
    log_loss,
    make_case,
    peer_scores,
    set_scores,
)
from benchmarks.table_report import report
from pnml import TableClassifier, TableRegressor

GROUPS = {"design": TABLES, "fresh": FRESH_TABLES}


def our_scores(name, n_train, seed):
    """Our figures for one case."""
    case = make_case(name, n_train, seed)
    with warnings.catch_warnings(action="ignore"):
        if name in names("regression", TABLES | FRESH_TABLES):
            model = TableRegressor().fit(case.X, case.y)
            clean = model.assess(case.X_test)
            scores = interval_scores("pnml", np.c_[clean.lower, clean.upper], case.y_test)
        else:
            model = TableClassifier().fit(case.X, case.y)
            clean = model.assess(case.X_test)
            scores = _classification_scores(model, clean, case)
            if len(case.spoilt):
                scores |= _detection_scores(clean, model.assess(case.spoilt), case.culprits)
    return scores | {"false alarms": np.mean(clean.verdict == "unfamiliar")}


def _classification_scores(model, clean, case):
    codes = np.searchsorted(model.classes_, case.y_test)
    covered = model.predict_set(case.X_test, per_class=True)[np.arange(len(codes)), codes]
    by_class = pd.Series(covered).groupby(codes).mean()
    rarest = min(by_class.index, key=lambda code: np.sum(case.y == model.classes_[code]))
    return set_scores("pnml", clean.sets, codes) | {
        "loss pnml": log_loss(clean.proba, codes),
        "class coverage": by_class.mean(),
        "rarest coverage": by_class[rarest],
    }


def _detection_scores(clean, spoilt, culprits):
    flagged = spoilt.verdict == "unfamiliar"
    pairs = zip(spoilt.reason[flagged], culprits[flagged], strict=True)
    named = [f". {column} is " in f". {reason}" for reason, column in pairs]
    return {
        "auroc pnml": auroc(clean.regret, spoilt.regret),
        "flagged": flagged.mean(),
        "named": np.mean(named) if named else np.nan,
    }


def cached(function, folder, *, ours=True):
    """Keep results in `folder`, if any. Ours hold only while pnml's source is the same."""
    if folder is None:
        return function
    sources = sorted(Path(pnml.__file__).parent.rglob("*.py"))
    version = joblib.hash([path.read_bytes() for path in sources]) if ours else "peers"
    return joblib.Memory(Path(folder, version), verbose=0).cache(function)


def options_of(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--cache", help="a folder of finished cases, so that a run can resume")
    return parser.parse_args()


def _row(scorers, group, task, name, n_train, seed):
    peers, ours = (score(name, n_train, seed) for score in scorers)
    return {"group": group, "task": task, "table": name, "rows": n_train} | peers | ours


def main():
    options = options_of(__doc__)
    scorers = cached(peer_scores, options.cache, ours=False), cached(our_scores, options.cache)
    rows = joblib.Parallel(n_jobs=options.jobs)(
        joblib.delayed(_row)(scorers, group, task, *case)
        for group, tables in GROUPS.items()
        for task in ("classification", "regression")
        for case in cases(tables, task, range(options.splits))
    )
    print(report(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
