"""bootstrap_metric, bootstrap_validate and BootstrapSplit."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import drawn_rows, logistic
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import config_context, metrics
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skboot import BootstrapSplit, bootstrap_metric, bootstrap_validate
from skboot.exceptions import BootstrapWarning

score = partial(bootstrap_metric, n_resamples=39, random_state=0)
validate = partial(bootstrap_validate, n_resamples=20, random_state=0)


def test_other_inputs_and_metrics(rng):
    y, proba = rng.choice(list("abc"), 90), rng.dirichlet(np.ones(3), 90)
    said = np.array(list("abc"))[proba.argmax(axis=1)]
    for metric, predictions in [
        (metrics.accuracy_score, said),
        (metrics.log_loss, proba),
        (metrics.brier_score_loss, proba),
        (partial(metrics.f1_score, average=None), said),
    ]:
        result = score(metric, pd.Series(y, index=rng.permutation(90)), predictions)
        assert_allclose(
            result.replicates, [metric(y[r], predictions[r]) for r in drawn_rows(90, 39)]
        )


def test_the_difference_of_aucs_has_delongs_error(rng):
    y = np.arange(400) < 150
    a = y + rng.normal(size=400)
    b = a + rng.normal(size=400)
    result = score(metrics.roc_auc_score, y, {"a": a, "b": b}, n_resamples=4999).contrast("a", "b")
    wins = 1.0 * (a[y, None] > a[~y]) - (b[y, None] > b[~y])
    delong = np.sqrt(wins.mean(axis=1).var() / 150 + wins.mean(axis=0).var() / 250)
    assert result.standard_error == pytest.approx(delong, rel=0.04)


@pytest.mark.parametrize(
    "metric", [metrics.roc_auc_score, metrics.recall_score, partial(metrics.recall_score)]
)
def test_few_positives_give_a_wide_interval(rng, metric):
    y, said = np.arange(50) < 2, np.arange(50) % 2
    with pytest.warns(BootstrapWarning, match="too few rows"):
        result = score(metric, y, said, n_resamples=99)
    assert result.n_failed > 5
    assert result.conf_int().tolist() == [0, 1]


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(tol=1e-11, solver="newton-cholesky"),
        KNeighborsClassifier(),
        make_pipeline(StandardScaler(), logistic(9, tol=1e-11, solver="newton-cholesky")),
    ],
)
@pytest.mark.parametrize("scoring", [None, "roc_auc", "neg_brier_score", "balanced_accuracy"])
def test_scores_equal_a_hand_written_loop(binary, model, scoring):
    X, y = binary
    result, scorer = (
        validate(model, X, y, scoring=scoring, n_resamples=6),
        metrics.check_scoring(model, scoring),
    )
    expected = []
    for rows in drawn_rows(150, 6):
        fit, out = clone(model).fit(X[rows], y[rows]), np.setdiff1d(range(150), rows)
        expected.append([scorer(fit, X[r], y[r]) for r in (rows, slice(None), out)])
    train, test, oob = np.transpose(expected)
    assert_allclose(
        [result.train_scores, result.test_scores, result.oob_scores], [train, test, oob], rtol=1e-6
    )
    assert result.apparent == pytest.approx(scorer(clone(model).fit(X, y), X, y))
    assert result.corrected == pytest.approx(result.apparent - np.mean(train - test))
    assert result.point632 == pytest.approx(0.368 * result.apparent + 0.632 * oob.mean())


def test_no_information_is_the_mean_over_all_pairs(linear):
    X, y = linear
    custom = metrics.make_scorer(metrics.mean_squared_error, greater_is_better=False)
    result = validate(Ridge(), X, y, scoring={"named": "neg_mean_squared_error", "custom": custom})
    expected = -np.mean((y[:, None] - Ridge().fit(X, y).predict(X)) ** 2)
    assert result.no_information == pytest.approx({"named": expected, "custom": expected})
    assert repr(result).splitlines()[2].startswith("custom")


def test_632_plus_sees_through_a_memoriser(rng):
    X, y = rng.normal(size=(200, 2)), np.arange(200) % 2
    result = validate(KNeighborsClassifier(1), X, y)
    assert result.apparent == 1
    assert result.point632 > 0.63
    assert result.point632plus == pytest.approx(0.5, abs=0.07)


def test_tuning_does_not_leak(rng):
    X, y = rng.normal(size=(100, 3)), rng.normal(size=100)
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 15]})
    assert np.median(validate(search, X, y, n_resamples=7).train_scores) < 0.5


@pytest.mark.filterwarnings("ignore:Setting penalty=None")
def test_optimism_against_r(reference):
    cases = [case for case in reference.values() if case["kind"] == "optimism"]
    assert cases
    for case in cases:
        model = logistic() if case.y.nunique() == 2 else LinearRegression()
        scorers = {
            "auc": "roc_auc",
            "brier": "neg_brier_score",
            "r2": "r2",
            "mse": "neg_mean_squared_error",
        }
        scoring = [scorers[term] for term in case["terms"]]
        result = validate(model, case.X, case.y, scoring=scoring, n_resamples=1000)
        sign = np.array([-1 if name.startswith("neg") else 1 for name in scoring])
        for key in ("apparent", "optimism", "corrected"):
            case.check(key, sign * list(getattr(result, key).values()), 1000)


def test_split_tests_on_the_rows_left_out():
    splits = list(BootstrapSplit(9, random_state=0).split(np.zeros((30, 1))))
    assert_array_equal([train for train, _ in splits], drawn_rows(30, 9))
    for train, test in splits:
        assert_array_equal(test, np.setdiff1d(range(30), train))
    assert [len(test) for _, test in BootstrapSplit(20).split([0, 1])] == [1] * 20


@pytest.mark.parametrize("routing", [False, True])
def test_split_as_cv(linear, routing):
    groups, cv = np.arange(60) // 5, BootstrapSplit(5, scheme="cluster", random_state=0)
    with config_context(enable_metadata_routing=routing):
        passed = {"params": {"groups": groups}} if routing else {"groups": groups}
        indices = cross_validate(Ridge(), *linear, cv=cv, return_indices=True, **passed)["indices"]
        search = GridSearchCV(Ridge(), {"alpha": [1, 999]}, cv=cv).fit(*linear, groups=groups)
        scores = cross_val_score(Ridge(), *linear, cv=BootstrapSplit(20, random_state=0))
    for train, test in zip(indices["train"], indices["test"], strict=True):
        assert not set(groups[train]) & set(groups[test])
    assert search.best_params_ == {"alpha": 1}
    assert_allclose(scores, validate(Ridge(), *linear).oob_scores)


def test_refusals(linear):
    X, y = linear
    with pytest.raises(ValueError, match="scheme='cluster'"):
        next(BootstrapSplit().split(X, y, np.arange(60)))
    with pytest.raises(ValueError, match="out-of-bag"):
        validate(Ridge(), X, y, scheme="wild")
    with pytest.raises(ValueError, match="one length"):
        score(metrics.r2_score, y, y[1:])


@pytest.mark.parametrize(
    "metric", [metrics.balanced_accuracy_score, lambda y, p: metrics.average_precision_score(y, p)]
)
def test_a_lost_class_gives_no_stand_in_score(metric):
    y = np.arange(50) < 2
    with pytest.warns(BootstrapWarning, match="too few rows"):
        result = score(metric, y, np.zeros(50, dtype=bool))
    assert_array_equal(
        np.isnan(result.replicates), [rows.min() >= 2 for rows in drawn_rows(50, 39)]
    )


def test_a_lost_class_spares_other_scorers(binary):
    X, y = binary
    with pytest.warns(BootstrapWarning, match="'f1_macro' had no value"):
        result = validate(
            LogisticRegression(),
            X,
            np.r_[2, 2, y[2:]],
            scoring=["accuracy", "neg_log_loss", "f1_macro"],
            n_resamples=40,
        )
    assert np.isfinite(result.oob_scores["accuracy"]).all()
    assert result.oob["f1_macro"] < result.apparent["f1_macro"] + 0.03


def test_a_scorer_that_returns_a_dict(linear):
    result = validate(Ridge(), *linear, scoring=lambda m, X, y: {"own": m.score(X, y)})
    assert result.oob["own"] == pytest.approx(validate(Ridge(), *linear).oob)


@pytest.mark.parametrize(
    ("metric", "trials"),
    [(metrics.accuracy_score, 50), (metrics.recall_score, 20), (metrics.roc_auc_score, 20)],
)
def test_a_perfect_score_gets_the_exact_binomial_limit(metric, trials):
    y = np.r_[np.ones(20, int), np.zeros(30, int)]
    result = bootstrap_metric(metric, y, {"perfect": y, "other": np.roll(y, 5)}, random_state=0)
    exact = stats.binomtest(trials, trials)
    assert_allclose(result.conf_int()[0], exact.proportion_ci())
    assert_allclose(result.conf_int(alternative="greater")[0, 0], 0.05 ** (1 / trials))
    assert_allclose(result.p_values(0.9)[0], 2 * 0.9**trials)
    assert_allclose(result.conf_int(method="percentile")[0], 1)
    assert_allclose(result.select(["other"]).conf_int(), result.conf_int()[1:])
    assert "'perfect' is the same in every resample" in str(result.summary())


def test_a_perfect_score_counts_groups_as_its_trials():
    y, groups = np.arange(60) % 2, np.arange(60) // 6
    result = bootstrap_metric(metrics.accuracy_score, y, y, scheme="cluster", groups=groups)
    assert_allclose(result.conf_int(), stats.binomtest(10, 10).proportion_ci())
    recall = bootstrap_metric(
        metrics.recall_score, groups < 9, groups < 9, scheme="cluster", groups=groups
    )
    assert_allclose(recall.conf_int(), stats.binomtest(9, 9).proportion_ci())


def test_a_perfect_score_counts_only_the_rows_that_weigh():
    y, weights = np.arange(60) % 2, np.r_[np.full(5, 1e9), np.ones(55)]
    result = bootstrap_metric(metrics.accuracy_score, y, y, sample_weight=weights)
    assert_allclose(result.conf_int(), stats.binomtest(5, 5).proportion_ci(), rtol=1e-6)
