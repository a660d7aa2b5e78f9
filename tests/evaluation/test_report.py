"""Reports on several models, metrics and subgroups, and the validated score's interval."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import classify, drawn_rows, wrapped
from numpy.testing import assert_allclose
from sklearn import config_context, metrics
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from skboot import bootstrap_metric, bootstrap_score, bootstrap_validate
from skboot.exceptions import BootstrapWarning, NoInferenceError

SEEDED = {"n_resamples": 59, "random_state": 0}
validate = partial(bootstrap_validate, n_resamples=10, random_state=0)


@pytest.fixture
def data(rng):
    X = rng.normal(size=(200, 3))
    y = np.where(X[:, 0] + rng.logistic(size=200) > 0, "ill", "fit")
    models = {"logit": LogisticRegression().fit(X, y), "near": KNeighborsClassifier(9).fit(X, y)}
    return X, y, models, np.where(X[:, 2] > 0, "male", "female")


def test_a_report_is_named_and_pivots(data):
    X, y, models, sex = data
    result = bootstrap_score(models, X, y, scoring=["roc_auc", "neg_log_loss"], by=sex, **SEEDED)
    assert result.names[:3] == [
        "logit / roc_auc / female",
        "logit / roc_auc / male",
        "logit / neg_log_loss / female",
    ]
    frame = pickle.loads(pickle.dumps(result)).summary().to_pandas()
    assert list(frame.index) == result.names
    table = frame.pivot(index=["model", "metric"], columns="subgroup", values="estimate")
    men = sex == "male"
    expected = metrics.get_scorer("neg_log_loss")(models["near"], X[men], y[men])
    assert table.loc[("near", "neg_log_loss"), "male"] == pytest.approx(expected)
    assert (frame.upper[frame.metric == "neg_log_loss"] <= 0).all()
    assert result.pairwise(across="subgroup").names[0] == "logit / roc_auc / female - male"
    versus = result.pairwise("logit")
    assert versus.names[0] == "near - logit / roc_auc / female"
    assert_allclose(versus.replicates, result.replicates[:, 4:] - result.replicates[:, :4])


@pytest.mark.parametrize("scheme", ["pairs", "cluster", "block", "bayesian", "subsample"])
def test_a_component_is_the_same_in_a_report_as_alone(data, rng, scheme):
    X, y, models, sex = data
    proba = models["logit"].predict_proba(X)[:, 1]
    each = {
        "auc": metrics.roc_auc_score,
        "own": wrapped(metrics.log_loss),
        "brier": partial(metrics.brier_score_loss, pos_label="ill"),
    }
    settings = {"scheme": scheme, "by": sex, "sample_weight": rng.random(200), **SEEDED}
    settings["groups"] = np.arange(200) // 5 if scheme == "cluster" else None
    report = bootstrap_metric(each, y, proba, **settings)
    for name, metric in each.items():
        alone = bootstrap_metric(metric, y, proba, **settings)
        part = report.select([f"{name} / female", f"{name} / male"])
        assert alone.names == ["female", "male"]
        assert_allclose(part.replicates, alone.replicates)
        if scheme != "block":
            assert_allclose(part.conf_int(), alone.conf_int())


def test_classes_are_named_by_their_labels(data):
    X, y, models, _ = data
    said = {name: model.predict(X) for name, model in models.items()}
    recall = partial(metrics.recall_score, average=None)
    for metric in (recall, wrapped(recall)):
        assert bootstrap_metric(metric, y, said["near"], **SEEDED).names == ["fit", "ill"]
    both = bootstrap_metric([recall, metrics.accuracy_score], y, said, **SEEDED)
    assert both.names[:3] == [
        "logit / recall_score / fit",
        "logit / recall_score / ill",
        "logit / accuracy_score",
    ]
    matrix = bootstrap_metric(metrics.confusion_matrix, y, said["near"], **SEEDED)
    assert matrix.estimate.shape == (2, 2)
    assert matrix.names[1] == "fit as ill"
    twins = [partial(metrics.f1_score, average=average) for average in ("macro", "micro")]
    assert bootstrap_metric(twins, y, said["near"], **SEEDED).names[0] == "f1_score(average=macro)"
    own = bootstrap_metric(
        lambda a, b: {"hits": np.mean(a == b), "n": len(set(b))}, y, said, **SEEDED
    )
    assert own.names[:2] == ["logit / hits", "logit / n"]


@pytest.mark.parametrize(
    "scoring",
    [
        None,
        "roc_auc",
        "balanced_accuracy",
        metrics.make_scorer(metrics.f1_score, pos_label="fit"),
        metrics.make_scorer(
            metrics.average_precision_score, response_method="decision_function", pos_label="fit"
        ),
        lambda model, X, y: model.score(X, y),
    ],
)
@pytest.mark.parametrize(
    "model", [LinearSVC(), GridSearchCV(LogisticRegression(), {}, scoring="roc_auc"), classify()]
)
@pytest.mark.parametrize("routing", [False, True])
def test_scores_are_the_scorers(data, model, scoring, routing):
    X, y, *_ = data
    frame = pd.DataFrame(X, index=np.arange(200)[::-1])
    scorer = metrics.check_scoring(model.fit(frame, y), scoring)
    with config_context(enable_metadata_routing=routing):
        result = bootstrap_score(model, frame, y, scoring=scoring, n_resamples=3, random_state=0)
    assert_allclose(
        result.replicates, [scorer(model, frame.iloc[r], y[r]) for r in drawn_rows(200, 3)]
    )


def test_a_thin_subgroup_widens_only_its_own_limits(data):
    X, y, models, sex = data
    sex = sex.astype(object)
    sex[np.flatnonzero(y == "ill")[:2]] = "other"
    with pytest.warns(BootstrapWarning, match="other"):
        result = bootstrap_score(
            models["logit"], X, y, scoring=["roc_auc", "accuracy"], by=sex, random_state=0
        )
    table = result.summary().to_pandas()
    assert np.isnan(table.estimate["roc_auc / other"])
    assert table.lower["accuracy / other"] == 0
    assert (table.upper - table.lower)[table.subgroup != "other"].max() < 0.3


def test_a_perfect_subgroup_counts_its_own_trials():
    y = np.arange(100) % 2
    said = np.where(np.arange(100) < 70, y * (np.arange(100) % 3 > 0), y)
    result = bootstrap_metric(metrics.accuracy_score, y, said, by=np.arange(100) >= 70, **SEEDED)
    assert result.conf_int()[1, 0] == pytest.approx(0.025 ** (1 / 30))


@pytest.mark.parametrize(
    ("by", "names"),
    [
        (lambda s: pd.Series(pd.Categorical(s, ["male", "x", "female"])), ["male", "female"]),
        (pl.Series, ["female", "male"]),
        (lambda s: list(np.where(s == "male", 2, 10)), ["2", "10"]),
    ],
)
def test_subgroups_as_users_hold_them(data, by, names):
    X, y, models, sex = data
    assert bootstrap_score(models["logit"], X, y, by=by(sex), **SEEDED).names == names


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": [None] * 200}, "missing labels"),
        ({"by": [1, 2]}, "one label for each"),
        ({"scoring": []}, "empty"),
        ({"scoring": [metrics.r2_score]}, "dict"),
        ({"scoring": metrics.r2_score}, "make_scorer"),
    ],
)
def test_bad_reports(data, settings, message):
    X, y, models, _ = data
    with pytest.raises(ValueError, match=message):
        bootstrap_score(models, X, y, **settings)


def test_the_validated_estimate_is_the_pooled_cross_validation(linear):
    X, y = linear
    groups = np.arange(len(y)) % 8
    found = validate(LinearRegression(), X, y, scheme="cluster", groups=groups)
    pooled = cross_val_predict(LinearRegression(), X, y, groups=groups, cv=LeaveOneGroupOut())
    assert found.cross_validated == pytest.approx(metrics.r2_score(y, pooled))
    assert found.conf_int().shape == (2,)
    assert (
        found.conf_int()[0] < found.cross_validated < found.conf_int(0.2)[1] < found.conf_int()[1]
    )


def test_the_validated_interval_covers_the_fitted_models_score():
    covered = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(80, 20)), rng.normal(size=80)
        fitted = LinearRegression().fit(X, y)
        truth = -(1 + fitted.coef_ @ fitted.coef_ + fitted.intercept_**2)
        low, high = validate(
            LinearRegression(), X, y, scoring="neg_mean_squared_error", random_state=seed
        ).conf_int()
        covered.append(low < truth < high)
    assert 0.88 < np.mean(covered) < 1


def test_validated_models_are_compared(data):
    X, y, models, _ = data
    found = pickle.loads(
        pickle.dumps(validate(models, X, y, scoring=["roc_auc", "calibration_slope"]))
    )
    assert list(found.conf_int())[:3] == [
        "logit / roc_auc",
        "near / roc_auc",
        "logit - near / roc_auc",
    ]
    alone = validate(models["near"], X, y, scoring="roc_auc")
    assert found.oob["near / roc_auc"] == alone.oob
    assert_allclose(found.conf_int()["near / roc_auc"], alone.conf_int())
    frame = found.to_pandas()
    assert list(frame.p_value.notna()) == [False, False, True] * 2
    assert frame.corrected["logit / roc_auc"] == found.corrected["logit / roc_auc"]
    assert "logit - near" in str(found.summary())


def test_a_scorer_of_your_own_gets_the_same_estimate(linear):
    known = validate(Ridge(), *linear, scoring="r2")
    own = validate(Ridge(), *linear, scoring=lambda m, X, y: metrics.r2_score(y, m.predict(X)))
    assert own.cross_validated == pytest.approx(known.cross_validated)
    assert np.ptp(own.conf_int()) == pytest.approx(np.ptp(known.conf_int()), rel=0.4)
    by_score = validate(Ridge(), *linear, scoring=lambda m, X, y: m.score(X, y))
    assert by_score.cross_validated == pytest.approx(known.cross_validated)
    of_the_model = validate(Ridge(), *linear, scoring=lambda m, X, y: -abs(m.coef_).sum())
    assert of_the_model.oob < 0
    with pytest.raises(NoInferenceError, match="reads the model itself"):
        of_the_model.conf_int()


def test_fit_parameters_travel_with_their_rows(linear, rng):
    X, y = linear
    weights = rng.random(len(y))
    found = validate(Ridge(), X, y, params={"sample_weight": weights})
    rows = drawn_rows(len(y), 10)[0]
    assert found.test_scores[0] == pytest.approx(
        Ridge().fit(X[rows], y[rows], weights[rows]).score(X, y)
    )


@pytest.mark.parametrize("scheme", ["pairs", "block"])
def test_validation_with_weights_and_strata(data, rng, scheme):
    X, y, models, sex = data
    found = validate(
        models["logit"], X, y, scheme=scheme, strata=sex, sample_weight=rng.integers(3, size=200)
    )
    assert 0 < found.conf_int()[0] < found.cross_validated < found.conf_int()[1] < 1
