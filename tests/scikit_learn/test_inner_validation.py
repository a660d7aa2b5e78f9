"""Interception of nested fits: no leaks, and each listed case held to scikit-learn's behaviour."""

import pickle
from functools import wraps
from inspect import signature

import numpy as np
import pytest
from helpers import drawn_rows, regress
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.covariance import GraphicalLassoCV
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    StackingRegressor,
)
from sklearn.feature_selection import (
    RFECV,
    SelectKBest,
    SequentialFeatureSelector,
    f_regression,
)
from sklearn.linear_model import (
    LassoCV,
    LinearRegression,
    Ridge,
    RidgeCV,
)
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    ShuffleSplit,
    TunedThresholdClassifierCV,
    check_cv,
)
from sklearn.multioutput import RegressorChain
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

from skboot._sklearn import inner_validation as listed
from skboot._sklearn.lineage import Lineage
from skboot._sklearn.splits import splitter_of


class Spy(RegressorMixin, BaseEstimator):
    """Fails if its own cv puts a value of the first column on both sides."""

    def __init__(self, cv=3, dummy=0):
        self.cv = cv
        self.dummy = dummy

    def fit(self, X, y):
        for train, test in check_cv(self.cv).split(X, y):
            assert len(test)
            assert not set(X[train, 0]) & set(X[test, 0])
        self.seen_ = set(X[:, 0])
        return self

    def predict(self, X):
        return np.zeros(len(X))

    def score(self, X, y):
        assert not self.seen_ & set(X[:, 0])
        return 0.0


def search_over(model, **params):
    return GridSearchCV(model, {}, error_score="raise", **params)


@pytest.mark.parametrize("scheme", ["pairs", "cluster", "block"])
@pytest.mark.parametrize(
    "model",
    [
        Spy(),
        Spy(LeaveOneOut()),
        Spy(ShuffleSplit(3)),
        Spy(PredefinedSplit(np.arange(60) // 20)),
        Spy(list(KFold(3).split(range(60)))),
        search_over(Spy()),
        search_over(Spy(), n_jobs=2, cv=2),
        search_over(make_pipeline(pre.StandardScaler(), search_over(Spy(), cv=2)), cv=2),
        StackingRegressor([("spy", Spy())]),
        TransformedTargetRegressor(Spy(), transformer=pre.StandardScaler()),
    ],
)
def test_copies_stay_on_one_side_of_every_inner_split(rng, scheme, model):
    groups = np.arange(60) // 2 if scheme == "cluster" else None
    X = np.c_[np.arange(60.0) if groups is None else groups * 1.0]
    fitted = regress(model, scheme=scheme, n_resamples=4, statistic=lambda m: 1)
    assert fitted.fit(X, rng.integers(2, size=60), groups=groups).result_.n_failed == 0


def test_a_group_splitter_gets_the_groups(rng):
    groups = rng.permutation(60) % 6
    model = regress(
        search_over(Spy(2), cv=GroupKFold(3)),
        scheme="cluster",
        n_resamples=3,
        statistic=lambda m: 1,
    )
    assert model.fit(np.c_[groups * 1.0], rng.normal(size=60), groups=groups).result_.n_failed == 0


def test_nearest_neighbour_does_not_win_on_noise(rng):
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 15]})
    model = regress(search, n_resamples=20, statistic=lambda m: m.best_params_)
    assert (
        model.fit(rng.normal(size=(100, 3)), rng.normal(size=100)).result_.replicates == 15
    ).mean() >= 0.9


def test_target_encoding_of_noise_has_no_effect(rng):
    X, y = rng.integers(100, size=(300, 1)), rng.normal(size=300)
    model = regress(make_pipeline(pre.TargetEncoder(), LinearRegression()), n_resamples=99)
    low, high = model.fit(X, y).conf_int(method="percentile")[0]
    assert low < 0 < high
    assert_array_equal(clone(model).fit(X, y).coef_replicates_, model.coef_replicates_)


def test_ridge_cv_leaves_out_all_copies(rng):
    X, y, alphas = rng.normal(size=(25, 10)), rng.normal(size=25), [0.1, 3, 30, 300]
    fitted = regress(RidgeCV(alphas), n_resamples=4, statistic=lambda m: m.alpha_).fit(X, y)
    for chosen, rows in zip(fitted.result_.replicates, drawn_rows(25, 4), strict=True):

        def loss(alpha, rows=rows):
            fits = (Ridge(alpha).fit(X[rows[rows != i]], y[rows[rows != i]]) for i in rows)
            return sum((m.predict(X[[i]]) - y[i]) ** 2 for m, i in zip(fits, rows, strict=True))

        assert chosen == min(alphas, key=loss)


