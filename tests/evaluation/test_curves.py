"""ROC, precision-recall and calibration curves."""

import pickle
from functools import partial

import numpy as np
import pytest
from helpers import ROW_SCHEMES, drawn_rows, groups_for
from numpy.testing import assert_allclose
from scipy import special
from sklearn import metrics
from sklearn.calibration import calibration_curve

from skboot import BootstrapResult, bootstrap_curve

KINDS = ["roc", "precision-recall", "calibration"]
curve = partial(bootstrap_curve, n_resamples=199, random_state=0)


@pytest.fixture
def scored(rng):
    proba = special.expit(1.5 * rng.normal(size=240))
    return rng.random(240) < proba, proba


def roc(y, scores, grid, weights):
    false, true, _ = metrics.roc_curve(y, scores, sample_weight=weights)
    return np.interp(grid + 1e-11, false, true)


def precision(y, scores, grid, weights):
    precisions, recalls, _ = metrics.precision_recall_curve(y, scores, sample_weight=weights)
    return [precisions[recalls >= at - 1e-11][-1] for at in grid]


@pytest.mark.parametrize("digits", [1, 9])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("kind", "plain"), [("roc", roc), ("precision-recall", precision)])
def test_curves_are_scikit_learns(rng, scored, kind, plain, weighted, digits):
    y, scores = scored[0], scored[1].round(digits)
    weights = rng.random(240) if weighted else np.ones(240)
    result = curve(kind, y, scores, sample_weight=weights if weighted else None)
    assert_allclose(result.estimate, plain(y, scores, result.grid, weights), atol=1e-8)
    for replicate, r in zip(result.replicates, drawn_rows(240, 9), strict=False):
        assert_allclose(replicate, plain(y[r], scores[r], result.grid, weights[r]), atol=1e-8)


def test_the_calibration_curve_is_scikit_learns(scored):
    result = curve("calibration", *scored)
    fraction, mean = calibration_curve(*scored, n_bins=10, strategy="uniform")
    assert_allclose(result.grid, mean)
    assert_allclose(result.estimate, fraction)


def test_calibration_at_your_own_points(rng):
    proba = rng.beta(1, 6, 200_000)
    result = curve(
        "calibration", rng.random(200_000) < proba, proba, grid=[0.02, 0.3], n_resamples=5
    )
    assert_allclose(result.estimate, result.grid, atol=0.006)


@pytest.mark.parametrize("scheme", ROW_SCHEMES)
@pytest.mark.parametrize("kind", KINDS)
def test_bands_nest_inside_the_unit_interval(scored, kind, scheme):
    result = curve(kind, *scored, scheme=scheme, groups=groups_for(scheme, 240))
    assert isinstance(result, BootstrapResult)
    narrow, wide = (result.conf_int(simultaneous=joint) for joint in (False, True))
    assert (
        np.diff([0 * wide[:, 0], wide[:, 0], *narrow.T, wide[:, 1], 1 + 0 * wide[:, 0]], axis=0)
        >= -1e-12
    ).all()
    normal = result.conf_int(method="normal")
    assert np.nanmax(abs(normal - 0.5)) <= 0.5


def test_a_thin_bin_widens_no_other(rng):
    proba = rng.uniform(0, 0.7, 700)
    y = rng.random(700) < proba
    plain = curve("calibration", y, proba, n_resamples=1999)
    thin = curve(
        "calibration",
        [*y, 1, 1, 1, 1, 0, 1],
        [*proba, 0.75, 0.75, 0.75, 0.75, 0.85, 0.95],
        n_resamples=1999,
    )
    for joint in (False, True):
        before, after = (
            np.ptp(each.conf_int(simultaneous=joint), axis=1) for each in (plain, thin)
        )
        assert_allclose(after[:7], before, rtol=0.17)
        assert after[7:].min() > 0.4


def test_a_far_tail_has_width():
    y = np.arange(60) % 2
    band = curve("roc", y, y + np.arange(60) / 100, grid=[0, 0.05, 0.5, 1]).conf_int()
    assert_allclose(band, [[0, 1], [0, 1], [0.05 ** (1 / 30), 1], [1, 1]])


@pytest.mark.parametrize("kind", KINDS)
def test_models_are_compared_point_by_point(rng, scored, kind):
    y, proba = scored
    both = pickle.loads(
        pickle.dumps(curve(kind, y, {"a": proba, "b": (proba + rng.random(240)) / 2}))
    )
    assert both.estimate.shape == (2, len(both.grid))
    assert both.names[0].startswith("a / ")
    difference = both.contrast("a", "b")
    assert_allclose(difference.replicates, both.replicates[:, 0] - both.replicates[:, 1])
    assert_allclose(both.pairwise().conf_int()[0], difference.conf_int())
    assert_allclose(both.contrast("b").conf_int(), both.conf_int()[1])
    assert np.abs(difference.conf_int(simultaneous=True)).max() <= 1
    assert both.pairwise("a").models == ["b - a"]


def test_labels_of_any_kind(scored):
    y, proba = scored
    named = np.where(y, "case", "control")
    assert_allclose(
        curve("roc", named, proba, pos_label="case").estimate, curve("roc", y, proba).estimate
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "lift"}, "kind must be"),
        ({"y_true": np.arange(240) % 3}, "two classes"),
        ({"y_true": np.ones(240)}, "two classes"),
        ({"pos_label": "x"}, "not among"),
        ({"y_score": np.ones((240, 2))}, "one finite score"),
        ({"y_score": np.full(240, np.nan)}, "one finite score"),
        ({"kind": "calibration", "y_score": np.arange(240)}, "probabilities"),
        ({"grid": [0.5, 2]}, "from 0 to 1"),
        ({"n_bins": 0}, "n_bins"),
    ],
)
def test_bad_curves(scored, change, message):
    with pytest.raises(ValueError, match=message):
        curve(**{"kind": "roc", "y_true": scored[0], "y_score": scored[1]} | change)


@pytest.mark.parametrize("kind", KINDS)
def test_plots(scored, kind):
    from matplotlib import pyplot as plt

    y, proba = scored
    result = curve(kind, y, {"$a$": proba, "_b": proba**2})
    display = result.plot(simultaneous=True)
    display.figure_.canvas.draw()
    assert_allclose(display.lines_[0].get_ydata(), result.estimate[0])
    legend = [text.get_text().strip() for text in display.ax_.get_legend().get_texts()]
    assert {r"\$a\$", "_b", "95% simultaneous band"} <= set(legend)
    assert result.pairwise().plot().ax_.get_ylabel().startswith("Difference in")
    plt.close("all")
