"""Counted rows, against the repeated rows' own bootstrap and closed forms."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import SCHEMES, classify, logistic, regress
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import Lasso, LinearRegression, PoissonRegressor, QuantileRegressor, Ridge
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import skboot
from skboot import bootstrap, bootstrap_metric, functionals
from skboot._data.sampling import Sampling

TABLE = np.array([[0], [0], [1], [1]]), np.array([0, 1, 0, 1])


@pytest.fixture
def counted(rng):
    X = rng.normal(size=(40, 2))
    y = rng.poisson(np.exp(1 + X[:, 0] / 2))
    return X, y, np.ceil(rng.lognormal(3.8, 1.2, 40)).astype(int) * (np.arange(40) != 7)


def never_repeating(monkeypatch):
    monkeypatch.setattr(Sampling, "_repeated_rows", None)


def assert_same_law(result, expected):
    assert_allclose(result.estimate, expected.estimate, rtol=1e-6, atol=1e-9)
    pairs = (np.round(each.replicates, 9) for each in (result, expected))
    assert np.min(stats.ks_2samp(*pairs).pvalue) > 1e-4
    limits = expected.conf_int()
    assert (abs(result.conf_int() - limits) <= 0.15 * np.diff(limits) + 1e-9).all()
    assert result.summary().n_rows == expected.summary().n_rows


@pytest.mark.parametrize("scheme", SCHEMES)
def test_few_observations_are_the_repeated_rows(counted, scheme):
    X, y, counts = counted
    rows = np.arange(40).repeat(counts % 4)
    groups = np.arange(40) // 2 if "cluster" in scheme else None
    model = regress(scheme=scheme)
    limits = model.fit(X, y, groups=groups, frequencies=counts % 4).conf_int()
    model.fit(X[rows], y[rows], groups=None if groups is None else groups[rows])
    assert_array_equal(limits, model.conf_int())


@pytest.mark.parametrize(
    ("model", "scheme"),
    [
        *(
            (LinearRegression(), s)
            for s in ("pairs", "wild", "parametric", "bayesian", "cluster", "wild-cluster")
        ),
        (make_pipeline(StandardScaler(), Ridge(500)), "pairs"),
        (Ridge(500), "wild"),
        (Lasso(0.01), "pairs"),
        (QuantileRegressor(alpha=0), "cluster"),
        (PoissonRegressor(alpha=0), "pairs"),
        (PoissonRegressor(alpha=0), "parametric"),
    ],
)
def test_models_have_the_law_of_the_repeated_rows(counted, monkeypatch, model, scheme):
    X, y, counts = counted
    rows, weights = np.arange(40).repeat(counts), np.linspace(0.5, 1.5, 40)
    groups = np.arange(40) // 2 if "cluster" in scheme else None
    wrapper = regress(model, scheme=scheme, n_resamples=999)
    wrapper.fit(X[rows], y[rows], weights[rows], None if groups is None else groups[rows])
    expected = wrapper.result_
    never_repeating(monkeypatch)
    wrapper.fit(X, y, weights, groups, frequencies=counts)
    assert wrapper.solver_ == "batched"
    assert_same_law(wrapper.result_, expected)
    batched = wrapper.coef_replicates_[:5]
    wrapper.set_params(solver="refit", n_resamples=5).fit(X, y, weights, groups, frequencies=counts)
    if scheme != "parametric" or not isinstance(model, Ridge):
        assert_allclose(wrapper.coef_replicates_, batched, atol=1e-6)


@pytest.mark.parametrize("scheme", ["pairs", "parametric", "bayesian"])
@pytest.mark.parametrize("scale", [1, 100, 10**7])
def test_a_table_of_counts_has_woolfs_error(scheme, scale):
    counts = scale * np.array([60, 40, 45, 75])
    model = classify(logistic(), scheme=scheme, n_resamples=1999).fit(*TABLE, frequencies=counts)
    assert_allclose(model.coef_, np.log(2.5), rtol=1e-6)
    assert_allclose(model.coef_se_, np.sqrt((1 / counts).sum()), rtol=0.06)
    assert_allclose(
        np.diff(model.conf_int(method="t" if scheme == "bayesian" else "auto")),
        3.92 * np.sqrt((1 / counts).sum()),
        rtol=0.08,
    )
    batched = model.coef_replicates_[:9]
    model.set_params(solver="refit", n_resamples=9).fit(*TABLE, frequencies=counts)
    assert_allclose(model.coef_replicates_, batched, atol=1e-6)


def test_new_labels_of_three_classes():
    counts = np.array([900, 500, 300, 400, 600, 800])
    X, y = np.arange(6)[:, None] // 3, np.array(list("abc") * 2)
    model = classify(logistic(), scheme="parametric", n_resamples=299).fit(X, y, frequencies=counts)
    assert_allclose(
        model.result_.contrast("b:x0", "a:x0").standard_error,
        np.sqrt((1 / counts[[0, 1, 3, 4]]).sum()),
        rtol=0.15,
    )


def test_a_rare_cell_is_studentized_by_its_observations():
    counts = np.array([3000, 2000, 9, 14])
    rows = np.arange(4).repeat(counts)
    X, y = TABLE
    model = regress(n_resamples=1999)
    expected = model.fit(X[rows], y[rows]).result_
    result = pickle.loads(pickle.dumps(model.fit(X, y, frequencies=counts))).result_
    assert result.summary().method == expected.summary().method == "symmetric"
    assert_allclose(result._evidence.estimate_se, expected._evidence.estimate_se, rtol=1e-6)
    assert_allclose(result._evidence.df, expected._evidence.df, rtol=0.02)
    assert_same_law(result.contrast([1, 1]), expected.contrast([1, 1]))
    assert (np.diff(model.predict_interval(X)) > 0.9).all()


@pytest.mark.parametrize("strata", [None, np.arange(40) % 3])
@pytest.mark.parametrize(
    "statistic", [np.mean, np.std, np.median, np.average, functionals.ecdf([0, 1])]
)
def test_statistics_have_the_law_of_the_repeated_rows(counted, monkeypatch, statistic, strata):
    x, counts = counted[0][:, 0], counted[2]
    repeated = None if strata is None else strata.repeat(counts)
    plain = (lambda x: statistic(x)) if statistic is not np.median else np.median
    with monkeypatch.context() as patch:
        patch.setattr("skboot._data.samples.few_distinct", lambda arrays: None)
        expected = bootstrap(x.repeat(counts), plain, strata=repeated, random_state=0)
    never_repeating(monkeypatch)
    result = bootstrap(x, statistic, strata=strata, frequencies=counts, random_state=1)
    assert_same_law(result, expected)


def test_two_samples_of_a_billion_and_nested_resamples():
    outcome, counts = np.array([False, True]), ([9e8, 1e8], [8e8, 2e8])
    given = {"paired": False, "frequencies": counts, "random_state": 0}
    for studentize in ("auto", True):
        result = bootstrap(
            (outcome, outcome), functionals.mean_difference, studentize=studentize, **given
        )
        assert_allclose(result.conf_int() + 0.1, np.sqrt(0.25e-9) * np.array([-1.96, 1.96]), 0.1)
    nested = bootstrap([0, 1], np.average, frequencies=counts[0], studentize=True, n_resamples=99)
    assert nested.summary().method == "studentized"
    none = bootstrap([False], np.mean, frequencies=[10**6]).conf_int()
    assert_allclose(none, [0, stats.beta(1, 10**6).isf(0.025)])


def test_metrics_scores_and_curves(counted, monkeypatch):
    X, y, counts = counted
    y, score, rows = y > 3, 1 / (1 + np.exp(-X[:, 0])), np.arange(40).repeat(counts)
    model = logistic().fit(X, y)
    calls = [
        lambda r, **given: bootstrap_metric(metrics.roc_auc_score, y[r], score[r], **given),
        lambda r, **given: bootstrap_metric(
            metrics.f1_score, y[r], score[r] > 0.5, by=X[r, 1] > 0, **given
        ),
        lambda r, **given: skboot.bootstrap_score(model, X[r], y[r], scoring=["accuracy"], **given),
        lambda r, **given: skboot.bootstrap_curve("calibration", y[r], score[r], n_bins=3, **given),
    ]
    expected = [call(rows, random_state=0) for call in calls]
    never_repeating(monkeypatch)
    for call, of_rows in zip(calls, expected, strict=True):
        assert_same_law(call(slice(None), frequencies=counts, random_state=1), of_rows)


def test_other_models_get_repeated_rows_within_a_limit(counted):
    X, y, counts = counted
    rows = np.arange(40).repeat(counts)
    model = regress(DecisionTreeRegressor(min_samples_leaf=200), n_resamples=9)
    expected = model.fit(X[rows], y[rows]).result_.replicates
    assert_array_equal(model.fit(X, y, frequencies=counts).result_.replicates, expected)
    with pytest.raises(ValueError, match="limit is 10,000,000"):
        model.fit(X, y, frequencies=counts * 10**6)
    given = {"n_resamples": 9, "random_state": 0}
    validated = skboot.bootstrap_validate(Ridge(), X, y, frequencies=counts, **given)
    assert (
        validated.corrected
        == skboot.bootstrap_validate(Ridge(), X[rows], y[rows], **given).corrected
    )


@pytest.mark.parametrize("routing", [False, True])
def test_they_pass_through_cross_validation(counted, routing):
    X, y, counts = counted
    with sklearn.config_context(enable_metadata_routing=routing):
        found = cross_validate(
            regress(), X, y, params={"frequencies": counts}, cv=2, return_estimator=True
        )
    assert [fit.summary().n_rows for fit in found["estimator"]] == [
        counts[20:].sum(),
        counts[:20].sum(),
    ]


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([1, 2, -1, 4], "row 2 has -1"),
        ([1, 2.5, 1, 4], "as sample_weight"),
        (pd.array([1, None, 1, 4]), "row 1 has nan"),
        ([1, 2], "each of 4 rows"),
        ([0, 0, 0, 0], "add up to"),
    ],
)
def test_bad_frequencies(counts, message):
    with pytest.raises(ValueError, match=message):
        classify().fit(*TABLE, frequencies=counts)


@pytest.mark.parametrize("each", [5, 700])
def test_what_does_not_take_weights_for_repeats_gets_the_rows(each):
    x, counts = np.array([1.0, 2, 3]), [each] * 3
    for statistic in (
        lambda x, weights=None: np.cov(x, aweights=weights),
        partial(np.quantile, q=0.3),
    ):
        result = bootstrap(x, statistic, frequencies=counts, n_resamples=5)
        assert_allclose(result.estimate, statistic(x.repeat(each)))
    assert bootstrap(x, lambda x, weights: x @ weights, frequencies=counts).estimate == 6 * each
    line = LinearRegression().fit(x[:, None], x**2)
    given = {"scoring": "neg_max_error", "frequencies": counts, "n_resamples": 5}
    assert_allclose(skboot.bootstrap_score(line, x[:, None], x**2, **given).estimate, -2 / 3)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), Ridge(500))
        fitted = regress(model).fit(x[:, None], x**2, frequencies=[each, each, 3 * each])
        rows = np.arange(3).repeat([each, each, 3 * each])
        assert_allclose(fitted.coef_, model.fit(x[rows, None], x[rows] ** 2)[-1].coef_)
