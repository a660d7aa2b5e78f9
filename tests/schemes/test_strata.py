"""Each stratum yields its whole variance, whatever its size."""

import numpy as np
import pytest
from helpers import regress
from sklearn.linear_model import LinearRegression

from skboot import bootstrap

SIZES = [[2, 2], [2] * 9, [2, 3, 5, 40], [3] * 12, [25, 2]]


def design(rng, sizes):
    """Return data whose small strata are the noisy ones, with the textbook standard error."""
    strata = rng.permutation(np.repeat(range(len(sizes)), sizes))
    x = rng.normal(size=len(strata)) * 10 / np.take(sizes, strata) + 3 * strata
    total = sum(m * x[strata == h].var(ddof=1) for h, m in enumerate(sizes))
    return x, strata, np.sqrt(total) / len(x)


@pytest.mark.parametrize("scheme", ["pairs", "bayesian", "cluster"])
@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_the_standard_error_of_a_mean(rng, sizes, scheme):
    x, strata, expected = design(rng, sizes)
    groups = None
    if scheme == "cluster":
        x, strata, groups = (np.repeat(a, 3) for a in (x, strata, np.arange(len(x))))
    result = bootstrap(
        x, np.mean, scheme=scheme, strata=strata, groups=groups, n_resamples=20_000, random_state=0
    )
    assert result.standard_error == pytest.approx(expected, rel=0.02)
    assert abs(result.bias) < 0.03 * expected


@pytest.mark.parametrize("sizes", SIZES[1:4], ids=str)
def test_any_statistic_and_any_model(rng, sizes):
    x, strata, expected = design(rng, sizes)
    total = bootstrap(x, lambda v: v.sum(), strata=strata, n_resamples=4000, random_state=0)
    assert total.standard_error == pytest.approx(expected * len(x), rel=0.04)
    model = regress(n_resamples=4000).set_params(estimator=LinearRegression(fit_intercept=False))
    assert model.fit(np.ones((len(x), 1)), x, strata=strata).coef_se_ == pytest.approx(
        expected, rel=0.04
    )


@pytest.mark.parametrize("dummies", [False, True])
def test_residuals_are_restored_once(rng, dummies):
    """Centring a pool takes a degree of freedom, unless the stratum's dummy has taken it."""
    strata = np.arange(400) // 2
    X = rng.normal(size=(400, 1))
    X = np.c_[X, strata[:, None] == np.arange(1, 200)] if dummies else X
    y = rng.normal(size=400)
    stratified, pooled = (
        regress(scheme="residual", n_resamples=999).fit(X, y, strata=s).coef_se_[0]
        for s in (strata, None)
    )
    assert stratified == pytest.approx(pooled, rel=0.15)


def test_a_pair_is_sometimes_drawn_whole(rng):
    """Otherwise nothing within pairs would have a value in any replicate."""
    pairs = np.arange(60) // 2
    X = np.c_[rng.normal(size=60), pairs[:, None] == np.arange(1, 30)]
    assert np.isfinite(regress().fit(X, rng.normal(size=60), strata=pairs).conf_int()[0]).all()
