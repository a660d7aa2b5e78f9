"""What must never change a result."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import SCHEMES, classify, groups_for, logistic, regress
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn import preprocessing as pre
from sklearn.base import is_classifier
from sklearn.linear_model import ElasticNet, LinearRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline

from skboot import bootstrap, bootstrap_metric

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
schemes = st.sampled_from(SCHEMES)


def sample(rng, n=48):
    X = rng.normal(size=(n, 2))
    return X, X[:, 0] + rng.normal(size=n)


@given(generators, st.sampled_from([s for s in SCHEMES if s != "block"]))
def test_row_order_in_law(rng, scheme):
    X, y = sample(rng)
    groups = groups_for(scheme, 48)
    order = rng.permutation(48)
    model = partial(regress, scheme=scheme, n_resamples=4000, studentize=False)
    one = model().fit(X, y, groups=groups)
    other = model().fit(X[order], y[order], groups=None if groups is None else groups[order])
    assert_allclose(other.coef_, one.coef_)
    assert_allclose(other.coef_se_, one.coef_se_, rtol=0.08)


@given(generators, schemes, st.floats(-3, 3), st.floats(-1e4, 1e4))
def test_units_and_origin(rng, scheme, power, origin):
    X, y = sample(rng)
    unit = 10**power
    groups = groups_for(scheme, 48)
    one = regress(scheme=scheme).fit(X, y, groups=groups)
    other = regress(scheme=scheme).fit((X + origin) * unit, 7 * y - origin, groups=groups)
    assert_allclose(other.conf_int() * unit / 7, one.conf_int(), atol=1e-5)
    for limits in ("predict_conf_int", "predict_interval"):
        moved = getattr(other, limits)((3 * X[:4] + origin) * unit)
        assert_allclose((moved + origin) / 7, getattr(one, limits)(3 * X[:4]), atol=1e-4)


@given(generators, st.sampled_from([str, float, lambda k: -k, lambda k: pd.Timestamp(int(k))]))
def test_label_types(rng, label):
    X, y = sample(rng)
    groups = rng.permutation(48) % 12
    one, other = (
        regress(scheme="cluster").fit(X, y, groups=g, strata=s).conf_int()
        for g, s in [(groups, groups % 2), ([*map(label, groups)], [*map(label, groups % 2)])]
    )
    assert_allclose(other, one)


@given(
    generators,
    st.sampled_from(
        [
            (metrics.accuracy_score, {"normalize": True}),
            (metrics.f1_score, {"average": "binary", "pos_label": 1, "labels": None}),
            (metrics.roc_auc_score, {"max_fpr": None}),
            (metrics.r2_score, {"multioutput": "uniform_average", "force_finite": True}),
        ]
    ),
)
def test_a_keyword_at_its_default(rng, case):
    metric, keywords = case
    y, said = rng.integers(2, size=(2, 60))
    one, other = (
        bootstrap_metric(each, y, said, n_resamples=99, random_state=0).conf_int()
        for each in (metric, partial(metric, **keywords))
    )
    assert_allclose(other, one)


@given(generators, st.sampled_from([np.mean, np.std, np.median]))
def test_a_lambda_around_a_known_function(rng, function):
    x = rng.normal(size=300)
    known, hidden = (
        bootstrap(x, f, n_resamples=1999, random_state=0) for f in (function, lambda v: function(v))
    )
    assert_allclose(hidden.replicates, known.replicates, atol=1e-12)
    assert_allclose(hidden.conf_int(), known.conf_int(), atol=known.standard_error)


@pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")
@given(
    generators,
    st.sampled_from(
        [LinearRegression(), Ridge(), ElasticNet(0.05), PoissonRegressor(), logistic(1)]
    ),
    st.sampled_from(["pairs", "cluster", "bayesian", "parametric"]),
    st.sampled_from([np.float32, np.float64]),
    st.booleans(),
)
def test_the_solver(rng, model, scheme, dtype, scaled):
    X, y = sample(rng)
    X = ((X + rng.choice([0, 1e3], 2)) * 10.0 ** rng.integers(-3, 4, 2)).astype(dtype)
    wrap = classify if is_classifier(model) else regress
    y = y > 0 if is_classifier(model) else abs(y).round()
    model = make_pipeline(pre.StandardScaler(), model) if scaled else model
    batched, refit = (
        wrap(model, scheme=scheme, solver=solver, n_resamples=9).fit(
            X, y, groups=groups_for(scheme, 48)
        )
        for solver in ("batched", "refit")
    )
    gap = abs(batched.result_.replicates - refit.result_.replicates)
    assert (gap <= 1e-5 * refit.result_.standard_error + 1e-12).all()
