"""What BootstrapRegressor and BootstrapClassifier share: fitting, delegation and tags."""

from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import replace
from math import inf
from numbers import Real
from time import time
from typing import Any, ClassVar, Self

from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, validate_data

from skboot._data.sampling import arguments
from skboot._data.tables import as_table
from skboot._data.training import TrainingData
from skboot._estimators.checkpoint import Checkpoint, digests_of
from skboot._estimators.coefficients import CoefficientInference
from skboot._estimators.keeping import NOT_KEPT, keep_fits
from skboot._estimators.outcome import conclude
from skboot._estimators.plan import Plan
from skboot._inference.few import MANY
from skboot._models.counts import takes_counts
from skboot._models.full_fit import FullFit, is_light
from skboot._prediction.bands import Bands
from skboot._prediction.predictors import kernel_columns
from skboot._run.options import Options
from skboot._run.report import report
from skboot._run.resample import Run, resample
from skboot._sklearn.weights import accept_weights
from skboot._storage.state import Stored
from skboot._support.checks import check_option
from skboot._support.threads import one_blas_thread
from skboot._support.types import Array, Estimator, Seed, Table, Value
from skboot._support.warnings import record
from skboot.exceptions import NoInferenceError
from skboot.schemes import Scheme


class BaseBootstrap(Stored, CoefficientInference, MetaEstimatorMixin, BaseEstimator):
    """Base class of the bootstrap estimators."""

    # Requested by default: a fit that silently lost any of them would be wrong.
    __metadata_request__fit: ClassVar = {
        "sample_weight": True,
        "groups": True,
        "strata": True,
        "frequencies": True,
    }
    _default_estimator: ClassVar[type]
    _checkpoint: Checkpoint | None = None

    def __init__(
        self,
        estimator: Estimator = None,
        *,
        scheme: str | Scheme = "pairs",
        n_resamples: int | str = "auto",
        statistic: Callable[..., Value] | None = None,
        studentize: bool | str = "auto",
        solver: str = "auto",
        keep_estimators: bool = True,
        warm_start: bool = False,
        max_time: float | None = None,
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
        self.warm_start = warm_start
        self.max_time = max_time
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
        frequencies: Table = None,
        **fit_params: object,
    ) -> Self:
        """Fit the model to all the data, and to each resample.

        `sample_weight`, `groups`, `strata` and `frequencies` may each name a column or an index
        level of `X`, which reaches the model as it is. `groups` may be a list of two names.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), or (n_samples, n_outputs) for a regressor
        sample_weight : array-like of shape (n_samples,), optional
            Each weight travels with its row. A row of weight 0 is left out.
        groups : array-like of shape (n_samples,) or (n_samples, 2), optional
            Cluster labels. The cluster schemes need them, and the others refuse them. Two columns
            cluster the rows in two ways.
        strata : array-like of shape (n_samples,), optional
            Labels of the strata within which to resample.
        frequencies : array-like of shape (n_samples,), optional
            How many observations each row stands for.
        **fit_params
            Passed to the wrapped model. Those with one entry a row are resampled too.

        Returns
        -------
        self
        """
        options = self._checked_options()
        model = self._checked_model()
        fit_params = self._route("fit", fit_params)
        validate_data(copy(self), X, y, skip_check_array=True)  # a fit that fails changes nothing
        with record() as caught, one_blas_thread(is_light(model, X)):
            columns = arguments(sample_weight, groups, strata, frequencies)
            as_counts = frequencies is not None and takes_counts(
                model, self.statistic, options.scheme
            )
            data = TrainingData.check(model, X, y, columns, fit_params, as_counts)
            digests = digests_of(data, self._settings(model, options))
            if earlier := self._earlier():
                earlier.check(digests, self.random_state)
            full = FullFit(model, data, options)
            automatic = isinstance(self.n_resamples, str)
            plan = Plan.make(full, self.solver, self.statistic, self.keep_estimators, automatic)
            run = self._resample(full, plan, digests)
            outcome, coefficients, notes = conclude(
                full, plan.statistic, run, _names_among(columns)
            )
            kept = keep_fits(full, plan, run, coefficients) if self.keep_estimators else NOT_KEPT

        validate_data(self, X, y, skip_check_array=True)
        self.estimator_ = full.fit.model
        self.solver_ = "refit" if plan.solver.batched is None else "batched"
        self.n_resamples_ = run.evidence.count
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
        """Return the routing: what describes the sampling stays here, and the rest is passed on.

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

    def _resample(self, full: FullFit, plan: Plan, digests: dict[str, int]) -> Run:
        """Compute the replicates that are missing, and keep them even if that is cut short."""
        observed = plan.solver.observed.known()
        earlier = self._earlier()
        stages = earlier.resume(observed, full.draws) if earlier else {}
        options = replace(full.options, stages=stages, most_deletions=full.most_deletions)
        recentre = full.recentres(self.statistic is not None)
        n_terms = None if plan.statistic is None else len(full.terms.names)
        try:
            return resample(plan.solver, full.draws, options, n_terms, recentre, full.wild_leverage)
        finally:
            empty = Checkpoint(digests, options.streams.entropy, observed, full.draws.label, [], [])
            if (checkpoint := empty.holding(stages)).worth_keeping:
                self._checkpoint = checkpoint

    def _earlier(self) -> Checkpoint | None:
        return self._checkpoint if self.warm_start else None

    def _settings(self, model: Estimator, options: Options) -> dict[str, object]:
        """Name the settings that a warm start has to keep."""
        names = ("statistic", "solver", "keep_estimators")
        own = {name: getattr(self, name) for name in names}
        return {"estimator": model, "scheme": options.scheme} | own

    def _checked_options(self) -> Options:
        began = time()
        check_option("warm_start", self.warm_start, [True, False])
        max_time = inf if self.max_time is None else self.max_time
        if not isinstance(max_time, Real) or not max_time > 0:
            raise ValueError(f"max_time must be None or seconds above 0; got {self.max_time!r}.")
        count = self.n_resamples
        if isinstance(count, str):
            if count != "auto":
                raise ValueError(f"n_resamples must be 'auto' or an integer; got {count!r}.")
            count = MANY
        earlier = self._earlier()
        seed = earlier.entropy if earlier else self.random_state
        options = Options.check(
            self.scheme, count, self.studentize, self.n_jobs, seed, self.verbose
        )
        held = getattr(self, "n_resamples_", 0)
        if earlier and self.n_resamples != "auto" and count < held:
            raise ValueError(
                f"warm_start=True adds to the {held} replicates that the fit holds, so n_resamples "
                f"cannot fall to {count}. Raise it, or set warm_start=False to start afresh."
            )
        return replace(options, deadline=began + max_time)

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


def _names_among(columns: dict[str, Table]) -> list[str]:
    """List the arguments that were given as names."""
    given = [
        each if isinstance(each, list | tuple) and len(each) <= 2 else [each]
        for each in columns.values()
    ]
    return [name for each in given for name in each if isinstance(name, str)]
