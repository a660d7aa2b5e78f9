"""The uncertainty of predictions."""

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from helpers import SCHEMES, classify, groups_for, regress
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

from skboot.exceptions import BootstrapWarning


def covered(limits, y):
    return (limits[..., 0] <= y) & (y <= limits[..., 1])


def test_bands_agree_with_statsmodels(rng):
    X, new = rng.normal(size=(400, 2)), rng.normal(size=(9, 2)) * 2
    y = X[:, 0] + rng.normal(size=400)
    expected = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(new))
    fitted = regress(scheme="residual", n_resamples=9999).fit(X, y)
    mean, se = fitted.predict(new, return_std=True)
    assert_allclose(mean, expected.predicted_mean)
    assert_allclose(se, expected.se_mean, rtol=0.03)
    assert_allclose(se, fitted.predict_replicates(new).std(axis=0, ddof=1))
    for method in ("auto", "normal", "percentile", "pivotal", "bca"):
        gap = fitted.predict_conf_int(new, method=method) - expected.conf_int()
        assert (abs(gap) < 0.2 * se[:, None]).all()


def test_even_gaussian_noise_gives_the_textbook_interval(rng):
    """The search for unequal noise finds some by chance in about one sample of twenty."""
    agree = []
    for _ in range(20):
        X, y, new = rng.normal(size=(2000, 2)), rng.normal(size=2000), rng.normal(size=(9, 2))
        expected = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(new))
        gap = regress().fit(X, y).predict_interval(new) - expected.conf_int(obs=True)
        agree.append(abs(gap).max() < 0.1)
    assert sum(agree) >= 17


def test_the_simultaneous_band_of_a_line_is_working_hotellings(rng):
    X, grid = rng.normal(size=(500, 1)), np.sinh(np.linspace(-5, 5, 99))[:, None]
    fitted = regress(scheme="residual", n_resamples=9999).fit(X, rng.normal(size=500))
    half = np.diff(fitted.predict_conf_int(grid, simultaneous=True))[:, 0] / 2
    assert_allclose(
        half / fitted.predict(grid, return_std=True)[1], np.sqrt(-2 * np.log(0.05)), rtol=0.03
    )


@pytest.mark.parametrize("model", [LinearRegression(), KNeighborsRegressor()])
@pytest.mark.parametrize("simultaneous", [False, True])
def test_chunks_change_nothing(linear, monkeypatch, model, simultaneous):
    X, y = linear
    fitted = regress(model, scheme="wild").fit(X, np.c_[y, -y])
    whole = fitted.predict_conf_int(X, simultaneous=simultaneous), fitted.predict(X, True)[1]
    monkeypatch.setattr("skboot._data.tables._CHUNK_CELLS", 59 * 2 * 25)
    assert whole[0].shape == fitted.predict_interval(X).shape == (60, 2, 2)
    assert_allclose(fitted.predict_conf_int(X, simultaneous=simultaneous), whole[0])
    assert_allclose(fitted.predict(X, return_std=True)[1], whole[1])


@pytest.mark.parametrize("model", [None, DecisionTreeClassifier(max_depth=2)])
@pytest.mark.parametrize("simultaneous", [False, True])
def test_probability_bands_stay_in_range(binary, model, simultaneous):
    X, y = binary
    limits = classify(model).fit(X, y).predict_conf_int(3 * X, simultaneous=simultaneous)
    assert limits.shape == (150, 2, 2)
    assert ((limits >= 0) & (limits <= 1)).all()
    assert_allclose(limits[:, 0], 1 - limits[:, 1, ::-1], atol=1e-9)


def noisy(rng, n, spread):
    X = rng.uniform(size=(n, 2))
    return X, 3 * X[:, 0] + spread(X) * rng.normal(size=n)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    "model", [LinearRegression(), RandomForestRegressor(5), KNeighborsRegressor(1)]
)
def test_new_observations_are_covered(rng, scheme, model):
    if scheme == "bayesian" and isinstance(model, KNeighborsRegressor):
        model = RandomForestRegressor(2)
    (X, y), (new, truth) = (noisy(rng, n, lambda X: 1) for n in (1000, 3000))
    fitted = regress(model, scheme=scheme, n_resamples=12).fit(
        X, y, groups=groups_for(scheme, 1000)
    )
    assert covered(fitted.predict_interval(new, 0.1), truth).mean() == pytest.approx(0.9, abs=0.035)


