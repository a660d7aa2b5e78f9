"""Plain statistics beside foostrap, which is compiled, and takes shortcuts of its own."""

from functools import partial

import numpy as np

from benchmarks.timing import seconds
from skboot import bootstrap, functionals

RNG = np.random.default_rng(0)


def foostrap(samples, statistic, count):
    """Time its percentile interval, which is its fastest, on one thread or two."""
    from foostrap import foostrap as run

    settings = {"statistic": statistic, "boot_samples": count, "ci_method": "percentile"}
    calls = [partial(run, *samples, parallel=parallel, **settings) for parallel in (False, True)]
    for call in calls:
        call()  # compiles
    return min(map(seconds, calls))


def ours(samples, statistic, count):
    settings = {"paired": False, "n_resamples": count, "n_jobs": 2, "random_state": 0}
    return seconds(lambda: bootstrap(samples, statistic, **settings).conf_int(), most=15)


def workloads():
    """Yield a name, the target, our time, and each peer's timer."""

    def row(name, target, samples, statistic, theirs, count):
        timers = {"foostrap": partial(foostrap, samples, theirs, count)}
        return name, target, ours(samples, statistic, count), timers

    def spending(n, share):
        return RNG.exponential(size=n) * (RNG.random(n) < share)

    for n, count in [(10_000, 9999), (130_000, 1999)]:
        x = RNG.normal(size=(n, 2)).cumsum(axis=1)
        size = f"n = {n:,}, B = {count:,}"
        yield row(f"Mean, {size}", 2, (x[:, 0].copy(),), np.mean, "mean", count)
        yield row(f"Correlation, {size}", 1, (x,), functionals.correlation, "pearson", count)
    yield row(
        "Mean with 95% zeros, n = 200,000", 2, (spending(200_000, 0.05),), np.mean, "mean", 1999
    )
    arms = spending(70_000, 0.2), spending(90_000, 0.2)
    yield row(
        "Two means with 80% zeros, n = 160,000", 2, arms, functionals.mean_difference, "mean", 1999
    )
    bits = (1.0 * (RNG.random(5_000_000) < 0.1),)
    yield row("Mean of 0s and 1s, n = 5,000,000", 1 / 3, bits, np.mean, "mean", 1999)
    x = RNG.lognormal(size=200_000)
    name, _, time, timers = row("Median, n = 200,000", 1, (x,), np.median, "quantile", 1999)
    yield (
        name,
        1,
        time,
        timers | {"3 sorts and 5 ms": lambda: 3 * seconds(partial(np.sort, x)) + 0.005},
    )
