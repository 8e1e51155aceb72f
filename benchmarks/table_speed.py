"""Seconds for the table estimators to fit a raw table, and to assess 1,000 new rows.

python -m benchmarks.table_speed
"""

import numpy as np
import pandas as pd

from benchmarks.markdown import markdown
from benchmarks.timing import best_seconds
from pnml import TableClassifier, TableRegressor

NEW_ROWS = 1000
# Rows, columns and classes. No classes means a numeric target.
SHAPES = [(120, 30, 2), (800, 30, 2), (800, 30, 4), (800, 30, 0), (300, 30, 30), (5000, 30, 2)]


def raw_table(n_rows, n_columns, n_classes):
    """Correlated numbers, of which every sixth column becomes text, with 2% of cells missing."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_rows, 1))
    scores = numbers @ rng.normal(scale=0.4, size=(n_columns, max(n_classes, 1)))
    scores += rng.gumbel(size=scores.shape)
    table = pd.DataFrame(numbers).add_prefix("column ")
    for name in table.columns[::6]:
        table[name] = pd.qcut(table[name], 4, labels=list("abcd")).astype(str)
    table = table.mask(rng.random(table.shape) < 0.02)
    return table, scores.argmax(axis=1) if n_classes else scores[:, 0]


def timings(n_rows, n_columns, n_classes):
    table, y = raw_table(n_rows + NEW_ROWS, n_columns, n_classes)
    model = TableClassifier() if n_classes else TableRegressor()
    fit = best_seconds(lambda: model.fit(table[:n_rows], y[:n_rows]), repeats=1)
    assess = best_seconds(lambda: model.assess(table[n_rows:]), repeats=1)
    target = f"{n_classes} classes" if n_classes else "numeric"
    keys = {"table": f"{n_rows:,} x {n_columns}", "target": target}
    return keys | {"fit": f"{fit:.2f}", "assess": f"{assess:.2f}"}


def main():
    for n_classes in 2, 3:
        timings(200, 6, n_classes)  # compiles
    print(markdown(pd.DataFrame([timings(*shape) for shape in SHAPES]).set_index("table")))


if __name__ == "__main__":
    main()
