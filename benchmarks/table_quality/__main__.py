"""The table estimators beside other libraries, on public tables. See docs/results.md.

python -m benchmarks.table_quality [METHOD ...] [--cache FOLDER] [--save FILE.csv]

Each finished case is kept in the cache, and the report covers all that it holds. To compare two
versions of pnml, run the other one with its source on PYTHONPATH, as `pnml --label NAME`.
"""

import argparse
import json
import time
import warnings
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.datasets import ALL_TABLES
from benchmarks.table_quality.cases import SIZES, has_size, make_case
from benchmarks.table_quality.methods import BOTH, METHODS
from benchmarks.table_quality.plot import draw
from benchmarks.table_quality.report import by_table, summary

# Trees are no one's choice for fewer rows.
FEWEST_FOR_TREES = 100


def arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("methods", nargs="*", default=list(METHODS), help=f"of {', '.join(METHODS)}; or none")
    add("--task", choices=BOTH)
    add("--tables", nargs="+", default=list(ALL_TABLES))
    add("--sizes", nargs="+", type=int, default=SIZES)
    add("--splits", type=int, default=2)
    add("--cache", type=Path, default=Path(".cache/table_quality"))
    add("--label", default="pnml", help="the name under which to keep and report pnml's results")
    add("--again", action="store_true", help="replace the results that the cache holds")
    add("--seconds", type=float, default=float("inf"), help="start no case after so long")
    add("--save", type=Path, help="write each table's figures to this CSV file")
    add("--plot", type=Path, help="draw each table's figures in this PNG file")
    return parser.parse_args()


def run(options):
    deadline = time.monotonic() + options.seconds
    methods = [name for name in options.methods if name != "none"]
    for seed, table, size, name in product(
        range(options.splits), options.tables, options.sizes, methods
    ):
        method, tasks = METHODS[name]
        task, label = ALL_TABLES[table].task, options.label if name == "pnml" else name
        path = options.cache / f"{label}@{table.replace('/', '.')}@{size}@{seed}.json"
        if task not in tasks or options.task not in (None, task):
            continue
        if name.startswith(("catboost", "lightgbm")) and size < FEWEST_FOR_TREES:
            continue
        if (path.exists() and not options.again) or not has_size(table, size):
            continue
        if time.monotonic() > deadline:
            print("Out of time. Run this again to go on.")
            return
        with warnings.catch_warnings(action="ignore"):
            scores = method(make_case(table, size, seed))
        about = {"method": label, "task": task, "table": table, "rows": size, "seed": seed}
        path.write_text(json.dumps(about | scores))


def main():
    options = arguments()
    options.cache.mkdir(parents=True, exist_ok=True)
    run(options)
    cases = pd.DataFrame([json.loads(path.read_text()) for path in options.cache.glob("*.json")])
    cases = cases[cases["table"].isin(options.tables) & cases["rows"].isin(options.sizes)]
    if options.task:
        cases = cases[cases["task"] == options.task]
    if (cases["method"] == options.label).any():
        print(summary(cases, options.label))
        if options.save:
            by_table(cases, options.label).to_csv(options.save, float_format="%.4g")
        if options.plot:
            draw(by_table(cases, options.label), options.plot)


if __name__ == "__main__":
    main()
