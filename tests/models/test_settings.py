"""A user's setting is honoured or refused, and only what is known to be fixed is batched."""

import numpy as np
import pandas as pd
import pytest
from helpers import classify, compare, drawn_rows, regress
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    Lasso,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
)
from sklearn.pipeline import Pipeline, make_pipeline, make_union

from skboot.exceptions import BootstrapWarning


@pytest.mark.parametrize(
    "steps",
    [
        [pre.FunctionTransformer(lambda d: d.fillna(d.median()))],
        # Both halves of the data pass, and only a resample that lacks the largest value fails.
        [pre.FunctionTransformer(lambda d: d.fillna(0) / d.max())],
        [pre.StandardScaler(), SimpleImputer(strategy="constant", keep_empty_features=True)],
        [
            pre.FunctionTransformer(lambda d: d.fillna(0)),
            pre.StandardScaler(),
            pre.PolynomialFeatures(3),
            make_column_transformer(("passthrough", [1, 3])),
        ],
    ],
)
def test_steps_that_look_across_rows_equal_a_loop(rng, steps):
    frame = pd.DataFrame({"a": rng.normal(size=60)})
    y = frame.a.to_numpy() + rng.normal(size=60)
    frame.loc[[5, 55], "a"] = 9.0
    frame.loc[[9, 40], "a"] = np.nan
    model = make_pipeline(*steps, LinearRegression())
    expected = [
        clone(model).fit(frame.iloc[rows], y[rows]).predict(frame) for rows in drawn_rows(60, 20)
    ]
    assert_allclose(
        regress(model, n_resamples=20).fit(frame, y).predict_replicates(frame), expected, atol=1e-8
    )


@pytest.mark.parametrize(
    "function", [np.tanh, lambda X: X / (1 + abs(X).sum(axis=1, keepdims=True))]
)
def test_a_function_of_each_row_is_still_batched(linear, function):
    compare(make_pipeline(pre.FunctionTransformer(function), Ridge()), *linear)


def test_an_unknown_parameter_counts_only_if_it_is_set(linear, monkeypatch):
    monkeypatch.setattr(
        "skboot._objectives.squared_error.SquaredError.parameters", {"random_state"}
    )
    assert regress(Ridge()).fit(*linear).solver_ == "batched"
    assert regress(Ridge(2)).fit(*linear).solver_ == "refit"
    with pytest.raises(ValueError, match="MinMaxScaler sets clip"):
        regress(make_pipeline(pre.MinMaxScaler(clip=True), Ridge()), solver="batched").fit(*linear)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cap", [2, np.int32(2)])
def test_a_lowered_max_iter_is_kept(binary, cap):
    model = LogisticRegression(max_iter=cap)
    assert_allclose(classify(model, n_resamples=3).fit(*binary).coef_, model.fit(*binary).coef_)


class StopAtOnce:
    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = setup

    def on_fit_task_end(self, estimator, context):
        return True


@pytest.mark.filterwarnings("ignore")
def test_a_callback_may_stop_the_fit(binary):
    model = LogisticRegression(solver="lbfgs")
    if not hasattr(model, "set_callbacks"):  # before scikit-learn 1.9 there is nothing to override
        assert classify(model).fit(*binary).solver_ == "batched"
        return
    from sklearn.callback import FitCallback

    stop = type("Stop", (StopAtOnce, FitCallback), {})()
    converged = clone(model).fit(*binary).coef_
    fitted = classify(model.set_callbacks(stop), n_resamples=3).fit(*binary)
    assert fitted.solver_ == "refit"
    assert_allclose(fitted.coef_, clone(model).fit(*binary).coef_)
    assert not np.allclose(fitted.coef_, converged, rtol=0.01)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso(0.01)])
@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_single_precision_with_large_offsets(rng, model, convert):
    X = (rng.normal(size=(60, 3)) * [1, 1e-3, 100] + [1e4, 50, 1e6]).astype(np.float32)
    compare(
        make_pipeline(pre.StandardScaler(), model), convert(X), rng.normal(size=60) + X[:, 0] - 1e4
    )


def test_new_labels_on_a_wide_design(rng):
    compare(
        LogisticRegression(),
        rng.normal(size=(90, 30)),
        rng.integers(3, size=90),
        scheme="parametric",
    )


def test_the_parametric_scheme_knows_the_feature_names(binary):
    X = pd.DataFrame(binary[0], columns=["a", "b"])
    for model in (classify(scheme="parametric"), regress(PoissonRegressor(), scheme="parametric")):
        assert model.fit(X, binary[1]).result_.names == ["intercept", "a", "b"]


