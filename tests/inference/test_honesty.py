"""Intervals do not collapse, and p-values appear only where they mean something."""

import numpy as np
import pandas as pd
import pytest
from helpers import regress
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mutual_info_score, r2_score
from sklearn.tree import DecisionTreeRegressor

from skboot import bootstrap, bootstrap_metric, functionals
from skboot.exceptions import BootstrapWarning
from skboot.schemes import WildCluster

SEEDED = {"n_resamples": 999, "random_state": 0}


@pytest.mark.parametrize("bias", [0, 0.5, 0.7, 2, 3.5, -8])
def test_bca_corrects_a_bias_of_any_size(rng, bias):
    """For normal replicates, BCa is the normal interval less the bias."""
    x = rng.normal(size=400)
    shifted = lambda v: v.mean() + bias / 20 * (len(set(v)) < 300)
    result = bootstrap(x, shifted, n_resamples=1999, random_state=0)
    assert_allclose(
        20 * (result.conf_int(method="bca") - x.mean()), [-1.96 - bias, 1.96 - bias], atol=0.6
    )
    assert ("biased" in str(result.summary())) == (abs(bias) > 1)


def test_mutual_information_of_noise(rng):
    result = bootstrap_metric(
        mutual_info_score, *rng.integers(6, size=(2, 100)), n_resamples=199, random_state=0
    )
    low, high = result.conf_int()
    assert high - low > 3 * result.standard_error
    assert low < 0.05


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scheme", ["wild-cluster", "cluster"])
@pytest.mark.parametrize("balanced", [True, False])
def test_placebos_for_one_treated_group_of_demeaned_data(rng, scheme, balanced):
    p_values = []
    for _ in range(4):
        unit, time = np.divmod(np.flatnonzero(rng.random(200) < (1 if balanced else 0.85)), 8)
        dummies = np.c_[unit[:, None] == np.arange(25), time[:, None] == np.arange(8)].astype(float)
        within = np.eye(len(unit)) - dummies @ np.linalg.pinv(dummies)
        y, other = rng.normal(size=(2, len(unit)))
        for k in range(25):
            X = within @ np.c_[(unit == k) & (time > 3), other]
            model = regress(scheme=scheme, n_resamples=199).fit(X, within @ y, groups=unit)
            p_values.append(model.p_values()[0])
    assert model.result_.p_values()[0] == 1  # the intercept is zero but for rounding
    assert np.mean(np.array(p_values) <= 0.05) <= 0.1


def test_enumerated_signs_have_a_least_p_value(rng):
    X = rng.normal(size=(40, 1))
    model = regress(scheme=WildCluster("rademacher"))
    model.fit(X, 9 * X[:, 0] + rng.normal(size=40), groups=np.arange(40) % 5)
    assert model.p_values()[0] >= 2 / 32
    assert model.p_values(alternative="greater")[0] >= 1 / 32
    with pytest.raises(ValueError, match="webb"):
        model.conf_int()
    assert np.isfinite(
        model.set_params(scheme=WildCluster("webb"))
        .fit(X, X[:, 0] + rng.normal(size=40), groups=np.arange(40) % 5)
        .conf_int()
    ).all()


@pytest.mark.parametrize("count", [2, 5, 20])
def test_the_t_interval_counts_its_replicates(rng, count):
    X = rng.normal(size=(3000, 1))
    model = regress(scheme="residual", n_resamples=count).fit(X, rng.normal(size=3000))
    expected = stats.t.ppf(0.975, count - 1)
    assert np.ptp(model.conf_int(method="t")) / 2 / model.coef_se_ == pytest.approx(
        expected, rel=0.01
    )
    se = model.predict(X[:1], return_std=True)[1]
    assert np.ptp(model.predict_conf_int(X[:1], method="t")) / 2 / se == pytest.approx(
        expected, rel=0.01
    )


