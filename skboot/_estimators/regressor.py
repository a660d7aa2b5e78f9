"""The bootstrap for any regressor."""

from copy import deepcopy
from typing import Any, ClassVar

from sklearn.base import RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.utils import Tags, get_tags

from skboot._estimators.base import BaseBootstrap
from skboot._support.public import public
from skboot._support.types import Array, Table
from skboot.exceptions import NoInferenceError


@public("skboot")
class BootstrapRegressor(RegressorMixin, BaseBootstrap):
    """Standard errors, intervals and tests for any regressor, by the bootstrap.

    Parameters
    ----------
    estimator : regressor, optional
        Any regressor, pipeline or search. None means ``LinearRegression()``.
    scheme : str or Scheme, default="pairs"
        How replicates are drawn: "pairs", "residual", "wild", "parametric", "cluster",
        "wild-cluster", "block", "bayesian" or "subsample", or an object from
        :mod:`skboot.schemes`.
    n_resamples : int or "auto", default="auto"
        "auto" is 1,999, or as few as 99 where one fit is costly. That is read from the model's
        settings and the size of the data, never from the clock. Any number from 2 gives default
        intervals that cover; fewer make them wider.
    statistic : callable, optional
        Maps a fitted estimator to an array or dict, which `result_` then describes. One that
        requires three arguments is called as ``f(model, X, y)`` with each replicate's own training
        data, and with its ``sample_weight`` if it takes that. By default `result_`
        is the intercept and coefficients, or else the feature importances. `summary`
        follows `result_`; `conf_int` and `p_values` stay with the coefficients, if there are any.
    studentize : bool or "auto", default="auto"
        Whether each replicate also gets its own standard error. "auto" does so for linear models
        in small samples, with few clusters or with high leverage.
    solver : {"auto", "batched", "refit"}, default="auto"
        "refit" fits a clone for each replicate. "batched" solves many replicates at once, and
        raises if the model has no such form. Both give the same replicates.
    keep_estimators : bool, default=True
        Whether to keep what the uncertainty of predictions needs: the coefficients of a linear
        model, or else up to 4 GiB of fitted clones.
    warm_start : bool, default=False
        Whether `fit` goes on from the replicates of the last one, even if that was interrupted.
        The result is that of a fresh fit. Other data or settings are refused.
    max_time : float, optional
        Seconds after which no replicate starts, once there are two. The jackknife follows them.
    n_jobs : int, optional
        The number of workers, as in joblib. It does not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds the draws, and every unseeded step of `estimator`.
    verbose : bool, default=False
        Whether to show a progress bar. Needs tqdm.

    Attributes
    ----------
    estimator_ : regressor
        The fit to all the data, which `predict` and `score` use.
    n_resamples_ : int
        The number of replicates.
    solver_ : {"batched", "refit"}
        The solver that ran.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skboot import BootstrapRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = BootstrapRegressor(scheme="wild", random_state=0).fit(X, y)
    >>> model.coef_se_.shape, model.conf_int().shape
    ((10,), (10, 2))
    """

    _default_estimator = LinearRegression
    __metadata_request__predict: ClassVar = {"return_std": True}
    score = BaseBootstrap.score

    def predict(self, X: Table, return_std: bool = False, **params: object) -> Any:
        """Predict with the fit to all the data.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        return_std : bool, default=False
            Whether to return the standard error of the fitted function too.
        **params
            Passed to the wrapped model.

        Returns
        -------
        y : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        std : ndarray of the same shape
            Only if `return_std` is true.
        """
        predictions = self._delegate("predict", X, **self._route("predict", params))
        if not return_std:
            return predictions
        bands, X = self._bands_and_rows(X)
        return predictions, bands.standard_error(X)

    def predict_interval(self, X: Table, alpha: float = 0.05) -> Array:
        """Return limits for a new observation at each row.

        They come from the errors of fits that did not see a row, and widen where those errors are
        larger, or where the fit is less sure than on the training data.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        alpha : float, default=0.05

        Returns
        -------
        ndarray of shape ``(*predict(X).shape, 2)``
        """
        _, X = self._bands_and_rows(X)
        if self._kept.new_observations is None:
            raise NoInferenceError("Most training rows could not be predicted without themselves.")
        return self._kept.new_observations.limits(X, alpha)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self._model())
        tags.target_tags.multi_output = inner.target_tags.multi_output
        tags.target_tags.single_output = inner.target_tags.single_output
        tags.regressor_tags = deepcopy(inner.regressor_tags) or tags.regressor_tags
        return tags
