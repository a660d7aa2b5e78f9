"""Wide and sparse designs get a method of their own, which gives what refitting gives."""

import numpy as np
import pytest
from helpers import ROW_SCHEMES, SCHEMES, classify, compare, drawn_rows, logistic, regress
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse, special
from sklearn.base import clone, is_classifier
from sklearn.linear_model import (
    BayesianRidge,
    ElasticNet,
    GammaRegressor,
    Lasso,
    LinearRegression,
    PoissonRegressor,
    Ridge,
    RidgeCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skboot._linalg.active_set import fit_elastic_net
from skboot._linalg.hessian_free import HessianFree
from skboot._linalg.matrices import constant_columns
from skboot._objectives.elastic_net import LassoSolver, WideLassoSolver

pytestmark = [
    pytest.mark.filterwarnings("ignore:Setting penalty=None"),
    pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning"),
]


@pytest.fixture
def calls(monkeypatch):
    """List the classes of the methods that ran."""
    seen = []

    def watch(owner, name):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: seen.append(owner) or method(*args))

    watch(HessianFree, "__call__")
    watch(LassoSolver, "_solve")
    watch(WideLassoSolver, "_solve")
    return seen


@pytest.fixture
def hessian_free(monkeypatch, calls):
    """Treat every design as wide."""
    monkeypatch.setattr("skboot._objectives.glm._MOST_FOR_HESSIANS", 0)
    monkeypatch.setattr("skboot._objectives.squared_error._MOST_FOR_GRAMS", 0)
    yield
    assert HessianFree in calls


def simulate(rng, n, p, model, density=1.0):
    X = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) * (rng.random((n, p)) < density)
    y = rng.gamma(4, np.exp(X[:, :3] @ [0.4, -0.3, 0.2]) / 4)
    return X, y > 1 if is_classifier(model) else y


@pytest.mark.parametrize("scheme", [*ROW_SCHEMES, "parametric"])
@pytest.mark.parametrize(
    "model",
    [logistic(), logistic(2), PoissonRegressor(alpha=0), GammaRegressor(fit_intercept=False)],
)
def test_every_scheme(rng, hessian_free, scheme, model):
    X, y = simulate(rng, 120, 3, model)
    compare(model, X, y, rng.uniform(0.5, 2, 120), scheme, 25 * (scheme == "subsample"))


@pytest.mark.parametrize("model", [logistic(), logistic(1, class_weight="balanced")])
def test_softmax(rng, hessian_free, model):
    X, y = simulate(rng, 150, 3, Ridge())
    compare(model, X, np.digitize(y, [0.7, 1.2]))


@pytest.mark.parametrize("model", [LinearRegression(), PoissonRegressor(alpha=0), logistic()])
def test_lost_rank_and_separation_are_refitted(rng, hessian_free, model):
    X, y = simulate(rng, 100, 3, model)
    level = np.r_[0, 0, 1, 1, 1, 2 + rng.integers(2, size=95)]  # the reference level is rare
    y[:5] = [0, 1, 0, 1, 1]
    X = np.c_[X, np.eye(4)[level][:, 1:], 1.7e9 + 1e7 * rng.normal(size=100)]
    assert compare(model, X, y, most_refits=50, studentize=False).result_.n_failed > 0


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("model", [Ridge(), logistic(1), PoissonRegressor()])
def test_more_columns_than_rows(rng, calls, model, scaled):
    X, y = simulate(rng, 40, 110, model)
    compare(make_pipeline(StandardScaler(), model) if scaled else model, X, y, studentize=False)
    assert HessianFree in calls


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("model", [Ridge(300), Lasso(0.25), ElasticNet(0.5, fit_intercept=False)])
def test_wide_squared_error_under_every_scheme(rng, calls, model, scheme):
    compare(model, *simulate(rng, 40, 110, model), rng.uniform(0.5, 2, 40), scheme)
    assert set(calls) == {HessianFree if isinstance(model, Ridge) else WideLassoSolver}


