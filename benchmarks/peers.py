"""Speed beside other bootstrap libraries, each at its best settings. Absent ones are skipped."""

import shutil
import subprocess
from functools import partial
from importlib.util import find_spec
from itertools import chain

import numpy as np
from scipy import stats
from sklearn.linear_model import LinearRegression, QuantileRegressor

from benchmarks import panels, statistics
from benchmarks.models import B, numpy_loop, ours, simulate, wrap
from benchmarks.report import marked, print_table
from benchmarks.timing import best_of_threads, seconds, show
from skboot import bootstrap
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


def mapie(X, y):
    from mapie.regression import JackknifeAfterBootstrapRegressor

    def work(n_jobs):
        peer = JackknifeAfterBootstrapRegressor(
            LinearRegression(), 0.95, resampling=200, n_jobs=n_jobs
        )
        peer.fit_conformalize(X, y).predict_interval(X)

    return min(seconds(partial(work, n_jobs)) for n_jobs in (1, 2))


def regressions():
    """Yield a name, the target, our time, and each peer's timer."""
    ols, (X, y) = LinearRegression(), simulate(2_000, 10)
    call = "boot(y, function(d, i) .lm.fit(X[i, ], y[i])$coef, 1999, parallel='multicore', ncpus=2)"
    timers = {
        "NumPy loop": lambda: B * numpy_loop(X, y),
        "R boot": partial(in_r, "boot", r_data(2000, 10), call),
    }
    yield "Pairs least squares, 2,000 x 10", 2, ours(ols, X, y), timers

    time = seconds(lambda: wrap(ols, n_resamples=200).fit(X, y).predict_interval(X))
    yield "Prediction intervals, 2,000 x 10, B = 200", 2, time, {"mapie": partial(mapie, X, y)}

    call = "vcovBS(fit, R=1999, type='wild', qrjoint=TRUE)"
    timers = {"R sandwich": partial(in_r, "sandwich", r_data(10_000, 20), call)}
    time = ours(ols, *simulate(10_000, 20), scheme="wild")
    yield "Wild least squares, 10,000 x 20", 20, time, timers

    model = wrap(QuantileRegressor(alpha=0), n_resamples=199)
    for n in (2_000, 20_000):
        X, y = simulate(n, 10)
        time = seconds(lambda X=X, y=y: model.fit(X, y).conf_int())
        call = "boot.rq(X, y, 0.5, R=199, bsmethod='pxy', coef=rq.fit(X, y, method='fn')$coef)"
        timers = {"R quantreg": partial(in_r, "quantreg", r_data(n, 10), call)}
        yield f"Median regression, {n:,} x 10, B = 199", 3, time, timers

    (X, y), groups = simulate(10_000, 10), np.arange(10_000) % 50
    model = wrap(ols, scheme="wild-cluster", n_resamples=9999)
    time = seconds(lambda: (model.fit(X, y, groups=groups).conf_int(), model.p_values()))
    timers = {"wildboottest": partial(wildboottest, X, y, groups)}
    yield "Wild cluster, 10,000 x 10, 50 groups, B = 9,999", 100, time, timers


def series():
    """Yield the same for a mean, beside the libraries that users know, and for blocks."""

    def plain(scheme):
        call = partial(bootstrap, SERIES, np.mean, scheme=scheme, n_resamples=9999, **SETTINGS)
        return seconds(lambda: call().conf_int())

    timers = {
        "tsbootstrap": tsbootstrap,
        "arch": partial(arch, np.mean),
        "scipy": partial(scipy, np.mean),
    }
    yield "Mean, n = 10,000, B = 9,999, beside others", 1, plain("pairs"), timers
    timers = {"tsbootstrap": partial(tsbootstrap, 20), "arch": partial(arch, np.mean, 20)}
    yield "The same in moving blocks of 20", 2, plain(Block(20, "moving")), timers


def installed(peer):
    if peer.startswith("R "):
        return shutil.which("Rscript") is not None
    return " " in peer or find_spec(peer) is not None


def peers():
    def rows():
        for name, target, time, timers in chain(
            statistics.plain(), series(), statistics.scores(), regressions(), panels.one_fit()
        ):
            times = {
                peer: t for peer, timer in timers.items() if installed(peer) and (t := timer())
            }
            others = ", ".join(f"{peer} {show(t)}" for peer, t in times.items()) or "none installed"
            ratio = min(times.values(), default=np.nan) / time
            yield [name, show(time), others, f"{marked(ratio, target)} ({target})"]

    print_table("Peers", ["Workload", "skboot", "Peers", "Over the fastest (target)"], rows())
