"""Classifiers and generalised linear models."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import classify, drawn_rows, logistic, regress
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import (
    GammaRegressor,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
    RidgeClassifier,
    TweedieRegressor,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skboot.exceptions import BootstrapWarning, SeparationError

pytestmark = pytest.mark.filterwarnings("ignore:Setting penalty=None")
both_solvers = pytest.mark.parametrize("solver", ["auto", "refit"])


def tight(model):
    return clone(model).set_params(solver="newton-cholesky", tol=1e-11, max_iter=500)


@both_solvers
@pytest.mark.parametrize(
    ("wrap", "model", "load"),
    [
        (classify, LogisticRegression(), load_breast_cancer),
        (classify, LogisticRegression(class_weight="balanced"), load_breast_cancer),
        (classify, LogisticRegression(fit_intercept=False), load_iris),
        (classify, LogisticRegression(class_weight={0: 3}), load_iris),
        *(
            (regress, model, lambda **k: load_diabetes(scaled=False, **k))
            for model in [PoissonRegressor(), GammaRegressor(alpha=0), TweedieRegressor(power=1.5)]
        ),
    ],
)
def test_the_optimum_is_reported_on_unscaled_data(solver, wrap, model, load):
    X, y = load(return_X_y=True)
    w = 1 + np.arange(len(y)) % 3
    fitted = wrap(model, n_resamples=5, solver=solver).fit(X, y, w)
    assert_allclose(fitted.estimator_.coef_, tight(model).fit(X, y, w).coef_, rtol=1e-5, atol=1e-8)
    assert fitted.estimator_.get_params()["tol"] == model.tol
    for i, rows in enumerate(drawn_rows(len(y), 5)):
        expected = tight(model).fit(X[rows], y[rows], w[rows])
        assert_allclose(fitted.coef_replicates_[i], expected.coef_, rtol=1e-5, atol=1e-8)
        predict = getattr(expected, "predict_proba", expected.predict)
        assert_allclose(fitted.predict_replicates(X)[i], predict(X), rtol=1e-6, atol=1e-8)


@both_solvers
def test_logistic_errors_are_the_hc3_sandwich(binary, solver):
    X, y = binary
    errors = classify(logistic(), solver=solver).fit(X, y).result_._evidence.replicate_se
    for own, rows in zip(errors[:5], drawn_rows(150), strict=False):
        design = sm.add_constant(X[rows])
        fit = sm.GLM(y[rows], design, sm.families.Binomial()).fit(tol=1e-12)
        scores = design * (fit.resid_response / (1 - fit.get_hat_matrix_diag()))[:, None]
        assert_allclose(own, np.linalg.norm(scores @ fit.cov_params(), axis=0), rtol=1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [False, True],
        [-1.0, 4.0],
        pd.array([2, 9], "Int64"),
        pd.Categorical(["a", "b"]),
    ],
)
@pytest.mark.parametrize("scheme", ["pairs", "parametric"])
def test_any_label_type(binary, labels, scheme):
    X, y = binary
    fitted = classify(scheme=scheme).fit(X, pd.Series(labels).take(y))
    assert_array_equal(fitted.classes_, np.asarray(labels))
    assert_allclose(fitted.conf_int(), classify(scheme=scheme).fit(X, y).conf_int())
    assert fitted.conf_int().shape == (1, 2, 2)


@both_solvers
def test_separated_replicates_count_as_infinite(rng, solver):
    X = np.c_[rng.normal(size=80), np.arange(80) < 10]
    y = np.r_[0, np.ones(9), rng.integers(2, size=70)].astype(int)
    with pytest.warns(BootstrapWarning, match="'x1' diverged"):
        fitted = classify(logistic(), n_resamples=199, solver=solver).fit(X, y)
    separated = np.array([rows.min() > 0 for rows in drawn_rows(80, 199)])
    assert_array_equal(fitted.coef_replicates_[:, 0, 1] == np.inf, separated)
    assert np.isfinite(fitted.result_.replicates[:, :2]).all()
    assert fitted.coef_se_[0, 1] == fitted.conf_int()[0, 1, 1] == np.inf
    assert np.isfinite(fitted.conf_int(method="percentile")[0, 1, 0])
    assert_allclose(fitted.predict_replicates(X[:1])[separated, 0, 1], 1)


def test_separation_of_the_full_data_is_an_error(binary):
    X, y = binary
    with pytest.raises(SeparationError, match="'x0'.*penalty"):
        classify(logistic()).fit(X, X[:, 0] > 0)
    with pytest.raises(SeparationError):
        classify(logistic(max_iter=50)).fit(X, X[:, 0] > 0)
    with pytest.raises(SeparationError, match="estimates of 'x2' are"):
        regress(PoissonRegressor(alpha=0)).fit(np.c_[X, (y == 0) & (X[:, 0] > 0)], y)


@both_solvers
@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("rare", [0, 1, 2])
def test_a_lost_class_is_aligned_by_label(binary, solver, model, rare):
    X, y = binary
    y = np.delete([0, 1, 2], rare)[y]
    y[:2] = rare
    with pytest.warns(BootstrapWarning, match="had no value"):
        fitted = classify(model, solver=solver).fit(X, y)
    lost = np.array([rows.min() >= 2 for rows in drawn_rows(150)])
    assert_array_equal(
        np.isnan(fitted.coef_replicates_[..., 0]), np.outer(lost, np.arange(3) == rare)
    )
    low, high = np.delete(fitted.coef_replicates_[lost, :, 0], rare, axis=1).T
    assert (low < high).all()
    assert fitted.result_.names[3] == "1:intercept"


@pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")
@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier(max_depth=2)])
def test_probabilities_of_a_lost_class_are_missing(binary, model):
    X, y = binary
    proba = classify(model).fit(X, np.r_[-1, -1, y[2:]]).predict_replicates(X)
    lost = np.array([rows.min() >= 2 for rows in drawn_rows(150)])
    assert_array_equal(np.isnan(proba).all(axis=1), np.outer(lost, [1, 0, 0]))
    assert_allclose(np.nansum(proba, axis=2), 1)


def test_one_vs_one_rows_keep_their_sign(binary):
    X, y = binary
    with pytest.warns(BootstrapWarning):
        fitted = classify(SVC(kernel="linear")).fit(X, np.r_[2, 2, y[2:]])
    assert fitted.result_.names[1] == "0 vs 1:x0"
    assert (fitted.coef_replicates_[:, 0, 0] < 0).all()


def test_rows_are_stratified_only_when_asked(rng):
    X, y = rng.normal(size=(200, 1)), np.arange(200) < 60
    free, fixed = (classify(n_resamples=399).fit(X, y, strata=s).intercept_se_ for s in (None, y))
    assert free == pytest.approx(np.sqrt(1 / 60 + 1 / 140), rel=0.15)
    assert fixed < free / 3


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_convergence_warnings_come_once(binary, n_jobs):
    with pytest.warns(ConvergenceWarning, match="in 59 of 59 replicates") as caught:
        classify(LogisticRegression(max_iter=1), n_jobs=n_jobs).fit(*binary)
    assert len(caught) == 1


@pytest.mark.parametrize("family", ["Binomial", "Poisson", "Gamma"])
def test_parametric_errors_match_the_model(rng, family):
    X = rng.normal(size=(400, 2))
    mean = np.exp(X @ [0.5, -0.3])
    model, y, link = {
        "Binomial": (classify(logistic()), rng.random(400) < mean / (1 + mean), "Logit"),
        "Poisson": (regress(PoissonRegressor(alpha=0)), rng.poisson(mean), "Log"),
        "Gamma": (regress(GammaRegressor(alpha=0)), rng.gamma(3, mean / 3), "Log"),
    }[family]
    family = getattr(sm.families, family)(getattr(sm.families.links, link)())
    expected = sm.GLM(y * 1.0, sm.add_constant(X), family).fit().bse
    result = model.set_params(scheme="parametric", n_resamples=799).fit(X, y).result_
    assert_allclose(result.standard_error, expected, rtol=0.1)


@pytest.mark.parametrize("scheme", ["wild", "residual"])
@pytest.mark.parametrize(
    "model",
    [
        classify(),
        regress(PoissonRegressor()),
        regress(QuantileRegressor()),
        regress(GradientBoostingRegressor(loss="quantile", n_estimators=2)),
    ],
)
def test_residual_schemes_need_a_model_of_the_mean(binary, scheme, model):
    with pytest.raises(ValueError, match="does not suit.*Use scheme='pairs'"):
        clone(model).set_params(scheme=scheme).fit(*binary)
