"""What the timings of models share: data, our call, and the loops that users write."""

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone, is_classifier
from sklearn.linear_model import (
    LogisticRegression,
    PoissonRegressor,
)
from sklearn.utils import resample

from benchmarks.timing import per_replicate, seconds
from skboot import BootstrapClassifier, BootstrapRegressor

B = 1999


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
