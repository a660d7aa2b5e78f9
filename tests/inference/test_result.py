"""Intervals, tests and tables."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import classify, regress
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from skboot import bootstrap, functionals
from skboot._inference.evidence import Evidence
from skboot._inference.inference import Inference
from skboot._inference.values import Values
from skboot.exceptions import BootstrapWarning
from skboot.schemes import Wild, WildCluster

METHODS = [
    "auto",
    "normal",
    "t",
    "jackknife-t",
    "pivotal",
    "percentile",
    "bca",
    "expanded-bca",
    "expanded-percentile",
]
METHODS += ["studentized", "symmetric", "restricted"]


@pytest.fixture(scope="module")
def wild():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30, 2))
    y = X[:, 0] + rng.exponential(size=30)
    return regress(scheme=Wild("mammen"), n_resamples=399).fit(X, y).result_


def test_formulas(wild):
    t, ordered = wild.estimate[:, None], np.sort(wild.replicates, axis=0).T
    se = wild.replicates.std(axis=0, ddof=1)[:, None]
    assert_allclose(wild.conf_int(method="normal"), t + se * stats.norm.ppf([0.025, 0.975]))
    assert_array_equal(wild.conf_int(method="percentile"), ordered[:, [9, 389]])
    assert_allclose(wild.conf_int(method="pivotal"), 2 * t - ordered[:, [389, 9]])
    pivots = np.sort(abs(wild.replicates - t.T) / wild._evidence.replicate_se, axis=0)
    margin = pivots[379] * wild._evidence.estimate_se
    assert_allclose(wild.conf_int(method="symmetric"), t + np.outer(margin, [-1, 1]))
    assert_allclose(wild.covariance, np.cov(wild.replicates.T))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@given(alpha=st.sampled_from([0.02, 0.05, 0.0713, 0.3]), step=st.sampled_from([1e-6, 0.05]))
def test_p_values_are_dual_to_intervals(wild, method, alternative, alpha, step):
    settings = {"method": method, "alternative": alternative}
    limits = wild.conf_int(alpha, **settings)
    assert np.isinf(limits).sum() == (0 if alternative == "two-sided" else 3)
    for limit, outward in zip(limits.T, [-step, step], strict=True):
        if np.isfinite(limit).all():
            assert (wild.p_values(limit + outward, **settings) <= alpha).all()
            assert (wild.p_values(limit - outward, **settings) > alpha).all()


@given(st.lists(st.integers(0, 4), min_size=8, max_size=20), st.integers(0, 4))
def test_duality_holds_on_ties(values, null):
    result = bootstrap(values, np.median, n_resamples=199, random_state=0)
    low, high = result.conf_int(method="percentile")
    assert (result.p_values(null, method="percentile") <= 0.05) == (not low <= null <= high)


@pytest.mark.parametrize(
    ("n_missing", "expected"), [(0, [5, 195]), (4, [1, 195]), (5, [-np.inf, np.inf])]
)
def test_missing_replicates_count_as_extremes(n_missing, expected):
    replicates = np.arange(1.0, 200)[:, None]
    replicates[199 - n_missing :] = np.nan
    answers = Inference(
        Evidence(Values(np.full((1, 1), 100.0)), Values(replicates)), "percentile", "two-sided"
    )
    assert_array_equal(answers.conf_int(0.05)[0], expected)


@pytest.mark.parametrize("form", ["raw", "hc2", "hc3"])
@pytest.mark.parametrize("size", [1, 3])
def test_restricted_equals_the_textbook_loop(rng, form, size):
    n, null, power = 8 * size, 0.3, {"raw": 0, "hc2": 0.5, "hc3": 1}[form]
    X, y, w = rng.normal(size=(n, 2)), rng.normal(size=n), rng.uniform(1, 3, n)
    groups = np.arange(n) // size
    model = regress(scheme=WildCluster("rademacher", form), n_resamples=256).fit(X, y, w, groups)
    X, y = np.c_[np.ones(n), X] * np.sqrt(w)[:, None], y * np.sqrt(w)

    def inflate(design):
        blocks = (np.eye(n) - design @ np.linalg.pinv(design)) * (groups[:, None] == groups)
        values, vectors = np.linalg.eigh(blocks)
        return vectors * values**-power @ vectors.T

    def t(y):
        coef = np.linalg.pinv(X) @ y
        scores = np.bincount(groups, np.linalg.pinv(X)[1] * (inflate(X) @ (y - X @ coef)))
        return (coef[1] - null) / np.linalg.norm(scores)

    rest = X[:, [0, 2]]
    fitted = rest @ np.linalg.pinv(rest) @ (y - null * X[:, 1]) + null * X[:, 1]
    signs = 1 - 2 * (np.arange(256)[:, None] >> np.arange(8) & 1)
    pivots = np.array([t(fitted + v[groups] * (inflate(rest) @ (y - fitted))) for v in signs])
    assert model.p_values(null, method="restricted")[0] == np.mean(abs(pivots) >= abs(t(y)) - 1e-9)


def test_map_and_contrast(wild):
    _, a, b = wild.replicates.T
    difference = wild.contrast("x0", "x1")
    assert difference.names == ["x0 - x1"]
    assert_allclose(difference.replicates, a - b)
    assert_allclose(wild.contrast([[0, 1, -1], [0, 1, 1]]).replicates, np.c_[a - b, a + b])
    mapped = wild.map(lambda t: {"gap": t[1] - t[2], "ratio": t[1] / t[0]})
    assert mapped.names == ["gap", "ratio"]
    assert_allclose(mapped.conf_int(method="bca")[0], difference.conf_int(method="bca"))


def test_transform_maps_the_limits(wild):
    plain, odds = (wild.summary(method="pivotal", transform=f).to_pandas() for f in (None, np.exp))
    assert list(plain) == ["estimate", "se", "bias", "lower", "upper", "p_value"]
    mapped = ["estimate", "lower", "upper"]
    assert_allclose(odds[mapped], np.exp(plain[mapped]))
    assert_array_equal(odds.p_value, plain.p_value)
    flipped = wild.summary(method="pivotal", transform=np.negative).to_pandas()
    assert_allclose(flipped.lower, -plain.upper)


def test_auto_stays_in_a_known_range():
    x = [0.1, 0.2, 0.1, 0.3, 0.2, 0.1, 9.0]
    assert bootstrap(x, np.var, random_state=0).conf_int()[0] >= 0
    x, y = np.log(np.arange(1, 8)), [0.3, 0.1, 0.2, 0.4, 0.0, 0.15, 1.0]
    limits = bootstrap((x, y), functionals.correlation, paired=True, random_state=0)
    assert (abs(limits.conf_int(0.1)) <= 1).all()


def test_auto_avoids_the_bootstrap_t_on_rare_events():
    result = bootstrap(np.arange(30) < 2, np.mean, random_state=0)
    low, high = result.conf_int()
    assert 0 <= low < 2 / 30 < high < 0.3


def test_sup_t_matches_sidak_for_independent_means(rng):
    X = rng.normal(size=(2000, 8))
    result = bootstrap(X, np.mean, n_resamples=4999, random_state=0)
    sidak = stats.norm.isf((1 - 0.95 ** (1 / 8)) / 2)
    for method in ("auto", "normal", "percentile"):
        half = np.diff(result.conf_int(method=method, simultaneous=True))[:, 0] / 2
        assert (half / result.standard_error).mean() == pytest.approx(sidak, rel=0.03)


def test_the_ecdf_band_matches_kolmogorov(rng):
    x = rng.normal(size=400)
    result = bootstrap(x, functionals.ecdf(np.sort(x)), random_state=0)
    band = result.conf_int(simultaneous=True)
    assert band.min() == 0
    assert band.max() == 1
    assert np.ptp(band[200]) / 2 == pytest.approx(stats.kstwo.isf(0.05, 400), rel=0.08)


def test_stepdown_matches_holm_sidak_for_independent_means(rng):
    X = rng.normal(size=(2000, 4))
    X += np.array([0.5, 1.8, 2.4, 6]) / np.sqrt(2000) - X.mean(axis=0)
    result = bootstrap(X, np.mean, n_resamples=9999, random_state=0)
    plain = result.p_values(method="normal")
    expected = sm.stats.multipletests(plain, method="holm-sidak")[1]
    assert_allclose(result.p_values(method="normal", adjust="stepdown"), expected, atol=0.012)


def test_wald_agrees_with_statsmodels(rng):
    X = rng.normal(size=(3000, 3))
    y = X @ [1, 0.03, 0.02] + rng.normal(size=3000)
    result = regress(scheme="wild", n_resamples=19_999).fit(X, y).result_
    expected = (
        sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3").wald_test(np.eye(4)[2:], scalar=True)
    )
    test = result.wald_test(["x1", "x2"])
    assert test.statistic == pytest.approx(expected.statistic, rel=0.04)
    assert test.pvalue == pytest.approx(expected.pvalue, abs=0.015)
    assert result.wald_test(np.eye(4)[[2, 3, 3]]) == pytest.approx(test)


def test_summary_text_and_html(linear):
    X, y = linear
    summary = regress().fit(pd.DataFrame(X, columns=["<b>&", "$x$", "n" * 90]), y).summary()
    text, html = str(summary), summary._repr_html_()
    assert all(word in text for word in ["pairs", "59 replicates", "95% symmetric", "<b>&"])
    assert len({len(line) for line in text.splitlines()[3:8]}) == 1
    assert "&lt;b&gt;&amp;" in html
    assert "<b>" not in html


def test_long_tables_are_shortened(rng):
    summary = bootstrap(rng.normal(size=(20, 100)), np.mean, n_resamples=99).summary()
    assert len(str(summary).splitlines()) < 45
    assert len(summary.to_pandas()) == 100


@pytest.mark.parametrize("method", ["percentile", "symmetric", "normal"])
def test_monte_carlo_error_matches_the_spread_over_seeds(rng, method):
    x = rng.normal(size=40)
    runs = [
        bootstrap(x, np.mean, n_resamples=999, random_state=s).summary(method=method)
        for s in range(60)
    ]
    spread = np.std([run.columns["upper"] for run in runs])
    assert np.mean([run.monte_carlo_error for run in runs]) == pytest.approx(spread, rel=0.3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.conf_int(0.95), "confidence level"),
        (lambda r: r.conf_int(0), "between 0 and 0.5"),
        (lambda r: r.conf_int(0.001, method="percentile"), "too few.*1999"),
        (lambda r: r.conf_int(method="best"), "method must be"),
        (lambda r: r.conf_int(alternative="both"), "alternative must be"),
        (lambda r: r.conf_int(method="studentized"), "studentize=True"),
        (lambda r: r.conf_int(method="restricted"), "scheme='wild'"),
        (lambda r: r.p_values([1, 2, 3]), "shape"),
        (lambda r: r.contrast("a", "b"), "does not name"),
        (lambda r: r.contrast([1, 2, 3]), "one weight for each"),
    ],
)
def test_bad_requests(call, message):
    result = bootstrap(np.arange(20.0).reshape(10, 2), np.mean, n_resamples=99, studentize=False)
    with pytest.raises(ValueError, match=message):
        call(result)


def test_joint_inference_without_studentizing_keeps_its_level(rng):
    results = [
        bootstrap(rng.normal(size=(12, 8)), np.nanmean, n_resamples=199, random_state=0)
        for _ in range(150)
    ]
    assert np.mean([r.p_values(adjust="stepdown").min() <= 0.05 for r in results]) <= 0.09
    assert (
        np.mean([(r.conf_int(simultaneous=True).prod(axis=1) > 0).any() for r in results]) <= 0.09
    )


def test_a_map_cannot_hide_or_trip_on_missing_values():
    with pytest.warns(BootstrapWarning):
        result = bootstrap(
            np.arange(30), lambda x: [x.mean() - 14, 1 if x.min() < 2 else np.nan], random_state=0
        )
    assert result.map(lambda t: max(0, t[1])).n_failed == result.n_failed > 0
    assert result.map(lambda t: t[0]).n_failed == 0
    logged = result.map(lambda t: math.log(t[0]))
    assert logged.n_failed == (result.replicates[:, 0] <= 0).sum()


def test_a_transform_must_be_monotone_and_no_width_is_noted():
    result = bootstrap(np.c_[np.arange(-9, 10), np.ones(19)], np.mean, random_state=0)
    assert "'mean[1]' has no width" in str(result.summary())
    for transform in (np.square, np.reciprocal, np.log):
        with pytest.raises(ValueError, match="monotone"):
            result.summary(transform=transform)


def test_one_term_of_high_leverage_does_not_blunt_a_joint_test(rng):
    X = np.c_[rng.normal(size=(400, 9)), rng.lognormal(0, 2, 400)]
    result = regress(n_resamples=499).fit(X, X[:, 0] / 2 + rng.normal(size=400)).result_
    assert result._evidence.df[-1] < 10
    assert 0 < result.wald_test(range(1, 11)).pvalue < 1e-4


def test_terms_and_values_go_by_name(linear):
    fitted = regress().fit(*linear)
    result, weights = fitted.result_, {"x1": -1, "x0": 1}
    for labelled in (weights, pd.Series(weights), pd.DataFrame([weights])):
        assert_allclose(result.contrast(labelled).estimate, fitted.coef_[0] - fitted.coef_[1])
    assert_allclose(fitted.p_values(pd.Series({"x1": -2, "x0": 1})), fitted.p_values([1, -2, 0]))
    assert result.select([False, True, False, True]).names == ["x0", "x2"]
    assert result.select(0).names == ["intercept"]
    assert result.wald_test(["x0", 2], {"x1": -2}) == result.wald_test([1, 2], [0, -2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.wald_test([0, 1, -1, 0]), "as a matrix"),
        (lambda r: r.select([True, False]), "A mask needs"),
        (lambda r: r.select([]), "at least one"),
        (lambda r: r.contrast({"age": 1}), "'age' does not name"),
    ],
)
def test_ambiguous_terms_are_refused(linear, call, message):
    with pytest.raises(ValueError, match=message):
        call(regress().fit(*linear).result_)


@given(seed=st.integers(0, 999), side=st.sampled_from(["two-sided", "greater"]))
def test_the_restricted_interval_holds_every_value_that_its_test_accepts(seed, side):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(6), [1, 1, 3, 7, 10, 10])
    X = rng.lognormal(size=(32, 2)) + 3 * rng.lognormal(size=(6, 2))[groups]
    fitted = regress(scheme="wild-cluster", n_resamples=199).fit(
        X, rng.normal(size=32), groups=groups
    )
    test = partial(fitted.p_values, alternative=side, method="restricted")
    lower, step = fitted.conf_int(alternative=side, method="restricted")[:, 0], fitted.coef_se_
    assert (test(lower + 1e-6 * step) > 0.05).all()
    assert all((test(lower - k * step) <= 0.05).all() for k in (1e-6, 0.5, 1, 2, 4, 8, 30))


def test_a_named_formula_gives_its_own_small_p_values(rng):
    result = bootstrap(rng.normal(1, size=100), np.mean, n_resamples=99, random_state=0)
    z = result.estimate / result.standard_error
    assert_allclose(result.p_values(method="normal"), 2 * stats.norm.sf(z), rtol=1e-9)
    assert result.p_values(method="percentile") == 2 / 100
    assert result.p_values() == 0.001


def test_awkward_names_stay_aligned_and_distinct(rng):
    names = ["年齢", "a\tb", f"{'x' * 30}1{'y' * 30}", f"{'x' * 30}2{'y' * 30}"]
    result = bootstrap(pd.DataFrame(rng.normal(size=(30, 4)), columns=names), np.mean)
    rows = str(result.summary()).splitlines()[4:8]
    assert len({len(row.replace("年齢", "four").expandtabs()) for row in rows}) == 1
    assert rows[2].startswith(names[2])


def test_what_cannot_be_negative_is_not_tested_against_zero(linear):
    summary = regress(DecisionTreeRegressor()).fit(*linear).summary()
    assert "p_value" not in str(summary)
    assert "p_value" in summary.to_pandas()


def test_a_summary_names_the_modelled_class(binary):
    X, y = binary
    summary = classify().fit(X, np.array(["low", "normal"])[y]).summary()
    assert "favour the class 'normal' over 'low'" in " ".join(summary.notes)
