"""How `Logistic` uses the machine, and how its cost grows: python -m benchmarks.solver_scaling"""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import refit_loop, workloads
from benchmarks.timing import best_seconds, peak_megabytes
from pnml import PNMLClassifier


def report(measure, values):
    print(f"| {measure} | {', '.join(values)} |", flush=True)


def matrix_multiply_rate():
    """Single-precision operations a second, since the passes run in single precision."""
    square = np.ones((1536, 1536), dtype=np.float32)
    return 2 * len(square) ** 3 / best_seconds(lambda: square @ square, repeats=10)


def pass_rate(classifier, n_rows):
    """Counts only the two matrix products as work, but times the softmax between them too."""
    fit = classifier._genie.fit
    moves = np.random.default_rng(0).normal(0, 0.01, (512, *fit.parameters.shape))
    moves = moves.astype(np.float32)
    return 4 * moves.size * n_rows / best_seconds(lambda: fit.single.gradients(moves), repeats=10)


def costs(name):
    """Seconds for several calls on one workload, and the rate of a pass."""
    X, y, new, _ = workloads.MAIN[name]()
    one, two = PNMLClassifier().fit(X, y), PNMLClassifier(n_jobs=2).fit(X, y)
    calls = {
        "assess": lambda: one.assess(new),
        "threads": lambda: two.assess(new),
        "sets": lambda: one.predict_set(new),
        "loo": one.assess_loo,
        "as many": lambda: one.assess(new[np.arange(len(y)) % len(new)]),
    }
    one.predict_set(new)  # compiles
    seconds = {call: best_seconds(work, repeats=15) for call, work in calls.items()}
    return seconds | {"rate": pass_rate(one, len(y)) if one._genie.fit.single else np.nan}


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
    rounds = [[best_seconds(work, repeats=1) for work in works] for _ in range(3)]
    small, more_training, more_new = np.min(rounds, axis=0)
    report("time at ten times the training rows", [f"{more_training / small:.1f}x"])
    report("time at ten times the new rows", [f"{10 * more_new / small:.1f}x"])
    peaks = [peak_megabytes(job(2000, new[:n_new])) for n_new in (20_000, 200_000)]
    report("peak MB at 20,000 and 200,000 new rows", [f"{peak:.0f}" for peak in peaks])


def main():
    print("| measure | result |\n|---|---|")
    found = {name: costs(name) for name in ("cancer", "wine", "digits", "medium")}
    large = {name: found[name] for name in ("digits", "medium")}
    peak = matrix_multiply_rate()
    report(
        "two threads over one",
        [f"{name} {cost['assess'] / cost['threads']:.2f}x" for name, cost in large.items()],
    )
    report(
        f"a pass, as a share of the matrix-multiply rate ({peak / 1e9:.0f} GFLOP/s)",
        [f"{name} {cost['rate'] / peak:.0%}" for name, cost in large.items()],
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
    growth()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