def test_intervals_widen_with_the_noise(rng):
    (X, y), (new, truth) = (noisy(rng, n, lambda X: 0.1 + 2 * X[:, 1]) for n in (2000, 20_000))
    limits = regress().fit(X, y).predict_interval(new, 0.1)
    for part in (new[:, 1] < 0.25, new[:, 1] > 0.75):
        assert covered(limits, truth)[part].mean() == pytest.approx(0.9, abs=0.04)


def test_intervals_follow_skew_and_widen_far_from_the_data(rng):
    X = rng.normal(size=(2000, 1))
    fitted = regress(n_resamples=999).fit(X, rng.exponential(size=2000))
    near, far = fitted.predict_interval([[0], [100]], 0.1)
    assert_allclose(near, -np.log([0.95, 0.05]), atol=0.2)
    assert np.ptp(far) > 2 * np.ptp(near)


def test_intervals_cover_far_from_a_small_sample(rng):
    def coverage(X, y):
        limits = regress(studentize=False).fit(X, y).predict_interval([[20]])
        return np.diff(stats.norm.cdf(limits))

    samples = zip(rng.normal(size=(600, 10, 1)), rng.normal(size=(600, 10)), strict=True)
    assert np.mean([coverage(X, y) for X, y in samples]) == pytest.approx(0.95, abs=0.025)


def test_counts_are_not_predicted_below_zero(rng):
    X = rng.normal(size=(200, 1))
    fitted = regress(PoissonRegressor(alpha=0)).fit(X, rng.poisson(np.exp(X[:, 0])))
    assert fitted.predict_interval(X).min() == 0


def test_refusals(linear):
    X, y = linear
    fitted = regress(keep_estimators=False).fit(X, y)
    for call in (fitted.predict_replicates, fitted.predict_conf_int, fitted.predict_interval):
        with pytest.raises(ValueError, match="keep_estimators=True"):
            call(X)
    with pytest.raises(ValueError, match="expecting 3 features"):
        regress().fit(X, y).predict_conf_int(X[:, :2])


@pytest.mark.parametrize(("n", "p"), [(12, 1), (50, 30)])
def test_small_and_crowded_fits_are_near_the_textbook(rng, n, p):
    ratios = []
    for _ in range(20):
        X, y, new = rng.normal(size=(n, p)), rng.normal(size=n), rng.normal(size=(50, p))
        expected = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(new))
        with warnings.catch_warnings(action="ignore", category=BootstrapWarning):
            limits = regress().fit(X, y).predict_interval(new)
        ratios.append(np.diff(limits).mean() / np.diff(expected.conf_int(obs=True)).mean())
    assert np.mean(ratios) == pytest.approx(1.05, abs=0.15)


def test_a_band_that_rests_on_few_groups_covers(rng):
    groups, hits = np.arange(100) // 5, []
    X = np.c_[groups < 3]
    for _ in range(200):
        y = rng.normal(size=20)[groups] + rng.normal(size=100)
        fitted = regress(scheme="wild-cluster", studentize=False).fit(X, y, groups=groups)
        hits.append(covered(fitted.predict_conf_int([[1]]), 0))
    assert np.mean(hits) >= 0.9


def test_subsamples_do_not_shrink_a_neighbours_error(rng):
    X, y = rng.normal(size=(200, 2)), rng.normal(size=200)
    se = regress(KNeighborsRegressor(), scheme="subsample").fit(X, y).predict(X, True)[1]
    assert se.mean() == pytest.approx(5**-0.5, rel=0.2)


def test_labels_are_not_drawn_from_a_memoriser(binary):
    with pytest.raises(ValueError, match="surer than it is right"):
        classify(DecisionTreeClassifier(), scheme="parametric").fit(*binary)


@pytest.mark.parametrize("simultaneous", [False, True])
@pytest.mark.parametrize("method", ["auto", "normal"])
def test_the_covariance_shortcut_equals_the_replicates(linear, monkeypatch, simultaneous, method):
    X, y = linear
    fitted, settings = (
        regress(studentize=False).fit(X, np.c_[y, y**2]),
        {"method": method, "simultaneous": simultaneous},
    )
    with monkeypatch.context() as patch:
        patch.setattr("skboot._prediction.bands.Inference", None)  # the shortcut must run
        fast = fitted.predict_conf_int(X, **settings)
    monkeypatch.setattr("skboot._prediction.bands.LinearBand.of", lambda *args, **named: None)
    assert_allclose(fast, fitted.predict_conf_int(X, **settings))
