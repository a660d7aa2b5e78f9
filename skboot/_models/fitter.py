"""How the wrapped model is fitted, to the data and to each resample."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import TargetEncoder

from skboot._data.tables import as_floats
from skboot._data.training import TrainingData
from skboot._models.template import Template
from skboot._objectives.base import fit_final
from skboot._objectives.design import Design
from skboot._sklearn import vocabulary
from skboot._sklearn.inner_validation import LeakFree, may_validate
from skboot._sklearn.interception import release, stand_in
from skboot._sklearn.lineage import Lineage
from skboot._sklearn.penalties import objective_of
from skboot._sklearn.structure import Steps, finals
from skboot._support.types import Array, Estimator, Table
from skboot.schemes._streams import Streams


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model, and what its final estimator saw."""

    model: Estimator
    design: Design
    #: The position of each of its rows in the data as they were passed.
    origin: Array

    @cached_property
    def parts(self) -> Steps:
        """The model's steps."""
        return Steps.of(self.model)


@dataclass(frozen=True, eq=False)
class Recipe:
    """Fits seeded clones of a model, exactly and without leaks."""

    template: Template
    streams: Streams
    #: The group of each row of the data as they were passed, and their number.
    groups: Array | None
    n_original: int
    #: The full fit's encoders, by their place in the model; None until it is fitted.
    encoders: dict[int, Estimator] | None = None
    #: The full fit's final estimator, if it lies within a composite.
    fitted_final: Estimator | None = None
    #: Fitted target transformers, if the responses are on their scale already.
    target_transformers: list[Estimator] = field(default_factory=list)

    def fit_full(self, data: TrainingData) -> tuple[Fit, "Recipe"]:
        """Fit to all the data, and return the recipe that keeps this fit's vocabulary."""
        harmless = objective_of(self.template.model) is not None  # it is known not to write to X
        fit = self.fit(data if harmless else data.copy(), 0)
        encoders = vocabulary.collect(fit.model, self.template.model)
        final = fit.parts.final if not harmless and fit.design.objective else None
        return fit, replace(self, encoders=encoders, fitted_final=final)

    def on_working_scale(self, full: Fit) -> "Recipe":
        """Return the recipe for responses on the scale that the final estimator saw."""
        if not full.parts.targets:
            return self
        template = self.template.without_target_transformers()
        transformers = [target.transformer_ for target in full.parts.targets]
        return replace(self, template=template, target_transformers=transformers)

    def fit(self, data: TrainingData, index: int, fraction: float = 1.0) -> Fit:
        """Fit clone number `index` to `data`, which it may overwrite."""
        for_splits, *seeds = self.streams.seeds(index, 1 + len(self.template.unseeded))
        model, *_ = steps = self.template.clone(seeds)
        lineage = Lineage(data.origin, data.y, self.groups, self.n_original)
        final = _Final(LeakFree(lineage, for_splits), fraction, self.fitted_final)
        self._supervise(steps, final)
        try:
            model.fit(data.X, data.y, **self._parameters(data))
        finally:
            for step in steps:
                release(step)
        assert final.design is not None
        fit = Fit(model, final.design, data.origin)
        for target, transformer in zip(fit.parts.targets, self.target_transformers, strict=False):
            target.transformer_ = transformer
        return fit

    def _parameters(self, data: TrainingData) -> dict[str, Any]:
        params = data.params | data.row_params
        for key in () if data.weights is None else self.template.weight_parameters:
            params[key] = data.weights * as_floats(params.get(key, 1))
        return params

    def _supervise(self, steps: list[Estimator], final: "_Final") -> None:
        """Stand in for the fits that have to be exact, free of leaks, or keep a vocabulary."""
        lasts = finals(steps[0])
        for place, step in enumerate(steps):
            if any(step is last for last in lasts):
                stand_in(step, final)
            elif isinstance(step, TargetEncoder):
                stand_in(step, final.leak_free, "fit_transform")
            elif type(step) is LinearRegression:
                stand_in(step, _fit_exactly)
            elif may_validate(step):
                stand_in(step, final.leak_free)
            elif isinstance(step, vocabulary.ENCODERS) and self.encoders is None:
                stand_in(step, partial(vocabulary.fit_and_tag, place))
            elif isinstance(step, vocabulary.ENCODERS) and self.encoders:
                stand_in(step, partial(vocabulary.fit_and_adopt, self.encoders.get(place)))


def _fit_exactly(
    estimator: Estimator, fit: Callable[..., Any], X: Table, y: Table, **params: Any
) -> Estimator:
    return fit_final(estimator, fit, X, y, params).estimator


@dataclass
class _Final:
    """Stands in for the final estimator's fit. A search's last fit is that of its winner."""

    leak_free: LeakFree
    fraction: float
    fitted: Estimator | None
    design: Design | None = None

    def __call__(
        self, estimator: Estimator, fit: Callable[..., Any], X: Table, y: Table, **params: Any
    ) -> Estimator:
        if may_validate(estimator):
            fit = partial(self.leak_free, estimator, fit)
        self.design = fit_final(estimator, fit, X, y, params, self.fraction, self.fitted)
        return estimator
