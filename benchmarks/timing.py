"""Timing, with baselines given their best thread count."""

import time
import tracemalloc
import warnings

from threadpoolctl import threadpool_limits


def seconds(work, budget=1.0, most=7):
    """Return the shortest of a few runs. A run shorter than `budget` counts as a warm-up."""
    times = []
    with warnings.catch_warnings(action="ignore"):
        while len(times) < most and (
            sum(times) < budget or (len(times) < 2 and times[0] < 5 * budget)
        ):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
    return min(times)


def best_of_threads(work, budget=0.5):
    """Time a baseline with one thread and with two, and return the faster."""
    times = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            times.append(seconds(work, budget))
    return min(times)


def per_replicate(one, budget=0.15):
    """Time a baseline's single replicate, from a loop of several."""
    count = max(3, min(100, int(budget / seconds(one, 0.05, 2))))
    return best_of_threads(lambda: [one() for _ in range(count)], 2 * budget) / count


def peak_megabytes(work):
    """Return the most memory that Python and NumPy held at once during `work`."""
    tracemalloc.start()
    with warnings.catch_warnings(action="ignore"):
        work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def show(duration):
    return f"{duration:.3g} s" if duration >= 1 else f"{1000 * duration:.3g} ms"