@pytest.mark.parametrize("model", [LassoCV(cv=3, tol=1e-12), RidgeCV(), search_over(Ridge())])
def test_the_full_fit_is_the_plain_fit(linear, model):
    fitted = regress(model, n_resamples=3).fit(*linear)
    assert_allclose(fitted.predict(linear[0]), clone(model).fit(*linear).predict(linear[0]))
    assert fitted.estimator_.cv == model.cv
    assert b"skboot" not in pickle.dumps(fitted.estimator_)


@pytest.mark.parametrize(
    ("model", "rounds"),
    [
        (
            GradientBoostingRegressor(n_iter_no_change=3, max_depth=8, validation_fraction=0.3),
            "n_estimators_",
        ),
        (
            HistGradientBoostingRegressor(
                early_stopping=True, n_iter_no_change=3, min_samples_leaf=2, validation_fraction=0.3
            ),
            "n_iter_",
        ),
    ],
)
def test_early_stopping_stops_on_noise(rng, model, rounds):
    X, y = rng.normal(size=(200, 3)), rng.normal(size=200)
    fitted = regress(model, n_resamples=8, statistic=lambda m: getattr(m, rounds)).fit(X, y)
    assert np.median(fitted.result_.replicates) <= 6


def test_leaks_that_cannot_be_closed_are_refused(linear):
    with pytest.raises(ValueError, match="holds out random rows"):
        regress(GradientBoostingRegressor(n_iter_no_change=3), scheme="cluster").fit(
            *linear, groups=np.arange(60) // 3
        )
    with pytest.raises(ValueError, match="draws rows of its own"):
        regress(AdaBoostRegressor(RidgeCV(), n_estimators=2)).fit(*linear)
    with pytest.raises(ValueError, match="SelectKBest would ignore the weights"):
        regress(make_pipeline(SelectKBest(f_regression, k=1), Ridge()), scheme="bayesian").fit(
            *linear
        )


def test_every_estimator_that_holds_out_rows_is_listed():
    """A new release of scikit-learn may add one."""
    with_cv = (*listed.CROSS_VALIDATED, *listed.RIDGE_CV, *listed.CHAINS)
    holding_out = (*listed.HISTOGRAM_BOOSTING, *listed.RANDOM_HOLD_OUT.values())
    for name, kind in all_estimators():
        parameters = set(signature(kind).parameters)
        assert ("cv" in parameters) == issubclass(kind, with_cv), name
        assert bool(parameters & set(listed.RANDOM_HOLD_OUT)) <= issubclass(kind, holding_out), name


LDA = LinearDiscriminantAnalysis()
CROSS_VALIDATING = [
    (GridSearchCV(LDA, {"tol": [1e-4]}), lambda m: m.best_score_),
    (GridSearchCV(Ridge(), {"alpha": [1]}), lambda m: m.best_score_),
    (lm.LassoCV(), lambda m: m.mse_path_),
    (lm.ElasticNetCV(), lambda m: m.mse_path_),
    (lm.LassoLarsCV(), lambda m: m.mse_path_),
    (lm.OrthogonalMatchingPursuitCV(), lambda m: m.coef_),
    (
        lm.LogisticRegressionCV(Cs=3),
        lambda m: np.ravel(
            m.coefs_paths_[1] if isinstance(m.coefs_paths_, dict) else m.coefs_paths_
        ),
    ),
    (lm.RidgeCV(cv=3), lambda m: m.best_score_),
    (lm.RidgeClassifierCV(cv=3), lambda m: m.best_score_),
    (RFECV(LDA), lambda m: m.cv_results_["mean_test_score"]),
    (RFECV(Ridge()), lambda m: m.cv_results_["mean_test_score"]),
    (SequentialFeatureSelector(LDA, n_features_to_select=3, cv=2), lambda m: m.support_),
    (CalibratedClassifierCV(LDA), lambda m: m.predict_proba(np.eye(6))),
    (ensemble.StackingClassifier([("a", LDA)]), lambda m: m.final_estimator_.coef_),
    (ensemble.StackingRegressor([("a", Ridge())]), lambda m: m.final_estimator_.coef_),
    (TunedThresholdClassifierCV(LDA), lambda m: m.best_score_),
    (TunedThresholdClassifierCV(LDA, cv=0.3, random_state=0), lambda m: m.best_score_),
    (GraphicalLassoCV(), lambda m: m.cv_results_["mean_test_score"]),
    (RegressorChain(Ridge(), cv=3), lambda m: m.estimators_[1].coef_),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("model", "read"), CROSS_VALIDATING, ids=lambda m: type(m).__name__)
