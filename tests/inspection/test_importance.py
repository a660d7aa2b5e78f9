"""Permutation importance."""

import numpy as np
import pandas as pd
import pytest
from helpers import classify, regress
from numpy.testing import assert_allclose
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from skboot._evaluation.scorers import Scorer
from skboot.inspection import permutation_importance


def sample(rng, n):
    X = rng.normal(size=(n, 3))
    return X, X[:, 0] + X[:, 1] / 2 + rng.normal(size=n)


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        *((regress(), s) for s in (None, "neg_root_mean_squared_error", "neg_mean_absolute_error")),
        *((classify(), s) for s in (None, "neg_log_loss", "neg_brier_score", "roc_auc", "f1")),
        (classify(DecisionTreeClassifier(max_depth=2)), "roc_auc"),
        (regress(PoissonRegressor()), None),
        (classify(LinearSVC()), "accuracy"),
    ],
)
def test_it_is_scikit_learns_and_every_path_agrees(rng, model, scoring):
    X, y = sample(rng, 1500)
    y = (
        y > 0
        if hasattr(model, "decision_function") or hasattr(model, "predict_proba")
        else y - y.min()
    )
    model.set_params(n_resamples=4).fit(X[:500], y[:500])
    result = permutation_importance(model, X[500:], y[500:], scoring=scoring, random_state=0)
    theirs = inspection.permutation_importance(
        model.estimator_, X[500:], y[500:], scoring=scoring, n_repeats=20, random_state=0
    )
    assert (
        abs(result.estimate - theirs.importances_mean) <= 2 * theirs.importances_std + 1e-12
    ).all()
    scorer = Scorer.of(scoring, model.estimator_).function
    called = permutation_importance(
        model, X[500:], y[500:], scoring=lambda *args: scorer(*args), random_state=0
    )
    assert_allclose(result.replicates, called.replicates, atol=1e-10)


def test_a_useless_feature_is_covered_and_a_real_one_found():
    lower = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        model = regress(n_resamples=99, random_state=seed).fit(*sample(rng, 150))
        lower.append(
            permutation_importance(model, *sample(rng, 150), random_state=seed).conf_int()[:, 0]
        )
    assert list(np.mean(np.array(lower) > 0, axis=0).round(1)[[0, 2]]) == [1, 0]


def test_both_kinds_of_noise_count(rng):
    def error(n_train, n_test):
        model = regress(n_resamples=199).fit(*sample(rng, n_train))
        return permutation_importance(
            model, *sample(rng, n_test), features=0, random_state=0
        ).standard_error

    assert error(5000, 5000) * 3 < min(error(100, 5000), error(5000, 100))


def test_frames_groups_weights_and_several_scores(rng):
    X = pd.DataFrame(
        {"x": rng.normal(size=120), "kind": pd.Categorical(rng.choice(list("ab"), 120)), "id": "z"}
    )
    y = X.x + 2 * (X.kind == "a") + rng.normal(size=120)
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), ("passthrough", ["x"]))
    model = regress(make_pipeline(columns, Ridge())).fit(X, y)
    result = permutation_importance(
        model,
        X,
        y,
        scoring=["r2", "neg_median_absolute_error"],
        groups=np.arange(120) // 3,
        sample_weight=rng.integers(3, size=120),
        random_state=0,
    )
    assert result.names[:3] == ["x / r2", "x / neg_median_absolute_error", "kind / r2"]
    assert (result.select(["x / r2", "kind / r2"]).p_values() < 0.05).all()
