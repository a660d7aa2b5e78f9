"""Linear regression: both solvers, every scheme, and awkward data."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import SCHEMES, drawn_rows, groups_for, regress
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    HuberRegressor,
    Lasso,
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeCV,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from skboot.exceptions import BootstrapWarning
from skboot.schemes import Wild

both_solvers = pytest.mark.parametrize("solver", ["batched", "refit"])


@both_solvers
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(5), Ridge(2, fit_intercept=False)])
def test_replicates_equal_a_hand_written_loop(linear, rng, solver, model):
    (X, y), w = linear, rng.uniform(0.5, 2, 60)
    fitted = regress(model, solver=solver).fit(X, y, sample_weight=w)
    assert fitted.solver_ == solver
    for i, rows in enumerate(drawn_rows(60)):
        model.fit(X[rows], y[rows], sample_weight=w[rows])
        assert_allclose(fitted.coef_replicates_[i], model.coef_, atol=1e-10)
        assert_allclose(fitted.intercept_replicates_[i], model.intercept_, atol=1e-10)
        assert_allclose(fitted.predict_replicates(X[:3])[i], model.predict(X[:3]))


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    "model", [LinearRegression(), LinearRegression(fit_intercept=False), Ridge(5)]
)
def test_solvers_agree(linear, rng, scheme, model):
    X, y = linear
    data = X, np.c_[y, rng.normal(size=60)], rng.uniform(0.5, 2, 60), groups_for(scheme, 60)
    batched, refit = (regress(model, scheme=scheme, solver=s).fit(*data) for s in ("auto", "refit"))
    assert batched.solver_ == "batched"
    assert_allclose(batched.result_.replicates, refit.result_.replicates, atol=1e-10)
    assert batched.summary().method == refit.summary().method
    assert_allclose(batched.conf_int(), refit.conf_int(), atol=1e-7)


@given(
    seed=st.integers(0, 999),
    p=st.integers(1, 5),
    scheme=st.sampled_from(["pairs", "wild", "residual"]),
)
def test_units_and_origin_change_no_inference(seed, p, scheme):
    rng = np.random.default_rng(seed)
    X, y, scale = rng.normal(size=(40, p)), rng.normal(size=40), 10.0 ** rng.integers(-8, 9, p)
    plain = regress(scheme=scheme).fit(X, y)
    moved = regress(scheme=scheme).fit((X + 1000) * scale, y + 1e4)
    assert_allclose(moved.conf_int() * scale[:, None], plain.conf_int(), atol=1e-7)


@pytest.mark.parametrize("scheme", ["pairs", "cluster", "wild", "residual"])
@pytest.mark.parametrize(
    "limits",
    [
        {"gram._STORED_CELLS": 0},
        {"gram._STORED_CELLS": 0, "gram._WIDE": 0},
        {"matrices._SMALL_CELLS": 0},
        {"errors._PIECE_CELLS": 70},
        {"errors._PIECE_CELLS": 70, "errors._STORED_CELLS": 0, "wild_t.STORED_CELLS": 0},
    ],
)
def test_the_paths_for_large_data_agree(linear, monkeypatch, scheme, limits):
    X, y = linear
    expected = regress(scheme=scheme).fit(X, y, groups=groups_for(scheme, 60))
    for name, value in limits.items():
        monkeypatch.setattr(f"skboot._linalg.{name}", value)
    fitted = regress(scheme=scheme, solver="batched").fit(
        sparse.csr_array(X), y, groups=groups_for(scheme, 60)
    )
    assert_allclose(fitted.coef_replicates_, expected.coef_replicates_, atol=1e-10)
    assert_allclose(fitted.conf_int(), expected.conf_int(), atol=1e-8)


def test_a_wide_sparse_design_stays_sparse(linear, monkeypatch):
    X, y = linear
    X = np.c_[X, X[:, 2]]
    with pytest.warns(BootstrapWarning, match="'x2', 'x3' cannot be identified"):
        expected = regress(n_resamples=9).fit(X, y)
    monkeypatch.setattr("skboot._linalg.matrices._SMALL_CELLS", 0)
    for module in ("design", "base", "squared_error"):
        monkeypatch.setattr(f"skboot._objectives.{module}.MAX_COLUMNS", 2)
    toarray = sparse.csr_array.toarray
    monkeypatch.setattr(sparse.csr_array, "toarray", lambda a: toarray(a[:1]))  # one row at most
    with pytest.warns(BootstrapWarning, match="'x2', 'x3' cannot be identified"):
        fitted = regress(n_resamples=9, keep_estimators=False).fit(sparse.csr_array(X), y)
    assert_allclose(fitted.coef_replicates_, expected.coef_replicates_, atol=1e-10)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing"])
@both_solvers
def test_workers_change_nothing(linear, monkeypatch, backend, solver):
    monkeypatch.setattr("skboot._solvers.engine._WORTH_THREADS", 0)
    expected = regress(scheme="wild", solver=solver).fit(*linear)
    with parallel_config(backend=backend):
        fitted = regress(scheme="wild", solver=solver, n_jobs=2).fit(*linear)
    assert_allclose(fitted.coef_replicates_, expected.coef_replicates_, atol=1e-13)


@pytest.mark.parametrize(("form", "sandwich"), [("raw", "HC0"), ("hc2", "HC2"), ("hc3", "HC3")])
def test_wild_covariance_tends_to_the_sandwich(linear, form, sandwich):
    X, y = linear
    expected = sm.OLS(y, sm.add_constant(X)).fit(cov_type=sandwich).cov_params()
    result = (
        regress(scheme=Wild(residuals=form), n_resamples=40_000, studentize=False).fit(X, y).result_
    )
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert_allclose(result.covariance / scale, expected / scale, atol=0.025)


@both_solvers
def test_each_replicates_error_is_hc3(linear, solver):
    X, y = linear
    errors = regress(solver=solver).fit(X, y).result_._evidence.replicate_se
    expected = [sm.OLS(y[r], sm.add_constant(X[r])).fit(cov_type="HC3").bse for r in drawn_rows(60)]
    assert_allclose(errors, expected, rtol=1e-7)


def test_large_well_behaved_fits_are_not_studentized(rng):
    X, y = rng.normal(size=(1000, 3)), rng.normal(size=1000)
    assert regress().fit(X, y).summary().method == "t"
    assert regress().fit(np.exp(2 * X), y).summary().method == "symmetric"


@both_solvers
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(1e-6)])
@pytest.mark.parametrize("unit", [1, 1e9])
def test_timestamps_beside_a_dummy(rng, solver, model, unit):
    X = np.c_[(1.7e9 + rng.uniform(0, 3.15e7, 200)) * unit, rng.integers(2, size=200)]
    y = 2 * X[:, 1] + rng.normal(size=200)
    expected = sm.OLS(y, sm.add_constant((X - X.mean(0)) / [1e7 * unit, 1])).fit(cov_type="HC0")
    fitted = regress(model, solver=solver, n_resamples=199).fit(X, y)
    assert fitted.estimator_.coef_[1] == pytest.approx(expected.params[2])
    assert fitted.coef_se_[1] == pytest.approx(expected.bse[2], rel=0.2)


@both_solvers
@pytest.mark.parametrize("model", [LinearRegression(), Ridge()])
def test_a_rare_dummy_is_missing_not_zero(rng, solver, model):
    X, y = np.c_[rng.normal(size=100), np.arange(100) < 2], rng.normal(size=100)
    with pytest.warns(BootstrapWarning, match="'x1' had no value") as caught:
        fitted = regress(model, solver=solver, n_resamples=199).fit(X, y)
    lost = np.array([rows.min() >= 2 for rows in drawn_rows(100, 199)])
    assert len(caught) == 1
    assert_array_equal(np.isnan(fitted.result_.replicates), np.outer(lost, [0, 0, 1]))
    assert fitted.result_.n_failed == lost.sum()
    assert_array_equal(np.isinf(fitted.conf_int()), [[False, False], [True, True]])
    assert "'x1' had no value" in str(fitted.summary())
    assert np.isfinite(fitted.predict_replicates(X[2:])).all()


@both_solvers
def test_a_rare_reference_level(rng, solver):
    level = np.r_[0, 0, rng.integers(1, 3, 98)]
    X, y = np.c_[level == 1, level == 2, rng.normal(size=100)], rng.normal(size=100)
    with pytest.warns(BootstrapWarning, match="'intercept', 'x0', 'x1' had no value"):
        result = regress(solver=solver).fit(X, y).result_
    lost = np.array([rows.min() >= 2 for rows in drawn_rows(100)])
    assert_array_equal(np.isnan(result.replicates), np.outer(lost, [1, 1, 1, 0]))
    assert result.contrast("x0", "x1").n_failed == 0


@both_solvers
@pytest.mark.parametrize("scheme", ["pairs", "wild"])
def test_the_dummy_trap_spares_what_is_estimable(rng, solver, scheme):
    X = np.c_[np.eye(3)[np.arange(90) % 3], rng.normal(size=90)]
    y = 1e9 * (X @ [1, 2, 3, 4] + rng.normal(size=90))
    expected = regress(scheme=scheme).fit(X[:, 1:], y)
    with pytest.warns(BootstrapWarning, match="'intercept', 'x0', 'x1', 'x2' cannot be identified"):
        fitted = regress(scheme=scheme, solver=solver).fit(X, y)
    assert np.isnan(fitted.conf_int()[:3]).all()
    assert np.isnan(fitted.coef_se_[:3]).all()
    assert_allclose(fitted.conf_int()[3], expected.conf_int()[2])
    assert_allclose(fitted.predict_replicates(X), expected.predict_replicates(X[:, 1:]))
    for gap in (fitted.result_.contrast("x1", "x0"), fitted.result_.map(lambda t: t[2] - t[1])):
        assert_allclose(gap.replicates, expected.coef_replicates_[:, 0])
    assert np.isnan(fitted.result_.contrast([0, 1, 1, 0, 0]).estimate)
    assert_allclose(fitted.coef_, LinearRegression().fit(X, y).coef_)


@both_solvers
def test_a_statistic_of_unidentified_terms_is_missing(linear, solver):
    X, y = linear

    def statistic(model):
        return {"alone": model.coef_[0], "sum": model.coef_[0] + model.coef_[3]}

    with pytest.warns(BootstrapWarning, match="'alone'"):
        result = regress(statistic=statistic, solver=solver).fit(np.c_[X, X[:, 0]], y).result_
    assert np.isnan(result.replicates[:, 0]).all()
    assert_allclose(result.replicates[:, 1], regress().fit(X, y).coef_replicates_[:, 0])


@both_solvers
@pytest.mark.parametrize(("scheme", "size"), [("wild", 1), ("wild-cluster", 4)])
def test_a_term_that_rests_on_one_unit_is_marked(linear, solver, scheme, size):
    X, y = linear
    X = np.c_[X, np.arange(60) < size]
    with pytest.warns(BootstrapWarning, match="'x3' cannot be given an interval"):
        fitted = regress(scheme=scheme, solver=solver, n_resamples=399).fit(
            X, y, groups=groups_for(scheme, 60)
        )
    assert_array_equal(np.isnan(fitted.coef_se_), [0, 0, 0, 1])
    assert_array_equal(fitted.conf_int()[3], [-np.inf, np.inf])
    assert np.isfinite(fitted.conf_int()[:3]).all()
    assert_array_equal(np.isnan(fitted.predict(X, return_std=True)[1]), X[:, 3])
    rest = sm.OLS(y[size:], sm.add_constant(X[size:, :3])).fit(cov_type="HC3")
    assert_allclose(fitted.coef_se_[:3], rest.bse[1:], rtol=0.15 * size)


@pytest.mark.parametrize("scheme", ["wild", "residual", "parametric"])
def test_no_residual_degrees_of_freedom(rng, scheme):
    X, y = rng.normal(size=(10, 12)), rng.normal(size=10)
    with pytest.raises(ValueError, match="no residual degrees of freedom"):
        regress(scheme=scheme).fit(X, y)
    assert (regress(Ridge(), scheme=scheme).fit(X, y).coef_se_ > 0.02).all()


@both_solvers
def test_precision_and_output_axes(linear, solver):
    X, y = linear
    X = X.astype(np.float32)
    expected = regress().fit(X.astype(float), y)
    assert_allclose(regress(solver=solver).fit(X, y).coef_replicates_, expected.coef_replicates_)
    assert_allclose(regress(solver=solver).fit(X, y + 1e8).coef_se_, expected.coef_se_, rtol=1e-7)
    column = regress(solver=solver).fit(X, y[:, None])
    assert_allclose(column.conf_int(), expected.conf_int()[None])
    assert column.predict_replicates(X).shape == (59, 60, 1)
    two = regress(solver=solver).fit(X, pd.DataFrame({"a": y, "b": 100 * y}))
    assert_allclose(two.conf_int(), [expected.conf_int(), 100 * expected.conf_int()])
    assert_allclose(two.intercept_se_, expected.intercept_se_ * np.array([1, 100]))
    assert two.result_.names[3:6] == ["a:x2", "b:intercept", "b:x0"]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda X, y: (X.tolist(), y.tolist()),
        lambda X, y: (
            pd.DataFrame(X, index=np.arange(60)[::-1]),
            pd.Series(y, map(str, range(60))),
        ),
        lambda X, y: (pd.DataFrame(X).astype("Int64"), pd.Series(y, dtype="Float64")),
        lambda X, y: (pd.DataFrame(X).astype("category"), y),
        lambda X, y: (pl.DataFrame(X), pl.Series(y)),
        lambda X, y: (np.asfortranarray(X).astype(object), y),
        *(
            lambda X, y, kind=kind: (getattr(sparse, kind)(X), y)
            for kind in ["csr_matrix", "csc_array", "coo_matrix", "lil_array", "dok_array"]
        ),
    ],
)
@pytest.mark.parametrize("model", [LinearRegression(), KernelRidge()])
def test_containers(linear, wrap, model):
    X, y = (10 * linear[0]).round(), linear[1]
    expected, (X2, y2) = regress(model, n_resamples=5).fit(X, y), wrap(X, y)
    fitted = regress(model, n_resamples=5).fit(X2, y2)
    assert_allclose(fitted.predict_replicates(X2), expected.predict_replicates(X), atol=1e-8)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_weight_zero_is_an_absent_row(linear, scheme):
    (X, y), keep, groups = linear, np.arange(60) > 5, groups_for(scheme, 60)
    weighted = regress(scheme=scheme).fit(X, y, keep * 1.0, groups)
    absent = regress(scheme=scheme).fit(
        X[keep], y[keep], groups=None if groups is None else groups[keep]
    )
    assert_allclose(weighted.coef_replicates_, absent.coef_replicates_)


def test_fit_parameters_travel_with_their_rows(linear):
    class Checking(LinearRegression):
        def fit(self, X, y, tag=None, note=None):
            assert_array_equal(tag, y)
            assert note == "whole"
            return super().fit(X, y)

    X, y = linear
    fitted = regress(Checking()).fit(X, y, tag=pd.Series(y, index=range(60, 0, -1)), note="whole")
    assert_allclose(fitted.coef_replicates_, regress().fit(X, y).coef_replicates_)


@pytest.mark.parametrize("scheme", ["pairs", "wild"])
@pytest.mark.parametrize("weights", [None, 1.0 * (np.arange(60) % 7 > 0)])
def test_a_precomputed_kernel_is_resampled_on_both_axes(linear, scheme, weights):
    X, y = linear
    expected = regress(KernelRidge(), scheme=scheme).fit(X, y, weights)
    fitted = regress(KernelRidge(kernel="precomputed"), scheme=scheme).fit(X @ X.T, y, weights)
    assert_allclose(fitted.predict(X[:5] @ X.T), expected.predict(X[:5]))
    assert_allclose(fitted.predict_replicates(X[:5] @ X.T), expected.predict_replicates(X[:5]))


@both_solvers
@pytest.mark.parametrize("scheme", ["pairs", "wild"])
def test_inputs_are_never_changed(linear, solver, scheme):
    X, y = linear
    before = X.copy(), y.copy()
    regress(LinearRegression(copy_X=False), scheme=scheme, solver=solver).fit(
        X, y, np.arange(1.0, 61)
    )
    assert_array_equal(X, before[0])
    assert_array_equal(y, before[1])


def test_an_unseeded_forest_is_reproducible(linear):
    forest = RandomForestRegressor(3)
    serial, parallel = (regress(forest, n_resamples=12, n_jobs=n).fit(*linear) for n in (1, 2))
    assert_array_equal(serial.result_.replicates, parallel.result_.replicates)
    assert_array_equal(serial.result_.estimate, serial.estimator_.feature_importances_)
    seeds = regress(forest, n_resamples=12, statistic=lambda m: m.random_state).fit(*linear)
    assert len(set(seeds.result_.replicates)) == 12
    assert forest.random_state is None


def test_trees_get_repeated_rows_not_weights(linear):
    X, y = linear
    tree = DecisionTreeRegressor(min_samples_leaf=5, random_state=0)
    predictions = regress(tree).fit(X, y).predict_replicates(X)
    assert_array_equal(predictions, [tree.fit(X[r], y[r]).predict(X) for r in drawn_rows(60)])


def test_too_many_kept_models_are_refused_at_once(linear):
    with pytest.raises(ValueError, match="keep_estimators=False"):
        regress(RandomForestRegressor(), n_resamples=100_000).fit(*linear)


@pytest.mark.parametrize("scheme", ["pairs", "wild"])
def test_a_linear_fit_keeps_no_training_rows(rng, scheme):
    X, y = rng.normal(size=(20_000, 3)), rng.normal(size=20_000)
    fitted = regress(scheme=scheme).fit(X, y)
    stored = pickle.dumps(fitted)
    assert len(stored) < 30_000
    assert X[7].tobytes() not in stored
    assert_array_equal(pickle.loads(stored).conf_int(method="bca"), fitted.conf_int(method="bca"))


@pytest.mark.parametrize("scheme", ["wild", "residual"])
@pytest.mark.parametrize("model", [Ridge(60), Lasso(0.4)])
def test_penalised_models_are_not_shrunk_twice(linear, scheme, model):
    fitted = regress(model, scheme=scheme, n_resamples=199).fit(*linear)
    assert (abs(fitted.result_.bias[1:3]) < 0.25 * fitted.coef_se_[:2]).all()
    assert "penalised coefficients" in str(fitted.summary())


def test_the_lasso_shows_selection_frequencies(linear):
    fitted = regress(Lasso(0.3)).fit(*linear)
    assert_array_equal(fitted.selection_frequency_, (fitted.coef_replicates_ != 0).mean(axis=0))
    assert fitted.selection_frequency_[1] == 1 > fitted.selection_frequency_[2]
    assert "selected" in str(fitted.summary())
    assert fitted.summary().to_pandas().p_value.isna().all()


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (regress(), {"y": np.r_[np.nan, np.ones(59)]}, "y contains NaN"),
        (regress(), {"y": np.ones(59)}, "inconsistent numbers"),
        (regress(), {"X": np.ones((1, 3)), "y": [1]}, "2 or more"),
        (regress(), {"sample_weight": -np.ones(60)}, "Negative"),
        (regress(), {"groups": np.arange(60)}, "scheme='cluster'"),
        (regress(scheme="wild"), {"groups": np.arange(60)}, "scheme='wild-cluster'"),
        (regress(scheme="wild"), {"strata": np.arange(60) % 2}, "no effect"),
        (regress(scheme=Wild("coin")), {}, "weights must be"),
        (regress(solver="fast"), {}, "solver must be"),
        (regress(LogisticRegression()), {}, "BootstrapClassifier"),
        (regress(KNeighborsRegressor(), solver="batched"), {}, "no batched form"),
        (regress(KNeighborsRegressor(), scheme="bayesian"), {}, "does not take sample_weight"),
        (regress(KNeighborsRegressor(), scheme="wild", studentize=True), {}, "not available"),
        (regress(FrozenEstimator(Ridge().fit([[0], [1]], [0, 1]))), {}, "ignores refitting"),
        (regress(Ridge(-1)), {}, "'alpha' parameter"),
    ],
)
def test_bad_input(linear, model, change, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**dict(zip("Xy", linear, strict=True)) | change)


def test_the_bayesian_scheme_does_not_trust_exact_fits(rng):
    with pytest.raises(ValueError, match="almost exactly"):
        regress(Ridge(), scheme="bayesian").fit(rng.normal(size=(30, 60)), rng.normal(size=30))
    covered = []
    for _ in range(100):
        X = np.c_[np.arange(60) < 3, np.arange(60) == 9, rng.normal(size=60)]
        with pytest.warns(BootstrapWarning, match="^'x1' cannot be given an interval"):
            limits = regress(scheme="bayesian").fit(X, rng.normal(size=60)).conf_int()
        covered.append(limits[0, 0] < 0 < limits[0, 1])
    assert np.mean(covered) >= 0.88


def test_a_subsample_keeps_the_strength_of_a_penalty(linear):
    fitted, expected = (
        regress(m, scheme="subsample").fit(*linear) for m in (RidgeCV([60]), Ridge(60))
    )
    assert_allclose(fitted.coef_se_, expected.coef_se_)
    assert (abs(expected.result_.bias[1:]) < 0.5 * expected.coef_se_).all()


def test_a_robust_fit_is_centred_under_skewed_errors(rng):
    X, y = rng.normal(size=(100, 1)), rng.exponential(2, 100) ** 1.5
    result = regress(HuberRegressor(), scheme="residual").fit(X, y).result_
    low, high = result.conf_int(method="percentile").T
    assert ((low < result.estimate) & (result.estimate < high)).all()


def test_a_fit_that_fails_leaves_the_last_one_whole(linear):
    X, y = linear
    model = regress().fit(X, y)
    before = model.predict_conf_int(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :1], y * np.nan)
    assert_allclose(model.predict_conf_int(X), before)
