"""An interval depends on the question, and not on how it was typed."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from helpers import SCHEMES, classify, groups_for, logistic, regress
from numpy.testing import assert_allclose
from scipy import signal, stats
from scipy.special import expit
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.metrics import accuracy_score
from sklearn.pipeline import make_pipeline

from skboot import BootstrapRegressor, bootstrap, bootstrap_metric, functionals
from skboot.schemes import Block, WildCluster

POINT = np.array([2.0, 1.0])


def leveraged(rng, n=32):
    X = rng.lognormal(size=(n, 2))
    return X, X[:, 0] * (1 + rng.normal(size=n))


def at_point(model):
    return model.predict([POINT])[0]


@pytest.mark.parametrize("n", [32, 3000])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_prediction_is_the_intercept_of_shifted_data(rng, scheme, n):
    X, y = leveraged(rng) if n == 32 else (rng.normal(size=(n, 2)), rng.normal(size=n))
    groups = groups_for(scheme, n)
    scheme = Block(4) if scheme == "block" else scheme

    def fit(X, **settings):
        model = regress(scheme=scheme, n_resamples=199, **settings).fit(X, y, groups=groups)
        return pickle.loads(pickle.dumps(model))

    model = fit(X)
    expected = fit(X - POINT).result_.contrast("intercept")
    # A large fit keeps only its most influential rows, which moves the degrees of freedom a little.
    tolerance = 1e-6 if n == 32 else 2e-3
    for result in (
        model.result_.contrast([1, *POINT]),
        model.result_.map(lambda t: t[0] + t[1:] @ POINT),
        model.result_.map(lambda t: -t).contrast([-1, *-POINT]),
        fit(X, statistic=at_point).result_,
    ):
        assert result.summary().method == expected.summary().method
        for side in ("two-sided", "less"):
            limits = result.conf_int(alternative=side) - result.estimate
            assert_allclose(
                limits, expected.conf_int(alternative=side) - result.estimate, tolerance
            )
        assert_allclose(model.predict_conf_int([POINT])[0], result.conf_int(), 1e-6)


@pytest.mark.parametrize("scheme", ["pairs", "cluster", "block"])
@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_a_glm_band_is_the_link_of_a_contrast(rng, scheme, family):
    X = rng.normal(size=(120, 2))
    y = rng.poisson(np.exp(X[:, 0] / 2))
    model, y, link = (
        (classify(logistic()), y > 0, expit)
        if family == "logistic"
        else (regress(PoissonRegressor(alpha=0)), y, np.exp)
    )
    model.set_params(scheme=Block(4) if scheme == "block" else scheme, n_resamples=999)
    groups = groups_for(scheme, 120)
    expected = link(model.fit(X - POINT, y, groups=groups).result_.conf_int()[0])
    result = model.fit(X, y, groups=groups).result_
    assert_allclose(model.predict_conf_int([POINT]).reshape(-1, 2)[-1], expected, 1e-5)
    assert_allclose(result.map(lambda t: link(t[0] + t[1:] @ POINT)).conf_int(), expected, 2e-3)


@pytest.mark.parametrize("scheme", ["pairs", "wild", "wild-cluster"])
@pytest.mark.parametrize("function", [np.exp, lambda t: -np.arcsinh(t)])
def test_a_monotone_map_maps_the_limits_and_the_test(rng, scheme, function):
    X, y = leveraged(rng)
    slope = (
        regress(scheme=scheme, n_resamples=999)
        .fit(X, y, groups=groups_for(scheme, 32))
        .result_.contrast("x1")
    )
    mapped = slope.map(function)
    assert_allclose(mapped.conf_int(), np.sort(function(slope.conf_int())), rtol=0.01, atol=1e-3)
    assert mapped.p_values(function(0.3)) == pytest.approx(slope.p_values(0.3), abs=0.003)
    assert_allclose(
        mapped.map(lambda t: 1 - 2 * t).conf_int(), 1 - 2 * mapped.conf_int()[::-1], 1e-6
    )


def test_a_ratio_of_coefficients_is_near_fiellers_and_dual_to_its_test(rng):
    X = rng.normal(size=(100, 2))
    y = X @ [1, 0.5] + rng.normal(size=100)
    ratio = regress(scheme="wild", n_resamples=3999).fit(X, y).result_.map(lambda t: t[1] / t[2])
    ols = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3", use_t=True)
    for limit in ratio.conf_int():
        assert ols.t_test([0, 1, -limit]).pvalue == pytest.approx(0.05, abs=0.02)
        assert ratio.p_values(limit) == pytest.approx(0.05, abs=0.002)


def test_what_has_no_expansion_keeps_its_own_replicates(linear):
    result = regress(n_resamples=999).fit(*linear).result_
    mixed = result.map(lambda t: [t[1], t[3] > result.estimate[3] + 1e-3, np.exp(t[1])])
    assert_allclose(mixed.conf_int()[:2], [result.conf_int()[1], [0, 1]])
    assert np.all(np.diff(mixed.conf_int(simultaneous=True)) >= np.diff(mixed.conf_int()))


@pytest.mark.parametrize("scheme", ["pairs", "wild"])
def test_a_contrast_of_outputs_is_the_fit_to_their_difference(rng, scheme):
    X, y = leveraged(rng)
    other = y + rng.normal(size=32)
    both = regress(scheme=scheme).fit(X, np.c_[y, other]).result_
    expected = regress(scheme=scheme).fit(X, y - other).conf_int()[0]
    assert_allclose(both.contrast("y0:x0", "y1:x0").conf_int(), expected, 1e-6)


def test_statistics_and_scores_inherit_too(rng):
    x = rng.lognormal(size=(25, 2))
    seeded = {"n_resamples": 199, "random_state": 0}
    expected = bootstrap(x[:, 0] - x[:, 1], np.mean, **seeded).conf_int()
    assert_allclose(bootstrap(x, np.mean, **seeded).contrast(0, 1).conf_int(), expected)
    y = np.arange(30) % 2
    errors = bootstrap_metric(accuracy_score, y, y, **seeded).map(lambda accuracy: 1 - accuracy)
    assert_allclose(errors.conf_int(), stats.binomtest(0, 30).proportion_ci(), atol=1e-6)


@pytest.mark.parametrize("scheme", ["pairs", "wild", "cluster", "wild-cluster"])
def test_a_joint_test_of_one_term_is_its_own(rng, scheme):
    X, y = leveraged(rng)
    result = (
        regress(scheme=scheme, n_resamples=199).fit(X, y, groups=groups_for(scheme, 32)).result_
    )
    assert result.wald_test("x1").pvalue == result.p_values()[2]
    rotated = result.wald_test([[0, 1, 1], [0, 1, -2]])
    assert rotated == pytest.approx(result.wald_test(["x0", "x1"]))


def test_the_restricted_joint_test_equals_the_textbook_loop(rng):
    X = sm.add_constant(rng.normal(size=(56, 3)))
    y = rng.normal(size=56) + X[:, 1] / 3
    groups = np.arange(56) // 8

    def wald(y):
        fit = sm.OLS(y, X).fit(cov_type="cluster", cov_kwds={"groups": groups})
        return fit.params[1:3] @ np.linalg.solve(fit.cov_params()[1:3, 1:3], fit.params[1:3])

    null = sm.OLS(y, X[:, [0, 3]]).fit()
    signs = 1 - 2 * (np.arange(128)[:, None] >> np.arange(7) & 1)
    replicates = np.array([wald(null.fittedvalues + v[groups] * null.resid) for v in signs])
    model = regress(scheme=WildCluster("rademacher", "raw"), n_resamples=128)
    test = model.fit(X[:, 1:], y, groups=groups).result_.wald_test([1, 2])
    assert test.statistic == pytest.approx(wald(y))
    assert test.pvalue == pytest.approx(np.mean(replicates >= wald(y) - 1e-9))


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), make_pipeline(SimpleImputer(add_indicator=True), LinearRegression())],
)
@pytest.mark.parametrize("scheme", ["pairs", "wild", "residual", "cluster"])
def test_the_band_for_the_mean_lies_within_that_for_an_observation(rng, scheme, model):
    X, y = leveraged(rng)
    fitted = regress(model, scheme=scheme, n_resamples=199).fit(X, y, groups=groups_for(scheme, 32))
    new = np.linspace(-20, 60, 41)[:, None] * [1, 0.3]
    mean, observation = fitted.predict_conf_int(new), fitted.predict_interval(new)
    assert (observation[:, 0] <= mean[:, 0]).all()
    assert (mean[:, 1] <= observation[:, 1]).all()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("scheme", ["pairs", "cluster", "block"])
def test_the_bands_are_nested_in_tiny_samples_too(scheme, seed):
    rng = np.random.default_rng(seed)
    X, y = leveraged(rng, 12)
    groups = np.arange(12) % 6 if scheme == "cluster" else None
    fitted = regress(scheme=scheme, n_resamples=199).fit(X, y, groups=groups)
    mean, observation = fitted.predict_conf_int(X), fitted.predict_interval(X)
    assert (((mean - observation) * [1, -1] >= 0) | np.isinf(mean)).all()


@pytest.mark.parametrize(("n", "p", "scheme"), [(150, 40, "pairs"), (30_000, 5, "wild-cluster")])
def test_a_fitted_model_stays_small(rng, n, p, scheme):
    groups = None if scheme == "pairs" else np.arange(n) % 12
    model = regress(scheme=scheme, n_resamples=999).fit(
        rng.normal(size=(n, p)), rng.normal(size=n), groups=groups
    )
    assert model.summary().method != "t"
    assert len(pickle.dumps(model)) < 12 * model.result_.replicates.nbytes


@pytest.mark.parametrize(("n", "most_calls"), [(15, 5), (60, 5), (200, 1)])
def test_a_lambda_gets_the_limits_of_the_functional(rng, n, most_calls):
    x = rng.lognormal(size=n)
    calls = []
    own = bootstrap(x, lambda v: calls.append(0) or v.std(), random_state=0)
    assert len(calls) <= most_calls * (1999 + n + 1)
    if n < 200:
        assert_allclose(
            own.conf_int(), bootstrap(x, functionals.std, random_state=0).conf_int(), 0.03
        )


def test_a_linear_lambda_costs_no_more_calls(rng):
    x = rng.lognormal(size=20)
    calls = []
    own = bootstrap(x, lambda v: calls.append(0) or v.mean(), random_state=0)
    assert len(calls) == 1999 + 20 + 1
    assert_allclose(own.conf_int(), bootstrap(x, np.mean, random_state=0).conf_int())


def test_blocks_grow_with_persistence(rng):
    noise = rng.normal(size=600)
    labels = [
        bootstrap(signal.lfilter([1], [1, -rho], noise), np.mean, scheme="block").summary().scheme
        for rho in (0, 0.7, 0.95)
    ]
    lengths = [int(label.split()[-1].rstrip(")")) for label in labels]
    assert lengths[0] < 20 < lengths[1] < 100 <= lengths[2]


def test_a_function_that_is_linear_only_among_the_replicates_keeps_its_range(rng):
    x = rng.lognormal(sigma=2, size=8)
    result = bootstrap(-x, np.mean, random_state=0).map(lambda t: t + 3 * x.max() / 2)
    assert result.replicates.min() > 0 > result.conf_int(alpha=0.01)[0]
    assert result.map(abs).conf_int(alpha=0.01)[0] >= 0


def test_a_statistic_of_the_rows_is_a_plain_statistic(rng):
    X, y = rng.lognormal(size=(160, 1)), rng.normal(size=160)
    settings = {"n_resamples": 299, "random_state": 0}
    model = BootstrapRegressor(statistic=lambda model, X, y: X.var(), **settings).fit(X, y)
    assert model.summary().method == "expanded-bca"
    assert_allclose(model.result_.replicates, bootstrap(X[:, 0], np.var, **settings).replicates)
    with pytest.raises(ValueError, match="Subsample"):
        model.set_params(statistic=lambda model, X, y: X.max()).fit(X, y).summary()
