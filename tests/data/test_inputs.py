"""Inputs mean what they say."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from helpers import classify, drawn_rows, regress
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from skboot import bootstrap, bootstrap_metric, functionals
from skboot.exceptions import BootstrapWarning

SEEDED = {"n_resamples": 59, "random_state": 0}


def test_masked_entries_are_refused(linear):
    X, y = linear
    first = np.arange(60) == 0
    labels = np.arange(60) % 6
    for call in (
        lambda: regress().fit(X, np.ma.array(y, mask=first)),
        lambda: classify().fit(X, np.ma.array(labels, mask=first)),
        lambda: regress().fit(X, y, np.ma.array(np.ones(60), mask=first)),
        lambda: regress().fit(X, y, strata=np.ma.array(labels.astype(str), mask=first)),
        lambda: bootstrap_metric(r2_score, y, np.ma.array(y, mask=first)),
    ):
        with pytest.raises(ValueError, match="masked"):
            call()


def test_an_index_in_another_order_is_pointed_out(linear):
    X, y = pd.DataFrame(linear[0]), pd.Series(linear[1])
    for call in (
        lambda: regress().fit(X, y[::-1]),
        lambda: regress().fit(X, y, abs(y)[::-1]),
        lambda: bootstrap((y, y[::-1]), functionals.correlation, paired=True),
        lambda: bootstrap(y, np.mean, strata=(y > 3)[::-1]),
        lambda: bootstrap_metric(r2_score, y, {"a": X[0][::-1]}),
    ):
        with pytest.warns(BootstrapWarning, match="same index in different orders"):
            call()
    regress().fit(X[::-1], y[::-1])


@pytest.mark.parametrize("convert", [np.asarray, list, pd.Series])
def test_a_list_of_samples(rng, convert):
    a, b = map(convert, rng.normal(size=(2, 30)))
    for paired in (True, False):
        listed, joined = (
            bootstrap(data, functionals.mean_difference, paired=paired, **SEEDED)
            for data in ([a, b], (a, b))
        )
        assert_array_equal(listed.replicates, joined.replicates)


def test_a_list_of_rows_stays_one_sample(rng):
    rows = rng.normal(size=(30, 2))
    for data in (rows.tolist(), list(rows)):
        result = bootstrap(data, functionals.correlation, paired=True, **SEEDED)
        assert result.estimate == pytest.approx(np.corrcoef(rows.T)[0, 1])
    with pytest.raises(ValueError, match="paired"):
        bootstrap(list(rows.T), np.mean)


@pytest.mark.parametrize("order", [list, pd.Series, dict])
def test_numbers_as_labels(rng, order):
    frame = pd.DataFrame({"g": np.arange(90) % 3 + 1.0, "y": rng.normal(size=90)})
    result = bootstrap(frame, lambda f: f.groupby("g").y.mean(), **SEEDED)
    weights = [-1, 0, 1] if order is list else order({3: 1, 1: -1})
    assert result.contrast(weights).estimate == pytest.approx(
        result.estimate[2] - result.estimate[0]
    )
    with pytest.raises(ValueError, match="does not name"):
        result.contrast({0: 1})


@pytest.mark.parametrize("levels", [[3, 1, 2], ["c", "a", "b"]])
@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_a_grouped_frame_is_aligned_by_its_keys(rng, levels, library):
    frame = pd.DataFrame({"g": levels * 20, "y": rng.normal(size=60) + [30, 10, 20] * 20})
    expected = bootstrap(frame, lambda f: f.groupby("g").y.mean(), **SEEDED)
    if library == "polars":
        data = pl.from_dict(frame.to_dict("list"))
        result = bootstrap(data, lambda f: f.group_by("g").agg(pl.mean("y")), **SEEDED)
    else:
        result = bootstrap(
            frame, lambda f: f.groupby("g", as_index=False, sort=False).mean(), **SEEDED
        )
    assert result.names == expected.names
    assert_allclose(result.replicates, expected.replicates)


@pytest.mark.parametrize("dtype", [bool, "boolean"])
def test_booleans_of_any_dtype_are_rates(dtype):
    result = bootstrap(pd.Series([True] * 30, dtype=dtype), np.mean)
    assert_allclose(result.conf_int(), [0.025 ** (1 / 30), 1])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("rare", ["a", "b"])
def test_a_lost_reference_level_voids_what_is_relative_to_it(rng, dtype, rare):
    g = [rare] * 2 + [level for level in "abc" if level != rare] * 19
    frame = pd.DataFrame(
        {"g": pd.Series(g, dtype=dtype), "x": rng.normal(size=40), "y": rng.normal(size=40)}
    )
    result = bootstrap(frame, lambda f: smf.ols("y ~ g + x", f).fit().params, **SEEDED)
    lost = np.array([rows.min() >= 2 for rows in drawn_rows(40)])
    voided = {"a": ["Intercept", "g[T.b]", "g[T.c]"], "b": ["g[T.b]"]}[rare]
    assert lost.any()
    assert_array_equal(np.isnan(result.replicates), np.outer(lost, np.isin(result.names, voided)))


def test_labels_of_the_wrong_length_beside_zero_weights(linear):
    y = linear[1]
    with pytest.raises(ValueError, match="strata needs one label for each of 60"):
        bootstrap_metric(r2_score, y, y, sample_weight=np.arange(60), strata=np.arange(90) % 2)


def test_absurd_sizes_are_refused_at_once(linear):
    with pytest.raises(ValueError, match="Lower n_resamples"):
        bootstrap(linear[1], np.mean, n_resamples=10**9)
    with pytest.raises(ValueError, match="Lower n_resamples"):
        regress(n_resamples=10**9).fit(*linear)
    with pytest.raises(ValueError, match="select"):
        bootstrap(linear[1], functionals.ecdf(np.arange(20_000)), n_resamples=2).covariance


def test_keys_are_told_from_values(rng):
    frame = pd.DataFrame(
        {"g": np.arange(90) % 3 / 2, "a": rng.poisson(20, 90), "b": rng.normal(size=90)}
    )
    expected = bootstrap(frame, lambda f: f.groupby("g").b.mean(), **SEEDED).replicates
    data = pl.from_dict(frame.to_dict("list"))
    for statistic in (
        lambda f: f.group_by(key="g").agg(pl.mean("b")),
        lambda f: f.group_by("g").agg(pl.mean("b")).select("b", "g"),
    ):
        assert_allclose(bootstrap(data, statistic, **SEEDED).replicates, expected)
    with pytest.raises(ValueError, match="Sort them"):
        bootstrap(data, lambda f: f.group_by("g", maintain_order=True).agg(pl.mean("b"))["b"])
    medians = lambda f: f.groupby("g")[["a", "b"]].median().reset_index(drop=True)
    assert bootstrap(frame, medians, **SEEDED).replicates.shape == (59, 3, 2)


@pytest.mark.filterwarnings("ignore")
def test_only_contrasts_depend_on_the_reference_level(rng):
    frame = pd.DataFrame({"g": ["a"] * 2 + ["b", "c"] * 19, "y": rng.normal(size=40)})
    means = lambda f: {f"g_{level}": f.y[f.g == level].mean() for level in "bc"}
    assert bootstrap(frame, means, **SEEDED).n_failed == 0
    one = lambda f: smf.ols("y ~ g", f).fit().params[["g[T.c]"]]
    assert bootstrap(frame, one, **SEEDED).n_failed == sum(
        rows.min() >= 2 for rows in drawn_rows(40)
    )