@pytest.mark.parametrize(
    ("model", "shape", "method"),
    [
        (LinearRegression(), (800, 100), HessianFree),
        (Ridge(), (300, 400), HessianFree),
        (logistic(1), (1000, 70), HessianFree),
        (PoissonRegressor(alpha=0), (2000, 40), HessianFree),
        (Lasso(0.004), (1000, 70), LassoSolver),
        (ElasticNet(0.02), (200, 400), WideLassoSolver),
    ],
)
def test_sparse_designs_equal_a_tight_loop(rng, calls, model, shape, method):
    X, y = simulate(rng, *shape, model, density=0.06)
    X[:, 0] = 2020 + rng.normal(size=len(X))  # a filled column, far from zero
    wrapper = (classify if is_classifier(model) else regress)(
        model, n_resamples=4, studentize=False
    )
    fitted = clone(wrapper).fit(sparse.csc_matrix(X), y)
    assert set(calls) == {method}
    assert_allclose(fitted.coef_replicates_, wrapper.fit(X, y).coef_replicates_, atol=1e-8)

    tight = clone(model).set_params(tol=1e-13)
    if isinstance(model, ElasticNet):
        tight.set_params(max_iter=10**5)
    elif not isinstance(model, LinearRegression | Ridge):
        tight.set_params(solver="newton-cholesky")
    X[:, 0] -= 2020
    expected = [tight.fit(X[rows], y[rows]).coef_.ravel() for rows in drawn_rows(len(X), 4)]
    assert_allclose(fitted.coef_replicates_.reshape(4, -1), expected, atol=1e-6)


@given(seed=st.integers(0, 999), alpha=st.sampled_from([0.3, 0.03, 0.003]), p=st.integers(45, 120))
def test_the_wide_lasso_meets_its_optimality_conditions(seed, alpha, p):
    X, y = simulate(np.random.default_rng(seed), 50, p, Lasso())
    fitted = regress(Lasso(alpha), n_resamples=3, keep_estimators=False).fit(X, y)
    fits = zip(
        fitted.coef_replicates_, fitted.intercept_replicates_, drawn_rows(50, 3), strict=True
    )
    for coef, intercept, rows in fits:
        pull = (y[rows] - X[rows] @ coef - intercept) @ X[rows] / 50
        assert_allclose(pull[coef != 0], alpha * np.sign(coef[coef != 0]), rtol=1e-6)
        assert np.abs(pull).max() <= alpha * (1 + 1e-6)


@pytest.mark.parametrize("shape", [(100, 6), (200, 60), (60, 70)])
def test_the_lasso_takes_the_first_of_tied_columns(rng, shape):
    X, y = simulate(rng, *shape, Lasso())
    X[:, 0] = X[:, 0] > 0
    fitted = compare(Lasso(0.03), np.c_[X, 1 - X[:, 0]], y + X[:, 0])
    expected = compare(Lasso(0.03), X, y + X[:, 0])
    assert_allclose(fitted.coef_replicates_[:, :-1], expected.coef_replicates_, atol=1e-9)
    assert not fitted.coef_replicates_[:, -1].any()


@given(seed=st.integers(0, 999), n_levels=st.sampled_from([4, 6, 50]))
def test_a_lasso_on_all_dummies_reaches_the_least_loss(seed, n_levels):
    rng = np.random.default_rng(seed)
    X = np.eye(n_levels)[rng.permutation(500) % n_levels]
    y = X @ rng.normal(size=n_levels) + rng.normal(size=500)

    def loss(model):
        return np.mean((y - model.predict(X)) ** 2) / 2 + 0.003 * np.abs(model.coef_).sum()

    fitted, tight = compare(Lasso(0.003), X, y).estimator_, Lasso(0.003, tol=1e-12, max_iter=10**5)
    assert loss(fitted) == pytest.approx(loss(tight.fit(X, y)), rel=1e-10)


