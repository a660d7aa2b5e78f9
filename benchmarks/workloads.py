"""Speed beside the refit loop: by shape, on other data, and of the models that are refitted."""

from functools import partial

import numpy as np
from scipy import sparse, special
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    ElasticNetCV,
    HuberRegressor,
    Lasso,
    LassoCV,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from statsmodels.datasets import fair, randhie

from benchmarks.models import B, ours, refit_loop, simulate, wrap
from benchmarks.report import marked, print_table
from benchmarks.timing import seconds, show

SHAPES = [(200, 5), (2_000, 10), (10_000, 20), (100_000, 10), (5_000, 100)]


def by_shape():
    """Time each batched model on the shapes for which it has a target, or a None."""
    imputed = partial(make_pipeline, SimpleImputer())
    workloads = {
        "Least squares, pairs": (LinearRegression(), [70, 50, 30, 25, 20]),
        "Least squares, wild": (LinearRegression(), [70, 120, 150, 60, 120]),
        "Least squares, residual": (LinearRegression(), [70, 90, 90, 40, 120]),
        "Logistic": (LogisticRegression(), [40, 25, 12, 12, 3]),
        "Poisson": (PoissonRegressor(), [40, 25, 12, 12, 3]),
        "Lasso": (Lasso(0.05), [70, 50, 15, 20, 3]),
        "L1 logistic": (l1_logistic(5.0), [None, 15, None]),
        "`HuberRegressor`": (HuberRegressor(), [None, 10, None]),
        "`RidgeCV`": (RidgeCV(), [None, 10, None]),
        "`LassoCV`": (LassoCV(), [None, 10, None]),
        "`ElasticNetCV`": (ElasticNetCV(), [None, 10, None]),
        "Mean imputer, least squares": (imputed(LinearRegression()), [None, 10, None]),
        "Mean imputer, scaler, logistic": (
            imputed(StandardScaler(), LogisticRegression()),
            [None, 10, None],
        ),
    }

    def cell(name, model, shape, target):
        X, y = simulate(*shape, model[-1] if "imputer" in name else model)
        if "imputer" in name:
            X[np.random.default_rng(0).random(shape) < 0.05] = np.nan
        scheme = name.split(", ")[1] if name.startswith("Least") else "pairs"
        time = ours(model, X, y, scheme=scheme)
        ratio = marked(B * refit_loop(model, X, y) / time, target or 0)
        return f"{ratio}{f' ({target})' if target else ''}, {show(time)}"

    def rows():
        for name, (model, targets) in workloads.items():
            cells = [cell(name, model, *each) for each in zip(SHAPES, targets, strict=False)]
            yield [name, *cells, *[""] * (len(SHAPES) - len(cells))]

    header = ["Rows x columns", *(f"{n:,} x {p}" for n, p in SHAPES)]
    print_table("Batched models: speed over the refit loop (target)", header, rows())


def other_data():
    def rows():
        for count, workloads in [(B, real_data()), (999, wide()), (20, classes())]:
            for name, model, data, settings in workloads:
                time = ours(model, *data, n_resamples=count, **settings)
                yield [name, count, show(time), marked(count * refit_loop(model, *data) / time, 1)]

    print_table(
        "Real, wide and sparse data", ["Workload", "Replicates", "Time", "Over the loop"], rows()
    )


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def affairs():
    """Return Fair's survey, with two categorical columns."""
    frame = fair.load_pandas().data.astype({"occupation": str, "occupation_husb": str})
    return frame.drop(columns="affairs"), (frame.affairs > 0).to_numpy()


def real_data():
    diabetes = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    visits, logistic = randhie.load_pandas(), scaled(LogisticRegression())
    encoder = (OneHotEncoder(drop="first"), ["occupation", "occupation_husb"])
    mixed = make_pipeline(
        make_column_transformer(encoder, remainder=StandardScaler()), LogisticRegression()
    )
    workloads = [
        ("Diabetes, least squares, pairs", LinearRegression(), diabetes, {}),
        ("Diabetes, least squares, wild", LinearRegression(), diabetes, {"scheme": "wild"}),
        ("Diabetes, scaler and lasso", scaled(Lasso()), diabetes, {}),
        ("Breast cancer, scaler and logistic", logistic, load_breast_cancer(return_X_y=True), {}),
        ("Wine, scaler and multinomial", logistic, load_wine(return_X_y=True), {}),
        ("RAND HIE, Poisson", PoissonRegressor(alpha=0), (visits.exog, visits.endog), {}),
        ("Affairs, one-hot, scaler and logistic", mixed, affairs(), {}),
    ]
    return workloads


