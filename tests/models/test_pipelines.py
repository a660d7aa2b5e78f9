"""Pipelines, searches and target transformers as the wrapped model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import classify, drawn_rows, groups_for, regress
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFE, SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    Lasso,
    LinearRegression,
    LogisticRegression,
    Ridge,
)
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
)
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from skboot.exceptions import BootstrapWarning, NoInferenceError

both_solvers = pytest.mark.parametrize("solver", ["auto", "refit"])


@pytest.fixture
def messy(rng):
    frame = pd.DataFrame(
        {
            "age": np.where(np.arange(100) % 5 == 4, np.nan, rng.normal(40, 10, 100)),
            "city": ["Bern"] * 2 + ["Oslo", "Aden"] * 49,
        },
        index=rng.permutation(100),
    )
    return frame, 0.1 * frame.age.fillna(40) + 2 * (frame.city == "Oslo") + rng.normal(size=100)


def preprocess(**encoder):
    numeric = make_pipeline(SimpleImputer(), pre.StandardScaler())
    return make_column_transformer(
        (numeric, ["age"]),
        (pre.OneHotEncoder(**encoder), ["city"]),
        verbose_feature_names_out=False,
    )


@pytest.mark.parametrize("search", [False, True])
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_rare_level_keeps_its_column(messy, search, output):
    X, y = messy
    model = make_pipeline(preprocess(drop="first", sparse_output=False), LinearRegression())
    model.set_output(transform=output)
    if search:
        model = GridSearchCV(model, {"linearregression__n_jobs": [1]}, cv=KFold(2, shuffle=True))
        X = X.assign(city=X.city.where(np.arange(100) >= 2, "Aden"))
    with (
        pytest.warns(BootstrapWarning, match="'city_Bern' had no value")
        if not search
        else config_context()
    ):
        fitted = regress(model).fit(X, y)
    assert list(fitted.coef_names_) == ["age", *["city_Bern"] * (not search), "city_Oslo"]
    for coef, rows in zip(fitted.coef_replicates_, drawn_rows(100), strict=True):
        age, city = X.age.to_numpy()[rows], X.city.to_numpy()[rows]
        design = np.c_[
            np.where(np.isnan(age), np.nanmean(age), age), city == "Bern", city == "Oslo"
        ]
        expected = LinearRegression().fit(design, y.to_numpy()[rows]).coef_
        expected[0] *= X.age.fillna(X.age.mean()).std(ddof=0)
        expected[1] = expected[1] if "Bern" in city else np.nan
        assert_allclose(coef, expected[[0, 2]] if search else expected)
    assert np.isfinite(fitted.predict_replicates(X[2:])).all()
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).conf_int(), fitted.conf_int())


@both_solvers
def test_infrequent_levels_keep_their_grouping(rng, solver):
    X = pd.DataFrame({"level": np.repeat(list("abcd"), [50, 21, 19, 10])})
    y, encoder = rng.normal(size=100), pre.OneHotEncoder(min_frequency=20, drop="first")
    fitted = regress(make_pipeline(encoder, LinearRegression()), solver=solver).fit(X, y)
    expected = regress().fit(encoder.fit_transform(X), y)
    assert_allclose(fitted.coef_replicates_, expected.coef_replicates_, atol=1e-10)


def test_a_rare_missing_indicator_is_aligned(linear):
    X, y = linear
    X[:2, 0] = X[10:30, 1] = np.nan
    with pytest.warns(BootstrapWarning, match="'missingindicator_x0' had no value"):
        fitted = regress(make_pipeline(SimpleImputer(add_indicator=True), Ridge())).fit(X, y)
    lost = np.array([rows.min() >= 2 for rows in drawn_rows(60)])
    assert_array_equal(np.isnan(fitted.coef_replicates_), np.outer(lost, [0, 0, 0, 1, 0]))


@both_solvers
@pytest.mark.parametrize("scheme", ["pairs", "wild", "bayesian"])
@pytest.mark.parametrize(
    "scaler", [pre.StandardScaler(), pre.MinMaxScaler(), pre.RobustScaler(), pre.MaxAbsScaler()]
)
def test_a_scaler_changes_no_inference(linear, solver, scheme, scaler):
    X, y = linear[0] * [1, 50, 0.1] + 9, linear[1]
    fitted = regress(make_pipeline(scaler, LinearRegression()), scheme=scheme, solver=solver).fit(
        X, y
    )
    expected = regress(scheme=scheme).fit(clone(scaler).fit_transform(X), y)
    assert_allclose(fitted.result_.replicates, expected.result_.replicates, atol=1e-9)
    assert_allclose(fitted.result_.conf_int(), expected.result_.conf_int(), atol=1e-7)


@both_solvers
@pytest.mark.parametrize("routing", [False, True])
def test_the_scaler_is_refitted_and_weighted(linear, solver, routing):
    (X, y), w = linear, 1 + np.arange(60) % 3
    pipeline = make_pipeline(pre.StandardScaler(), Ridge(30))
    with config_context(enable_metadata_routing=routing):
        fitted = regress(pipeline, solver=solver).fit(X, y, sample_weight=w)
    for i, rows in enumerate(drawn_rows(60)[:5]):
        rows = np.repeat(rows, w[rows])
        pipeline.fit(X[rows], y[rows])
        per_unit = fitted.coef_replicates_[i] / fitted.estimator_[0].scale_
        assert_allclose(per_unit, pipeline[1].coef_ / pipeline[0].scale_)
        assert_allclose(fitted.predict_replicates(X)[i], pipeline.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(SelectKBest(f_regression, k=3), LinearRegression()),
        RFE(LinearRegression(), n_features_to_select=3),
    ],
)
def test_selected_features_are_aligned_by_name(rng, model):
    X = pd.DataFrame(rng.normal(size=(80, 6)), columns=list("abcdef"))
    y = 3 * X.f + rng.normal(size=80)
    fitted = regress(model).fit(X, y)
    for coef, rows in zip(fitted.coef_replicates_, drawn_rows(80), strict=True):
        own = clone(model).fit(X.iloc[rows], y.iloc[rows])
        selector, final = (own, own.estimator_) if isinstance(own, RFE) else own
        expected = dict(zip(selector.get_feature_names_out(), final.coef_, strict=True))
        assert_allclose(coef, [expected.get(name, 0) for name in fitted.coef_names_])
    assert fitted.selection_frequency_[-1] == 1 > fitted.selection_frequency_[0]


@pytest.mark.parametrize(
    "step",
    [PCA(2), pre.SplineTransformer(knots="quantile"), pre.QuantileTransformer(n_quantiles=9)],
)
def test_a_learned_basis_has_predictions_but_no_coefficient_inference(linear, step):
    X, y = linear
    fitted = regress(make_pipeline(step, Ridge())).fit(X, y)
    assert np.isfinite(fitted.predict_conf_int(X)).all()
    with pytest.raises(ValueError, match=f"{type(step).__name__}.*FrozenEstimator"):
        fitted.conf_int()
    assert not hasattr(fitted, "coef_se_")


@both_solvers
def test_a_frozen_step_gives_coefficient_inference(linear, solver):
    X, y = linear
    pca = PCA(2).fit(X)
    fitted = regress(make_pipeline(FrozenEstimator(pca), LinearRegression()), solver=solver).fit(
        X, y
    )
    assert_allclose(fitted.conf_int(), regress().fit(pca.transform(X), y).conf_int())


@both_solvers
@pytest.mark.parametrize("scheme", ["pairs", "cluster", "wild"])
def test_a_scaler_before_polynomials_counts_as_fixed(linear, solver, scheme):
    X, y = linear
    X = np.c_[50 * X + 9, np.arange(60) % 29 == 0]  # the dummy is lost in some resamples
    front = make_pipeline(pre.StandardScaler(), pre.PolynomialFeatures(include_bias=False))
    weights, groups = np.r_[1, 0, np.ones(58)], groups_for(scheme, 60)
    fitted = regress(make_pipeline(front, LinearRegression()), scheme=scheme, solver=solver)
    with pytest.warns(BootstrapWarning):
        fixed = fitted.fit(X, y, weights, groups).estimator_[0].transform(X)
    with pytest.warns(BootstrapWarning):
        expected = regress(scheme=scheme).fit(fixed, y, weights, groups)
    assert np.isfinite(expected.coef_se_).sum() == 6  # the products without the dummy
    assert_allclose(fitted.result_.replicates, expected.result_.replicates, atol=1e-7)
    assert_allclose(fitted.conf_int(0.2), expected.conf_int(0.2), atol=1e-6)


def test_penalised_polynomials_are_reported_in_the_full_fits_columns(linear):
    X, y = linear
    model = make_pipeline(pre.StandardScaler(), pre.PolynomialFeatures(), Ridge(5))
    fitted = regress(model, n_resamples=9).fit(X, y)
    columns = fitted.estimator_[:-1].transform(X)
    expected = [model.fit(X[rows], y[rows]).predict(X) for rows in drawn_rows(60, 9)]
    assert_allclose(
        fitted.coef_replicates_ @ columns.T + fitted.intercept_replicates_[:, None], expected
    )


@pytest.mark.parametrize(("degree", "final"), [((2, 2), LinearRegression()), (2, Lasso(0.1))])
def test_polynomials_that_depend_on_the_scaler_are_refused(linear, degree, final):
    model = make_pipeline(
        pre.StandardScaler(), pre.PolynomialFeatures(degree, include_bias=False), final
    )
    with pytest.raises(ValueError, match=r"PolynomialFeatures.*FrozenEstimator"):
        regress(model, n_resamples=9).fit(*linear).conf_int()


def test_terms_beside_a_learned_basis_stay_right(linear):
    columns = make_column_transformer((PCA(1), [1, 2]), remainder="passthrough")
    with pytest.warns(BootstrapWarning, match="'pca__pca0' cannot be compared"):
        fitted = regress(make_pipeline(columns, LinearRegression())).fit(*linear)
    assert_array_equal(np.isnan(fitted.coef_se_), [True, False])


@both_solvers
def test_steps_that_learn_nothing(linear, solver):
    X, y = linear
    front = make_union(
        pre.FunctionTransformer(lambda X: np.tanh(X)), pre.PolynomialFeatures(include_bias=False)
    )
    fitted = regress(
        make_pipeline(front, pre.StandardScaler(), LinearRegression()), solver=solver
    ).fit(X, y)
    expected = regress().fit(pre.scale(front.fit_transform(X)), y)
    assert_allclose(fitted.coef_replicates_, expected.coef_replicates_, atol=1e-8)


@pytest.mark.parametrize("scheme", ["pairs", "wild", "residual", "parametric"])
@pytest.mark.parametrize(
    ("params", "transform"),
    [
        ({"func": np.log, "inverse_func": np.exp}, np.log),
        ({"transformer": pre.StandardScaler()}, pre.scale),
    ],
)
def test_transformed_targets(linear, scheme, params, transform):
    X, y = linear[0], np.exp(linear[1] / 3)
    fitted = regress(TransformedTargetRegressor(**params), scheme=scheme).fit(X, y)
    expected = regress(scheme=scheme).fit(X, transform(y))
    assert_allclose(fitted.result_.conf_int(), expected.result_.conf_int(), atol=1e-8)
    inverse = fitted.estimator_.transformer_.inverse_transform
    assert_allclose(fitted.predict_replicates(X[:1]), inverse(expected.predict_replicates(X[:1])))


def test_a_search_may_swap_its_final_step(binary):
    grid = {
        "logisticregression": [LogisticRegression(), LogisticRegression(fit_intercept=True, tol=1)]
    }
    search = GridSearchCV(make_pipeline(pre.StandardScaler(), LogisticRegression()), grid, cv=2)
    fitted, expected = (classify(m, n_resamples=9).fit(*binary) for m in (search, search.estimator))
    assert_allclose(fitted.coef_replicates_, expected.coef_replicates_, atol=1e-7)


@pytest.mark.parametrize("scheme", ["wild", "residual"])
@pytest.mark.parametrize("model", [KNeighborsRegressor(1), RandomForestRegressor(10)])
def test_flexible_models_use_cross_fitted_residuals(rng, scheme, model):
    X, grid = rng.uniform(size=(100, 1)), np.linspace(0.1, 0.9, 20)[:, None]
    samples = np.sin(4 * X[:, 0]) + rng.normal(size=(30, 100))
    truth = np.std([clone(model).fit(X, y).predict(grid) for y in samples], axis=0).mean()
    fitted = regress(model, scheme=scheme, n_resamples=30).fit(X, samples[0])
    assert 0.8 < fitted.predict(grid, return_std=True)[1].mean() / truth < 1.6
    assert_allclose(fitted.predict_replicates(grid).mean(axis=0), fitted.predict(grid))


def test_a_step_that_writes_to_its_input(linear):
    def add_one(X):
        X += 1
        return X

    X, y = linear
    before = X.copy()
    pipeline = make_pipeline(
        pre.FunctionTransformer(add_one), pre.StandardScaler(copy=False), KNeighborsRegressor()
    )
    fitted = regress(pipeline, scheme="wild", n_resamples=9).fit(X, y)
    predictions = fitted.predict_replicates(X)
    assert_array_equal(X, before)
    expected = regress(pipeline[1:], scheme="wild", n_resamples=9).fit(X, y)
    assert_allclose(predictions, expected.predict_replicates(X))


def test_bayesian_weights_multiply_those_of_a_step(linear):
    (X, y), w = linear, np.arange(1.0, 61)
    fitted = regress(make_pipeline(Ridge()), scheme="bayesian").fit(X, y, ridge__sample_weight=w)
    assert_allclose(
        fitted.coef_replicates_, regress(Ridge(), scheme="bayesian").fit(X, y, w).coef_replicates_
    )
    with config_context(enable_metadata_routing=True):
        deaf = make_pipeline(pre.StandardScaler(), Ridge().set_fit_request(sample_weight=False))
        with pytest.raises(ValueError, match="Ridge would ignore the weights"):
            regress(deaf, scheme="bayesian").fit(X, y)


def test_a_function_whose_columns_depend_on_the_rows_is_refused(messy):
    dummies = pre.FunctionTransformer(lambda X: pd.get_dummies(X[["city"]], drop_first=True))
    fitted = regress(make_pipeline(dummies, LinearRegression())).fit(*messy)
    with pytest.raises(ValueError, match="FunctionTransformer puts out"):
        fitted.conf_int()


def test_out_of_bag_scores_do_not_leak(rng):
    model = regress(
        RandomForestRegressor(60, oob_score=True), n_resamples=5, statistic=lambda m: m.oob_score_
    )
    assert (model.fit(rng.normal(size=(80, 3)), rng.normal(size=80)).result_.replicates < 0.1).all()


def test_nested_least_squares_is_exact(rng):
    X = np.c_[rng.uniform(0, 3e7, 50), rng.integers(2, size=50)]
    model = regress(
        MultiOutputRegressor(LinearRegression()), statistic=lambda m: m.estimators_[0].coef_[1]
    )
    assert_allclose(model.fit(X, 2 * X[:, [1, 1]]).result_.replicates, 2)


def test_kept_models_with_lambdas_come_back_from_workers(linear):
    pipeline = make_pipeline(pre.FunctionTransformer(lambda X: 2 * X), KNeighborsRegressor())
    serial, parallel = (regress(pipeline, n_resamples=9, n_jobs=n).fit(*linear) for n in (1, 2))
    assert_array_equal(*(model.predict_replicates(linear[0]) for model in (serial, parallel)))


def test_text_keeps_its_vocabulary(rng):
    y = np.arange(60) % 2
    texts = [
        ("good film" if label == (i % 7 > 0) else "bad film") + " rare" * (i < 2)
        for i, label in enumerate(y)
    ]
    pipeline = make_pipeline(CountVectorizer(), pre.Normalizer(), LogisticRegression())
    with pytest.warns(BootstrapWarning, match="'rare' had no value"):
        fitted = classify(pipeline).fit(texts, y)
    assert list(fitted.coef_names_) == ["bad", "film", "good", "rare"]
    assert fitted.conf_int()[0, 0, 1] < 0 < fitted.conf_int()[0, 2, 0]


class ByAppearance(TransformerMixin, BaseEstimator):
    """Another library's encoder, whose columns come in the order in which it meets the levels."""

    def __init__(self, by_mean=False):
        self.by_mean = by_mean

    def fit(self, X, y=None):
        self.levels_ = list(dict.fromkeys(X[:, 0]))
        self.mean_ = X[:, 1].mean()
        return self

    def transform(self, X):
        return np.c_[X[:, :1] == self.levels_, X[:, 1] - self.by_mean * self.mean_]


@pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")
def test_another_librarys_encoder_is_matched_by_its_values(rng):
    X = np.c_[np.r_[0, 1, 2, 3, 3, rng.integers(3, size=75)], rng.normal(size=80)]
    y = X.sum(axis=1) + rng.normal(size=80)
    own = regress(make_pipeline(ByAppearance(), StandardScaler(), Ridge())).fit(X, y)
    plain = regress(make_pipeline(StandardScaler(), Ridge())).fit(
        ByAppearance().fit_transform(X), y
    )
    assert_allclose(own.coef_replicates_, plain.coef_replicates_, atol=1e-9)
    assert "'x3' had no value" in str(own.summary(terms=["x3"]))
    assert "had no value" not in str(own.summary(terms=["x4"]))
    with pytest.raises(NoInferenceError, match="ByAppearance.*FrozenEstimator"):
        regress(make_pipeline(ByAppearance(True), Ridge())).fit(X, y).conf_int()
    frozen = FrozenEstimator(ByAppearance(True).fit(X))
    assert np.isfinite(regress(make_pipeline(frozen, Ridge())).fit(X, y).conf_int()[4]).all()
