"""How every benchmark measures time and memory."""

import time
import tracemalloc


def best_seconds(work, *, repeats=5, budget=3.0, clock=time.perf_counter):
    """The fastest of several runs of `work`, stopping early once `budget` seconds are spent."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def best_cpu_seconds(work, *, repeats=5):
    """`best_seconds` for work on one thread, by a clock that other processes do not advance."""
    return best_seconds(work, repeats=repeats, budget=1.0, clock=time.process_time)


def peak_megabytes(work):
    """The most memory that Python and NumPy held at once for `work`."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()
