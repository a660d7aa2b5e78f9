"""Every batched metric equals scikit-learn's, on each resample."""

from functools import partial

import numpy as np
import pytest
from helpers import drawn_rows, groups_for, wrapped
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import metrics as m
from statsmodels import api as sm

from skboot import bootstrap_metric
from skboot.metrics import calibration_intercept, calibration_slope
from skboot.metrics._known import _KNOWN

pytestmark = pytest.mark.filterwarnings("ignore")
N = 90
AVERAGES = [None, "micro", "macro", "weighted"]
HITS = [
    m.precision_score,
    m.recall_score,
    m.f1_score,
    partial(m.fbeta_score, beta=2),
    m.jaccard_score,
]
CASES = {
    "numbers": [
        *(m.mean_squared_error, m.root_mean_squared_error, m.mean_absolute_error, m.r2_score),
        *(m.mean_squared_log_error, m.root_mean_squared_log_error, m.explained_variance_score),
        *(m.mean_absolute_percentage_error, m.mean_poisson_deviance, m.mean_gamma_deviance),
        *(partial(m.mean_tweedie_deviance, power=1.5), partial(m.mean_pinball_loss, alpha=0.9)),
        *(partial(m.d2_tweedie_score, power=power) for power in (1, 1.5, 2)),
        *(m.median_absolute_error, m.max_error, calibration_slope, calibration_intercept),
    ],
    "outputs": [
        m.root_mean_squared_error,
        partial(m.mean_absolute_error, multioutput=[1, 3]),
        partial(m.median_absolute_error, multioutput="raw_values"),
        partial(m.r2_score, multioutput="raw_values"),
        partial(m.r2_score, multioutput="variance_weighted"),
    ],
    "two labels": [
        *HITS,
        *(m.matthews_corrcoef, m.class_likelihood_ratios),
        partial(m.precision_score, pos_label=0, zero_division=0),
    ],
    "labels": [
        *(partial(metric, average=average) for metric in HITS for average in AVERAGES),
        *(partial(m.f1_score, average=average, labels=["c", "a"]) for average in AVERAGES),
        *(m.accuracy_score, m.zero_one_loss, m.hamming_loss, m.matthews_corrcoef),
        *(m.balanced_accuracy_score, partial(m.balanced_accuracy_score, adjusted=True)),
        *(m.cohen_kappa_score, partial(m.cohen_kappa_score, weights="quadratic")),
        *(m.confusion_matrix, partial(m.confusion_matrix, normalize="true")),
        partial(m.cohen_kappa_score, labels=["c", "a"]),
        partial(m.accuracy_score, normalize=False),
    ],
    "two scores": [
        *(m.roc_auc_score, m.average_precision_score, m.log_loss, m.brier_score_loss, m.hinge_loss),
        *(
            partial(metric, pos_label=0)
            for metric in (m.average_precision_score, m.brier_score_loss)
        ),
        *(calibration_slope, calibration_intercept),
    ],
    "scores": [
        *(partial(m.roc_auc_score, multi_class="ovr", average=average) for average in AVERAGES),
        *(partial(m.roc_auc_score, multi_class="ovo", average=a) for a in ("macro", "weighted")),
        *(partial(m.average_precision_score, average=average) for average in AVERAGES),
        *(m.log_loss, m.brier_score_loss, m.hinge_loss, m.top_k_accuracy_score),
    ],
    "indicators": [m.roc_auc_score, partial(m.average_precision_score, average="weighted")],
}
EACH = [
    pytest.param(kind, f, id=f"{kind} {getattr(f, 'func', f).__name__}")
    for kind in CASES
    for f in CASES[kind]
]


def draw(kind, rng, n=N):
    """Draw the truth and predictions, with many ties."""
    if kind in ("numbers", "outputs"):
        y = rng.integers(1, 30, (n, 2) if kind == "outputs" else n) / 2
        return y, y + rng.integers(0, 9, y.shape) - 0.25
    if kind.startswith("two"):
        y = rng.integers(2, size=n)
        return y, (0.05 + 0.3 * y + 0.6 * rng.random(n)).round(kind == "two scores")
    codes = rng.integers(3, size=n)
    counts = rng.integers(1, 4, (n, 3)) + np.eye(3)[codes]
    labels = np.array(list("abc"))
    if kind == "indicators":
        return rng.integers(2, size=(n, 3)), counts
    return labels[codes], labels[
        counts.argmax(axis=1)
    ] if kind == "labels" else counts / counts.sum(1)[:, None]


