"""Huber's loss, L1 logistic regression, tuned penalties, imputers and many classes."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROW_SCHEMES, SCHEMES, classify, compare, drawn_rows, logistic, regress
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    ElasticNetCV,
    HuberRegressor,
    Lasso,
    LassoCV,
    LinearRegression,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
    RidgeCV,
)
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)

from skboot import bootstrap_validate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skboot.exceptions.BootstrapWarning", "ignore:Skipping features"
)
ALPHAS = np.geomspace(0.01, 300, 9)


def sparse_logistic(strength, ratio=1.0, **params):
    model = logistic(strength, l1_ratio=ratio, solver="saga", **params)
    return (
        model.set_params(penalty="elasticnet")
        if model.get_params().get("penalty") == "l2"
        else model
    )


def scaled(model):
    return make_pipeline(StandardScaler(), model)


@pytest.fixture
def data(rng):
    X = (rng.normal(size=(120, 5)) + rng.normal(size=(120, 1))) * [1, 3, 0.3, 1, 10] + 2
    return X, X[:, 0] - X[:, 1] / 6 + rng.standard_t(3, 120), rng.uniform(0.5, 2, 120)


@pytest.fixture
def gappy(rng, data):
    X, y, weights = data
    return np.where(rng.random(X.shape) < [0.3, 0.1, 0, 0, 0.2], np.nan, X), y, weights


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    "model",
    [
        HuberRegressor(),
        scaled(HuberRegressor(epsilon=2, alpha=3)),
        RidgeCV([0.1, 3, 30]),
        scaled(RidgeCV([0.1, 3, 30], cv=2)),
        scaled(LassoCV(alphas=15)),
        ElasticNetCV(l1_ratio=[0.3, 1], alphas=8, cv=KFold(3, shuffle=True)),
    ],
    ids=str,
)
def test_both_solvers_agree(data, model, scheme):
    X, y, weights = data
    compare(model, X, y, None if scheme in ("block", "wild") else weights, scheme)


@pytest.mark.parametrize(
    "model",
    [
        HuberRegressor(fit_intercept=False, alpha=0),
        RidgeCV(fit_intercept=False),
        RidgeCV(
            [0.1, 30],
            cv=ShuffleSplit(3, train_size=0.5, test_size=0.2),
            scoring="neg_mean_squared_error",
        ),
        LassoCV(fit_intercept=False, alphas=[0.01, 1, 0.1], cv=TimeSeriesSplit(3)),
        LassoCV(),
    ],
    ids=str,
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_other_settings_and_containers(data, model, container):
    compare(model, container(data[0]), data[1])


@pytest.mark.parametrize(
    "model", [HuberRegressor(), RidgeCV(), LassoCV(alphas=10), sparse_logistic(1)], ids=str
)
def test_dummies_with_a_rare_level(rng, data, model):
    X, y, _ = data
    levels = np.r_[[3, 3], rng.integers(3, size=118)]
    X = np.c_[X[:, :2], np.eye(4)[levels], np.ones(120)]
    compare(model, X, y > 2 if hasattr(model, "predict_proba") else y, most_refits=12)


def test_huber_is_at_its_optimum(data):
    X, y, weights = data
    fitted = regress(HuberRegressor(alpha=0.5)).fit(X, y, weights)

    def loss(point, rows):
        errors, scale = np.abs(y[rows] - point[0] - X[rows] @ point[1:-1]), point[-1]
        each = np.where(errors < 1.35 * scale, errors**2 / scale, 2.7 * errors - 1.35**2 * scale)
        return weights[rows] @ (each + scale) + 0.5 * point[1:-1] @ point[1:-1]

    rows = drawn_rows(len(y))[3]
    best = optimize.minimize(loss, np.r_[np.zeros(6), 1], (rows,), jac="3-point", tol=1e-10).x
    assert_allclose(fitted.result_.replicates[3], best[:-1], atol=1e-6)
    plain = HuberRegressor(alpha=0.5, max_iter=1000).fit(X, y, weights)
    assert fitted.estimator_.scale_ == pytest.approx(plain.scale_, rel=1e-3)
    assert (fitted.estimator_.outliers_ == plain.outliers_).all()


def test_huber_whose_scale_falls_to_zero_is_the_median_regression(rng):
    X = rng.normal(size=(14, 6))
    y = X[:, 0] + rng.standard_t(3, 14)
    fitted = compare(HuberRegressor(alpha=0, epsilon=1.1), X, y, most_refits=20)
    assert fitted.estimator_.scale_ < 1e-8
    assert_allclose(fitted.coef_, QuantileRegressor(alpha=0).fit(X, y).coef_, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "name"), [(HuberRegressor(), "scale_"), (RidgeCV(ALPHAS), "alpha_")]
)
def test_a_statistic_sees_what_else_each_replicate_learned(data, model, name):
    fitted = regress(model, statistic=lambda m: getattr(m, name)).fit(*data[:2])
    assert fitted.result_.standard_error > 0


def test_tuning_keeps_the_copies_of_a_row_together(data):
    X, y, _ = data
    fitted = regress(LassoCV(alphas=20)).fit(X, y)
    ridge = regress(RidgeCV(ALPHAS)).fit(X, y)
    for i, rows in enumerate(drawn_rows(len(y))[:4]):
        distinct, copy_of, counts = np.unique(rows, return_inverse=True, return_counts=True)
        splits = [
            [np.flatnonzero(np.isin(copy_of, side)) for side in split]
            for split in KFold().split(distinct)
        ]
        plain = LassoCV(alphas=20, cv=splits, tol=1e-13, max_iter=10**6).fit(X[rows], y[rows])
        assert_allclose(fitted.coef_replicates_[i], plain.coef_, atol=1e-7)
        merged = RidgeCV(ALPHAS).fit(X[distinct], y[distinct], counts)
        assert_allclose(ridge.coef_replicates_[i], merged.coef_, atol=1e-9)


@pytest.mark.parametrize("scheme", [*ROW_SCHEMES, "parametric"])
@pytest.mark.parametrize(
    "model",
    [sparse_logistic(3), scaled(sparse_logistic(2, 0.5)), sparse_logistic(1, fit_intercept=False)],
    ids=str,
)
def test_l1_logistic(data, model, scheme):
    X, y, weights = data
    compare(model, X, y > 2, weights, scheme)


@pytest.mark.parametrize("shape", [(200, 6), (300, 50), (60, 150)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_l1_logistic_equals_tight_fits(rng, shape, container):
    X = rng.normal(size=shape) * (rng.random(shape) < 0.5)
    y = X[:, 0] - X[:, 1] + rng.logistic(size=len(X)) > 0
    model = sparse_logistic(3, class_weight="balanced")
    fitted = compare(model, container(X), y)
    rows = drawn_rows(len(y))[5]
    tight = clone(model).set_params(tol=1e-12, max_iter=10**6).fit(X[rows], y[rows])
    assert_allclose(fitted.coef_replicates_[5], tight.coef_, atol=1e-6)
    assert ((fitted.coef_replicates_[5] == 0) == (tight.coef_ == 0)).all()


@pytest.mark.parametrize("scheme", ["pairs", "bayesian", "subsample", "wild-cluster", "block"])
@pytest.mark.parametrize("strategy", ["mean", "median"])
@pytest.mark.parametrize(
    "steps",
    [[LinearRegression()], [StandardScaler(), Ridge(20)], [StandardScaler(), RidgeCV([1, 30])]],
    ids=str,
)
def test_an_imputer(gappy, steps, strategy, scheme):
    compare(make_pipeline(SimpleImputer(strategy=strategy), *steps), *gappy, scheme)


@pytest.mark.parametrize(
    "steps",
    [
        [MinMaxScaler(), LinearRegression()],
        [Ridge(fit_intercept=False)],
        [StandardScaler(), Lasso(0.1)],
        [StandardScaler(), LassoCV(alphas=10)],
        [PoissonRegressor(alpha=0)],
        [StandardScaler(), logistic(1)],
        [sparse_logistic(2)],
    ],
    ids=str,
)
@pytest.mark.parametrize("add_indicator", [False, True])
def test_an_imputer_equals_plain_pipelines(gappy, steps, add_indicator):
    X, y, _ = gappy
    model = make_pipeline(SimpleImputer(add_indicator=add_indicator), *steps)
    classifies = hasattr(model, "predict_proba")
    y = y > 2 if classifies else np.abs(y)
    fitted = compare(model, X, y)
    if hasattr(steps[-1], "cv"):
        return
    new = np.where(np.eye(5), np.nan, 3.0)  # gaps where the training data have none, too
    rows = drawn_rows(len(y))[7]
    wrapper = classify if classifies else regress
    plain = wrapper(model, n_resamples=2).fit(X[rows], y[rows])
    expected = plain.predict_proba(new) if classifies else plain.predict(new)
    assert_allclose(fitted.predict_replicates(new)[7], expected, rtol=1e-6)


def test_an_imputer_among_other_columns(rng, gappy):
    X, y, _ = gappy
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(d=rng.choice(list("uvw"), len(y)))
    frame.loc[2:, "c"] = np.nan  # some replicates see no value of it
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, list("abc")), (OneHotEncoder(), ["d"]))
    model = make_pipeline(columns, Ridge())
    fitted = compare(model, frame, y, most_refits=30)
    assert np.isfinite(fitted.predict_interval(frame)).all()
    assert np.isfinite(fitted.predict_conf_int(frame)).all()


@pytest.mark.parametrize(
    "steps", [[SimpleImputer(), PolynomialFeatures()], [StandardScaler(), SimpleImputer()]], ids=str
)
def test_what_is_built_from_imputed_values_is_refitted(gappy, steps):
    assert regress(make_pipeline(*steps, Ridge()), n_resamples=3).fit(*gappy).solver_ == "refit"


def test_validation_refits_the_imputer(gappy):
    X, y, _ = gappy
    model = make_pipeline(SimpleImputer(), Ridge())
    scores = bootstrap_validate(model, X, y, n_resamples=5, random_state=0).test_scores
    rows = drawn_rows(len(y))[0]
    assert scores[0] == pytest.approx(clone(model).fit(X[rows], y[rows]).score(X, y))


@pytest.fixture
def classes(rng):
    X = rng.normal(size=(400, 5)) * [1, 5, 1, 1, 0.5]
    return X, (X @ rng.normal(size=(5, 12)) / 6 + rng.gumbel(size=(400, 12))).argmax(axis=1)


@pytest.mark.parametrize("scheme", [*ROW_SCHEMES, "parametric"])
@pytest.mark.parametrize("model", [logistic(1), scaled(logistic(3))], ids=str)
def test_many_classes_with_a_rare_one(classes, model, scheme):
    X, y = classes
    y[:2] = 12
    compare(model, X, y, scheme=scheme)


@pytest.mark.parametrize("strength", [0, 1])
def test_many_classes_equal_tight_fits(classes, strength):
    X, y = classes
    fitted = compare(logistic(strength), X, y, most_refits=2)
    rows = drawn_rows(len(y))[2]
    tight = logistic(strength, solver="newton-cg", tol=1e-12, max_iter=1000).fit(X[rows], y[rows])
    assert_allclose(fitted.coef_replicates_[2], tight.coef_, atol=1e-5)


def test_many_classes_without_a_penalty_show_separation(classes):
    X, y = classes
    rare = np.zeros(len(y))
    rare[[np.flatnonzero(y == k)[j] for k in range(12) for j in range(3)]] = 1
    fitted = compare(logistic(0), np.c_[X, rare], y, most_refits=40)
    assert fitted.result_.n_failed > 5


def test_splines_with_given_knots(data):
    splines = SplineTransformer(knots=[[-4], [2], [8]], degree=2, include_bias=False)
    compare(make_pipeline(splines, LinearRegression()), data[0][:, :1], data[1])
