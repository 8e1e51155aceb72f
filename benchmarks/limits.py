"""`pnml fit` on a file at each limit of docs/files.md, and on one just past it in each format.

python -m benchmarks.limits [--only at|past] [LIMIT ...]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import limit_files as files
from pnml._files.tables import limits

FORMATS = ("csv", "csv.gz", "pipe", "parquet", "xlsx")
TEXT, UNBOUNDED = FORMATS[:3], FORMATS[:4]  # a sheet has limits of its own


class Case(NamedTuple):
    limit: int
    table: Callable  # of the amount that the limit counts
    formats: tuple[str, ...] = FORMATS  # the first is fitted
    options: tuple[str, ...] = ()
    written_as: str | None = None  # the argument of `write` that takes the amount
    step: int = 1  # the least that is past the limit in every format


CASES = {
    "cell": Case(limits.CELL_CHARACTERS, files.long_cell),
    "line": Case(limits.LINE_CHARACTERS, files.long_line, TEXT),
    "titles": Case(
        limits.ROWS_ABOVE_HEADER, lambda _: files.numbers(200), (*TEXT, "xlsx"), (), "titles"
    ),
    "categories": Case(limits.CATEGORIES, files.categories),
    "classes": Case(limits.CLASSES, files.classes),
    "columns": Case(limits.COLUMNS, lambda count: files.numbers(200, count), UNBOUNDED),
    "rows": Case(limits.HELD_ROWS, files.numbers, UNBOUNDED),
    "cells": Case(limits.HELD_CELLS, lambda n: files.numbers(-(-n // 50), 50), UNBOUNDED),
    "sparse-cells": Case(limits.HELD_CELLS, files.sparse, ("xlsx",)),
    "repeats": Case(limits.REPEATED_BYTES >> 20, files.repeated_ids, FORMATS[3:], ("--id", "id")),
    "ids": Case(limits.HELD_BYTES >> 20, files.long_ids, UNBOUNDED, ("--id", "id"), step=20),
    "free-text": Case(limits.FREE_TEXT_BYTES >> 20, files.free_text, step=5),
    "workbook": Case(
        limits.WORKBOOK_BYTES >> 20,
        lambda megabytes: files.numbers(2_000 * megabytes, 25),
        ("xlsx",),
        written_as="megabytes",
    ),
}


def build(name, amount, path):
    case = CASES[name]
    files.write(case.table(amount), path, **({case.written_as: amount} if case.written_as else {}))


def fit(name, amount, form):
    """The command's seconds, its peak megabytes, its exit code and its last words."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        path = Path(folder, f"table.{form}")
        # In a process of its own, since a child's peak memory starts from its parent's.
        with multiprocessing.Pool(1) as pool:
            pool.apply(build, (name, amount, path))
        command = [sys.executable, "-m", "pnml", "fit", "-" if form == "pipe" else path]
        command += ["--target", "y", "-o", Path(folder, "model.pnml"), *CASES[name].options]
        start = time.perf_counter()
        with path.open("rb") as stream:
            child = subprocess.Popen(command, stdin=stream, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        words = log.read().decode().strip().rpartition("\n")[2]
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / files.MEGABYTE
    return seconds, megabytes, child.returncode, words


def at_the_limits(names):
    fit("titles", 0, "csv")  # so that little is left to compile
    print("| limit | a quarter of it | at it |\n|---|--:|--:|")
    for name in names:
        case, cells = CASES[name], []
        for amount in (case.limit // 4, case.limit):
            seconds, megabytes, code, words = fit(name, amount, case.formats[0])
            cells.append(f"{seconds:.0f} s, {megabytes:,.0f} MB" + f" FAILED: {words}" * bool(code))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def past_the_limits(names):
    # A table of one row is refused as soon as it is read, which leaves only the start-up.
    seconds, megabytes, _, _ = min(fit("rows", 1, "csv") for _ in range(3))
    print(f"Start-up takes {seconds:.1f} s and {megabytes:.0f} MB. A refusal takes, with that:\n")
    print(f"| limit | {' | '.join(FORMATS)} |\n|---{'|--:' * len(FORMATS)}|")
    for name in names:
        case, cells = CASES[name], dict.fromkeys(FORMATS, "")
        for form in case.formats:
            seconds, megabytes, code, words = fit(name, case.limit + case.step, form)
            cells[form] = f"{seconds:.1f} s, {megabytes:,.0f} MB"
            if code != 2 or f"{case.limit:,}" not in words:
                cells[form] += f" NOT REFUSED AT THE LIMIT: {words}"
        print(f"| {name} | {' | '.join(cells.values())} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="LIMIT", help=", ".join(CASES))
    parser.add_argument("--only", choices=["at", "past"])
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"there is no limit {unknown.pop()!r}")
    if arguments.only != "at":
        past_the_limits(arguments.names or CASES)
        print()
    if arguments.only != "past":
        at_the_limits(arguments.names or CASES)


if __name__ == "__main__":
    main()
