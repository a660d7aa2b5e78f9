"""Each batched solver ran, and gave what refitting gives."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ROW_SCHEMES,
    SCHEMES,
    classify,
    compare,
    drawn_rows,
    groups_for,
    logistic,
    regress,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as pre
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    ElasticNet,
    GammaRegressor,
    Lasso,
    LinearRegression,
    PoissonRegressor,
    Ridge,
    TweedieRegressor,
)
from sklearn.pipeline import make_pipeline

pytestmark = [
    pytest.mark.filterwarnings("ignore:Setting penalty=None"),
    pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning"),
]


@pytest.fixture
def data(rng):
    X = rng.normal(size=(120, 3))
    return X, rng.gamma(4, np.exp(X @ [0.4, -0.2, 0]) / 4), rng.uniform(0.5, 2, 120)


@pytest.mark.parametrize("scheme", [*ROW_SCHEMES, "parametric"])
@pytest.mark.parametrize(
    "model",
    [
        PoissonRegressor(alpha=0),
        PoissonRegressor(alpha=0.1),
        GammaRegressor(alpha=0.1, fit_intercept=False),
    ],
)
def test_log_link(data, scheme, model):
    compare(model, *data, scheme)


@pytest.mark.parametrize("power", [0, 1.4])
def test_tweedie(data, power):
    compare(TweedieRegressor(power=power, alpha=0.1), *data)


@pytest.mark.parametrize("scheme", [*ROW_SCHEMES, "parametric"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("strength", [0, 2])
def test_logistic(data, scheme, n_classes, strength):
    X, y, weights = data
    separable = 25 if scheme == "subsample" else 0
    compare(logistic(strength), X, pd.qcut(y, n_classes).codes, weights, scheme, separable)


@pytest.mark.parametrize("scheme", ["pairs", "cluster"])
@pytest.mark.parametrize("class_weight", ["balanced", {True: 3}])
def test_class_weights(data, scheme, class_weight):
    X, y, weights = data
    compare(logistic(2, class_weight=class_weight), X, y > 1.5, weights, scheme)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    "model", [Lasso(0.05), ElasticNet(0.2, l1_ratio=0.4), Lasso(0.05, fit_intercept=False)]
)
def test_lasso(data, scheme, model):
    X, y, weights = data
    assert 0 < compare(model, X + 1, np.c_[y, -y], weights, scheme).selection_frequency_.mean() < 1


def test_lasso_on_correlated_columns_equals_a_tight_loop():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    fitted, tight = compare(Lasso(1), X, y), Lasso(1, tol=1e-14, max_iter=10**6)
    expected = np.array([tight.fit(X[rows], y[rows]).coef_ for rows in drawn_rows(442, 39)])
    assert_allclose(fitted.coef_replicates_, expected, atol=1e-7)
    assert_array_equal(fitted.coef_replicates_ == 0, expected == 0)


@given(seed=st.integers(0, 999), kind=st.sampled_from(["logistic", "poisson", "lasso", "ridge"]))
def test_awkward_small_samples(seed, kind):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.lognormal(size=30) * 100, np.arange(30) < 4, rng.normal(size=30)]
    y = np.r_[0, 1, 0, 1, rng.integers(2, size=26)]
    model = {
        "logistic": logistic(),
        "poisson": PoissonRegressor(alpha=0),
        "lasso": Lasso(0.01),
        "ridge": Ridge(),
    }[kind]
    wrapper = (classify if kind == "logistic" else regress)(
        model, n_resamples=12, studentize=False, keep_estimators=False
    )
    batched, refit = (clone(wrapper).set_params(solver=s).fit(X, y) for s in ("batched", "refit"))
    assert_allclose(batched.result_.replicates, refit.result_.replicates, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("scheme", ["pairs", "cluster"])
@pytest.mark.parametrize(
    "final", [LinearRegression(), Ridge(20), Lasso(0.03), PoissonRegressor(alpha=0.2), logistic(5)]
)
def test_behind_ordinary_preprocessing(data, rng, scheme, final):
    X, y, _ = data
    frame = pd.DataFrame(
        {"a": 50 * X[:, 0] + 9, "b": X[:, 1], "rare": 1.0 * (np.arange(120) % 60 == 0)}
    )
    frame["level"] = ["x", "x", *rng.choice(["u", "v"], 118)]
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), pre.StandardScaler()), ["a", "rare"]),
        (make_pipeline(pre.PolynomialFeatures(include_bias=False), pre.StandardScaler()), ["b"]),
        (pre.OneHotEncoder(drop="first"), ["level"]),
    )
    pipeline, y = make_pipeline(columns, final), y > 1 if is_classifier(final) else y
    fitted = compare(pipeline, frame, y, scheme=scheme, studentize=False)
    assert fitted.result_.n_failed > 0
    if not isinstance(final, LinearRegression):
        plain = clone(pipeline).set_params(
            columntransformer__onehotencoder__categories=[["u", "v", "x"]]
        )
        rows = drawn_rows(120, 39, scheme=scheme, groups=groups_for(scheme, 120))[0]
        plain[-1].set_params(
            tol=1e-11, **({} if isinstance(final, Ridge | Lasso) else {"solver": "newton-cholesky"})
        )
        plain.fit(frame.iloc[rows], y[rows])
        predict = getattr(plain, "predict_proba", None) or plain.predict
        assert_allclose(fitted.predict_replicates(frame)[0], predict(frame), rtol=1e-6)


@pytest.mark.parametrize("scheme", ["pairs", "cluster", "bayesian"])
@pytest.mark.parametrize("final", [Ridge(20), PoissonRegressor(alpha=0.2)])
def test_a_weighted_scaler_before_a_penalty(data, scheme, final):
    compare(make_pipeline(pre.StandardScaler(), final), *data, scheme)


@pytest.mark.parametrize("scheme", ["pairs", "cluster", "block"])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(1e-3)])
def test_errors_of_replicates_that_lose_several_directions(data, scheme, model):
    X, y, _ = data
    rare = np.isin(np.arange(120), [0, 30, 60, 90, 119])[:, None]
    fitted = compare(model, np.c_[X, rare, rare * X], y, scheme=scheme, studentize=True)
    assert np.isfinite(fitted.conf_int(0.1, method="symmetric")[:3]).all()


def test_a_statistic_on_the_batched_path(data):
    X, y, _ = data
    compare(logistic(1), X, y > 1, statistic=lambda m: m.predict_proba(X[:2])[:, 1])


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (LinearRegression(positive=True), "no batched form"),
        (make_pipeline(PCA(), Ridge()), "PCA learns"),
        (
            make_pipeline(pre.FunctionTransformer(lambda X: X - X.mean(axis=0)), Ridge()),
            "more than one row",
        ),
        (
            make_pipeline(pre.StandardScaler(), pre.PolynomialFeatures(), Ridge()),
            "output of a scaler",
        ),
        (make_pipeline(pre.MinMaxScaler(), Ridge()), "only StandardScaler"),
        (make_pipeline(pre.StandardScaler(), Ridge(fit_intercept=False)), "no intercept"),
    ],
)
def test_anything_else_is_refitted(data, model, reason):
    assert regress(model, n_resamples=2).fit(*data[:2]).solver_ == "refit"
    with pytest.raises(ValueError, match=reason):
        regress(model, solver="batched").fit(*data[:2])
