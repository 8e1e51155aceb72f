"""Start-up time of the command line, and its memory and rate on a large Parquet file.

python -m benchmarks.command_line [--rows 10000000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.timing import best_seconds

PNML = [sys.executable, "-m", "pnml"]
TRAINING_ROWS = 200
NUMBERS = 8
_GROUP_ROWS = 250_000
_COPY = """
import sys, pyarrow.parquet as pq
file = pq.ParquetFile(sys.argv[1])
with pq.ParquetWriter(sys.argv[2], file.schema_arrow) as writer:
    for batch in file.iter_batches():
        writer.write_batch(batch)
"""


def run(command, **environment):
    """The seconds that a command takes, and the most megabytes that its process holds."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            sys.exit(log.read().decode())
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def patients(rng, first, n_rows):
    """An id, numbers with a few gaps, a category, and a label that depends on them."""
    numbers = rng.normal(size=(NUMBERS, n_rows)).round(3)
    odds = np.exp(numbers[0] - numbers[1] + numbers[2] / 2)
    outcome = (rng.random(n_rows) < odds / (1 + odds)).astype(int)
    numbers[-1, rng.random(n_rows) < 0.02] = np.nan
    return pa.table(
        {
            "id": np.arange(first, first + n_rows),
            **{f"x{place}": column for place, column in enumerate(numbers)},
            "site": pa.array(["Leeds", "Lyon", "Porto"]).take(rng.integers(3, size=n_rows)),
            "outcome": pa.array(["no", "yes"]).take(outcome),
        }
    )


def write_patients(path, rng, n_rows):
    with pq.ParquetWriter(path, patients(rng, 0, 1).schema) as writer:
        for first in range(0, n_rows, _GROUP_ROWS):
            writer.write_table(patients(rng, first, min(_GROUP_ROWS, n_rows - first)))


def start_up():
    python = best_seconds(lambda: run([sys.executable, "-c", "pass"]))
    imports = best_seconds(lambda: run([sys.executable, "-c", "import sklearn.linear_model"]))
    help_seconds = best_seconds(lambda: run([*PNML, "--help"]))
    with tempfile.TemporaryDirectory() as cache:
        first, second = (run([*PNML, "demo"], NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
    print("| command | seconds | beside | ratio |\n|---|--:|---|--:|")
    for name, seconds, peer, peer_seconds in [
        ("`pnml --help`", help_seconds, "starting Python", python),
        ("`pnml demo`, first run", first, "importing scikit-learn", imports),
        ("`pnml demo`, second run", second, "importing scikit-learn", imports),
    ]:
        print(f"| {name} | {seconds:.2f} | {peer} | {seconds / peer_seconds:.1f} |")


def streaming(folder, most_rows):
    train, model = folder / "train.parquet", folder / "model.pnml"
    new, out = folder / "new.parquet", folder / "out.parquet"
    rng = np.random.default_rng(0)
    write_patients(train, rng, TRAINING_ROWS)
    run([*PNML, "fit", train, "--target", "outcome", "--id", "id", "-o", model])
    run([*PNML, "predict", model, train, "-o", out])  # so that nothing is left to compile
    print(f"`pnml predict`, trained on {TRAINING_ROWS} rows of {NUMBERS} numbers and a category:\n")
    print("| new rows | seconds | rows a second | peak MB | times a copy of the file |")
    print("|--:|--:|--:|--:|--:|")
    for n_rows in (most_rows // 10, most_rows):
        write_patients(new, rng, n_rows)
        copying, _ = run([sys.executable, "-c", _COPY, new, out])
        seconds, megabytes = run([*PNML, "predict", model, new, "-o", out])
        if pq.read_metadata(out).num_rows != n_rows:
            sys.exit("The results have another number of rows than the input.")
        rate, ratio = n_rows / seconds, seconds / copying
        print(f"| {n_rows:,} | {seconds:.1f} | {rate:,.0f} | {megabytes:.0f} | {ratio:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="new rows to stream")
    parser.add_argument("--only", choices=["start-up", "streaming"])
    arguments = parser.parse_args()
    if arguments.only != "streaming":
        start_up()
        print()
    if arguments.only != "start-up":
        with tempfile.TemporaryDirectory() as folder:
            streaming(Path(folder), arguments.rows)


if __name__ == "__main__":
    main()
