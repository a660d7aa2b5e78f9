"""Being a scikit-learn estimator."""

import numpy as np
import pandas as pd
import pytest
from helpers import classify, regress
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators, get_tags
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skboot.schemes import Wild

both_routings = pytest.mark.parametrize("routing", [False, True])


@pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")
@parametrize_with_checks(
    [
        regress(n_resamples=5),
        regress(Ridge(), n_resamples=5, scheme="wild"),
        regress(DecisionTreeRegressor(random_state=0), n_resamples=3),
        classify(n_resamples=3),
        classify(DecisionTreeClassifier(random_state=0), n_resamples=3),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [regress(n_resamples=3), classify(n_resamples=3)])
def test_feature_names(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


def test_nested_parameters_and_unfitted_state(linear):
    model = clone(regress(Ridge(), scheme=Wild())).set_params(
        estimator__alpha=3, scheme__weights="webb"
    )
    with pytest.raises(NotFittedError):
        model.conf_int()
    assert not hasattr(model, "coef_")
    assert model.fit(*linear).estimator_.alpha == 3
    assert "webb" in model.summary().scheme
    assert "BootstrapRegressor" in model._repr_html_()


def test_as_the_last_step_of_a_pipeline(linear):
    X, y = pd.DataFrame(linear[0], columns=list("abc")), linear[1]
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), regress()).fit(X, y)
    assert list(pipeline[-1].coef_names_) == list("abc")
    expected = regress().fit(*linear).predict(linear[0], return_std=True)
    assert_allclose(pipeline.predict(X, return_std=True), expected)
    with config_context(enable_metadata_routing=True):
        assert_allclose(pipeline.predict(X, return_std=True), expected)


@both_routings
def test_in_a_search(linear, routing):
    grid = {"estimator__alpha": [0.1, 1000], "scheme": ["pairs", "wild"]}
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(regress(Ridge()), grid, cv=3).fit(*linear)
    assert search.best_estimator_.estimator_.alpha == 0.1


@both_routings
@pytest.mark.parametrize(
    ("key", "scheme"), [("groups", "cluster"), ("strata", "pairs"), ("sample_weight", "pairs")]
)
def test_metadata_reaches_fit(linear, routing, key, scheme):
    (X, y), labels = linear, 1 + np.arange(60) % 10
    model = regress(scheme=scheme, n_resamples=9)
    train, _ = next(KFold(2).split(X))
    whole = clone(model).fit(X, y, **{key: labels}).coef_replicates_
    fold = clone(model).fit(X[train], y[train], **{key: labels[train]}).coef_replicates_
    with config_context(enable_metadata_routing=routing):
        if routing:
            model.set_score_request(sample_weight=False)
        pipeline = Pipeline([("model", model)]).fit(
            X, y, **{key if routing else f"model__{key}": labels}
        )
        folds = cross_validate(model, X, y, cv=2, params={key: labels}, return_estimator=True)
        if routing or key != "groups":
            search = GridSearchCV(model, {}, cv=2).fit(X, y, **{key: labels})
            assert_array_equal(search.best_estimator_.coef_replicates_, whole)
    assert_array_equal(pipeline[0].coef_replicates_, whole)
    assert_array_equal(folds["estimator"][0].coef_replicates_, fold)


def test_groups_that_go_to_the_splitter_alone_are_noticed(linear):
    model, groups = regress(scheme="cluster"), np.arange(60) % 10
    with pytest.raises(ValueError, match="needs groups, and none arrived"):
        cross_validate(model, *linear, groups=groups, cv=GroupKFold(2))
    with pytest.raises(ValueError, match="needs groups, and none arrived"):
        GridSearchCV(model, {}, cv=GroupKFold(2)).fit(*linear, groups=groups)


def test_other_metadata_is_routed_to_the_model(linear):
    class Offset(LinearRegression):
        def fit(self, X, y, offset=None):
            return super().fit(X, y - offset)

    X, y = linear
    with config_context(enable_metadata_routing=True):
        fitted = regress(Offset().set_fit_request(offset="known")).fit(X, y, known=X[:, 0])
    assert_allclose(fitted.coef_replicates_, regress().fit(X, y - X[:, 0]).coef_replicates_)


def build(name, kind):
    inner = (DecisionTreeRegressor if "Regress" in name else DecisionTreeClassifier)(max_depth=2)
    wrappers = ("MultiOutput", "OneVs", "OutputCode", "SelfTraining", "Chain", "Threshold")
    if name.startswith(("Stacking", "Voting")):
        return kind([("tree", inner)])
    if any(part in name for part in wrappers):
        return kind(inner)
    return kind(1) if name in ("CCA", "PLSCanonical") else kind()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "kind"), all_estimators(["regressor", "classifier"]))
def test_every_estimator(rng, name, kind):
    model = build(name, kind)
    X = rng.integers(6, size=(60, 3)).astype(float)
    y = 1 + X[:, 0] + rng.uniform(0, 4, 60)
    small = {"n_estimators": 3, "radius": 9.0, "hidden_layer_sizes": 3}
    model.set_params(**{key: small[key] for key in small.keys() & model.get_params(False).keys()})
    wrapper = classify if is_classifier(model) else regress
    y = y > np.median(y) if is_classifier(model) else y
    if not get_tags(model).target_tags.single_output:
        y = np.c_[y, y[::-1]]
    if not get_tags(model).input_tags.two_d_array:
        X = X[:, 0]
    if is_classifier(model) and y.ndim == 2:
        with pytest.raises(ValueError, match="a BootstrapClassifier for each"):
            wrapper(model).fit(X, y)
        return
    fitted = wrapper(model, n_resamples=2).fit(X, y)
    assert_array_equal(fitted.predict(X), fitted.estimator_.predict(X))
    if (
        not is_classifier(model)
        or hasattr(model, "predict_proba")
        or hasattr(model, "decision_function")
    ):
        assert np.isfinite(fitted.predict_replicates(X)).all()
    if hasattr(fitted.estimator_, "coef_"):
        assert fitted.coef_replicates_.shape == (2, *fitted.estimator_.coef_.shape)
        assert np.isfinite(fitted.coef_se_).all()
