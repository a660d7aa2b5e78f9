"""Each way of drawing without rows, against the exact law and against the rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skboot import bootstrap, functionals
from skboot.schemes._multinomial import Multinomial, _table, equal_chances


def test_the_table_holds_poisson_probabilities_exactly():
    table, n_common, rest, shares = _table(0.9)
    first = [part.view(np.uint8)[::4] for part in (table[:n_common].copy(), rest)]
    left = np.diff(shares, prepend=0) * (2**16 - n_common)
    found = np.bincount(first[0], minlength=16) + np.bincount(first[1], left)
    assert_allclose(found / 2**16, stats.poisson(0.9).pmf(np.arange(16)), atol=1e-12)


@pytest.mark.parametrize("width", [999, 1000, 1153])
@pytest.mark.parametrize("total", [1.0, 0.9])  # the second always starts afresh
def test_counts_are_multinomial(rng, width, total):
    total = int(total * width)
    counts = equal_chances(rng, np.full(3000, total), width)
    assert (counts.sum(axis=1) == total).all()
    expected = np.diff(stats.binom(total, 1 / width).cdf([-1, *range(7), total])) * counts.size
    assert stats.chisquare(np.bincount(np.minimum(counts, 7).ravel()), expected).pvalue > 1e-3
    assert 1e-3 < stats.chisquare(counts.sum(axis=0)).pvalue < 1 - 1e-3
    half = counts[:, : width // 2].sum(axis=1)
    assert_allclose(half.var(), total / 4, rtol=0.08)


def test_heavy_and_light_rows_together(rng):
    frequencies = np.r_[500, np.arange(600) % 5 + 1, 40]
    law = Multinomial(frequencies)
    counts = law.by_row(*law(rng, 4000))
    assert (counts.sum(axis=1) == frequencies.sum()).all()
    assert stats.chisquare(counts.sum(axis=0), 4000 * frequencies).pvalue > 1e-3
    variances = frequencies * (1 - frequencies / frequencies.sum())
    assert_allclose(counts.var(axis=0), variances, rtol=0.15)


def draw(kind, rng, n=2500):
    x = rng.lognormal(size=n)
    return {"plain": x, "zeros": x * (rng.random(n) < 0.4), "ties": x.round(1), "bits": x > 1.1}[
        kind
    ]


@pytest.mark.parametrize(
    ("statistic", "kind", "paired"),
    [
        *((np.mean, kind, None) for kind in ("plain", "zeros", "ties", "bits")),
        (np.std, "zeros", None),
        (np.median, "plain", None),
        (functionals.quantile([0.9, 0.1, 0.5, 0.5001]), "ties", None),
        (functionals.quantile(0.999), "plain", None),
        (functionals.correlation, "zeros", True),
        (functionals.mean_difference, "zeros", False),
        (functionals.ratio, "bits", False),
        (functionals.difference_of(np.median), "plain", False),
        (functionals.ratio_of(functionals.quantile(0.8)), "zeros", False),
        (functionals.difference_of(np.median), "plain", True),
    ],
)
def test_shortcuts_have_the_law_of_the_rows(rng, monkeypatch, statistic, kind, paired):
    data = tuple(draw(kind, rng) for _ in range(1 + (paired is not None)))
    function = functionals.median if statistic is np.median else statistic
    rows = bootstrap(data, lambda *x: function(*x), paired=paired, n_resamples=999, random_state=0)
    monkeypatch.setattr("skboot.schemes._units.integers", None)  # no row is drawn
    quick = bootstrap(data, statistic, paired=paired, n_resamples=4999, random_state=0)
    assert_allclose(quick.estimate, rows.estimate)
    assert np.min(stats.ks_2samp(quick.replicates.round(9), rows.replicates.round(9)).pvalue) > 1e-3
    limits = rows.conf_int(method="percentile")
    assert (abs(quick.conf_int(method="bca") - limits) <= 0.6 * np.diff(limits)).all()
    again = bootstrap(data, statistic, paired=paired, n_resamples=300, random_state=0, n_jobs=2)
    assert_allclose(again.replicates, quick.replicates[:300], rtol=1e-12)


def test_a_rank_has_the_exact_law():
    result = bootstrap(np.arange(1001), np.median, n_resamples=40_000, random_state=0)
    edges = np.arange(460, 541, 4)
    at_most = stats.binom(1001, (edges + 1) / 1001).sf(500)
    seen = np.bincount(edges.searchsorted(result.replicates))
    assert stats.chisquare(seen, 40_000 * np.diff(at_most, prepend=0, append=1)).pvalue > 1e-3
    assert_array_equal(result.replicates, result.replicates.round())


def test_sums_are_the_same_however_they_are_formed(rng, monkeypatch):
    x, counts = rng.normal(size=(900, 6)), rng.integers(1, 45, 900)
    given = {
        "frequencies": counts,
        "strata": np.arange(900) % 2,
        "n_resamples": 30,
        "random_state": 0,
    }
    called = bootstrap(x, lambda x, weights: weights @ x / weights.sum(), **given).replicates
    assert_allclose(bootstrap(x, np.mean, **given).replicates, called, atol=1e-12)
    monkeypatch.setattr("skboot.schemes._sampler._MOST_REPEATED", 0)
    assert_allclose(bootstrap(x[:, :2], np.mean, **given).replicates, called[:, :2], atol=1e-12)


@pytest.mark.parametrize("level", [0.0, 0.02, 0.5, 1.0])
def test_weighted_quantiles_equal_those_of_the_rows_in_any_batch(rng, level):
    x = rng.normal(size=(300, 2)).round(1)
    quantile = functionals.quantile([level, 0.6])
    given = {
        "scheme": "cluster",
        "groups": np.argsort(np.argsort(x[:, 0])) // 30,
        "random_state": 0,
    }
    called = bootstrap(
        x,
        lambda x: np.quantile(x, [level, 0.6], 0, method="averaged_inverted_cdf"),
        n_resamples=300,
        **given,
    )
    assert_allclose(bootstrap(x, quantile, n_resamples=300, **given).replicates, called.replicates)
