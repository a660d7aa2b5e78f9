"""Time and peak memory of every public entry point, on a small and a large input."""

import subprocess
import sys

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score

from benchmarks.models import simulate, wrap
from benchmarks.report import print_table
from benchmarks.timing import peak_megabytes, seconds, show
from skboot import BootstrapSplit, bootstrap, bootstrap_metric, bootstrap_validate, functionals

METHODS = ["t", "normal", "pivotal", "percentile", "bca", "studentized", "symmetric", "restricted"]


def calls(n):
    X, y = simulate(n, 10)
    frame, ols = pd.DataFrame(X).add_prefix("x"), LinearRegression()
    model = wrap(ols, scheme="wild").fit(X, y)
    result, fitted, settings = model.result_, model.predict(X), {"n_jobs": 2, "random_state": 0}
    groups, studentized = np.arange(n) % 30, wrap(ols, scheme="wild", studentize=True).fit(X, y)
    return {
        "fit, array": lambda: wrap(ols).fit(X, y),
        "fit, data frame": lambda: wrap(ols).fit(frame, y),
        "fit, studentized": lambda: wrap(ols, studentize=True).fit(X, y),
        "fit, wild and studentized": lambda: studentized.fit(X, y),
        "fit, cluster": lambda: wrap(ols, scheme="cluster").fit(X, y, groups=groups),
        "fit, block": lambda: wrap(ols, scheme="block").fit(X, y),
        "fit, bayesian": lambda: wrap(ols, scheme="bayesian").fit(X, y),
        "fit, subsample": lambda: wrap(ols, scheme="subsample").fit(X, y),
        **{
            f"conf_int, {method}": lambda method=method: studentized.conf_int(method=method)
            for method in METHODS
        },
        "conf_int, simultaneous": lambda: model.conf_int(simultaneous=True),
        "p_values, stepdown": lambda: model.p_values(adjust="stepdown"),
        "wald_test": lambda: result.wald_test([1, 2, 3]),
        "summary": lambda: str(model.summary()),
        "map": lambda: result.map(np.exp),
        "predict, return_std": lambda: model.predict(X, return_std=True),
        "predict_conf_int": lambda: model.predict_conf_int(X),
        "predict_conf_int, simultaneous": lambda: model.predict_conf_int(X, simultaneous=True),
        "predict_interval": lambda: model.predict_interval(X),
        "bootstrap, mean with BCa": lambda: bootstrap(y, np.mean, **settings).conf_int(
            method="bca"
        ),
        "bootstrap, correlation": lambda: bootstrap(X[:, :2], functionals.correlation, **settings),
        "bootstrap, any callable, one core": lambda: bootstrap(
            y, lambda v: v.mean(), random_state=0
        ),
        "bootstrap_metric, R2": lambda: bootstrap_metric(r2_score, y, fitted, **settings),
        "bootstrap_validate": lambda: bootstrap_validate(ols, X, y, **settings),
        "BootstrapSplit, 200 fits": lambda: cross_val_score(ols, X, y, cv=BootstrapSplit()),
    }


def interfaces():
    sizes = (300, 100_000)
    by_size = [calls(n) for n in sizes]

    def rows():
        for name in by_size[0]:
            times = [show(seconds(each[name], 0.2)) for each in by_size]
            yield [name, *times, f"{peak_megabytes(by_size[-1][name]):.0f}"]
        for module in ("sklearn.linear_model", "skboot"):
            command = [sys.executable, "-c", f"import {module}"]
            yield [
                f"import {module}",
                show(seconds(lambda c=command: subprocess.run(c, check=True), 3)),
                "",
                "",
            ]

    print_table(
        "Entry points, 10 columns", ["Call", *(f"{n:,} rows" for n in sizes), "Peak MB"], rows()
    )