def test_our_splits_are_the_estimators_own(rng, model, read):
    """Classes come in order, so that a lost or an added stratification shows."""
    y = np.repeat([0, 1], [35, 25])
    X = rng.normal(size=(60, 6)) + y[:, None] / 2
    y = np.c_[y, X[:, 0]] if isinstance(model, RegressorChain) else y
    splits = list(splitter_of(model, y, seed=1).split(X, y))
    assert_allclose(
        read(clone(model).set_params(cv=splits).fit(X, y)), read(clone(model).fit(X, y))
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [False, True])
def test_our_target_encoding_is_the_encoders_own(rng, classes):
    X = rng.integers(8, size=(90, 2))
    y = rng.integers(3, size=90) if classes else rng.normal(size=90)
    seeded = (
        {"random_state": 0}
        if "random_state" in pre.TargetEncoder().get_params()
        else {"cv": KFold(5)}
    )
    encoder = pre.TargetEncoder(**seeded)
    lineage = Lineage(np.arange(90), y, None, 90)
    call = listed._Call(encoder, encoder.fit_transform, X, y, {}, lineage, seed=1)
    assert_allclose(listed._set_splits(call), clone(encoder).fit_transform(X, y))


def test_target_encoding_needs_no_shuffle_or_random_state(rng):
    """scikit-learn 1.11 removes both."""
    encoder = pre.TargetEncoder()
    vars(encoder).pop("shuffle", None)
    vars(encoder).pop("random_state", None)
    splitter = splitter_of(encoder, rng.normal(size=30), seed=7)
    assert (type(splitter), splitter.shuffle, splitter.random_state) == (KFold, True, 7)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        lm.SGDRegressor(early_stopping=True),
        MLPRegressor(hidden_layer_sizes=3, early_stopping=True, max_iter=3),
        GradientBoostingRegressor(n_iter_no_change=2, n_estimators=3),
        RandomForestRegressor(20, oob_score=True),
        ensemble.BaggingRegressor(oob_score=True),
    ],
    ids=lambda m: type(m).__name__,
)
def test_a_random_hold_out_sees_each_row_once(linear, monkeypatch, model):
    seen = []
    fit = type(model).fit

    @wraps(fit)
    def spy(self, X, y, sample_weight=None):
        seen.append(
            (len(np.unique(y)) == len(y), len(y) if sample_weight is None else sample_weight.sum())
        )
        return fit(self, X, y, sample_weight=sample_weight)

    monkeypatch.setattr(type(model), "fit", spy)
    regress(model, n_resamples=3).fit(*linear)
    assert seen[-3:] == [(True, 60)] * 3


class Scaled(RegressorMixin, BaseEstimator):
    """Its cv is a coefficient of variation, or whatever else."""

    def __init__(self, cv=0.5):
        self.cv = cv

    def fit(self, X, y):
        self.level_ = y.mean() * (1 + (self.cv or 0) if not isinstance(self.cv, str) else 7)
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)


@pytest.mark.parametrize("cv", [None, 0.5, 1, True, "loo"])
def test_a_cv_that_names_no_splits_is_left_alone(linear, cv):
    X, y = linear
    fitted = regress(Scaled(cv), n_resamples=5).fit(X, y)
    expected = [Scaled(cv).fit(X, y[rows]).level_ for rows in drawn_rows(60, 5)]
    assert_allclose(fitted.predict_replicates(X[:1])[:, 0], expected)


def test_a_cv_that_takes_no_splitter_is_refused_with_a_remedy(linear):
    with pytest.raises(TypeError) as caught:
        regress(Scaled(3)).fit(*linear)
    assert "check_cv" in caught.value.__notes__[0]


def test_a_cache_gets_no_entry_for_each_replicate(linear, tmp_path):
    model = make_pipeline(PCA(2), Ridge(), memory=str(tmp_path))
    assert regress(model).fit(*linear).estimator_.memory == str(tmp_path)
    assert len(list(tmp_path.rglob("output.pkl"))) == 1
