"""Surveys as they are coded, against Taylor linearisation."""

import numpy as np
import pandas as pd
import pytest
from helpers import regress
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_absolute_error

from skboot import bootstrap, bootstrap_metric, functionals

DESIGN = {"scheme": "cluster", "groups": "unit", "strata": "stratum", "random_state": 0}


@pytest.fixture
def survey(rng):
    sizes = [2, 2, 3, 2, 4, 2, 2, 5]
    units = pd.DataFrame([(s, u + 1) for s, m in enumerate(sizes) for u in range(m)])
    frame = units.set_axis(["stratum", "unit"], axis=1).loc[np.arange(22).repeat(15)]
    frame["y"] = 5 + rng.normal(size=22).repeat(15) + rng.normal(size=330)
    frame["w"] = rng.uniform(1, 5, 330)
    frame["inside"] = (rng.random(330) < 0.5) & (frame.index % 4 > 0)
    return frame.reset_index(drop=True)


def taylor(frame, terms):
    totals = terms.groupby([frame.stratum, frame.unit]).sum().groupby(level=0)
    return np.sqrt((totals.var() * totals.size()).sum())


@pytest.mark.parametrize("subpopulation", [False, True])
def test_means_and_totals_agree_with_taylor(survey, subpopulation):
    w = survey.w * (survey.inside if subpopulation else 1)
    y = survey.y.where(w > 0)  # nothing need be known of the others
    mean = (w * y).sum() / w.sum()
    expected = taylor(survey, w * (y - mean) / w.sum())
    given = DESIGN | {"groups": survey.unit, "strata": survey.stratum, "sample_weight": w}
    result = bootstrap(y, np.mean, **given)
    assert_allclose([result.estimate, result.standard_error], [mean, expected], rtol=0.08)
    total = bootstrap(y, lambda y, weights: y @ weights, **given)
    assert_allclose(total.standard_error, taylor(survey, w * y), rtol=0.05)
    assert_allclose(bootstrap(y.to_numpy(), np.average, **given).replicates, result.replicates)
    metric = bootstrap_metric(mean_absolute_error, y, 0 * y, **given)
    assert_allclose(metric.replicates, result.replicates)

    model = regress(scheme="cluster", n_resamples=1999).set_params(estimator=None)
    x = pd.DataFrame({"x": np.arange(330) % 2}) - np.average(np.arange(330) % 2, weights=w)
    model.fit(x, survey.y, w, survey.unit, survey.stratum)
    assert_allclose(model.intercept_se_, expected, rtol=0.08)


def test_units_numbered_within_strata(survey):
    def mean(frame, weights):
        return np.average(frame.y, weights=weights)

    coded = bootstrap(survey, mean, sample_weight="w", n_resamples=99, **DESIGN)
    survey["unit"] += 10 * survey.stratum
    unique = bootstrap(survey, mean, sample_weight="w", n_resamples=99, **DESIGN)
    assert_array_equal(coded.replicates, unique.replicates)
    assert coded.summary().n_groups == 22
    assert "numbered within" in coded.summary().notes[0]


@pytest.mark.parametrize(
    ("functional", "n_samples"),
    [
        (functionals.variance, 1),
        (functionals.quantile([0.3, 0.5]), 1),
        (functionals.ecdf([0, 1]), 1),
        (functionals.correlation, 2),
        (functionals.least_squares, 2),
        (functionals.ratio_of(np.std), 2),
        (functionals.difference_of(np.median), 2),
    ],
)
def test_a_weight_counts_as_copies_in_the_estimate(rng, functional, n_samples):
    data, weights = tuple(rng.normal(size=(n_samples, 40))), rng.integers(0, 4, 40)
    expected = functional(*(x.repeat(weights) for x in data))
    result = bootstrap(data, functional, paired=True, sample_weight=weights, n_resamples=9)
    assert_allclose(result.estimate, expected)
    assert_allclose(
        functional(*data, sample_weight=weights + 1),
        functional(*(x.repeat(weights + 1) for x in data)),
    )
    assert "frequencies=" in result.summary().notes[-1]


def test_weights_of_independent_samples(rng):
    data, weights = ((draw(size=20), draw(size=30)) for draw in (rng.normal, rng.uniform))
    given = {"paired": False, "sample_weight": weights, "n_resamples": 20, "random_state": 0}
    assert_allclose(
        bootstrap(data, functionals.mean_difference, **given).replicates,
        bootstrap(data, functionals.difference_of(np.average), **given).replicates,
    )


def test_refusals(survey):
    with pytest.raises(ValueError, match=r"1 group.*: '3'\. Merge"):
        bootstrap(survey[(survey.stratum != 3) | (survey.unit == 1)], len, **DESIGN)
    with pytest.raises(ValueError, match="must take them"):
        bootstrap(survey, len, sample_weight="w", **DESIGN)


def test_groups_that_really_span_strata_are_refused(rng):
    patient, y = np.arange(200) // 5, np.arange(200) % 2
    given = {"scheme": "cluster", "groups": patient}
    for strata in (np.arange(200) % 5, rng.random(200) < 0.05):
        with pytest.raises(ValueError, match="spans several strata"):
            bootstrap(y, np.mean, strata=strata, **given)
    with pytest.raises(ValueError, match="spans several strata"):
        bootstrap_metric(mean_absolute_error, y, 0 * y, strata=y, **given)


def test_a_stratum_without_members_and_a_missing_outcome_play_no_part(survey):
    X, y, w = survey[["w"]], survey.y, survey.w.to_numpy() * (survey.index > 0)
    strata = survey.stratum.mask(w == 0, 99)
    model = regress().fit(X, y.mask(w == 0), w, strata=strata)
    expected = regress().fit(X[1:], y[1:], w[1:], strata=strata[1:])
    assert_allclose(model.coef_replicates_, expected.coef_replicates_)
