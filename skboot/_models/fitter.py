"""How clones of the wrapped model are fitted, to the data and to each resample."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder

from skboot._data.tables import as_floats
from skboot._data.training import TrainingData
from skboot._objectives import fit_final, is_known
from skboot._objectives.base import Objective
from skboot._objectives.design import Design
from skboot._sklearn import vocabulary
from skboot._sklearn.coefficients import get_coefficients
from skboot._sklearn.copies import merge_copies
from skboot._sklearn.inner_validation import fit_without_leaks, inner_splits, may_validate
from skboot._sklearn.interception import Action, release, stand_in
from skboot._sklearn.lineage import Lineage
from skboot._sklearn.preparation import private_copy
from skboot._sklearn.splits import Splits
from skboot._sklearn.structure import Steps, finals, is_built_in, nested
from skboot._sklearn.weights import weight_parameters
from skboot._support.compat import has_callbacks
from skboot._support.types import Array, Estimator, Table
from skboot.schemes._draws import Resample
from skboot.schemes._streams import Streams


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model, and the objective of its final estimator."""

    model: Estimator
    objective: Objective
    #: The position of each of its rows in the data as they were passed.
    origin: Array

    @property
    def design(self) -> Design:
        """What the final estimator saw."""
        return self.objective.design

    @cached_property
    def parts(self) -> Steps:
        """The model's steps."""
        return Steps.of(self.model)


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits seeded clones of a model, exactly and without leaks."""

    #: A private, unfitted copy of the user's model.
    model: Estimator
    data: TrainingData
    streams: Streams
    #: The full fit's encoders, by their place in the model; None until it is fitted.
    encoders: dict[int, Estimator] | None = None
    #: The full fit's final estimator, if it lies within a composite.
    fitted_final: Estimator = None
    #: Its coefficients, from which a convex fit may start.
    start: Array | None = None
    #: The full fit's transformers of y.
    target_transformers: list[Estimator] = field(default_factory=list)
    #: Whether y arrives on the scale that they put out.
    y_is_transformed: bool = False

    @classmethod
    def fit_full(
        cls, estimator: Estimator, data: TrainingData, streams: Streams
    ) -> tuple[Fit, "Fitter"]:
        """Fit to all the data, and return also the fitter that keeps this fit's vocabulary."""
        first = cls(private_copy(estimator), data, streams)
        alone = is_known(first.model)  # then it is known not to write to X
        fit = first.fit(data if alone else data.copy(), 0)
        model = first.model
        for step in nested(model):
            if isinstance(step, Pipeline):
                step.memory = None  # no resample comes twice, so a cache would only fill the disk
        return fit, cls(
            model,
            data,
            streams,
            encoders=vocabulary.collect(fit.model, model),
            fitted_final=fit.parts.final if fit.objective.known and not alone else None,
            start=get_coefficients(fit.parts.final) if fit.objective.known else None,
            target_transformers=[target.transformer_ for target in fit.parts.targets],
        )

    @cached_property
    def for_transformed_y(self) -> "Fitter":
        """The fitter for responses on the scale that the final estimator saw."""
        if not self.target_transformers:
            return self
        model = clone(self.model)
        for target in Steps.of(model).targets:
            target.set_params(transformer=None, func=None, inverse_func=None)
        return replace(self, model=model, y_is_transformed=True)

    def refit(self, resample: Resample, index: int, fraction: float) -> Fit:
        """Fit clone number `index` to a resample. The full fit has checked the settings."""
        fitter = self if resample.responses is None else self.for_transformed_y
        with config_context(skip_parameter_validation=True, assume_finite=self._finite or None):
            return fitter.fit(self.training_data(resample), index, fraction)

    def inner_splits(self, rows: Array, y: Array, index: int) -> Splits:
        """Return the splits that the final estimator of clone number `index` would validate on."""
        data = self.data
        groups = None if data.groups is None else data.groups[rows]
        lineage = Lineage(data.origin[rows], y, groups, data.n_passed)
        return inner_splits(Steps.of(self.model).final, lineage, self.streams.seeds(index, 1)[0])

    def training_data(self, resample: Resample) -> TrainingData:
        """Return a copy of the data as a resample has them."""
        data = self.data
        if resample.rows is not None:
            return data.take(resample.rows)
        if resample.weights is not None:
            weights = resample.weights * (1.0 if data.weights is None else data.weights)
            return replace(data, weights=weights).take(np.flatnonzero(weights))
        if resample.responses is None:
            return data.copy()
        if data.sampling and data.sampling.frequencies is not None and is_classifier(self.model):
            return _with_shares(data, resample.responses)
        class_numbers = resample.responses.ndim == 1
        y = np.unique(data.y)[resample.responses] if class_numbers else resample.responses
        return replace(data.copy(), y=y.reshape(data.y.shape))

    def fit(self, data: TrainingData, index: int, fraction: float = 1.0) -> Fit:
        """Fit clone number `index` to `data`, which it may overwrite."""
        for_splits, *seeds = self.streams.seeds(index, 1 + len(self._unseeded))
        steps = self._new_steps()
        for place, seed in zip(self._unseeded, seeds, strict=True):
            steps[place].random_state = seed
        lineage = Lineage(data.origin, data.y, data.groups, data.n_passed)
        leak_free = partial(fit_without_leaks, lineage, for_splits)
        objectives: list[Objective] = []
        final = partial(self._fit_final, leak_free, fraction, data.origin, objectives)
        self._intercept(steps, final, leak_free)
        try:
            steps[0].fit(data.X, data.y, **self._parameters(data))
        finally:
            for step in steps:
                release(step)
        fit = Fit(steps[0], objectives.pop(), data.origin)
        if self.y_is_transformed:
            for target, transformer in zip(
                fit.parts.targets, self.target_transformers, strict=True
            ):
                target.transformer_ = transformer
        return fit

    def _new_steps(self) -> list[Estimator]:
        """Clone the model, and list all its steps."""
        if self._is_flat:
            model = object.__new__(type(self.model))
            vars(model).update(vars(self.model))
            return [model]
        return list(nested(deepcopy(self.model) if self._copies_plainly else clone(self.model)))

    def _fit_final(
        self,
        leak_free: Action,
        fraction: float,
        origin: Array,
        objectives: list[Objective],
        estimator: Estimator,
        fit: Callable[..., Estimator],
        X: Table,
        y: Table,
        **params: Table,
    ) -> Estimator:
        """Fit a final estimator, and leave its objective. A search's last fit is its winner's."""
        if may_validate(estimator):
            fit = partial(leak_free, estimator, fit)
        elif type(estimator) is KernelRidge or is_known(estimator):
            X, y, params = merge_copies(estimator, X, y, params, origin)
        objectives[:] = [
            fit_final(estimator, fit, X, y, params, fraction, self.fitted_final, self.start)
        ]
        return estimator

    def _intercept(self, steps: list[Estimator], final: Action, leak_free: Action) -> None:
        """Stand in for the fits that have to be exact, free of leaks, or keep a vocabulary.

        These are all the cases. Any other step is fitted untouched.
        """
        lasts = finals(steps[0])
        for place, step in enumerate(steps):
            if any(step is last for last in lasts):
                stand_in(step, final)
            elif isinstance(step, TargetEncoder):
                stand_in(step, leak_free, "fit_transform")
            elif type(step) is LinearRegression:
                stand_in(step, _fit_exactly)
            elif may_validate(step):
                stand_in(step, leak_free)
            elif isinstance(step, vocabulary.ENCODERS) and self.encoders is None:
                stand_in(step, partial(vocabulary.fit_and_tag, place))
            elif isinstance(step, vocabulary.ENCODERS) and self.encoders:
                stand_in(step, partial(vocabulary.fit_and_adopt, self.encoders.get(place)))

    def _parameters(self, data: TrainingData) -> dict[str, Table]:
        params = data.params | data.row_params
        for key in () if data.weights is None else self._weight_parameters:
            params[key] = data.weights * as_floats(params.get(key, 1))
        return params

    @cached_property
    def _weight_parameters(self) -> list[str]:
        return weight_parameters(self.model)

    @cached_property
    def _unseeded(self) -> list[int]:
        """The places of the steps whose ``random_state`` is None."""
        steps = [step.get_params(deep=False) for step in nested(self.model)]
        return [i for i, params in enumerate(steps) if params.get("random_state", 0) is None]

    @cached_property
    def _copies_plainly(self) -> bool:
        """Whether a copy is a clone. Copying skips slow looks at signatures."""
        parts = [self.model, *self.model.get_params().values()]
        cloners = [getattr(type(part), "__sklearn_clone__", None) for part in parts]
        callbacks = any(map(has_callbacks, nested(self.model)))
        return not callbacks and set(cloners) <= {None, BaseEstimator.__sklearn_clone__}

    @cached_property
    def _is_flat(self) -> bool:
        """Whether the model holds only numbers and text, which its clones can share."""
        plain = all(isinstance(v, str | int | float | None) for v in vars(self.model).values())
        return plain and is_built_in(self.model) and self._copies_plainly

    @cached_property
    def _finite(self) -> bool:
        """Whether an estimator with no steps within it gets an X without NaN."""
        X = self.data.X
        alone = is_built_in(self.model) and not list(nested(self.model.get_params(deep=False)))
        floats = isinstance(X, np.ndarray) and X.dtype.kind == "f"
        return alone and floats and bool(np.isfinite(X).all())


def _fit_exactly(
    estimator: Estimator, fit: Callable[..., Estimator], X: Table, y: Table, **params: Table
) -> Estimator:
    fit_final(estimator, fit, X, y, params)
    return estimator


def _with_shares(data: TrainingData, shares: Array) -> TrainingData:
    """Divide each counted row among the classes, given the shares of all but the first."""
    assert data.weights is not None
    shares = np.column_stack([1 - shares.sum(axis=1), shares])
    rows, classes = np.nonzero(shares > 1e-15)
    divided = data.take(rows)
    weights = data.weights[rows] * shares[rows, classes]
    return replace(divided, y=np.unique(data.y)[classes], weights=weights)
