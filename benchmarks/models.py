"""Speed of ``fit`` plus ``conf_int``, beside the loop that users write."""

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    HuberRegressor,
    Lasso,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import resample
from statsmodels.datasets import fair, randhie

from benchmarks.report import print_table
from benchmarks.timing import peak_megabytes, per_replicate, seconds, show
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
        ratio = f"{loop / time:.0f}x" if loop / time >= 10 else f"{loop / time:.1f}x"
        return f"{ratio if loop / time >= target else f'**{ratio}**'} ({target}), {show(time)}"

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


def survey():
    """Return Fair's affairs data with two categorical columns, and a preprocessor for it."""
    frame = fair.load_pandas().data.astype({"occupation": str, "occupation_husb": str})
    X, y = frame.drop(columns="affairs"), (frame.affairs > 0).to_numpy()
    encoder = OneHotEncoder(drop="first", sparse_output=False)
    return (
        X,
        y,
        make_column_transformer(
            (encoder, ["occupation", "occupation_husb"]), remainder=StandardScaler()
        ),
    )


def real_data():
    diabetes, visits = (
        load_diabetes(return_X_y=True, as_frame=True, scaled=False),
        randhie.load_pandas(),
    )
    X, y, columns = survey()
    rng = np.random.default_rng(0)
    wide = (
        sparse.random_array((50_000, 200), density=0.02, format="csr", rng=rng),
        rng.normal(size=50_000),
    )
    scaled = make_pipeline(StandardScaler(), LogisticRegression())
    workloads = [
        ("Diabetes, least squares, pairs", LinearRegression(), diabetes, {}),
        ("Diabetes, least squares, wild", LinearRegression(), diabetes, {"scheme": "wild"}),
        ("Diabetes, scaler and lasso", make_pipeline(StandardScaler(), Lasso()), diabetes, {}),
        ("Breast cancer, scaler and logistic", scaled, load_breast_cancer(return_X_y=True), {}),
        ("Wine, scaler and multinomial", scaled, load_wine(return_X_y=True), {}),
        ("RAND HIE, Poisson", PoissonRegressor(alpha=0), (visits.exog, visits.endog), {}),
        (
            "Affairs, one-hot, scaler and logistic",
            make_pipeline(columns, LogisticRegression()),
            (X, y),
            {},
        ),
        ("Sparse 50,000 x 200, ridge", Ridge(), wide, {"n_resamples": 199}),
    ]

    def rows():
        for name, model, data, settings in workloads:
            time = ours(model, *data, **settings)
            loop = settings.get("n_resamples", B) * refit_loop(model, *data)
            yield [name, show(time), f"{loop / time:.1f}x"]

    print_table("Real and sparse data", ["Workload", "Time", "Over the refit loop"], rows())


def generic():
    X, y = load_diabetes(return_X_y=True)
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    workloads = [
        ("Decision tree", DecisionTreeRegressor(), X, B),
        ("Huber regression", HuberRegressor(), X, 399),
        (
            "Imputer, scaler and ridge",
            make_pipeline(SimpleImputer(), StandardScaler(), Ridge()),
            gappy,
            B,
        ),
        ("Forest of 20 trees", RandomForestRegressor(20), X, 199),
    ]

    def rows():
        wrap(DecisionTreeRegressor(), n_resamples=99).fit(X, y)  # starts the worker processes
        for name, model, features, count in workloads:
            loop = count * refit_loop(model, features, y)
            settings = {"keep_estimators": False, "n_resamples": count}
            yield [
                name,
                count,
                *(f"{loop / ours(model, features, y, n_jobs=n, **settings):.2f}x" for n in (1, 2)),
            ]

    header = ["Model, on the diabetes data", "Replicates", "One core (1)", "Two cores (1.8)"]
    print_table("Refitting: speed over the hand-written loop (target)", header, rows())


def growth():
    def row(model, scheme, n, count):
        X, y = simulate(n, 10, model)
        wrapper = wrap(model, scheme=scheme, n_resamples=count)
        time = seconds(lambda: wrapper.fit(X, y).conf_int(), 0.2, most=1)
        peak = peak_megabytes(lambda: wrapper.fit(X, y))
        memory, per_cell = f"{peak:.0f} ({3 * X.nbytes / 1e6 + 300:.0f})", 1e9 * time / n / count
        return [
            f"{type(model).__name__}, {scheme}",
            f"{n:,}",
            count,
            show(time),
            f"{per_cell:.1f}",
            memory,
        ]

    def rows():
        for model, scheme in [
            (LinearRegression(), "pairs"),
            (LinearRegression(), "wild"),
            (LogisticRegression(), "pairs"),
        ]:
            for n, count in [(10_000, B), (100_000, B), (100_000, 2 * B + 1), (1_000_000, 499)]:
                yield row(model, scheme, n, count)

    header = [
        "Model, 10 columns",
        "Rows",
        "Replicates",
        "Time",
        "ns a row and replicate",
        "Peak MB (limit)",
    ]
    print_table("Growth", header, rows())


def limits():
    """Compare with the random numbers and the one matrix product that a path cannot avoid."""
    n, p, b, rng = 100_000, 10, 64, np.random.default_rng(0)
    weights = rng.normal(size=(b, n))

    def product(width):
        rows = rng.normal(size=(n, width))
        return per_replicate(lambda: weights @ rows) / b

    indices = per_replicate(lambda: rng.integers(n, size=n)) / 2
    floors = {
        "pairs": indices + product(78),
        "wild": product(11),
        "residual": indices + product(11),
    }
    rows = [
        [
            scheme,
            show(B * floor),
            f"{ours(LinearRegression(), *simulate(n, p), scheme=scheme) / (B * floor):.1f}x",
        ]
        for scheme, floor in floors.items()
    ]
    print_table(
        "Least squares, 100,000 x 10",
        ["Scheme", "Draws and product alone", "Our time over that"],
        rows,
    )
