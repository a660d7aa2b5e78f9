"""The solver that clones and fits the model for each replicate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from sklearn import config_context

from skboot._data.training import TrainingData
from skboot._inference.values import Values
from skboot._models.fitter import Fit, Recipe
from skboot._models.statistic import ModelStatistic
from skboot._models.term_errors import has_sandwich, term_errors
from skboot._models.terms import Reading, Terms
from skboot._prediction.predictors import StoredFit
from skboot._sklearn.structure import is_built_in, nested
from skboot._solvers.base import LOOP_BATCH, Solver
from skboot._solvers.engine import Batch, Task
from skboot._support.types import Array, Estimator
from skboot.schemes._draws import Draws, ResponseDraws, RowDraws
from skboot.schemes._units import Units


def keep_fit(fit: Fit, terms: Terms, data: TrainingData) -> StoredFit:
    """Strip a fit down to what its predictions need."""
    null_direction = terms.null_directions(fit)
    return StoredFit(
        fit.model,
        null_direction if null_direction.any() else None,
        data.origin if data.pairwise else None,
    )


@dataclass(frozen=True, eq=False)
class Refitter:
    """Fits the model to each of some draws."""

    recipe: Recipe
    data: TrainingData
    #: The recipe for responses on the final estimator's scale.
    working: Recipe
    #: Whether the model can skip its checks for NaN.
    finite: bool

    @classmethod
    def of(cls, recipe: Recipe, data: TrainingData, full: Fit) -> "Refitter":
        """Prepare to refit the model of `full`."""
        return cls(recipe, data, recipe.on_working_scale(full), _surely_finite(full.model, data))

    def working_data(self, full: Fit) -> TrainingData:
        """Return the data, with the responses that the final estimator saw."""
        return replace(self.data, y=full.design.y.reshape(self.data.y.shape))

    def resamples(self, draws: Draws, batch: range) -> Iterator[TrainingData]:
        """Yield each replicate's training data."""
        data = self.data
        for drawn in draws.each(batch):
            if isinstance(draws, RowDraws):
                yield data.take(drawn)
            elif isinstance(draws, ResponseDraws):
                y = np.unique(data.y)[drawn] if drawn.ndim == 1 else drawn
                yield replace(data.copy(), y=y.reshape(data.y.shape))
            else:
                yield replace(
                    data.copy(), weights=drawn * (1 if data.weights is None else data.weights)
                )

    def fit(self, draws: Draws, data: TrainingData, index: int) -> Fit:
        """Fit replicate number `index`. The full fit has checked the settings."""
        recipe = self.working if isinstance(draws, ResponseDraws) else self.recipe
        with config_context(skip_parameter_validation=True, assume_finite=self.finite or None):
            # The jackknife measures the effect of rows, so it holds the model's seed fixed.
            return recipe.fit(data, index + 1 if draws.random else 0, draws.fraction)


def _surely_finite(model: Estimator, data: TrainingData) -> bool:
    """Tell whether an estimator with no steps within it gets an X without NaN."""
    alone = is_built_in(model) and not list(nested(model.get_params(deep=False)))
    floats = isinstance(data.X, np.ndarray) and data.X.dtype.kind == "f"
    return alone and floats and bool(np.isfinite(data.X).all())


class RefitSolver(Solver):
    """Reads the terms, and the user's statistic, from a fitted clone for each replicate."""

    def __init__(
        self, refitter: Refitter, full: Fit, terms: Terms, statistic: ModelStatistic | None
    ):
        self.refitter = refitter
        self.terms = terms
        self.statistic = statistic
        self.has_errors = has_sandwich(full)
        self.basis = full.design.basis if self.has_errors else None
        self.n_outputs = terms.shape[0]
        self.has_extra_values = statistic is not None
        first = self._flat(full, terms.read(full))
        self.point = Values.of(first["values"][None], first["null_direction"][None])
        self.blank = {key: np.zeros_like(value) for key, value in first.items()}
        self.blank["values"] += np.nan
        objective = full.design.objective
        if not terms.linear or (objective is not None and objective.loss == "squares"):
            del self.blank["separation"]
        if statistic is None and terms.penalised and terms.classes is None:
            del self.blank["null_direction"]

    def task(self, draws: Draws, *, errors: bool = False, keep_clones: bool = False) -> Task:
        """Return the task for `draws`."""
        blank: dict[str, Any] = dict(self.blank)
        if errors:
            blank["errors"] = self.blank["values"]
        if keep_clones:
            blank["kept"] = None
        return Task(partial(self._compute, draws, blank), LOOP_BATCH)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"basis": None}  # workers have no use for this copy of the design

    def _compute(self, draws: Draws, blank: dict[str, Any], batch: range) -> Batch:
        def compute(item: tuple[int, TrainingData, Units]) -> dict[str, Any]:
            index, data, pieces = item
            fit = self.refitter.fit(draws, data, index)
            reading = self.terms.read(fit)
            row: dict[str, Any] = self._flat(fit, reading)
            if "errors" in blank:
                errors = term_errors(fit, self.terms, reading.alignment, pieces).ravel()
                row["errors"] = np.append(errors, blank["errors"][len(errors) :])
            if "kept" in blank:
                row["kept"] = keep_fit(fit, self.terms, data)
            return row

        pieces = draws.pieces(batch) if "errors" in blank else repeat(draws.units)
        items = zip(batch, self.refitter.resamples(draws, batch), pieces, strict=False)
        return Batch.of_each(compute, items, blank)

    def _flat(self, fit: Fit, reading: Reading) -> dict[str, Array]:
        values = reading.values.ravel()
        null_direction = reading.null_direction.ravel()
        if self.statistic is not None:
            separation = fit.design.separation if self.terms.linear else None
            open_direction = self.terms.null_directions(fit) + (
                0 if separation is None else separation
            )
            own_values, null_directions = self.statistic(fit.model, open_direction)
            values = np.append(values, own_values)
            null_direction = np.append(null_direction, null_directions)
        signs = np.sign(reading.separation).astype(np.int8).ravel()
        return {
            "values": values,
            "null_direction": null_direction,
            "separation": signs,
            "incomparable": reading.incomparable.ravel(),
        }
