"""Plain statistics beside foostrap, and metrics beside rapidstats. Both are compiled."""

import os
from functools import partial

import numpy as np
from sklearn import metrics

from benchmarks.timing import seconds
from skboot import bootstrap, bootstrap_curve, bootstrap_metric, functionals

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


def plain():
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
    yield row("Mean of 0s and 1s, n = 5,000,000", 0.33, bits, np.mean, "mean", 1999)
    x = RNG.lognormal(size=200_000)
    name, _, time, timers = row("Median, n = 200,000", 1, (x,), np.median, "quantile", 1999)
    yield (
        name,
        1,
        time,
        timers | {"3 sorts and 5 ms": lambda: 3 * seconds(partial(np.sort, x)) + 0.005},
    )


def rapidstats(metric, truth, said):
    os.environ.setdefault("RUST_MIN_STACK", str(2**28))  # or its threads overflow their stacks
    from rapidstats import Bootstrap

    return seconds(partial(getattr(Bootstrap(iterations=2000, seed=0), metric), truth, said))


def scores():
    """Yield the same for metrics, with 2,000 replicates."""
    y = RNG.random(5000) < 0.5
    score = y + RNG.normal(size=5000)
    settings = {"n_resamples": 2000, "n_jobs": 2, "random_state": 0}

    def time(function, *arguments):
        return seconds(lambda: function(*arguments, **settings).conf_int(), most=20)

    cases = [
        ("Matthews correlation", 5, metrics.matthews_corrcoef, "confusion_matrix", y, score > 0.5),
        ("R²", 2, metrics.r2_score, "r2", score + RNG.normal(size=5000), score),
        ("ROC AUC", 20, metrics.roc_auc_score, "roc_auc", y, score),
    ]
    for name, target, metric, theirs, *data in cases:
        timers = {"rapidstats": partial(rapidstats, theirs, *data)}
        yield f"{name}, n = 5,000", target, (auc := time(bootstrap_metric, metric, *data)), timers
    timers = {"our AUC": lambda: auc}
    precision = time(bootstrap_metric, metrics.average_precision_score, y, score)
    yield "Average precision, n = 5,000", 0.5, precision, timers
    yield "The ROC curve, n = 5,000", 0.5, time(bootstrap_curve, "roc", y, score), timers
