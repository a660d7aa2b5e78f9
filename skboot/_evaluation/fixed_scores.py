"""A metric of fixed predictions, as a statistic of the rows."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from sklearn.metrics import matthews_corrcoef

from skboot._data.samples import Samples
from skboot._data.tables import numeric_columns
from skboot._evaluation.perfect import trials_by_mistakes
from skboot._evaluation.undefined import Definedness, with_fixed_classes
from skboot._inference.allowances import Allowance, PerfectScore, Rescaled, equal_trials
from skboot._inference.components import Components, name_of
from skboot._inference.traits import Traits
from skboot._solvers.base import Solver
from skboot._solvers.caller import parameters
from skboot._solvers.statistic import StatisticSolver
from skboot._support.types import Array, Value
from skboot._support.warnings import record
from skboot.functionals._metrics import BOUNDS, Metric, as_functional, unwrap
from skboot.schemes._draws import Draws
from skboot.schemes._units import Units


class Scores:
    """One metric for each of some models.

    Parameters
    ----------
    metric : callable
    y : ndarray
    predictions : dict of ndarray
    weights : ndarray or None
    named : bool
        Whether the models' names name the components. Otherwise there is one model.
    """

    def __init__(
        self,
        metric: Callable[..., Value],
        y: Array,
        predictions: dict[str, Array],
        weights: Array | None,
        named: bool,
    ):
        self.metric = metric
        self.y = y
        self.predictions = predictions
        self.weights = weights
        self.named = named
        #: The length of each model's score on the data, which is the first to be computed.
        self._sizes: dict[str, int] = {}
        self.definedness = Definedness(metric, y)
        self.metrics = {name: with_fixed_classes(metric, y, p) for name, p in predictions.items()}

    def prepare(self) -> tuple[Solver, Components]:
        """Return the solver, batched if it can be, and the names of what it computes."""
        if (functional := self._functional) is None:

            def statistic(rows: Array, weights: Array | None = None) -> Value:
                return self._on_rows(rows, weights)

            statistic.__name__ = name_of(self.metric)
            solver = StatisticSolver(Samples((np.arange(len(self.y)),), paired=True), statistic)
            if "sample_weight" not in parameters(self.metric):
                solver.weight_keywords = []
            return solver, solver.components
        first, *others = (functional.bind(self.y, table) for table in self.predictions.values())
        form = first.beside(others) if others else first
        form = form if self.weights is None else form.weighted(self.weights)
        names = tuple(self.predictions)
        return form.solver([slice(0, len(self.y))]), Components(
            (len(names),) if self.named else (), names
        )

    def series(self) -> Array:
        """Return the columns from which a block length is chosen."""
        return np.hstack([numeric_columns(table) for table in [self.y, *self.predictions.values()]])

    def traits(self, estimate: Array, draws: Draws) -> Traits:
        """Describe the metric, as far as it is known."""
        function, keywords = unwrap(self.metric)
        bounds = next((limits for key, limits in BOUNDS.items() if key is function), None)
        if bounds is None or keywords.keys() & {"normalize", "adjusted"}:
            bounds = (-np.inf, np.inf)
        trials = np.concatenate(
            [self._trials(name, draws.independent_units) for name in self.predictions]
        )
        perfect: list[Allowance] = []
        if not np.isnan(trials).all():
            # A perfect score is 1, or 100 in percent.
            scale = np.where(np.abs(estimate - 100) < 1e-10, 100.0, 1.0)
            perfect = [Rescaled(PerfectScore(trials), scale, np.zeros(len(scale)))]
        return Traits(
            bounds=bounds,
            null=0.0 if function is matthews_corrcoef else None,
            arbitrary=self._functional is None,
            allowances=perfect,
        )

    @cached_property
    def _functional(self) -> Metric | None:
        """The metric as a functional, if that reproduces it on the data."""
        functional = as_functional(self.metric)
        if functional is None:
            return None
        for name, table in self.predictions.items():
            value = self._score(name, self.y, table, self.weights)  # this also checks the input
            if not functional.gives(value, self.y, table, self.weights):
                return None
        return functional

    def _trials(self, name: str, units: Units) -> Array:
        table = self.predictions[name]
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        functional = self._functional
        if functional is None:

            def flat(y: Array, predictions: Array) -> Array:
                value = self._score(name, y, predictions, self.weights)
                return Components.of(value, name).flatten(value)

            with record():
                return trials_by_mistakes(flat, self.y, table, weights, units)
        if functional.trials is None:
            return np.full(1, np.nan)
        marks = functional.trials(self.y.ravel(), table.ravel())
        return equal_trials(units.sum((marks * weights)[:, None]))

    def _on_rows(self, rows: Array, weights: Array | None = None) -> Value:
        """Score each model on a resample, or on a weighting of the rows."""
        if self.weights is not None:
            weights = self.weights[rows] * (1 if weights is None else weights)
        y = self.y[rows]
        values = {
            name: self._score(name, y, table[rows], weights)
            for name, table in self.predictions.items()
        }
        return values if self.named else values.popitem()[1]

    def _score(self, name: str, y: Array, predictions: Array, weights: Array | None) -> Value:
        # The metric gets copies, since it may write to them.
        extra = {} if weights is None else {"sample_weight": weights.copy()}
        compute = partial(self.metrics[name], y.copy(), predictions.copy(), **extra)
        value = self.definedness.score(compute, y)
        if (
            isinstance(value, np.ndarray)
            and value.ndim == 1
            and predictions.size == y.size == len(y)
        ):
            return self._by_class(name, value, np.union1d(y, predictions))
        return value

    def _by_class(self, name: str, value: Array, seen: Array) -> Array:
        """Give a score for each class that a resample has its place among those of the data."""
        size = self._sizes.setdefault(name, len(value))
        if not len(seen) == len(value) < size:
            return value
        classes = np.union1d(self.y, self.predictions[name])
        placed = np.full(len(classes), np.nan)
        placed[np.isin(classes, seen)] = value
        return placed
