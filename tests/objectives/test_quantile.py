"""The simplex method reaches the optimum that scikit-learn's linear programme does."""

import numpy as np
import pytest
from helpers import compare, drawn_rows, regress
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def loss(model, coef, X, y, weights):
    fitted = coef[0] + X @ coef[1:]
    check = mean_pinball_loss(y, fitted, sample_weight=weights, alpha=model.quantile)
    return check + model.alpha * np.abs(coef[1:]).sum()


@pytest.mark.parametrize("scheme", ["pairs", "cluster", "block", "bayesian", "subsample"])
@pytest.mark.parametrize("alpha", [0, 0.02])
def test_batches_equal_refits(rng, scheme, alpha):
    X = rng.normal(size=(300, 3)) * [1, 30, 0.2] + 5
    y = X[:, 0] + rng.standard_t(2, 300)
    model = QuantileRegressor(quantile=0.3, alpha=alpha)
    compare(model, X, y, rng.uniform(0.5, 2, 300), scheme)
    compare(make_pipeline(StandardScaler(), model), X, y, scheme=scheme)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize("alpha", [0, 0.05])
def test_replicates_equal_plain_fits(rng, alpha, layout):
    X = np.float32(rng.normal(size=(700, 4))).astype(float)
    y = X[:, 0] + rng.lognormal(size=700)
    model = QuantileRegressor(quantile=0.8, alpha=alpha)
    fitted = regress(model, n_resamples=12).fit(layout(X), y)
    assert fitted.solver_ == "batched"
    plain = [clone(model).fit(X[rows], y[rows]).coef_ for rows in drawn_rows(700, 12)]
    assert_allclose(fitted.coef_replicates_, plain, atol=1e-8)
    assert ((fitted.coef_replicates_ == 0) == (np.abs(plain) < 1e-12)).all()


@pytest.mark.parametrize("seed", range(40))
def test_awkward_designs_reach_the_optimum(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([40, 120, 500]), rng.choice([1, 3, 6])
    X = [rng.normal(size=(n, p)), rng.integers(0, 2, (n, p)), rng.lognormal(0, 2, (n, p))][seed % 3]
    noise = [rng.normal(size=n), rng.poisson(1, n), rng.standard_cauchy(n), rng.random(n) < 0.1]
    y = X[:, 0] * (seed % 5) + noise[seed % 4] + rng.choice([0, 1000])
    weights = rng.integers(1, 4, n) if seed % 7 < 2 else np.ones(n)
    model = QuantileRegressor(
        quantile=rng.choice([0.05, 0.5, 0.5, 0.75]),
        alpha=rng.choice([0, 0, 0.01]),
        fit_intercept=seed % 11 > 0,
    )
    fitted = regress(model, n_resamples=12).fit(X, y, sample_weight=weights)
    assert fitted.solver_ == "batched"
    found = np.c_[fitted.intercept_replicates_, fitted.coef_replicates_]
    estimate = np.r_[fitted.intercept_, fitted.coef_]
    for coef, rows in zip([estimate, *found], [np.arange(n), *drawn_rows(n, 12)], strict=True):
        data = X[rows], y[rows], weights[rows]
        plain = clone(model).fit(*data)
        best = loss(model, np.r_[plain.intercept_, plain.coef_], *data)
        assert loss(model, coef, *data) == pytest.approx(best, rel=1e-8)
    refitted = fitted.set_params(solver="refit").fit(X, y, sample_weight=weights)
    assert_allclose(refitted.coef_replicates_, found[:, 1:], atol=1e-7)


def test_a_resample_without_a_level_has_no_coefficient_for_it(rng):
    X = np.c_[rng.normal(size=80), np.arange(80) < 4]
    fitted = regress(QuantileRegressor(alpha=0), n_resamples=199)
    with pytest.warns(match="x1"):
        batched = fitted.fit(X, rng.normal(size=80)).coef_replicates_
    assert np.isnan(batched).any(axis=0).tolist() == [False, True]


@pytest.mark.parametrize("outlier", [0, 1e9])
def test_a_strong_signal_or_an_outlier_does_not_blur_the_fit(rng, outlier):
    X = rng.normal(size=(300, 2))
    noise = np.r_[5.0, rng.normal(size=299)]
    plain = regress(QuantileRegressor(alpha=0)).fit(X, noise)
    noise[0] += outlier
    strong = regress(QuantileRegressor(alpha=0)).fit(X, noise + X @ [1e7, 0])
    assert_allclose(strong.coef_replicates_ - [1e7, 0], plain.coef_replicates_, atol=1e-6)
