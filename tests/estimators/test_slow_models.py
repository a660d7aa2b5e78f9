"""The number of fits, and runs that are resumed or cut short."""

import pickle
import time
from contextlib import nullcontext

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from helpers import SCHEMES, classify, drawn_rows, groups_for, regress
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from skboot import BootstrapRegressor
from skboot._sklearn.cost import cost_of_a_fit
from skboot.schemes import WildCluster

BACKENDS = ["sequential", "threading", "loky"]


def logged(path, pause=0.0):
    """Build a regressor that notes each fit in a file, and is interrupted once where asked."""

    class Logged(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            time.sleep(pause)
            stop = path.with_suffix(".stop")
            if stop.exists() and len(fits_in(path)) >= int(stop.read_text() or 10**9):
                stop.write_text("")
                raise KeyboardInterrupt
            self.mean_ = y.mean()
            with path.open("a") as log:
                log.write(f"{len(y)}:{y @ np.arange(len(y))}\n")
            return self

        def predict(self, X):
            return np.full(len(X), self.mean_)

    def fits_in(path):
        return path.read_text().split() if path.exists() else []

    return Logged(), lambda: fits_in(path)


@pytest.mark.parametrize("count", [2, 3, 8, 20, 50, 199])
@pytest.mark.parametrize("n", [12, 20, 150, 301])
@pytest.mark.parametrize("scheme", ["pairs", "wild", "block"])
def test_the_fits_stay_within_their_budget(rng, tmp_path, scheme, n, count):
    model, fits = logged(tmp_path / "log")
    regress(model, scheme=scheme, n_resamples=count).fit(
        rng.normal(size=(n, 1)), rng.normal(size=n)
    )
    assert count < len(fits()) <= 1.25 * count + 10


@pytest.mark.parametrize("solver", ["batched", "refit"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_warm_start_equals_a_fresh_fit(linear, scheme, solver):
    X, y = linear
    groups = groups_for(scheme, len(y))
    model = regress(scheme=scheme, solver=solver, n_resamples=7, warm_start=True)
    model = pickle.loads(pickle.dumps(model.fit(X, y, groups=groups)))
    model.set_params(n_resamples=70).fit(X, y, groups=groups)
    fresh = clone(model).fit(X, y, groups=groups)
    assert model.n_resamples_ == 70
    assert_allclose(model.result_.replicates, fresh.result_.replicates, rtol=1e-9)
    assert_allclose(model.conf_int(), fresh.conf_int(), rtol=1e-7)
    assert_allclose(model.predict_interval(X), fresh.predict_interval(X), rtol=1e-7)


@pytest.mark.parametrize("scheme", ["pairs", "wild"])
def test_a_forest_goes_on_without_a_seed(linear, scheme):
    X, y = linear
    model = BootstrapRegressor(RandomForestRegressor(3), scheme=scheme, n_resamples=4).fit(X, y)
    model = pickle.loads(pickle.dumps(model))
    model.set_params(n_resamples=9, warm_start=True, n_jobs=2).fit(X, y)
    fresh = clone(model).set_params(random_state=model.result_.entropy).fit(X, y)
    assert_array_equal(model.predict_replicates(X), fresh.predict_replicates(X))
    assert_array_equal(model.feature_importances_, model.result_.estimate)


def test_only_new_replicates_are_fitted(linear, tmp_path):
    inner, fits = logged(tmp_path / "log")
    model = regress(inner, n_resamples=20, warm_start=True).fit(*linear)
    before = len(fits())
    model.set_params(n_resamples=50).fit(*linear)
    assert len(fits()) - before == 30 + 1  # and the full fit


def test_all_sign_vectors_replace_a_sample_of_them(linear):
    X, y = linear
    groups = np.arange(len(y)) % 5
    model = regress(scheme=WildCluster("rademacher"), n_resamples=9, warm_start=True)
    model.fit(X, y, groups=groups).set_params(n_resamples=99).fit(X, y, groups=groups)
    assert model.n_resamples_ == 32
    assert_allclose(model.coef_replicates_, clone(model).fit(X, y, groups=groups).coef_replicates_)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_interrupt_loses_and_repeats_nothing(linear, tmp_path, backend):
    X, y = linear
    inner, fits = logged(tmp_path / "log", pause=0.002)
    (tmp_path / "log.stop").write_text("30")
    model = regress(inner, n_resamples=60, n_jobs=2)
    with parallel_config(backend=backend):
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
        assert not hasattr(model, "estimator_")
        time.sleep(0.1)  # a thread ends the fit that it is in
        model = cloudpickle.loads(cloudpickle.dumps(model))
        model.set_params(warm_start=True).fit(X, y)
    assert len(fits()) - 1 == len(set(fits())) == 1 + 10 + 60
    assert_array_equal(model.predict_replicates(X), clone(model).fit(X, y).predict_replicates(X))


def test_after_an_interrupt_the_finished_replicates_can_be_used(linear, tmp_path):
    inner, fits = logged(tmp_path / "log")
    (tmp_path / "log.stop").write_text("40")
    model = regress(inner, n_resamples=200, warm_start=True)
    X, y = (np.concatenate([part] * 4) for part in linear)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.set_params(n_resamples=25).fit(X, y).n_resamples_ == 25
    assert len(fits()) == 41


@pytest.mark.parametrize("backend", [*BACKENDS, "multiprocessing"])
@pytest.mark.parametrize("solver", ["batched", "refit"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_max_time_gives_the_first_replicates(linear, backend, solver):
    model = regress(solver=solver, n_resamples=10**7, max_time=0.1, n_jobs=2, studentize=False)
    with parallel_config(backend=backend):
        model.fit(*linear)
    assert 2 <= model.n_resamples_ < 10**7
    fresh = clone(model).set_params(n_resamples=model.n_resamples_, max_time=None, n_jobs=None)
    assert_allclose(model.coef_replicates_, fresh.fit(*linear).coef_replicates_, rtol=1e-9)
    assert_allclose(model.conf_int(), fresh.conf_int(), rtol=1e-7)


def test_no_replicate_starts_too_late(linear, tmp_path):
    inner, _ = logged(tmp_path / "log", pause=0.02)
    model = regress(inner, n_resamples=30, max_time=0.01, warm_start=True).fit(*linear)
    assert model.n_resamples_ == 2
    assert model.set_params(max_time=None).fit(*linear).n_resamples_ == 30


def frame(X):
    return pd.DataFrame(X).assign(label="a").iloc[:, :-1].rename(columns=str)


@pytest.mark.parametrize("container", [np.asfortranarray, frame, sparse.csc_array])
@pytest.mark.parametrize(
    "change",
    [
        {},
        {"scheme": "wild"},
        {"random_state": 1},
        {"estimator__ridge__alpha": 2.0},
        {"statistic": lambda m: 2 * m[-1].coef_},
        {"keep_estimators": False},
        {"n_resamples": 5},
    ],
)
def test_other_settings_are_refused(linear, container, change):
    X, y = linear
    pipeline = make_pipeline(FunctionTransformer(lambda X: X), Ridge())
    model = regress(pipeline, n_resamples=9, warm_start=True, statistic=lambda m: m[-1].coef_)
    model.fit(container(X), y).set_params(**{"n_resamples": 12} | change)
    with pytest.raises(ValueError, match="warm_start") if change else nullcontext():
        model.fit(container(X.copy()), list(y))
    assert model.n_resamples_ == (9 if change else 12)


@pytest.mark.parametrize("name", ["X", "y", "sample_weight", "strata"])
def test_other_data_are_refused(binary, name):
    X, y = binary
    data = {"X": X, "y": y, "sample_weight": np.arange(len(y)) + 1.0, "strata": y}
    model = classify(n_resamples=9, warm_start=True).fit(**data)
    with pytest.raises(ValueError, match=f"but {name} changed"):
        model.fit(**data | {name: data[name][::-1]})


@pytest.mark.parametrize(
    "setting", [{"max_time": 0}, {"max_time": "1"}, {"n_resamples": "many"}, {"warm_start": "yes"}]
)
def test_bad_settings(linear, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        regress(**setting).fit(*linear)


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (LinearRegression(), 1999),
        (KNeighborsRegressor(), 1999),
        (RandomForestRegressor(max_depth=1), 99),
        (make_pipeline(StandardScaler(), HistGradientBoostingRegressor()), 99),
        (MLPRegressor(hidden_layer_sizes=[3]), 99),
        (GridSearchCV(DecisionTreeRegressor(), {"max_depth": [1, 2, 3]}), 499),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_the_automatic_number_follows_the_model(linear, monkeypatch, model, count):
    def stop(solver, draws, *others):
        raise InterruptedError(draws.count)

    monkeypatch.setattr("skboot._estimators.base.resample", stop)
    with pytest.raises(InterruptedError, match=f"^{count}$"):
        BootstrapRegressor(model).fit(*linear)


def test_the_cost_grows_with_the_data():
    costs = [cost_of_a_fit(m, m, np.empty((n, 10))) for m in (Ridge(), SVR()) for n in (100, 5000)]
    assert costs[0] < costs[1] < costs[3] / 100


def test_the_automatic_number_fits_in_memory(linear, monkeypatch):
    monkeypatch.setattr("skboot._estimators.size.MEMORY_LIMIT", limit := 10**6)
    model = BootstrapRegressor(DecisionTreeRegressor()).fit(*linear)
    assert 20 < model.n_resamples_ < 1999
    assert len(pickle.dumps(model)) < limit
    assert not hasattr(regress().fit(*linear), "feature_importances_")


@pytest.mark.parametrize("weighted", [False, True])
def test_a_kernel_ridge_is_fitted_to_the_distinct_rows(linear, monkeypatch, weighted):
    X, y = linear
    weights = 1.0 + np.arange(len(y)) % 3 if weighted else np.ones(len(y))
    model = make_pipeline(StandardScaler(), KernelRidge(kernel="rbf"))
    sizes = regress(model, statistic=lambda m: len(m[-1].X_fit_)).fit(
        X, y, weights if weighted else None
    )
    rows = drawn_rows(len(y))[0]
    assert sizes.result_.replicates[0] == len(set(rows))
    by_step = {f"{name}__sample_weight": weights[rows] for name in model.named_steps}
    assert_allclose(
        sizes.predict_replicates(X)[0], model.fit(X[rows], y[rows], **by_step).predict(X)
    )


def test_a_glm_starts_from_the_full_fit(rng):
    X = rng.normal(size=(3000, 8))
    y = X.sum(axis=1) + rng.logistic(size=3000) > 0
    model = classify(solver="refit", statistic=lambda m: m.n_iter_, n_resamples=5).fit(X, y)
    assert (model.result_.replicates < model.result_.estimate).all()
    rows = drawn_rows(len(y))[0]
    tight = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X[rows], y[rows])
    assert_allclose(model.coef_replicates_[0], tight.coef_, rtol=1e-7)
