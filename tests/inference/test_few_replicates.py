"""Default intervals, bands and tests from any number of replicates."""

import warnings

import numpy as np
import pytest
from helpers import SCHEMES, classify, groups_for, regress
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from skboot import bootstrap

COUNTS = [2, 3, 10, 20, 21, 40, 58, 59, 99]


@pytest.mark.parametrize("count", [2, 5, 20])
def test_few_replicates_give_lams_interval(rng, count):
    x = rng.uniform(size=50_000)
    result = bootstrap(x, np.mean, n_resamples=count, random_state=0)
    size = np.sqrt(np.mean((result.replicates - x.mean()) ** 2))
    margin = stats.t.ppf(0.975, count) * size
    assert_allclose(result.conf_int() - x.mean(), [-margin, margin], rtol=0.06)


@pytest.mark.parametrize(
    ("count", "statistic"), [(2, np.mean), (4, np.mean), (30, np.mean), (15, np.median)]
)
def test_they_cover(count, statistic):
    samples = np.random.default_rng(count).normal(size=(400, 60))
    limits = np.array(
        [
            bootstrap(x, statistic, n_resamples=count, random_state=i).conf_int()
            for i, x in enumerate(samples)
        ]
    )
    assert np.mean((limits[:, 0] < 0) & (limits[:, 1] > 0)) == pytest.approx(0.95, abs=0.035)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_tests_are_dual_and_intervals_nest(linear, scheme, count):
    X, y = linear
    with warnings.catch_warnings(action="error"):
        model = regress(scheme=scheme, n_resamples=count)
        result = model.fit(X, y, groups=groups_for(scheme, len(y))).result_
    limits = np.array([result.conf_int(alpha) for alpha in (0.3, 0.1, 0.05, 0.01, 0.002)])
    assert np.isfinite(limits).all()
    assert (np.diff(limits[..., 0], axis=0) <= 0).all()
    assert (np.diff(limits[..., 1], axis=0) >= 0).all()
    for alpha, (lower, upper) in [(0.05, limits[2].T), (0.002, limits[4].T)]:
        step = 1e-4 * (upper - lower)
        assert (result.p_values(lower - step) <= alpha).all()
        assert (result.p_values(upper - step) > alpha).all()
    joint = result.conf_int(simultaneous=True)
    assert (joint[:, 0] <= limits[2, :, 0]).all()
    assert np.isfinite(joint).all()
    assert result.p_values(result.estimate + 1000, adjust="stepdown").max() < 0.05
    assert "biased" not in str(result.summary())


@pytest.mark.parametrize("count", [2, 10, 40])
def test_every_way_of_asking_agrees(linear, count):
    X, y = linear
    model = regress(n_resamples=count, studentize=False).fit(X, y)
    contrast = model.result_.contrast([1, *X[0]]).conf_int()
    assert_allclose(model.predict_conf_int(X[:1])[0], contrast)
    mapped = model.result_.map(lambda t: np.exp(t[1])).conf_int()
    assert_allclose(mapped, np.exp(model.conf_int()[0]), rtol=0.01)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("simultaneous", [False, True])
def test_bands_of_any_model(linear, binary, count, simultaneous):
    X, y = linear
    tree = regress(DecisionTreeRegressor(), n_resamples=count).fit(X, y)
    assert np.isfinite(tree.predict_conf_int(X, simultaneous=simultaneous)).all()
    assert np.isfinite(tree.predict_interval(X)).all()
    band = (
        classify(n_resamples=count)
        .fit(*binary)
        .predict_conf_int(binary[0], simultaneous=simultaneous)
    )
    assert ((band >= 0) & (band <= 1)).all()


def test_the_summary_says_what_more_replicates_would_buy(linear):
    few = " ".join(str(regress(n_resamples=10).fit(*linear).summary()).split())
    assert "t, for few replicates" in few
    assert "More replicates (n_resamples=1999)" in few
    assert "about 10% narrower" in few
    assert "More replicates" not in str(regress(n_resamples=999).fit(*linear).summary())
