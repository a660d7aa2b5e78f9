"""The bootstrap for any classifier."""

from collections.abc import Callable
from typing import Any

from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skboot._estimators.base import BaseBootstrap
from skboot._support.public import public
from skboot._support.types import Array, Table


def _model_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self._model()), method)


@public("skboot")
class BootstrapClassifier(ClassifierMixin, BaseBootstrap):
    """Standard errors, intervals and tests for any classifier, by the bootstrap.

    Classes are aligned by label between replicates. Rows are not stratified by class unless you
    pass ``strata=y``, which treats the class counts as fixed by design.

    Parameters
    ----------
    estimator : classifier, optional
        Any classifier, pipeline or search. None means ``LogisticRegression()``, which is
        penalised.
    scheme : str or Scheme, default="pairs"
        "pairs", "parametric", "cluster", "block", "bayesian" or "subsample", or an object from
        :mod:`skboot.schemes`.
    n_resamples, statistic, studentize, solver, keep_estimators, warm_start, max_time
        As in :class:`BootstrapRegressor`.
    n_jobs, random_state, verbose
        As in :class:`BootstrapRegressor`.

    Attributes
    ----------
    estimator_ : classifier
        The fit to all the data, which the prediction methods and `score` use.
    n_resamples_ : int
        The number of replicates.
    solver_ : {"batched", "refit"}
        The solver that ran.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skboot import BootstrapClassifier
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = BootstrapClassifier(n_resamples=199, random_state=0).fit(X.iloc[:, :2], y)
    >>> model.summary(transform=np.exp).names
    ['intercept', 'mean radius', 'mean texture']
    """

    _default_estimator = LogisticRegression
    score = BaseBootstrap.score

    @property
    def classes_(self) -> Array:
        """The class labels."""
        check_is_fitted(self)
        return self.estimator_.classes_

    def predict(self, X: Table, **params: object) -> Array:
        """Predict classes with the fit to all the data."""
        return self._delegate("predict", X, **self._route("predict", params))

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: Table) -> Array:
        """Predict class probabilities with the fit to all the data."""
        return self._delegate("predict_proba", X)

    @available_if(_model_has("predict_log_proba"))
    def predict_log_proba(self, X: Table) -> Array:
        """Predict log class probabilities with the fit to all the data."""
        return self._delegate("predict_log_proba", X)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: Table) -> Array:
        """Return the decision values of the fit to all the data."""
        return self._delegate("decision_function", X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self._model()).classifier_tags
        if inner is not None:
            tags.classifier_tags.poor_score = inner.poor_score
            tags.classifier_tags.multi_class = inner.multi_class
        return tags
