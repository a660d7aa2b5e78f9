"""bootstrap() on plain statistics."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import ROW_SCHEMES, groups_for
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import roc_auc_score

from skboot import bootstrap, functionals
from skboot.exceptions import BootstrapWarning
from skboot.schemes import Block, Subsample

boot = partial(bootstrap, n_resamples=199, random_state=0)


def test_standard_error_of_the_mean(rng):
    x = rng.exponential(size=40)
    result = bootstrap(x, np.mean, n_resamples=19_999, random_state=0)
    assert result.estimate == pytest.approx(x.mean())
    assert result.standard_error == pytest.approx(x.std() / np.sqrt(40), rel=0.02)
    assert result.covariance == pytest.approx(np.var(result.replicates, ddof=1))


@pytest.mark.parametrize("method", ["basic", "percentile", "bca"])
@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_limits_agree_with_scipy(rng, method, alternative):
    x, y = rng.lognormal(size=30), rng.normal(size=45)

    def difference(x, y, axis):
        return x.mean(axis) - y.mean(axis)

    ours = bootstrap((x, y), difference, paired=False, n_resamples=999, random_state=0)
    before = stats.bootstrap((x, y), difference, n_resamples=2, method="basic", random_state=0)
    before.bootstrap_distribution = ours.replicates
    theirs = stats.bootstrap(
        (x, y),
        difference,
        n_resamples=0,
        bootstrap_result=before,
        method=method,
        alternative=alternative,
    )
    limits = ours.conf_int(method=method, alternative=alternative)
    expected = np.array(theirs.confidence_interval)
    assert_array_equal(np.isinf(limits), np.isinf(expected))
    # The two define a quantile by ranks that differ by less than one.
    ordered = np.sort(2 * ours.estimate - ours.replicates if method == "basic" else ours.replicates)
    assert abs(np.searchsorted(ordered, limits) - np.searchsorted(ordered, expected)).max() <= 1


def quartiles(x):
    return np.quantile(x, [0, 0.25, 0.75, 1], method="averaged_inverted_cdf")


@pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")
@pytest.mark.parametrize("scheme", ["pairs", "cluster", "block", "subsample"])
@pytest.mark.parametrize(
    ("fast", "plain", "n_samples"),
    [
        (np.mean, lambda x: x.mean(), 1),
        (np.var, lambda x: x.var(), 1),
        (np.std, lambda x: x.std(), 1),
        (np.median, lambda x: np.median(x), 1),
        (functionals.quantile(0.25), lambda x: quartiles(x)[1], 1),
        (functionals.quantile([0, 0.25, 0.75, 1]), quartiles, 1),
        (functionals.ecdf([0, 5, 99]), lambda x: (x[:, None] <= [0, 5, 99]).mean(axis=0), 1),
        (functionals.ratio, lambda x, y: x.mean() / y.mean(), 2),
        (functionals.mean_difference, lambda x, y: x.mean() - y.mean(), 2),
        (functionals.correlation, lambda x, y: np.corrcoef(x, y)[0, 1], 2),
        (functionals.least_squares, lambda x, y: np.polyfit(x, y, 1)[::-1], 2),
    ],
)
def test_functionals_equal_the_loop(rng, monkeypatch, scheme, fast, plain, n_samples):
    data = tuple(rng.normal(5, size=(n_samples, 40)).round(1))
    settings = {"paired": True, "scheme": Block(4) if scheme == "block" else scheme}
    expected = boot(data, plain, groups=groups_for(scheme, 40), **settings)
    monkeypatch.setattr("skboot._run.bootstrap.StatisticSolver", None)  # the fast path must run
    result = boot(data, fast, groups=groups_for(scheme, 40), **settings)
    assert_allclose(fast(*data), plain(*data))
    assert_allclose(result.replicates, expected.replicates, atol=1e-10)
    if scheme != "subsample":
        assert_allclose(result.conf_int(method="bca"), expected.conf_int(method="bca"), atol=1e-9)


@given(st.lists(st.integers(-5, 5), min_size=2, max_size=30), st.sampled_from([0, 1e9]))
def test_functionals_on_tied_and_offset_data(values, offset):
    x = np.array(values, dtype=float)
    for function in (np.mean, np.median, np.var):
        result = boot(x + offset, function)
        expected = boot(x, lambda v, f=function: f(v)).replicates + offset * (function != np.var)
        assert_allclose(result.replicates, expected, rtol=1e-14, atol=1e-12)
        assert not np.isnan(result.conf_int(method="bca")).any()


def test_independent_samples_keep_their_sizes(rng):
    x, y = rng.normal(size=7), rng.normal(100, size=30)
    result = boot((x, y), lambda a, b: [len(a), len(b), a.mean() - b.mean()], paired=False)
    assert (result.replicates[:, :2] == [7, 30]).all()
    fast = boot((x, y), functionals.mean_difference, paired=False)
    assert_allclose(fast.replicates, result.replicates[:, 2])
    assert fast._evidence.estimate_se == pytest.approx(np.hypot(stats.sem(x), stats.sem(y)))


@pytest.mark.parametrize("scheme", ROW_SCHEMES)
def test_draws_do_not_depend_on_workers_or_count(rng, scheme):
    x, groups = rng.normal(size=700), groups_for(scheme, 700)
    run = partial(
        boot,
        x,
        lambda v, weights=None: np.average(v, weights=weights),
        scheme=scheme,
        groups=groups,
    )
    serial = run().replicates
    assert_array_equal(run(n_resamples=50).replicates, serial[:50])
    for backend in ("threading", "loky"):
        with parallel_config(backend=backend):
            assert_array_equal(run(n_jobs=2).replicates, serial)


@pytest.mark.parametrize(
    "make", [np.random.RandomState, np.random.default_rng, lambda s: 2**40 + s]
)
def test_kinds_of_seed(rng, make):
    x = rng.normal(size=20)
    first, again, other = (boot(x, np.mean, random_state=make(s)).replicates for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_vectorized_statistics_follow_scipy(rng):
    X, shapes = rng.normal(size=(25, 3)), []

    def quantiles(x, axis):
        shapes.append(x.shape)
        return np.quantile(x, [0.2, 0.8], axis=axis)

    result = boot(X, quantiles)
    assert (3, 199, 25) in shapes
    assert_allclose(result.replicates, boot(X, lambda x: np.quantile(x, [0.2, 0.8], 0)).replicates)
    assert result.conf_int().shape == (2, 3, 2)


def test_a_statistic_that_mishandles_axis_is_still_right(rng):
    x = rng.normal(size=20)
    careless = boot(x, lambda v, axis: np.mean(abs(v - v.mean()), axis=axis))
    assert_allclose(careless.replicates, boot(x, lambda v: np.mean(abs(v - v.mean()))).replicates)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_stay_frames_and_name_the_result(rng, frame):
    X = rng.normal(size=(30, 2))
    data, expected = frame({"a": X[:, 0], "b": X[:, 1]}), boot(X, np.mean).replicates
    for statistic in (np.mean, lambda d: d.mean(), lambda d: {c: d[c].mean() for c in "ab"}):
        result = boot(data, statistic)
        assert result.names == ["a", "b"]
        assert_allclose(result.replicates, expected)


def test_series_are_paired_by_position(rng):
    x, y = rng.normal(size=(2, 20))
    labelled = (
        pd.Series(x, rng.permutation(20)),
        pd.Series(y, list("abcdefghijklmnopqrst"), "Float64"),
    )
    result, expected = (
        boot(d, lambda a, b: (a * b).mean(), paired=True) for d in (labelled, (x, y))
    )
    assert_allclose(result.replicates, expected.replicates)


def test_labelled_values_are_aligned():
    labels = pd.Series(["a"] * 10 + ["b"] * 9 + ["c"])
    with pytest.warns(BootstrapWarning, match="'c' had no value"):
        result = boot(labels, lambda s: s.value_counts())
    expected = boot(labels, lambda s: [(s == label).sum() for label in "abc"]).replicates
    assert_array_equal(result.replicates, np.where(expected, expected, np.nan))
    assert result.n_failed == (expected[:, 2] == 0).sum()


def test_data_are_never_changed(rng):
    x = rng.normal(size=20)
    before = x.copy()

    def vandal(v):
        v -= 1
        return v.mean()

    assert boot(x, vandal).estimate == pytest.approx(before.mean() - 1)
    assert_array_equal(x, before)


@pytest.mark.parametrize("method", ["auto", "bca", "normal", "pivotal", "studentized", "symmetric"])
def test_constant_data(method):
    assert_array_equal(boot([7] * 6, np.mean).conf_int(method=method), [7, 7])


@pytest.mark.parametrize("method", ["auto", "bca"])
def test_ties_and_constant_components(rng, method):
    low, high = boot([1, 2, 3, 3, 3, 4, 5], np.median).conf_int(method=method)
    assert 1 <= low <= 3 <= high <= 5
    x = rng.normal(size=20)
    both = boot(x, lambda v: [v.mean(), 4.0]).conf_int(method=method)
    assert_allclose(both, [boot(x, lambda v: v.mean()).conf_int(method=method), [4, 4]])


@pytest.mark.parametrize("statistic", [np.max, np.min, np.ptp, functionals.quantile(1)])
def test_an_extreme_is_refused(rng, statistic):
    with pytest.raises(ValueError, match="Subsample"):
        boot(rng.uniform(size=100), statistic).conf_int()


def test_subsampling_covers_the_end_of_a_uniform(rng):
    limits = [
        boot(rng.uniform(size=400), np.max, scheme=Subsample(rate=1)).conf_int() for _ in range(100)
    ]
    assert np.mean([low <= 1 <= high for low, high in limits]) >= 0.88


@pytest.mark.parametrize(
    "scheme", [Subsample(), Subsample(0.5), Subsample(20, replace=True), "bayesian"]
)
def test_rescaled_standard_error_of_the_mean(rng, scheme):
    x = rng.normal(size=200)
    result = boot(x, np.mean, scheme=scheme, n_resamples=4999)
    assert result.standard_error == pytest.approx(stats.sem(x), rel=0.04)


@pytest.mark.parametrize("scheme", ROW_SCHEMES)
def test_strata_keep_their_shares(scheme):
    strata = np.repeat([0, 1, 0], [8, 16, 16])
    result = boot(strata, np.mean, scheme=scheme, strata=strata, groups=groups_for(scheme, 40))
    assert result.standard_error == pytest.approx(0, abs=1e-14)


def test_clusters_are_repeated_and_labels_do_not_matter(rng):
    groups = rng.permutation(np.repeat(np.arange(12), 5))
    x = rng.normal(size=12)[groups]
    result = boot(x, np.mean, scheme="cluster", groups=groups, n_resamples=9999)
    assert result.standard_error == pytest.approx(x.std() / np.sqrt(12), rel=0.03)
    for labels in (groups.astype(str), pd.Categorical(groups), (-groups).tolist()):
        assert_array_equal(
            boot(x, np.mean, scheme="cluster", groups=labels).replicates, result.replicates[:199]
        )


def test_the_grouped_jackknife_finds_the_acceleration(rng):
    from skboot._inference.jackknife import Jackknife

    x = np.sort(rng.lognormal(0, 1.5, size=3000))
    runs = [boot(x, np.mean, n_resamples=1999, random_state=seed)._evidence for seed in range(30)]
    assert len(runs[0].jackknife.raw) == 100
    expected = stats.skew(x) / 6 / np.sqrt(3000)
    assert np.mean([Jackknife.of(run).acceleration(0) for run in runs]) == pytest.approx(
        expected, abs=0.004
    )


def test_nested_errors_approach_the_closed_form(rng):
    x = rng.exponential(size=30)
    nested = boot(x, lambda v, axis: v.mean(axis), studentize=True)._evidence.replicate_se
    ratio = nested / boot(x, np.mean)._evidence.replicate_se
    assert ratio.mean() == pytest.approx(np.sqrt(29 / 30), abs=0.03)
    assert ratio.std() < 0.12


def test_failures_are_counted_against_the_interval():
    y, score = np.arange(30) < 2, np.linspace(1, 0, 30) ** 2 % 0.4

    def auc(y, score):
        if not y.any():
            raise ValueError("one class only")
        return roc_auc_score(y, score)

    with pytest.warns(
        BootstrapWarning, match="raised ValueError: one class only.*strata"
    ) as caught:
        result = boot((y, score), auc, paired=True)
    assert len(caught) == 1
    assert result.n_failed == np.isnan(result.replicates).sum() > 10
    for method in ("auto", "normal", "percentile", "pivotal", "bca"):
        assert_array_equal(result.conf_int(method=method), [-np.inf, np.inf])


def test_an_error_in_nearly_every_replicate_is_raised():
    def picky(x):
        if len(set(x)) < len(x):
            raise KeyError("duplicates")
        return x.mean()

    with pytest.raises(KeyError, match="duplicates"):
        boot(np.arange(20), picky)


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
def test_warnings_come_once_with_their_count(backend):
    def noisy(x):
        warnings.warn(f"saw {x.sum()}", RuntimeWarning, stacklevel=1)
        return x.mean()

    with (
        parallel_config(backend=backend),
        pytest.warns(RuntimeWarning, match="199 of 199") as caught,
    ):
        boot(np.arange(20), noisy, n_jobs=2)
    assert [warning.filename for warning in caught] == [__file__]


X10 = np.arange(10.0)


@pytest.mark.parametrize(
    ("data", "statistic", "settings", "message"),
    [
        ((X10, X10), functionals.ratio, {}, "paired=True"),
        ((X10, X10[1:]), functionals.ratio, {"paired": True}, "one length"),
        ((X10, X10), functionals.correlation, {"paired": False}, "needs paired=True"),
        ((X10, X10), np.mean, {"paired": False}, "takes one sample"),
        ([1.0], np.mean, {}, "2 or more"),
        (3.0, np.mean, {}, "rows are the observations"),
        ([1, np.nan, 3], np.mean, {}, "NaN"),
        (pd.Series([1, None, 3], dtype="Int64"), np.median, {}, "NaN"),
        ([1, np.nan, 3], lambda x: x.sum(), {}, "NaN"),
        (pd.Series(pd.to_timedelta([1, 2, None], "D")), np.mean, {}, "durations"),
        (X10, lambda x: "text", {}, "real numbers"),
        (X10, np.unique, {}, "has shape"),
        (X10, np.mean, {"scheme": "wilder"}, "scheme must be one of"),
        (X10, np.mean, {"scheme": "wild"}, "BootstrapRegressor"),
        (X10, np.mean, {"scheme": "cluster"}, "needs groups"),
        (X10, np.mean, {"groups": X10}, "scheme='cluster'"),
        (X10, np.mean, {"scheme": "cluster", "groups": [1] * 10}, "1 group"),
        (X10, np.mean, {"scheme": "cluster", "groups": [1, 2] * 4 + [np.nan] * 2}, "missing"),
        (X10, np.mean, {"scheme": "cluster", "groups": ["a", "b"] * 4 + [None] * 2}, "missing"),
        (X10, np.mean, {"scheme": "cluster", "groups": X10 // 2, "strata": X10 > 4}, "spans"),
        (X10, np.mean, {"strata": X10 > 0}, "stratum holds 1"),
        (X10, np.mean, {"strata": [1, 2]}, "one label for each"),
        (X10, np.mean, {"scheme": Block(10)}, "below the 10 rows"),
        (X10, np.mean, {"scheme": Subsample(10)}, "Lower size"),
        (X10, lambda x: x.mean(), {"scheme": "bayesian"}, "weights="),
        (X10, np.mean, {"n_resamples": 1}, "n_resamples"),
        (X10, np.mean, {"random_state": "a"}, "random_state"),
    ],
)
def test_bad_input(data, statistic, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        boot(data, statistic, **settings)


@pytest.mark.parametrize(
    "run",
    [
        lambda z: boot((z(6), z(300)), functionals.mean_difference, paired=False),
        lambda z: boot((z(6), z(30)), lambda a, b, axis: a.mean(axis) - b.mean(axis), paired=False),
        lambda z: boot(np.repeat(z(3), 9), np.mean, scheme="cluster", groups=np.arange(27) // 9),
        lambda z: boot(z(400), np.mean, strata=np.arange(400) // 2),
    ],
)
def test_unbalanced_and_thin_designs_cover(rng, run):
    limits = np.array([run(rng.standard_normal).conf_int() for _ in range(300)])
    assert np.mean((limits[:, 0] < 0) & (limits[:, 1] > 0)) >= 0.9


@pytest.mark.parametrize("scheme", ["pairs", "bayesian"])
def test_strata_of_two_give_the_whole_standard_error(rng, scheme):
    result = boot(
        rng.normal(size=2000), np.mean, strata=np.arange(2000) // 2, scheme=scheme, n_resamples=999
    )
    assert result.standard_error == pytest.approx(2000**-0.5, rel=0.08)


def test_only_extremes_are_refused(rng):
    low, high = boot([0, 0, 0, 0, 0, 1, 2, 5, 9], np.median).conf_int()
    assert low <= 0 < high
    with pytest.warns(BootstrapWarning, match="fails for 'max'"):
        limits = boot(rng.normal(size=50), lambda x: {"mean": x.mean(), "max": x.max()}).conf_int()
    assert_array_equal(np.isnan(limits[:, 0]), [False, True])


def test_an_axis_that_is_not_scipys_usual_one(rng):
    data = tuple(rng.normal(size=(2, 20)))
    result = boot(data, stats.spearmanr, paired=True, n_resamples=9)
    assert_allclose(result.estimate, stats.spearmanr(*data))


def test_a_quantile_that_may_lie_beyond_the_data_has_no_limit_there(rng):
    x = rng.normal(size=(150, 2))
    result = bootstrap(x, functionals.quantile([0.01, 0.9, 0.99]), random_state=0)
    unbounded = [[[True, False]] * 2, [[False, False]] * 2, [[False, True]] * 2]
    assert np.isinf(result.conf_int()).tolist() == unbounded
    assert np.isfinite(result.conf_int(method="percentile")).all()
    assert_allclose(result.p_values(100)[2], 0.99**150)  # the sign test's
    assert "cannot bound it on that side" in " ".join(result.summary().notes)


def test_a_share_of_none_gets_the_exact_binomial_limit():
    exact = stats.binomtest(0, 40).proportion_ci()
    assert_allclose(bootstrap(np.zeros(40, dtype=bool), np.mean).conf_int(), exact)
    assert_allclose(bootstrap(np.zeros(40), np.mean).conf_int(), 0)
