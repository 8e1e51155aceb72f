"""Coverage and width of 90% regression intervals on real tables, beside MAPIE.

Run as ``python -m benchmarks.regression_intervals [--splits N]``. Every method gets the same
standardised columns and the same model: ridge regression, with alpha fixed or chosen by
leave-one-out. Widths are in standard deviations of the target.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from mapie.regression import CrossConformalRegressor, SplitConformalRegressor
from sklearn import config_context
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import LeaveOneOut

from benchmarks import datasets
from pnml import PNMLRegressor
from pnml.models import Linear

ALPHAS = np.logspace(-4, 5, 19)


def intervals(X, y, new, tuned):
    """Each method's intervals for the rows `new`."""
    ours = PNMLRegressor(Linear(ALPHAS if tuned else 1.0)).fit(X, y)
    yield "studentized", ours.predict_interval(new, conformity="studentized")
    yield "residual", ours.predict_interval(new, conformity="residual")
    yield "Gaussian", ours.assess(new).interval()

    ridge = RidgeCV(ALPHAS) if tuned else Ridge(1.0)
    cut = len(y) * 3 // 4
    split = SplitConformalRegressor(ridge, prefit=False).fit(X[:cut], y[:cut])
    yield "MAPIE split", split.conformalize(X[cut:], y[cut:]).predict_interval(new)[1][..., 0]
    jackknife = CrossConformalRegressor(ridge, cv=LeaveOneOut()).fit_conformalize(X, y)
    yield "MAPIE jackknife+", jackknife.predict_interval(new)[1][..., 0]


def measure(name, n_train, seed):
    frame, y = datasets.load(name)
    y = y.to_numpy(float)
    train, test = datasets.split(y, n_train, seed, stratify=False)
    X = datasets.peer_encoder().fit(frame.iloc[train]).transform(frame)
    for tuned in (False, True):
        for method, ends in intervals(X[train], y[train], X[test], tuned):
            yield {
                "alpha": "tuned" if tuned else "1",
                "rows": n_train,
                "table": name,
                "method": method,
                "coverage": np.mean((ends[:, 0] <= y[test]) & (y[test] <= ends[:, 1])),
                "width": np.mean(ends[:, 1] - ends[:, 0]) / y.std(),
            }


def print_table(results, keys):
    """Mean coverage and mean width of each method, for each value of `keys`."""
    header = [*keys, *results["method"].unique()]
    print("", "| " + " | ".join(header) + " |", "|---" * len(header) + "|", sep="\n")
    for values, group in results.groupby(keys):
        means = group.groupby("method", sort=False)[["coverage", "width"]].mean()
        cells = [f"{coverage:.3f}, {width:.2f}" for coverage, width in means.to_numpy()]
        print("| " + " | ".join([*map(str, values), *cells]) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=20)
    seeds = range(parser.parse_args().splits)
    names = datasets.names("regression", datasets.TABLES | datasets.FRESH_TABLES)
    warnings.filterwarnings("ignore", module="mapie")
    with config_context(assume_finite=True, skip_parameter_validation=True):
        results = pd.DataFrame(
            result
            for name in names
            for n_train in (40, 120)
            for seed in seeds
            for result in measure(name, n_train, seed)
        )
    print_table(results, ["alpha", "rows"])
    print_table(results, ["alpha", "rows", "table"])


if __name__ == "__main__":
    main()
