"""How time and memory grow, and how near the hardware's limit each batched path is."""

import numpy as np
from sklearn.linear_model import (
    Lasso,
    LinearRegression,
    LogisticRegression,
)

from benchmarks.models import B, ours, simulate, wrap
from benchmarks.report import print_table
from benchmarks.timing import peak_megabytes, per_replicate, seconds, show
from skboot import bootstrap


def growth():
    def row(model, scheme, n, count):
        X, y = simulate(n, 10, model)
        wrapper = wrap(model, scheme=scheme, n_resamples=count)
        time = seconds(lambda: wrapper.fit(X, y).conf_int(), 0.2, most=2)
        memory = f"{peak_megabytes(lambda: wrapper.fit(X, y)):.0f} ({3 * X.nbytes / 1e6 + 300:.0f})"
        name = f"{type(model).__name__}, {scheme}"
        return [name, f"{n:,}", count, show(time), f"{1e9 * time / n / count:.1f}", memory]

    fits = [
        (LinearRegression(), "pairs"),
        (LinearRegression(), "wild"),
        (LogisticRegression(), "pairs"),
    ]
    sizes = [(10_000, B), (100_000, B), (100_000, 2 * B + 1), (1_000_000, 499)]
    header = ["Model, 10 columns", "Rows", "Replicates", "Time", "ns a row and replicate"]
    print_table("Growth", [*header, "Peak MB (limit)"], (row(*f, *s) for f in fits for s in sizes))


def limits():
    """Compare with the random numbers, products and exponentials that a path cannot avoid."""
    n, p, b, rng = 100_000, 10, 64, np.random.default_rng(0)
    weights, eta = rng.normal(size=(b, n)), rng.normal(size=n)

    def product(width):
        rows = rng.normal(size=(n, width))
        return per_replicate(lambda: weights @ rows) / b

    def fit(model, scheme="pairs"):
        return ours(model, *simulate(n, p, model), scheme=scheme)

    indices = per_replicate(lambda: rng.integers(n, size=n)) / 2  # on each of two cores
    gradient = 2 * product(11) + per_replicate(lambda: np.exp(eta)) / 2
    mean = seconds(lambda: bootstrap(eta, np.mean, n_jobs=2).conf_int())
    ols, grams = LinearRegression(), indices + product(78)
    paths = [
        ("Mean", "indices", indices, mean),
        ("Least squares, wild", "one product", product(11), fit(ols, "wild")),
        (
            "Least squares, residual",
            "indices, one product",
            indices + product(11),
            fit(ols, "residual"),
        ),
        ("Least squares, pairs", "indices, Gram product", grams, fit(ols)),
        ("Lasso, pairs", "the same", grams, fit(Lasso(0.05))),
        (
            "Logistic, pairs",
            "the same, two gradients",
            grams + 2 * gradient,
            fit(LogisticRegression()),
        ),
    ]
    rows = [
        [name, work, show(B * floor), f"{time / floor / B:.1f}x"]
        for name, work, floor, time in paths
    ]
    print_table(
        "Limits", ["100,000 x 10", "Unavoidable work", "Its time", "Our time over that"], rows
    )