def test_every_known_metric_is_tried():
    assert {getattr(f, "func", f) for cases in CASES.values() for f in cases} == set(_KNOWN)


def takes_weights(metric):
    return metric is not m.max_error and "ovo" not in getattr(metric, "keywords", {}).values()


@pytest.mark.parametrize(
    ("kind", "metric", "scheme"),
    [
        pytest.param(*case.values, scheme, id=f"{case.id} {scheme}")
        for case in EACH
        for scheme in ("pairs", "cluster", "bayesian")
        if scheme == "pairs" or takes_weights(case.values[1])
    ],
)
def test_replicates_equal_calls(rng, monkeypatch, kind, metric, scheme):
    y, said = draw(kind, rng)
    settings = {
        "scheme": scheme,
        "groups": groups_for(scheme, N),
        "n_resamples": 7,
        "random_state": 0,
    }
    settings["sample_weight"] = (
        None if scheme == "pairs" else rng.random(N) * (np.arange(N) % 9 > 0)
    )
    plain = (lambda y, said: metric(y, said)) if scheme == "pairs" else wrapped(metric)
    expected = bootstrap_metric(plain, y, said, studentize=False, **settings)
    monkeypatch.setattr("skboot._evaluation.report.StatisticSolver", None)  # the fast path must run
    result = bootstrap_metric(metric, y, said, **settings)
    assert_allclose(result.estimate, expected.estimate, atol=1e-9)
    assert_allclose(result.replicates, expected.replicates, atol=1e-9)


@pytest.mark.parametrize(("kind", "metric"), EACH)
def test_subgroups_equal_calls(rng, monkeypatch, kind, metric):
    y, said = draw(kind, rng, 150)
    by = np.arange(150) % 2
    monkeypatch.setattr("skboot._evaluation.report.StatisticSolver", None)
    result = bootstrap_metric(metric, y, said, by=by, n_resamples=3, random_state=0)
    for replicate, rows in zip(result.replicates, drawn_rows(150, 3), strict=True):
        each = [
            np.ravel(metric(y[own], said[own])) for own in (rows[by[rows] == g] for g in (0, 1))
        ]
        assert_allclose(replicate, np.transpose(each).ravel(), atol=1e-9)


def test_many_classes_stay_sparse(rng):
    y, said = rng.integers(40, size=(2, 900))
    metric = partial(m.f1_score, average="macro")
    result = bootstrap_metric(metric, y, said, n_resamples=5, random_state=0)
    assert_allclose(result.replicates, [metric(y[r], said[r]) for r in drawn_rows(900, 5)])


@pytest.mark.parametrize("metric", [m.matthews_corrcoef, m.roc_auc_score, m.f1_score])
def test_tallies_have_the_law_of_the_rows(rng, monkeypatch, metric):
    y, said = draw("two labels", rng, 1500)
    settings = {
        "by": np.arange(1500) % 3 > 0,
        "sample_weight": 1 + np.arange(1500) % 2,
        "random_state": 0,
    }
    with monkeypatch.context() as patch:
        patch.setattr("skboot.schemes._units.integers", None)  # no row is drawn
        tallies = bootstrap_metric(metric, y, said, **settings)
        called = bootstrap_metric(
            wrapped(metric), y, said, n_resamples=9, studentize=False, **settings
        )
    assert_allclose(called.replicates, tallies.replicates[:9])
    monkeypatch.setattr("skboot._evaluation.rows.tallied", lambda draws, *others: draws)
    rows = bootstrap_metric(metric, y, said, **settings)
    assert (stats.ks_2samp(tallies.replicates, rows.replicates).pvalue > 0.001).all()


def test_calibration_equals_statsmodels(rng):
    proba = rng.uniform(0.02, 0.98, 200)
    y = rng.random(200) < 0.3 + 0.5 * proba
    logits, binomial = special.logit(proba), sm.families.Binomial()
    slope = sm.GLM(y, sm.add_constant(logits), binomial).fit().params[1]
    intercept = sm.GLM(y, np.ones(200), binomial, offset=logits).fit().params[0]
    assert calibration_slope(np.where(y, "yes", "no"), proba) == pytest.approx(slope)
    assert calibration_intercept(y, proba) == pytest.approx(intercept)
    assert np.isnan(calibration_slope(proba > 0.5, proba))
    numbers = 3 + 2 * logits + rng.normal(size=200)
    assert calibration_slope(numbers, logits) == pytest.approx(np.polyfit(logits, numbers, 1)[0])
    with pytest.raises(ValueError, match="needs probabilities"):
        calibration_slope(y, logits)
