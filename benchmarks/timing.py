"""How every benchmark measures time and memory."""

import time
import tracemalloc


def best_seconds(work, *, repeats=5, budget=3.0):
    """The fastest of several runs of `work`, stopping early once `budget` seconds are spent."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes(work):
    """The most memory that Python and NumPy held at once for `work`."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()
