"""Marginal effects and partial dependence."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import SCHEMES, classify, drawn_rows, groups_for, logistic, regress
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn import inspection
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor

from skboot.exceptions import NoInferenceError
from skboot.inspection import marginal_effects, partial_dependence

pytestmark = pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")


@pytest.fixture
def people(rng):
    X = pd.DataFrame({"age": rng.integers(18, 80, 300), "dose": rng.uniform(0.1, 3, 300)})
    X = X.assign(smoke=rng.random(300) < 0.4, race=rng.choice(["white", "black", "other"], 300))
    eta = (X.age - 50) / 20 + X.smoke - 0.5 * (X.race == "white") + 0.3 * np.log(X.dose)
    return X.set_axis(rng.permutation(300)), eta.to_numpy()


def encoded(final, *others):
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["race"]), *others, remainder="passthrough"
    )
    return make_pipeline(columns, final)


@pytest.mark.parametrize("family", ["logit", "poisson"])
def test_effects_are_statsmodels(rng, people, family):
    X, eta = people[0].drop(columns="race"), people[1]
    if family == "logit":
        y, wrapper, theirs = rng.random(300) < special.expit(eta), classify(logistic()), sm.Logit
    else:
        y, wrapper, theirs = (
            rng.poisson(np.exp(eta / 2)),
            regress(PoissonRegressor(alpha=0)),
            sm.Poisson,
        )
    result = marginal_effects(wrapper.set_params(n_resamples=999).fit(X, y), X)
    expected = (
        theirs(y, sm.add_constant(X.astype(float)))
        .fit(disp=0, cov_type="HC1")
        .get_margeff(dummy=True)
    )
    assert result.names == ["age", "dose", "smoke"]
    assert_allclose(result.estimate, expected.margeff, rtol=1e-6)
    assert_allclose(result.standard_error, expected.margeff_se, rtol=0.15)
    assert_allclose(
        np.ptp(result.conf_int(), axis=1), np.ptp(expected.conf_int(), axis=1), rtol=0.25
    )


@pytest.mark.parametrize("count", [5, 99])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_linear_models_effects_are_its_coefficients(linear, scheme, count):
    X, y = linear
    model = regress(scheme=scheme, n_resamples=count).fit(X, y, groups=groups_for(scheme, len(y)))
    assert_allclose(marginal_effects(model, X).conf_int(), model.conf_int(), rtol=1e-5)
    curve = partial_dependence(model, X, 1, grid=[0, 1, 3], reference=0)
    assert_allclose(curve.conf_int(), np.outer([0, 1, 3], model.conf_int()[1]), rtol=1e-5)
    at_mean = np.r_[X[:, 0].mean(), 2, X[:, 2].mean()]
    assert_allclose(
        partial_dependence(model, X, 1, grid=[2]).conf_int(),
        model.predict_conf_int([at_mean]),
        rtol=1e-5,
    )


MODELS = {
    "scaled": encoded(logistic(1), (StandardScaler(), ["age"])),
    "interactions": make_pipeline(
        encoded("passthrough")[0], PolynomialFeatures(interaction_only=True), Ridge()
    ),
    "splines": encoded(LinearRegression(), (SplineTransformer(include_bias=False), ["age"])),
    "logarithm": encoded(PoissonRegressor(), (FunctionTransformer(np.log), ["dose"])),
    "tree": encoded(DecisionTreeRegressor(max_depth=3)),
}


def fitted(rng, people, name):
    X, eta = people
    if name == "scaled":
        model = classify(MODELS[name], n_resamples=9).fit(X, rng.random(300) < special.expit(eta))
        return model, lambda X: model.predict_replicates(X)[..., 1].mean(axis=1)
    model = regress(MODELS[name], n_resamples=9).fit(X, rng.poisson(np.exp(eta / 2)))
    return model, lambda X: model.predict_replicates(X).mean(axis=1)


@pytest.mark.parametrize("name", MODELS)
def test_replicates_are_those_of_the_predictions(rng, people, name):
    X = people[0]
    model, mean = fitted(rng, people, name)
    result = marginal_effects(model, X)
    assert result.names == ["age", "dose", "smoke", "race[other]", "race[white]"]
    white, black = (mean(X.assign(race=level)) for level in ("white", "black"))
    assert_allclose(result.replicates[:, 4], white - black, atol=1e-12)
    ratios = marginal_effects(model, X, ["smoke", "age"], scale="ratio")
    assert_allclose(
        ratios.replicates[:, 0], mean(X.assign(smoke=True)) / mean(X.assign(smoke=False))
    )
    assert_allclose(ratios.replicates[:, 1], mean(X.assign(age=X.age + 1)) / mean(X))
    assert (ratios.summary().null == 1).all()
    if name == "tree":
        assert "moves in jumps" in str(result.summary())
        assert result.estimate[0] > 0.003
    else:
        slope = (mean(X.assign(dose=X.dose + 1e-6)) - mean(X.assign(dose=X.dose - 1e-6))) / 2e-6
        assert_allclose(result.replicates[:, 1], slope, rtol=1e-3, atol=1e-7)
    assert np.isfinite(result.conf_int(simultaneous=True)).all()


@pytest.mark.parametrize("feature", ["age", "race"])
@pytest.mark.parametrize("name", MODELS)
def test_dependence_is_scikit_learns(rng, people, name, feature):
    X = people[0]
    model, mean = fitted(rng, people, name)
    weights = rng.random(300)
    curve = partial_dependence(model, X, feature, sample_weight=weights)
    expected = inspection.partial_dependence(
        model.estimator_,
        X.astype({"age": float}),
        [feature],
        custom_values={feature: curve.grid},
        method="brute",
        sample_weight=weights,
    )
    assert_allclose(curve.estimate, expected["average"][0])
    plain = pickle.loads(pickle.dumps(partial_dependence(model, X, feature)))
    assert_allclose(plain.replicates[:, 2], mean(X.assign(**{feature: plain.grid[2]})))
    narrow, wide = (plain.conf_int(simultaneous=joint) for joint in (False, True))
    assert (np.diff([wide[:, 0], *narrow.T, wide[:, 1]], axis=0) >= 0).all()


def test_odds_ratios(rng, people):
    X = people[0][["smoke"]]
    model = classify(logistic(), n_resamples=499).fit(X, rng.random(300) < special.expit(people[1]))
    result = marginal_effects(model, X, scale="odds-ratio")
    assert_allclose(result.estimate, np.exp(model.coef_[0]))
    assert_allclose(result.conf_int(), np.exp(model.conf_int()[0]), rtol=1e-3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(
            {"race": "category", "age": "Int64", "smoke": "boolean", "dose": "float32"}
        ),
        lambda X: X.astype({"race": "string", "smoke": int}),
        lambda X: pl.DataFrame({name: X[name].to_numpy() for name in X}),
        lambda X: X.assign(id=[f"p{i}" for i in range(len(X))]),
    ],
)
def test_frames_as_users_hold_them(people, convert):
    X, y = people
    # By position, since scikit-learn 1.7 cannot find the columns of a recent polars by name.
    columns = make_column_transformer((OneHotEncoder(), [3]), (StandardScaler(), [0, 1, 2]))
    model = regress(make_pipeline(columns, Ridge()), n_resamples=9)
    clean = marginal_effects(model.fit(X, y + np.sin(X.age)), X)
    own = marginal_effects(model.fit(convert(X), y + np.sin(X.age.to_numpy())), convert(X))
    assert own.names == clean.names
    assert_allclose(own.replicates, clean.replicates, rtol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_numbers_that_are_encoded_are_levels(rng, container):
    X = np.c_[rng.integers(1, 4, 90), rng.integers(9, size=90)]
    encoder = OneHotEncoder(handle_unknown="ignore")
    densely = FunctionTransformer(lambda X: X.toarray() if sparse.issparse(X) else X)
    model = make_pipeline(
        densely, make_column_transformer((encoder, [0]), remainder="passthrough"), Ridge(1e-9)
    )
    fit = regress(model, n_resamples=5).fit(container(X), X[:, 0] ** 2 + X[:, 1])
    result = marginal_effects(fit, container(X))
    assert result.names == ["x0[2]", "x0[3]", "x1"]
    assert_allclose(result.estimate, [3, 8, 1], rtol=1e-6)


def test_a_lost_level_costs_only_its_own_effect(rng, people):
    X, eta = people
    X = X.assign(race=["rare"] * 2 + list(X.race[2:]))
    y = rng.poisson(np.exp(eta / 2)) + (np.arange(300) < 2)
    result = marginal_effects(
        regress(encoded(PoissonRegressor(alpha=0)), n_resamples=199).fit(X, y), X
    )
    finite = np.isfinite(result.conf_int()).all(axis=1)
    assert list(np.array(result.names)[~finite]) == ["race[rare]"]


def test_a_slope_is_over_the_rows_that_have_a_value(linear):
    X, y = linear
    X = np.where(np.arange(len(X))[:, None] % 4 == [0, 9, 9], np.nan, X)
    model = regress(make_pipeline(SimpleImputer(), LinearRegression())).fit(X, y)
    assert_allclose(marginal_effects(model, X).replicates, model.coef_replicates_, rtol=1e-6)


def test_several_classes_and_outputs(rng, linear):
    X, y = linear
    model = classify().fit(X, np.array(list("abc"))[np.digitize(y, np.quantile(y, [0.3, 0.7]))])
    result = marginal_effects(model, X, 0)
    assert result.names == ["x0 / a", "x0 / b", "x0 / c"]
    assert_allclose(result.replicates.sum(axis=1), 0, atol=1e-8)
    assert partial_dependence(model, X, 0, grid=[0, 1]).conf_int().shape == (3, 2, 2)
    two = regress().fit(X, np.c_[y, y**2])
    assert_allclose(
        marginal_effects(two, X).conf_int(), two.conf_int().swapaxes(0, 1).reshape(-1, 2), rtol=1e-5
    )


def test_a_batched_model_is_not_called_for_each_replicate(binary, monkeypatch):
    model = classify(logistic()).fit(*binary)
    monkeypatch.setattr("skboot._prediction.predictors.LinearFits.__call__", None)
    assert np.isfinite(marginal_effects(model, binary[0]).conf_int()).all()
    assert np.isfinite(partial_dependence(model, binary[0], 0).conf_int()).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X: marginal_effects(m, X, "height"), "no column of X"),
        (lambda m, X: marginal_effects(m, X, scale="odds-ratio"), "class probabilities"),
        (lambda m, X: marginal_effects(m, X, scale="log"), "scale must be"),
        (lambda m, X: marginal_effects(m.estimator_, X), "Wrap the whole pipeline"),
        (lambda m, X: marginal_effects(m, X.iloc[:, :2]), "feature names"),
        (lambda m, X: partial_dependence(m, X, "race", reference="blue"), "no level"),
        (lambda m, X: partial_dependence(m, X, "age", grid=["old"]), "holds numbers"),
        (lambda m, X: partial_dependence(m, X, ["age", "dose"]), "one column"),
    ],
)
def test_bad_requests(people, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(regress(encoded(Ridge()), n_resamples=3).fit(*people), people[0])


def test_the_replicates_have_to_be_kept(linear):
    with pytest.raises(NoInferenceError, match="keep_estimators"):
        marginal_effects(regress(keep_estimators=False).fit(*linear), linear[0])


@pytest.mark.parametrize("solver", ["batched", "refit"])
def test_a_statistic_of_the_replicates_own_data(linear, solver):
    X, y = linear
    model = regress(solver=solver, statistic=lambda m, X, y: [m.predict(X).std(), y.mean()]).fit(
        X, y
    )
    for replicate, r in zip(model.result_.replicates, drawn_rows(len(y)), strict=True):
        assert_allclose(
            replicate, [LinearRegression().fit(X[r], y[r]).predict(X[r]).std(), y[r].mean()]
        )
    assert np.isfinite(model.result_.conf_int()).all()


def test_a_statistic_of_reweighted_data_has_to_take_the_weights(linear):
    with pytest.raises(ValueError, match="take sample_weight"):
        regress(scheme="bayesian", statistic=lambda m, X, y: y.mean()).fit(*linear)
    weighted = regress(
        scheme="bayesian",
        statistic=lambda m, X, y, sample_weight=None: np.average(y, weights=sample_weight),
    )
    assert weighted.fit(*linear).result_.standard_error == pytest.approx(
        linear[1].std() / 60**0.5, rel=0.3
    )


class Staircase(RegressorMixin, BaseEstimator):
    """Jumps at each value that it has seen, as XGBoost does."""

    def fit(self, X, y):
        self.knots_, first = np.unique(X[:, 0], return_index=True)
        self.heights_ = y[first]
        return self

    def predict(self, X):
        return self.heights_[np.maximum(self.knots_.searchsorted(X[:, 0], "right") - 1, 0)]


@pytest.mark.parametrize(
    "model", [Staircase(), VotingRegressor([("tree", DecisionTreeRegressor()), ("line", Ridge())])]
)
def test_jumps_count_toward_a_slope(rng, model):
    X = rng.uniform(size=(200, 1))
    result = marginal_effects(regress(model, n_resamples=5).fit(X, 2 * X[:, 0]), X)
    assert_allclose(result.replicates, 2, rtol=0.06)