def correlated(model, n, p, density):
    """Simulate columns that share a factor, or sparse ones, of which a tenth matter."""
    rng = np.random.default_rng(0)
    if density < 1:
        X = sparse.random_array((n, p), density=density, format="csr", rng=rng)
    else:
        X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    eta = X @ (rng.normal(size=p) * (rng.random(p) < 0.1))
    eta = (eta - eta.mean()) / eta.std()
    return X, rng.binomial(1, special.expit(eta)) if is_classifier(model) else eta + rng.normal(
        size=n
    )


def wide():
    cases = [
        ("Least squares", LinearRegression(), 1500, 500, 1),
        ("Ridge", Ridge(), 150, 2000, 1),
        ("Scaler and ridge", scaled(Ridge()), 150, 2000, 1),
        ("Logistic", LogisticRegression(), 2000, 250, 1),
        ("Scaler and logistic", scaled(LogisticRegression()), 150, 2000, 1),
        ("Lasso", Lasso(0.02), 1000, 250, 1),
        ("Lasso", Lasso(0.1), 100, 500, 1),
        ("Ridge", Ridge(), 50_000, 200, 0.02),
        ("Logistic", LogisticRegression(), 50_000, 200, 0.02),
        ("Lasso", Lasso(0.001), 50_000, 200, 0.02),
        ("Ridge", Ridge(), 5000, 5000, 0.003),
        ("Logistic", LogisticRegression(), 5000, 5000, 0.003),
    ]

    def workloads():
        for name, model, n, p, density in cases:
            label = f"{name}, {n:,} x {p:,}" + f", {density:.1%} filled" * (density < 1)
            yield label, model, correlated(model, n, p, density), {}

    return workloads()


def generic():
    X, y = load_diabetes(return_X_y=True)
    workloads = [
        ("Nearest neighbours", KNeighborsRegressor(), X, y, B),
        ("Naive Bayes", GaussianNB(), X, y > 140, B),
        ("Decision tree", DecisionTreeRegressor(), X, y, B),
        ("Kernel ridge", KernelRidge(kernel="rbf"), X, y, 399),
        ("Support vector regression", SVR(), X, y, 399),
        (
            "Scaler, PCA and logistic",
            make_pipeline(StandardScaler(), PCA(5), LogisticRegression()),
            X,
            y > 140,
            999,
        ),
        ("Forest of 20 trees", RandomForestRegressor(20), X, y, 199),
        ("Histogram boosting, 20 rounds", HistGradientBoostingRegressor(max_iter=20), X, y, 199),
    ]

    def rows():
        wrap(DecisionTreeRegressor(), n_resamples=99).fit(X, y)  # starts the worker processes
        for name, model, *data, count in workloads:
            loop = count * refit_loop(model, *data)
            fits = [wrap(model, n_resamples=count, keep_estimators=False, n_jobs=n) for n in (1, 2)]
            ratios = [loop / seconds(partial(each.fit, *data)) for each in fits]
            yield [name, count, *(marked(r, t, 2) for r, t in zip(ratios, (1, 1.8), strict=True))]

    header = ["Model, on the diabetes data", "Replicates", "One core (1)", "Two cores (1.8)"]
    print_table("Refitting: speed over the hand-written loop (target)", header, rows())


def l1_logistic(strength):
    """Build it in the spelling of the installed scikit-learn, with that version's best solver."""
    if hasattr(LogisticRegression(), "alpha"):
        return LogisticRegression(alpha=strength, l1_ratio=1)
    return LogisticRegression(C=1 / strength, l1_ratio=1, solver="saga")


def many_classes(n, p, n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    scores = X @ rng.normal(size=(p, n_classes)) * np.sqrt(5 / p)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def classes():
    digits = load_digits(return_X_y=True)
    workloads = [
        (f"{k} classes, {n:,} x {p}", LogisticRegression(), many_classes(n, p, k), {})
        for n, p, k in [(2_000, 5, 50), (2_000, 20, 5), (10_000, 20, 20), (5_000, 30, 100)]
    ]
    workloads.append(("Digits, scaled", scaled(LogisticRegression()), digits, {}))
    return workloads