def test_a_point_mass_and_an_edge_are_named(rng):
    tied = bootstrap([1] * 6 + [2] * 12 + [3] * 6, np.median, **SEEDED)
    assert "point mass" in " ".join(tied.summary().notes)
    edge = bootstrap(rng.uniform(size=50), np.max, **SEEDED)
    with pytest.warns(BootstrapWarning, match="maximum"):
        assert "Subsample" in " ".join(edge.summary(method="bca").notes)


def test_natural_nulls(rng, linear):
    x, y = rng.exponential(size=(2, 50))

    def null(result):
        summary = result.summary()
        assert ("p_value" in str(summary)) == (summary.null is not None)
        assert np.isnan(summary.columns["p_value"]).all() == (summary.null is None)
        return None if summary.null is None else summary.null[0]

    def of_both(statistic):
        return bootstrap((x, y), statistic, paired=True, **SEEDED)

    means = bootstrap(np.c_[x, y], np.mean, **SEEDED)
    coefficients = regress().fit(*linear).result_
    assert null(of_both(functionals.ratio)) == 1
    assert "null of 1" in str(of_both(functionals.ratio).summary())
    for result in (
        of_both(functionals.correlation),
        of_both(functionals.mean_difference),
        means.contrast(0, 1),
        coefficients,
        coefficients.contrast([0, 1, 1, 0]),
    ):
        assert null(result) == 0
    for result in (
        means,
        means.contrast([1, 1]),
        coefficients.map(np.exp),
        bootstrap_metric(r2_score, x, y),
        regress(statistic=lambda m: m.coef_ @ m.coef_).fit(*linear).result_,
    ):
        assert null(result) is None
    assert_allclose(means.summary(null=1).columns["p_value"], means.p_values(1))
    assert_allclose(means.p_values(), means.p_values(0))


def test_importances_are_not_tested_against_zero(linear):
    model = regress(DecisionTreeRegressor()).fit(*linear)
    with pytest.raises(ValueError, match="importance"):
        model.p_values()
    assert 0 < model.result_.contrast(0, 1).summary().columns["p_value"][0] <= 1


@pytest.mark.parametrize(("scheme", "n_rare"), [("wild", 1), ("pairs", 1), ("pairs", 2)])
def test_a_term_without_an_interval_has_no_p_value(linear, scheme, n_rare):
    X, y = linear
    with pytest.warns(BootstrapWarning):
        model = regress(scheme=scheme).fit(np.c_[X, np.arange(60) < n_rare], y)
    assert np.isnan(model.p_values()).tolist() == [False] * 3 + [True]
    assert str(model.summary()).splitlines()[8].split()[-1] == "inf"


def test_a_summary_gives_the_size_of_the_data(linear):
    model = regress(scheme="cluster").fit(*linear, groups=np.arange(60) // 4)
    assert "60 rows in 15 groups" in str(model.summary())


def test_a_ratio_of_positive_data_is_studentized_as_its_logarithm(rng):
    x, y = rng.lognormal(0, 1.5, size=(2, 12))
    ratio = bootstrap((x, y), functionals.ratio, paired=True, **SEEDED)

    def relative_se(a, b):
        deleted = (a.sum() - a) / (b.sum() - b)
        return np.sqrt(11 * deleted.var()) * b.sum() / a.sum()

    log_ratio = lambda a, b: np.log(a.sum() / b.sum())
    logs = bootstrap((x, y), log_ratio, se=relative_se, paired=True, **SEEDED)
    assert_allclose(ratio.conf_int(), np.exp(logs.conf_int()))
    assert ratio.p_values(ratio.conf_int()[0]) == pytest.approx(0.05)


@pytest.mark.parametrize(
    "weights", [{"x0": 1, "x1": -1}, pd.Series({"x0": 1, "x1": -1}), [0.0, 1, -1, 0]]
)
def test_a_joint_test_takes_weights(linear, weights):
    result = regress().fit(*linear).result_
    assert result.wald_test(weights) == result.wald_test([[0, 1, -1, 0]])
