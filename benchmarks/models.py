"""Speed of ``fit`` plus ``conf_int``, beside the loop that users write."""

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone, is_classifier
from sklearn.linear_model import (
    Lasso,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
)
from sklearn.utils import resample

from benchmarks.report import marked, print_table
from benchmarks.timing import per_replicate, seconds, show
from skboot import BootstrapClassifier, BootstrapRegressor

B = 1999
SHAPES = [(200, 5), (2_000, 10), (10_000, 20), (100_000, 10), (5_000, 100)]
LEAST_SQUARES = {
    "Least squares, pairs": (LinearRegression(), "pairs", [70, 50, 30, 25, 20]),
    "Least squares, wild": (LinearRegression(), "wild", [70, 120, 150, 60, 120]),
    "Least squares, residual": (LinearRegression(), "residual", [70, 90, 90, 40, 120]),
}
OTHERS = {
    "Logistic, pairs": (LogisticRegression(), "pairs", [40, 25, 12, 12, 3]),
    "Poisson, pairs": (PoissonRegressor(), "pairs", [40, 25, 12, 12, 3]),
    "Lasso, pairs": (Lasso(0.05), "pairs", [70, 50, 15, 20, 3]),
}


def simulate(n, p, model=None):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    eta = X @ rng.normal(size=p) / np.sqrt(p)
    if isinstance(model, LogisticRegression):
        return X, rng.binomial(1, special.expit(eta))
    if isinstance(model, PoissonRegressor):
        return X, rng.poisson(np.exp(eta / 2))
    return X, eta + rng.normal(size=n)


def wrap(model, **settings):
    kind = BootstrapClassifier if is_classifier(model) else BootstrapRegressor
    return kind(model, **{"n_jobs": 2, "random_state": 0} | settings)


def ours(model, X, y, **settings):
    return seconds(lambda: wrap(model, **settings).fit(X, y).conf_int())


def refit_loop(model, X, y):
    rng = np.random.default_rng(0)

    def one():
        if isinstance(X, pd.DataFrame):
            return clone(model).fit(*resample(X, y))
        rows = rng.integers(len(y), size=len(y))
        clone(model).fit(X[rows], y[rows])

    return per_replicate(one)


def numpy_loop(X, y):
    rng, X = np.random.default_rng(0), np.c_[np.ones(len(y)), X]

    def one():
        rows = rng.integers(len(y), size=len(y))
        drawn = X.take(rows, axis=0)
        np.linalg.solve(drawn.T @ drawn, y[rows] @ drawn)

    return per_replicate(one)


def table(title, workloads, with_numpy=False):
    def cell(model, scheme, shape, target):
        X, y = simulate(*shape, model)
        time, loop = ours(model, X, y, scheme=scheme), B * refit_loop(model, X, y)
        return f"{marked(loop / time, target)} ({target}), {show(time)}"

    def rows():
        for name, (model, scheme, targets) in workloads.items():
            yield [name, *(cell(model, scheme, s, t) for s, t in zip(SHAPES, targets, strict=True))]
        if with_numpy:
            data = [simulate(*shape) for shape in SHAPES]
            yield ["The refit loop", *(show(B * refit_loop(LinearRegression(), *d)) for d in data)]
            yield ["A bare NumPy loop, pairs", *(show(B * numpy_loop(*d)) for d in data)]

    print_table(
        f"{title}: speed over the refit loop (target; misses in bold)",
        ["Rows x columns", *(f"{n:,} x {p}" for n, p in SHAPES)],
        rows(),
    )


def least_squares():
    table("Least squares", LEAST_SQUARES, with_numpy=True)


def other_linear():
    table("Other linear models", OTHERS)
