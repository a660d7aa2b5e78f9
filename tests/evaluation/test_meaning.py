"""A keyword or a wrapper does not change a metric, and it is missing only where it has no value."""

from functools import partial

import numpy as np
import pytest
from helpers import drawn_rows, wrapped
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from skboot import bootstrap_metric
from skboot._evaluation.undefined import STAND_INS

SEEDED = {"n_resamples": 59, "random_state": 0}
RARE = np.repeat([0, 1, 2], [20, 20, 2])
SAID = np.where(np.arange(42) % 7 == 0, 1 - RARE % 2, RARE)


@pytest.mark.parametrize(
    ("metric", "trials"),
    [
        (partial(metrics.recall_score, pos_label="no"), 30),
        (partial(metrics.precision_score, pos_label="yes", zero_division=0), 12),
        (partial(metrics.accuracy_score, normalize=True), 42),
        (lambda y, said: metrics.recall_score(y, said, pos_label="yes"), 12),
        (lambda y, said: np.mean(y == said), 42),
        (partial(metrics.recall_score, average=None), [30, 12]),
        (metrics.balanced_accuracy_score, 24),
    ],
)
def test_a_perfect_score_however_it_is_written(metric, trials):
    y = np.repeat(["no", "yes"], [30, 12])
    limits = bootstrap_metric(metric, y, y, **SEEDED).conf_int()
    assert_allclose(limits[..., 0], 0.025 ** (1 / np.array(trials)))


def test_a_wrapped_perfect_score_counts_groups_and_takes_scores():
    y = np.arange(60) % 2
    accuracy = bootstrap_metric(
        wrapped(metrics.accuracy_score), y, y, scheme="cluster", groups=np.arange(60) // 6, **SEEDED
    )
    assert accuracy.conf_int()[0] == pytest.approx(0.025**0.1)
    auc = bootstrap_metric(wrapped(metrics.roc_auc_score), y, y + np.arange(60) / 100, **SEEDED)
    assert auc.conf_int()[0] == pytest.approx(0.025 ** (1 / 30), abs=0.01)


@pytest.mark.parametrize(
    "keywords", [{"pos_label": 0}, {"zero_division": 0}, {"average": "binary"}]
)
def test_keywords_stay_batched(rng, monkeypatch, keywords):
    y, said = rng.integers(2, size=(2, 50))
    metric = partial(metrics.f1_score, **keywords)
    monkeypatch.setattr("skboot._evaluation.report.StatisticSolver", None)
    expected = [metric(y[rows], said[rows]) for rows in drawn_rows(50)]
    assert_allclose(bootstrap_metric(metric, y, said, **SEEDED).replicates, expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "metric",
    [
        partial(metrics.f1_score, average="micro"),
        partial(metrics.precision_score, average="weighted"),
        metrics.matthews_corrcoef,
        metrics.cohen_kappa_score,
    ],
)
def test_a_lost_class_leaves_a_pooled_score_defined(metric):
    expected = [metric(RARE[rows], SAID[rows]) for rows in drawn_rows(42)]
    assert_allclose(bootstrap_metric(metric, RARE, SAID, **SEEDED).replicates, expected)


@pytest.mark.filterwarnings("ignore")
def test_a_lost_class_voids_its_own_score_and_an_equal_average():
    lost = np.array([rows.max() < 40 for rows in drawn_rows(42)])
    each = bootstrap_metric(partial(metrics.recall_score, average=None), RARE, SAID, **SEEDED)
    assert_array_equal(np.isnan(each.replicates), np.outer(lost, [False, False, True]))
    macro = bootstrap_metric(partial(metrics.recall_score, average="macro"), RARE, SAID, **SEEDED)
    assert_allclose(macro.replicates, each.replicates.mean(axis=1))


@pytest.mark.parametrize(
    ("text", "call"),
    list(
        zip(
            STAND_INS,
            [
                lambda: metrics.average_precision_score([0, 0], [0.1, 0.2]),
                lambda: metrics.balanced_accuracy_score([0, 0], [0, 1]),
                lambda: metrics.confusion_matrix([0, 0], [0, 0]),
            ],
            strict=True,
        )
    ),
)
def test_scikit_learn_still_warns_in_these_words(text, call):
    with pytest.warns(UserWarning, match=f"^{text}"):
        call()


@pytest.mark.filterwarnings("ignore")
def test_a_wrapped_score_for_each_class_is_aligned():
    direct = partial(metrics.recall_score, average=None)
    one, other = (bootstrap_metric(f, RARE, SAID, **SEEDED) for f in (direct, wrapped(direct)))
    assert_allclose(other.replicates, one.replicates)


def test_perfect_percentages_and_several_labels():
    y = np.arange(40) % 2
    percent = bootstrap_metric(lambda a, b: 100 * metrics.recall_score(a, b), y, y, **SEEDED)
    assert percent.conf_int()[0] == pytest.approx(100 * 0.025 ** (1 / 20))
    Y = np.c_[y, 1 - y]
    assert bootstrap_metric(metrics.accuracy_score, Y, Y, **SEEDED).conf_int()[0] == pytest.approx(
        0.025 ** (1 / 40)
    )
