"""Speed beside other bootstrap libraries, each at its best settings. Absent ones are skipped."""

import shutil
import subprocess
from importlib.util import find_spec

import numpy as np
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from benchmarks.models import B, numpy_loop, ours, simulate, wrap
from benchmarks.report import print_table
from benchmarks.timing import best_of_threads, seconds, show
from skboot import bootstrap, bootstrap_metric
from skboot.schemes import Block

RNG = np.random.default_rng(0)
SERIES = RNG.normal(size=10_000)
SETTINGS = {"n_jobs": 2, "random_state": 0}


def arch(statistic, length=None):
    from arch import bootstrap as ab

    source = ab.MovingBlockBootstrap(length, SERIES) if length else ab.IIDBootstrap(SERIES)
    return best_of_threads(lambda: source.conf_int(statistic, 9999, method="percentile"))


def scipy(statistic):
    settings = {"n_resamples": 9999, "method": "percentile", "batch": 50}
    return best_of_threads(lambda: stats.bootstrap((SERIES,), statistic, **settings))


def tsbootstrap(length=None):
    import tsbootstrap as ts

    method = ts.MovingBlock(block_length=length) if length else ts.IID()

    def work():
        ts.bootstrap_reduce(
            SERIES, method=method, statistic="mean", n_bootstraps=9999, backend="compiled"
        )

    work()  # compiles
    return seconds(work)


def wildboottest(X, y, groups):
    import statsmodels.api as sm
    from wildboottest.wildboottest import wildboottest as test

    model = sm.OLS(y, sm.add_constant(X))
    return seconds(lambda: test(model, B=9999, cluster=groups, show=False), budget=20, most=2)


def in_r(package, setup, call):
    """Time a call in R, on data of the same shape."""
    script = f"library({package}); {setup}; cat(system.time({call})[['elapsed']])"
    done = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=False)
    return float(done.stdout) if done.returncode == 0 else None


def r_data(n, p):
    return f"X <- cbind(1, matrix(rnorm({n * p}), {n})); y <- rnorm({n}); fit <- lm(y ~ X - 1)"


def workloads():
    """Yield a name, the target, our time, and each peer's timer."""
    X, y = simulate(2_000, 10)
    r_boot = (
        "boot(y, function(d, i) .lm.fit(X[i, ], y[i])$coef, 1999, parallel='multicore', ncpus=2)"
    )
    peers = {
        "NumPy loop": lambda: B * numpy_loop(X, y),
        "R boot": lambda: in_r("boot", r_data(2000, 10), r_boot),
    }
    yield "Pairs least squares, 2,000 x 10", 2, ours(LinearRegression(), X, y), peers

    r_wild = "vcovBS(fit, R=1999, type='wild', qrjoint=TRUE)"
    peers = {"R sandwich": lambda: in_r("sandwich", r_data(10_000, 20), r_wild)}
    yield (
        "Wild least squares, 10,000 x 20",
        20,
        ours(LinearRegression(), *simulate(10_000, 20), scheme="wild"),
        peers,
    )

    (X, y), groups = simulate(10_000, 10), np.arange(10_000) % 50
    model = wrap(LinearRegression(), scheme="wild-cluster", n_resamples=9999)
    time = seconds(lambda: (model.fit(X, y, groups=groups).conf_int(), model.p_values()))
    yield (
        "Wild cluster, 10,000 x 10, 50 groups",
        100,
        time,
        {"wildboottest": lambda: wildboottest(X, y, groups)},
    )

    def plain(statistic, scheme="pairs"):
        return seconds(
            lambda: bootstrap(
                SERIES, statistic, scheme=scheme, n_resamples=9999, **SETTINGS
            ).conf_int()
        )

    yield (
        "Mean, n = 10,000",
        2,
        plain(np.mean),
        {"arch": lambda: arch(np.mean), "scipy": lambda: scipy(np.mean)},
    )
    yield "Mean, against compiled code", 1, plain(np.mean), {"tsbootstrap": tsbootstrap}
    yield (
        "Median, n = 10,000",
        5,
        plain(np.median),
        {"arch": lambda: arch(np.median), "scipy": lambda: scipy(np.median)},
    )
    peers = {"tsbootstrap": lambda: tsbootstrap(20), "arch": lambda: arch(np.mean, 20)}
    yield "Mean in moving blocks of 20", 2, plain(np.mean, Block(20, "moving")), peers

    labels = RNG.integers(2, size=5000)
    scores = labels + RNG.normal(size=5000)
    time = seconds(
        lambda: bootstrap_metric(
            roc_auc_score, labels, scores, n_resamples=2000, **SETTINGS
        ).conf_int()
    )
    settings = {"paired": True, "n_resamples": 2000, "method": "percentile"}
    peers = {
        "scipy": lambda: seconds(
            lambda: stats.bootstrap((labels, scores), roc_auc_score, **settings)
        )
    }
    yield "ROC AUC, n = 5,000", 40, time, peers


def installed(peer):
    if peer.startswith("R "):
        return shutil.which("Rscript") is not None
    return " " in peer or find_spec(peer) is not None


def peers():
    def rows():
        for name, target, time, timers in workloads():
            times = {
                peer: t for peer, timer in timers.items() if installed(peer) and (t := timer())
            }
            others = ", ".join(f"{peer} {show(t)}" for peer, t in times.items()) or "none installed"
            ratio = min(times.values(), default=np.nan) / time
            text = f"**{ratio:.1f}x**" if ratio < target else f"{ratio:.1f}x"
            yield [name, show(time), others, f"{text} ({target})"]

    print_table("Peers", ["Workload", "skboot", "Peers", "Over the fastest (target)"], rows())
