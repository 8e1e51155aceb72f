"""How `Logistic` uses the machine, and how its cost grows: python -m benchmarks.solver_scaling"""

import os
import subprocess
import sys
import tempfile

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import refit_loop, workloads
from benchmarks.timing import best_seconds, peak_megabytes
from pnml import PNMLClassifier


def report(measure, values):
    print(f"| {measure} | {', '.join(values)} |", flush=True)


def costs(name):
    """Seconds for several calls on one workload."""
    X, y, new, _ = workloads.MAIN[name]()
    if name == "medium":  # its own rows take milliseconds, too few to share between threads
        new = np.tile(new, (20, 1))
    one, two = PNMLClassifier().fit(X, y), PNMLClassifier(n_jobs=2).fit(X, y)
    calls = {
        "assess": lambda: one.assess(new),
        "threads": lambda: two.assess(new),
        "sets": lambda: one.predict_set(new),
        "loo": one.assess_loo,
        "as many": lambda: one.assess(new[np.arange(len(y)) % len(new)]),
    }
    one.predict_set(new)  # compiles
    return {call: best_seconds(work, repeats=15, budget=2.0) for call, work in calls.items()}


def one_row_over_one_refit():
    X, y, new, n_timed = workloads.MAIN["cancer"]()
    rows = [new[row : row + 1] for row in range(n_timed)]
    pairs, base = [(row, label) for row in rows for label in (0, 1)], refit_loop.tight_fit(X, y)
    exact = refit_loop.exact_genie(X, y, pairs, base)
    refit = refit_loop.fastest_refit(X, y, pairs, base, exact)[0]
    classifier = PNMLClassifier().fit(X, y)
    return best_seconds(lambda: [classifier.assess(row) for row in rows]) / len(rows) / refit


def growth():
    X, y, new, _ = workloads.synthetic(20_000, 20, 3, 200_000, 0)

    def job(n_train, rows):
        return lambda: PNMLClassifier().fit(X[:n_train], y[:n_train]).assess(rows)

    def in_tenths(n_train):
        return lambda: [job(n_train, rows)() for rows in np.split(new, 10)]

    # Every timing covers the same new rows and lasts seconds, so noise favours none of them.
    works = in_tenths(2000), in_tenths(20_000), job(2000, new)
    rounds = [[best_seconds(work, repeats=1) for work in works] for _ in range(2)]
    small, more_training, more_new = np.min(rounds, axis=0)
    report("time at ten times the training rows", [f"{more_training / small:.1f}x"])
    report("time at ten times the new rows", [f"{10 * more_new / small:.1f}x"])
    peaks = [peak_megabytes(job(2000, new[:n_new])) for n_new in (20_000, 200_000)]
    report("peak MB at 20,000 and 200,000 new rows", [f"{peak:.0f}" for peak in peaks])


def first_run():
    """Seconds that compiling adds, from two processes that share a cache which starts empty."""
    values = []
    for name in "cancer", "wine", "digits":
        script = (
            "from benchmarks import workloads; from pnml import PNMLClassifier; import time\n"
            f"X, y, new, _ = workloads.MAIN['{name}'](); start = time.perf_counter()\n"
            "PNMLClassifier().fit(X, y).assess(new); print(time.perf_counter() - start)"
        )
        with tempfile.TemporaryDirectory() as cache:
            options = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "stderr": subprocess.DEVNULL}
            command = [sys.executable, "-c", script]
            first, second = (float(subprocess.check_output(command, **options)) for _ in range(2))
        values.append(f"{name} {first - second:.1f} s")
    report("what compiling adds to the first `assess`", values)


def main():
    print("| measure | result |\n|---|---|")
    found = {name: costs(name) for name in ("cancer", "wine", "digits", "medium")}
    large = {name: found[name] for name in ("digits", "medium")}
    report(
        "two threads over one",
        [f"{name} {cost['assess'] / cost['threads']:.2f}x" for name, cost in large.items()],
    )
    report("one row over one refit of the loop", [f"cancer {one_row_over_one_refit():.2f}"])
    report(
        "`predict_set` over `assess`",
        [f"{name} {cost['sets'] / cost['assess']:.2f}" for name, cost in found.items()],
    )
    report(
        "`assess_loo` over `assess` of as many rows",
        [f"{name} {cost['loo'] / cost['as many']:.2f}" for name, cost in found.items()],
    )
    first_run()
    growth()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