def test_a_lasso_on_unscaled_smooth_curves(rng):
    X, y = simulate(rng, 80, 400, Lasso())
    fitted = compare(Lasso(0.1), X.cumsum(axis=1).cumsum(axis=1), y)
    assert np.count_nonzero(fitted.coef_replicates_, axis=1).max() < 60


def test_sparse_columns_that_are_nearly_collinear_keep_their_digits(rng):
    X, _ = simulate(rng, 2000, 40, Ridge(), density=0.03)
    year = rng.integers(2000, 2020, 2000)
    X[:, :2], coef = np.c_[year, year**2], rng.normal(size=40)
    fitted = regress(n_resamples=9).fit(sparse.csr_array(X), X @ coef)
    assert_allclose(fitted.coef_replicates_, np.tile(coef, (9, 1)), atol=1e-5)


@given(seed=st.integers(0, 999), fit_intercept=st.booleans())
def test_constant_columns_in_either_format(seed, fit_intercept):
    rng = np.random.default_rng(seed)
    X = 1.0 * (rng.random((40, 30)) < rng.choice([0, 0.02, 0.98, 1], 30))
    expected = (np.ptp(X, axis=0) == 0) & (fit_intercept | (X[0] == 0))
    assert_array_equal(constant_columns(X, fit_intercept), expected)
    assert_array_equal(constant_columns(sparse.csr_array(X), fit_intercept), expected)


def scaled_gradient(model, X, y, coef, intercept):
    """Return the objective's gradient by standardised coefficient, per row."""
    eta = X @ coef.T + intercept
    if isinstance(model, Ridge):
        errors, penalty = eta - y, model.alpha
    elif isinstance(model, PoissonRegressor):
        errors, penalty = np.exp(eta) - y, model.alpha * len(y)
    elif eta.shape[1] == 1:
        errors, penalty = special.expit(eta) - y[:, None], 1
    else:
        errors, penalty = special.softmax(eta, axis=1) - np.eye(eta.shape[1])[y], 1
    gradient = (errors.T @ (X - X.mean(axis=0)) + penalty * coef) / np.maximum(X.std(axis=0), 0.1)
    return np.abs(np.append(gradient, errors.sum(axis=0))).max() / len(y)


@pytest.mark.parametrize("solver", ["auto", "refit"])
@pytest.mark.parametrize(("n", "p", "density"), [(400, 320, 1), (60, 320, 1), (1500, 2100, 0.005)])
@pytest.mark.parametrize("kind", ["ridge", "poisson", "binary", "softmax"])
def test_a_timestamp_among_many_columns(rng, kind, n, p, density, solver):
    model = {"ridge": Ridge(), "poisson": PoissonRegressor(alpha=0.01)}.get(kind, logistic(1))
    X, y = simulate(rng, n, p, Ridge(), density)
    y = {"binary": 1 * (y > 1), "softmax": np.digitize(y, [0.7, 1.2])}.get(kind, y)
    X[:, 0] = 1.7e9 + 3e7 * rng.random(n)
    wrapper = (classify if is_classifier(model) else regress)(model, n_resamples=2, solver=solver)
    fitted = wrapper.fit(sparse.csr_array(X) if density < 1 else X, y)
    assert scaled_gradient(model, X, y, fitted.coef_, fitted.intercept_) < 1e-7
    rows, coef = drawn_rows(n, 2)[0], np.nan_to_num(fitted.coef_replicates_[0])
    assert scaled_gradient(model, X[rows], y[rows], coef, fitted.intercept_replicates_[0]) < 1e-7


@pytest.mark.parametrize("solver", ["auto", "refit"])
@pytest.mark.parametrize("first", [1.0, 2e3, 3e7])
def test_wide_ridge_with_a_tiny_penalty(rng, solver, first):
    X, y = simulate(rng, 40, 150, Ridge())
    X[:, 0] *= first

    def exact(rows):
        centred = X[rows] - X[rows].mean(axis=0)
        system = np.vstack([centred, 0.01 * np.eye(150)])
        return linalg.qr_multiply(system, np.r_[y[rows] - y[rows].mean(), np.zeros(150)])

    expected = [linalg.solve_triangular(*exact(rows)[::-1]) for rows in drawn_rows(40, 3)]
    fitted = regress(Ridge(1e-4), n_resamples=3, solver=solver).fit(X, y)
    assert_allclose(fitted.coef_replicates_, expected, atol=1e-6)


