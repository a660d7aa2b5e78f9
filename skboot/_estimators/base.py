"""What BootstrapRegressor and BootstrapClassifier share: fitting, delegation and tags."""

from collections.abc import Callable
from copy import copy, deepcopy
from typing import Any, ClassVar, Self

from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, validate_data

from skboot._data.tables import as_table
from skboot._data.training import TrainingData
from skboot._estimators.coefficients import CoefficientInference
from skboot._estimators.keeping import NOT_KEPT, keep_fits
from skboot._estimators.outcome import conclude
from skboot._estimators.plan import Plan
from skboot._models.full_fit import FullFit, is_light
from skboot._prediction.bands import Bands
from skboot._prediction.predictors import kernel_columns
from skboot._run.options import Options
from skboot._run.report import report
from skboot._run.resample import resample
from skboot._sklearn.weights import accept_weights
from skboot._storage.state import Stored
from skboot._support.threads import one_blas_thread
from skboot._support.types import Array, Estimator, Seed, Table, Value
from skboot._support.warnings import record
from skboot.exceptions import NoInferenceError
from skboot.schemes import Scheme


class BaseBootstrap(Stored, CoefficientInference, MetaEstimatorMixin, BaseEstimator):
    """Base class of the bootstrap estimators."""

    # Requested by default: a fit that silently lost any of them would be wrong.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "strata": True}
    _default_estimator: ClassVar[type]

    def __init__(
        self,
        estimator: Estimator = None,
        *,
        scheme: str | Scheme = "pairs",
        n_resamples: int = 1999,
        statistic: Callable[[Estimator], Value] | None = None,
        studentize: bool | str = "auto",
        solver: str = "auto",
        keep_estimators: bool = True,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ):
        self.estimator = estimator
        self.scheme = scheme
        self.n_resamples = n_resamples
        self.statistic = statistic
        self.studentize = studentize
        self.solver = solver
        self.keep_estimators = keep_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Table,
        y: Table,
        sample_weight: Table = None,
        groups: Table = None,
        strata: Table = None,
        **fit_params: object,
    ) -> Self:
        """Fit the model to all the data, and to each resample.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), or (n_samples, n_outputs) for a regressor
        sample_weight : array-like of shape (n_samples,), optional
            Each weight travels with its row. A row of weight 0 is left out.
        groups : array-like of shape (n_samples,), optional
            Cluster labels. The cluster schemes need them, and the others refuse them.
        strata : array-like of shape (n_samples,), optional
            Labels of the strata within which to resample.
        **fit_params
            Passed to the wrapped model. Those with one entry a row are resampled too.

        Returns
        -------
        self
        """
        options = Options.check(
            self.scheme,
            self.n_resamples,
            self.studentize,
            self.n_jobs,
            self.random_state,
            self.verbose,
        )
        model = self._checked_model()
        fit_params = self._route("fit", fit_params)
        validate_data(copy(self), X, y, skip_check_array=True)  # a fit that fails changes nothing
        with record() as caught, one_blas_thread(is_light(model, X)):
            data = TrainingData.check(model, X, y, sample_weight, groups, strata, fit_params)
            full = FullFit(model, data, options)
            plan = Plan.make(full, self.solver, self.statistic, self.keep_estimators)
            recentre = full.recentres(self.statistic is not None)
            n_terms = None if plan.statistic is None else len(full.terms.names)
            run = resample(plan.solver, full.draws, options, n_terms, recentre, full.wild_leverage)
            outcome, coefficients, notes = conclude(full, plan.statistic, run)
            kept = (
                keep_fits(full, plan.link, run, coefficients) if self.keep_estimators else NOT_KEPT
            )

        validate_data(self, X, y, skip_check_array=True)
        self.estimator_ = full.fit.model
        self.solver_ = "refit" if plan.solver.batched is None else "batched"
        self._outcome = outcome
        self._kept = kept
        self._kernel_columns = data.kernel_columns
        report(notes, caught, run.batch)
        return self

    def predict_replicates(self, X: Table) -> Array:
        """Predict with every replicate.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape ``(n_resamples, *predict(X).shape)``
            For a classifier, class probabilities (or decision values, if it has none). NaN where
            a replicate lacks the class, or the level that a row needs.
        """
        bands, X = self._bands_and_rows(X)
        return bands.predict(X)

    def predict_conf_int(
        self, X: Table, alpha: float = 0.05, *, method: str = "auto", simultaneous: bool = False
    ) -> Array:
        """Return confidence limits for the fitted function, or for the class probabilities.

        They show how the fit varies from sample to sample. They leave out its bias, and the noise
        of a new observation.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        alpha : float, default=0.05
        method : str, default="auto"
            As in :meth:`conf_int`. For a linear model or a GLM, "auto" gives each row the limits
            that it has as a contrast of the coefficients.
        simultaneous : bool, default=False
            Whether the band is to cover all rows together.

        Returns
        -------
        ndarray of shape ``(*predict(X).shape, 2)`` or ``(*predict_proba(X).shape, 2)``
        """
        bands, X = self._bands_and_rows(X)
        return bands.conf_int(X, alpha, method, simultaneous)

    def score(self, X: Table, y: Table, sample_weight: Table = None) -> float:
        """Return the score of the fit to all the data.

        Parameters
        ----------
        X, y, sample_weight
            As in the wrapped model's ``score``.

        Returns
        -------
        float
        """
        params = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._delegate("score", X, y, **params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing: weights, groups and strata stay here, and the rest is passed on.

        Returns
        -------
        MetadataRouter
        """
        mapping = (
            MethodMapping().add(caller="fit", callee="fit").add(caller="predict", callee="predict")
        )
        model = clone(self._model())
        accept_weights(model)
        return (
            MetadataRouter(owner=self)
            .add_self_request(self)
            .add(estimator=model, method_mapping=mapping)
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self._model())
        tags.input_tags = deepcopy(inner.input_tags)
        tags.target_tags.positive_only = inner.target_tags.positive_only
        tags.non_deterministic = inner.non_deterministic
        return tags

    def _model(self) -> Estimator:
        return self._default_estimator() if self.estimator is None else self.estimator

    def _checked_model(self) -> Estimator:
        model = self._model()
        if isinstance(model, type) or not hasattr(model, "fit"):
            raise TypeError(f"estimator must be an instance such as Ridge(); got {model!r}.")
        is_other_kind = is_regressor if is_classifier(self) else is_classifier
        if is_other_kind(model):
            other = "BootstrapRegressor" if is_classifier(self) else "BootstrapClassifier"
            raise ValueError(f"{type(model).__name__} is of the other kind. Use {other}.")
        return model

    def _route(self, method: str, params: dict[str, object]) -> dict[str, object]:
        if not params or not get_config()["enable_metadata_routing"]:
            return params
        return dict(process_routing(self, method, **params).estimator[method])

    def _delegate(self, method: str, X: Table, *args: Any, **params: Any) -> Any:
        check_is_fitted(self)
        X = kernel_columns(X, self._kernel_columns)
        return getattr(self.estimator_, method)(X, *args, **params)

    def _bands_and_rows(self, X: Table) -> tuple[Bands, Table]:
        check_is_fitted(self)
        if self._kept.bands is None:
            raise NoInferenceError(f"Predictions have no uncertainty here: {self._kept.refusal}.")
        validate_data(self, X, reset=False, skip_check_array=True)
        return self._kept.bands, as_table(X)