def test_a_sparse_imputer_and_a_mixed_union(rng, linear):
    X, y = linear
    union = make_pipeline(make_union(pre.StandardScaler(), PCA(1)), Ridge())
    weights = rng.uniform(1, 2, 60)
    with pytest.warns(BootstrapWarning, match="PCA"):
        fitted = regress(union, n_resamples=5).fit(X, y, weights)
    assert_allclose(fitted.predict(X), union.fit(X, y, ridge__sample_weight=weights).predict(X))
    X[0, 0] = np.nan
    dense, held_sparse = (
        regress(make_pipeline(SimpleImputer(), Ridge())).fit(a, y) for a in (X, sparse.csr_array(X))
    )
    assert_allclose(held_sparse.coef_replicates_, dense.coef_replicates_, atol=1e-8)


class EveryOther(BaseEstimator):
    def fit_resample(self, X, y):
        return X[::2], y[::2]


class SamplingPipeline(Pipeline):
    """What skboot sees of imbalanced-learn's pipeline."""

    def fit(self, X, y):
        self.steps[1][1].fit(*self.steps[0][1].fit_resample(X, y))
        return self

    def predict(self, X):
        return self.steps[1][1].predict(X)


def test_a_sampler_leaves_the_columns_alone(linear):
    X, y = linear
    model = SamplingPipeline([("sampler", EveryOther()), ("final", LinearRegression())])
    expected = [LinearRegression().fit(X[rows[::2]], y[rows[::2]]).coef_ for rows in drawn_rows(60)]
    assert_allclose(regress(model).fit(X, y).coef_replicates_, expected)
    with pytest.raises(ValueError, match="EveryOther changes the rows"):
        regress(model, scheme="wild").fit(X, y)


class Booster(RegressorMixin, BaseEstimator):
    def __init__(self, objective=None):
        self.objective = objective

    def fit(self, X, y):
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.parametrize(
    ("objective", "family", "refusal"),
    [
        (None, "gaussian", None),
        ("reg:squarederror", "gaussian", None),
        ("count:poisson", "poisson", "follows the mean"),
        ("reg:gamma", "gamma", "follows the mean"),
        ("tweedie", None, "follows the mean"),
        ("reg:quantileerror", None, "quantile"),
        ("reg:absoluteerror", None, "quantile"),
        ("regression_l1", None, "quantile"),
        ("Quantile:alpha=0.9", None, "quantile"),
        ("survival:cox", None, "has the loss"),
        (np.hypot, None, "has the loss"),
    ],
)
def test_other_libraries_losses(linear, objective, family, refusal):
    X, y = linear[0], abs(linear[1])
    for scheme, suits in [("wild", refusal is None), ("parametric", family is not None)]:
        model = regress(
            Booster(objective), scheme=scheme, n_resamples=3, statistic=lambda m: m.mean_
        )
        if suits:
            assert scheme == "wild" or family in model.fit(X, y).summary(method="t").scheme
        else:
            with pytest.raises(ValueError, match=refusal):
                model.fit(X, y)


@pytest.mark.parametrize("objective", ["rank:ndcg", "lambdarank"])
def test_rankers_are_refused(linear, objective):
    with pytest.raises(ValueError, match="whole queries"):
        regress(Booster(objective)).fit(*linear)


@pytest.mark.parametrize("solver", ["auto", "refit"])
@pytest.mark.parametrize("model", [LinearRegression(), make_pipeline(PCA(), Ridge())])
def test_a_statistic_cannot_change_the_models(linear, model, solver):
    def vandal(model):
        final = model[-1] if isinstance(model, Pipeline) else model
        before = model.predict(linear[0][:1])
        final.coef_ *= 5
        return before

    fitted, plain = (
        regress(model, solver=solver, statistic=f).fit(*linear) for f in (vandal, None)
    )
    assert_allclose(fitted.predict(linear[0]), plain.predict(linear[0]))
    assert_allclose(fitted.predict_replicates(linear[0]), plain.predict_replicates(linear[0]))
    assert_allclose(fitted.result_.replicates, plain.predict_replicates(linear[0][:1]))


def test_a_loss_within_a_wrapper(linear):
    with pytest.raises(ValueError, match="holds a model that estimates a quantile"):
        regress(BaggingRegressor(Booster("quantile")), scheme="wild").fit(*linear)


def test_columns_that_are_chosen_by_value_are_refitted(linear):
    widest = make_column_transformer(("passthrough", lambda X: [int(X.var(axis=0).argmax())]))
    with pytest.raises(ValueError, match="ColumnTransformer learns"):
        regress(make_pipeline(widest, Ridge()), solver="batched").fit(*linear)