@pytest.mark.parametrize("solver", ["batched", "refit"])
def test_a_square_sparse_ridge_that_takes_many_steps(rng, solver):
    X, y = simulate(rng, 2100, 2100, Ridge(), density=0.005)
    X *= 20
    fitted = regress(Ridge(), n_resamples=2, solver=solver).fit(sparse.csr_array(X), y)
    rows, first = drawn_rows(2100, 2)[0], fitted.coef_replicates_[0]
    seen = X[rows].any(axis=0)
    assert_allclose(fitted.coef_, Ridge().fit(X, y).coef_, atol=1e-7)
    assert_allclose(first[seen], Ridge().fit(X[rows], y[rows]).coef_[seen], atol=1e-7)


@pytest.mark.parametrize("solver", ["batched", "refit"])
@pytest.mark.parametrize(("n", "p"), [(100, 8), (300, 100), (60, 400)])
@pytest.mark.parametrize("model", [Ridge(), PoissonRegressor(), logistic(1), ElasticNet(0.1)])
def test_a_penalised_constant_column_is_exactly_zero(rng, model, n, p, solver):
    X, y = simulate(rng, n, p, model)
    X[:, 3:6] = [0, 0.1, 1.7e9]
    fitted = (classify if is_classifier(model) else regress)(model, solver=solver).fit(X, y)
    assert not fitted.coef_[..., 3:6].any()
    assert not fitted.coef_replicates_[..., 3:6].any()
    assert_array_equal(fitted.p_values()[..., 3:6], 1)


@pytest.mark.parametrize("scheme", ["wild", "residual", "parametric"])
def test_a_constant_column_is_zero_under_new_responses_too(rng, scheme):
    X, y = simulate(rng, 100, 8, Ridge())
    X[:, 3:6] = [0, 0.1, 1.7e9]
    fitted = regress(Ridge(), scheme=scheme, solver="batched").fit(X, y)
    assert not fitted.coef_replicates_[:, 3:6].any()
    assert not fitted.selection_frequency_[3:6].any()


@pytest.mark.parametrize("model", [RidgeCV(), BayesianRidge()])
def test_rounding_in_a_constant_column_is_no_finding(rng, model):
    X, y = simulate(rng, 90, 8, model)
    X[:, 3:6] = [0, 0.1, 2019]
    fitted = regress(model, scheme="wild").fit(X, y)
    assert_array_equal(fitted.p_values()[3:6], 1)
    assert fitted.coef_se_[[0, 1, 2, 6, 7]].all()


def test_a_faint_penalty_on_columns_of_any_size_reaches_its_optimum(rng):
    X, y = simulate(rng, 40, 120, logistic(1))
    X *= 10 ** rng.uniform(-3, 4, 120)
    fitted = classify(logistic(1), n_resamples=2).fit(X, y, np.full(40, 100.0))
    errors = 100 * (special.expit(X @ fitted.coef_[0] + fitted.intercept_) - y)
    assert_allclose(errors @ X, -fitted.coef_[0], atol=1e-4 * np.abs(fitted.coef_).max())


def test_a_lasso_that_selects_a_column_for_every_row(rng):
    X, y, l1 = rng.normal(size=(300, 900)), rng.normal(size=(300, 1)), np.full(900, 1e-4)
    coef = fit_elastic_net(X, y, np.ones(300), False, l1, 0 * l1, np.zeros((1, 900)))[0, 1:]
    pull, used = (y[:, 0] - X @ coef) @ X / l1, coef != 0
    assert used.sum() == 300
    assert_allclose(pull[used], np.sign(coef[used]), atol=1e-5)
    assert np.abs(pull[~used]).max() <= 1
