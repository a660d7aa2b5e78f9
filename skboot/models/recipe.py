"""How the wrapped model is fitted, to the data and to each resample."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import StackingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.preprocessing import TargetEncoder

from skboot._data import as_floats
from skboot._sklearn import has_callbacks
from skboot._typing import Array, Estimator, Table
from skboot.models import vocabulary
from skboot.models.design import Design
from skboot.models.inner_validation import LeakFree, may_validate
from skboot.models.intercept import intercept, release
from skboot.models.lineage import Lineage
from skboot.models.objective import objective_of
from skboot.models.optimum import fit_final
from skboot.models.structure import Anatomy, finals, nested
from skboot.models.training import Training
from skboot.models.weights import accept_weights, weight_parameters
from skboot.schemes._streams import Purpose, Streams


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model, and what its final estimator saw."""

    model: Estimator
    design: Design

    @cached_property
    def parts(self) -> Anatomy:
        """The model's steps."""
        return Anatomy.of(self.model)


@dataclass(frozen=True, eq=False)
class Recipe:
    """Fits seeded clones of a model, exactly and without leaks."""

    template: Estimator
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

    @classmethod
    def of(cls, estimator: Estimator, streams: Streams, groups: Array | None, n: int) -> "Recipe":
        """Check that `estimator` can be refitted, and prepare a copy of it."""
        template = clone(estimator)
        for target in Anatomy.of(template).targets:
            target.regressor = LinearRegression() if target.regressor is None else target.regressor
        for step in list(nested(template)):  # a default that is made inside fit is out of reach
            if isinstance(step, StackingRegressor) and step.final_estimator is None:
                step.final_estimator = RidgeCV()
        parts = Anatomy.of(template)
        if isinstance(parts.final, FrozenEstimator):
            raise ValueError(
                "A FrozenEstimator ignores refitting, so every standard error would be 0. Pass "
                "the unfrozen estimator; to score a fixed model, use bootstrap_metric."
            )
        if not all(search.refit for search in parts.searches):
            raise ValueError("A search with refit=False leaves no fitted model. Set refit=True.")
        for step in nested(template):
            for name in {"copy", "copy_X", "copy_x"} & set(getattr(step, "__dict__", ())):
                setattr(step, name, True)
        accept_weights(template)
        return cls(template, streams, groups, n)

    def fit_full(self, data: Training) -> tuple[Fit, "Recipe"]:
        """Fit to all the data, and return the recipe that keeps this fit's vocabulary."""
        harmless = objective_of(self.template) is not None  # it is known not to write to X
        fit = self.fit(data if harmless else data.copy(), 0)
        encoders = vocabulary.collect(fit.model) if self._encodes else {}
        final = fit.parts.final if not harmless and fit.design.objective else None
        return fit, replace(self, encoders=encoders, fitted_final=final)

    def on_working_scale(self, full: Fit) -> "Recipe":
        """Return the recipe for responses on the scale that the final estimator saw."""
        template = clone(self.template)
        for target in Anatomy.of(template).targets:
            target.set_params(transformer=None, func=None, inverse_func=None)
        transformers = [target.transformer_ for target in full.parts.targets]
        return replace(self, template=template, target_transformers=transformers)

    def fit(self, data: Training, index: int, fraction: float = 1.0) -> Fit:
        """Fit clone number `index` to `data`, which it may overwrite."""
        model = deepcopy(self.template) if self._clones_plainly else clone(self.template)
        steps = list(nested(model))
        lineage = Lineage(data.origin, data.y, self.groups, self.n_original)
        leak_free = LeakFree(lineage, self._seed(steps, index))
        final = _Final(leak_free, fraction, self.fitted_final)
        self._supervise(steps, finals(model), final)

        params = data.params | data.row_params
        for key in () if data.weights is None else self._weight_parameters:
            params[key] = data.weights * as_floats(params.get(key, 1))
        try:
            model.fit(data.X, data.y, **params)
        finally:
            for step in steps:
                release(step)
        assert final.design is not None
        fit = Fit(model, final.design)
        for target, transformer in zip(fit.parts.targets, self.target_transformers, strict=False):
            target.transformer_ = transformer
        return fit

    @cached_property
    def _weight_parameters(self) -> list[str]:
        return weight_parameters(self.template)

    @cached_property
    def _encodes(self) -> bool:
        return any(isinstance(step, vocabulary.ENCODERS) for step in nested(self.template))

    @cached_property
    def _clones_plainly(self) -> bool:
        """Whether a copy of the template is a clone. Copying skips slow looks at signatures."""
        parts = [self.template, *self.template.get_params().values()]
        cloners = [getattr(type(part), "__sklearn_clone__", None) for part in parts]
        callbacks = any(map(has_callbacks, nested(self.template)))
        return not callbacks and set(cloners) <= {None, BaseEstimator.__sklearn_clone__}

    @cached_property
    def _unseeded(self) -> list[int]:
        steps = [step.get_params(deep=False) for step in nested(self.template)]
        return [i for i, params in enumerate(steps) if params.get("random_state", 0) is None]

    def _seed(self, steps: list[Estimator], index: int) -> int:
        """Seed every unseeded step, and return one more seed for the inner splits."""
        spare, *seeds = self.streams.seeds(Purpose.MODEL, index, len(self._unseeded) + 1)
        for place, seed in zip(self._unseeded, seeds, strict=True):
            steps[place].random_state = seed
        return spare

    def _supervise(self, steps: list[Estimator], lasts: list[Estimator], final: "_Final") -> None:
        for place, step in enumerate(steps):
            if any(step is last for last in lasts):
                intercept(step, final)
            elif isinstance(step, TargetEncoder):
                intercept(step, final.leak_free, "fit_transform")
            elif type(step) is LinearRegression:
                intercept(step, _fit_exactly)
            elif may_validate(step):
                intercept(step, final.leak_free)
            elif isinstance(step, vocabulary.ENCODERS) and self.encoders is None:
                intercept(step, partial(vocabulary.fit_and_tag, place))
            elif isinstance(step, vocabulary.ENCODERS) and self.encoders:
                intercept(step, partial(vocabulary.fit_and_adopt, self.encoders.get(place)))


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
