"""Pairs, adjusted p-values, declared bounds, names in a map, and two samples."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.multitest import multipletests

from skboot import bootstrap, functionals
from skboot.functionals import difference_of, ratio_of

SEEDED = {"n_resamples": 199, "random_state": 0}


@pytest.fixture
def result(rng):
    frame = pd.DataFrame(rng.normal([1, 1.2, 1.5, 2], size=(50, 4)), columns=list("abcd"))
    return bootstrap(frame, np.mean, **SEEDED)


def test_pairwise(result):
    pairs = result.pairwise()
    assert pairs.names == ["a - b", "a - c", "a - d", "b - c", "b - d", "c - d"]
    assert_allclose(pairs.conf_int()[4], result.contrast("b", "d").conf_int())
    assert pairs.summary().shows_p_values
    assert result.pairwise("b").names == result.pairwise(1).names == ["a - b", "c - b", "d - b"]
    for call in (
        lambda: result.pairwise("z"),
        lambda: result.pairwise(across="model"),
        result.contrast("a").pairwise,
    ):
        with pytest.raises(ValueError, match="does not name|axes|only one"):
            call()


@pytest.mark.parametrize(("adjust", "theirs"), [("holm", "holm"), ("fdr", "fdr_bh")])
def test_adjustments_are_statsmodels(result, adjust, theirs):
    pairs = result.pairwise()
    assert_allclose(
        pairs.p_values(adjust=adjust), multipletests(pairs.p_values(), method=theirs)[1]
    )
    null = [0, np.nan, 0, 0, 0, 0]  # one fewer test
    plain = pairs.p_values(null)
    expected = multipletests(plain[~np.isnan(plain)], method=theirs)[1]
    assert_allclose(pairs.p_values(null, adjust=adjust), np.insert(expected, 1, np.nan))


def test_a_map_by_name(result):
    by_name = result.map(lambda t: t["d"] / t[["a", "b"]].sum())
    assert_allclose(by_name.conf_int(), result.map(lambda t: t[3] / (t[0] + t[1])).conf_int())
    assert type(result.map(np.exp).estimate) is np.ndarray
    with pytest.raises(KeyError, match="'z' is not among"):
        result.map(lambda t: t["z"])


@pytest.mark.parametrize("method", ["auto", "normal", "pivotal"])
def test_bounds_hold_under_every_method(method):
    x = np.arange(20) < 1
    bounded = bootstrap(x, lambda x: x.mean(), bounds=(0, None), **SEEDED)
    assert bounded.conf_int(method=method)[0] == 0
    assert bounded.conf_int(method=method, alternative="less")[0] == 0


@pytest.mark.parametrize("bounds", [(1, 0), (0.5, 1), 3, (0, [1, 2])])
def test_bad_bounds(bounds):
    with pytest.raises(ValueError, match="bounds"):
        bootstrap(np.arange(20) < 1, np.mean, bounds=bounds)


def tail(x):
    return np.quantile(x, [0.5, 0.8], method="averaged_inverted_cdf")


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(
    ("compare", "operation"), [(difference_of, np.subtract), (ratio_of, np.divide)]
)
@pytest.mark.parametrize(
    ("statistic", "plain", "shape"),
    [
        (np.median, np.median, ()),
        (functionals.quantile([0.5, 0.8]), tail, ()),
        (functionals.std, np.std, ()),
        (functionals.ratio, lambda t: t[:, 0].sum() / t[:, 1].sum(), (2,)),
        (tail, tail, ()),
    ],
)
def test_two_samples(rng, compare, operation, statistic, plain, shape, paired):
    a, b = rng.lognormal(size=(60, *shape)), rng.lognormal(size=(60 if paired else 45, *shape))
    result = bootstrap((a, b), compare(statistic), paired=paired, **SEEDED)
    called = bootstrap((a, b), lambda a, b: operation(plain(a), plain(b)), paired=paired, **SEEDED)
    assert_allclose(result.replicates, called.replicates, atol=1e-12)
    assert_allclose(compare(statistic)(a, b), called.estimate)
    assert (result.summary().null == (compare is ratio_of)).all()


def test_a_difference_of_far_quantiles_is_open_on_the_right_side(rng):
    samples = rng.normal(size=40), rng.normal(size=4000)
    far = difference_of(functionals.quantile(0.99))
    assert bootstrap(samples, far, paired=False, **SEEDED).conf_int()[1] == np.inf
    low, high = bootstrap(samples[::-1], far, paired=False, **SEEDED).conf_int()
    assert low == -np.inf
    assert np.isfinite(high)
