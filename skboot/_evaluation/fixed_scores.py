"""A metric of fixed predictions, as a statistic that ``bootstrap`` can take."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from skboot._data.samples import Samples
from skboot._data.tables import as_floats
from skboot._evaluation.kernels import KERNELS, Combine, Kernel
from skboot._evaluation.undefined import defined, needs_every_class
from skboot._inference.components import Components, name_of
from skboot._support.compat import check_sample_weight
from skboot._support.types import Array, Table
from skboot._support.warnings import record
from skboot.functionals._base import Functional, Moments, Traits, Weighted


class Scores:
    """A metric for each model, as a statistic of row numbers."""

    def __init__(self, metric: Callable[..., Any], y: Table, predictions: Any, weights: Table):
        self.metric = metric
        self.several = isinstance(predictions, Mapping)
        named = dict(predictions) if self.several else {name_of(metric): predictions}
        if not named:
            raise ValueError("y_pred is an empty dict. Give the predictions of one model at least.")
        self.y, *tables = map(np.asarray, Samples.check((y, *named.values()), True).tables)
        self.predictions = dict(zip(map(str, named), tables, strict=True))
        self.kernel = next((k for function, k in KERNELS.items() if metric is function), None)
        self.needs_classes = self.y.ndim == 1 and needs_every_class(metric)
        self.weights = None
        if weights is not None:
            self.weights = check_sample_weight(as_floats(weights), self.y, ensure_non_negative=True)

    @cached_property
    def n_classes(self) -> int:
        """The number of classes in the data."""
        return len(np.unique(self.y))

    def traits(self) -> Traits:
        """Describe the metric, as far as it is known."""
        if self.kernel is None:
            return Traits(arbitrary=True)
        mark = self.kernel.trials
        tables = self.predictions.values()
        if mark is None or not all(table.size == len(table) for table in [self.y, *tables]):
            return Traits(bounds=self.kernel.bounds)
        trials = np.array([mark(self.y.ravel(), table.ravel()) for table in tables], dtype=float)
        weights = 1.0 if self.weights is None else self.weights
        return Traits(bounds=self.kernel.bounds, trials=(trials * weights).T)

    def drop_all_but(self, rows: Array) -> None:
        """Keep `rows` alone."""
        assert self.weights is not None
        self.y = self.y[rows]
        self.weights = self.weights[rows]
        self.predictions = {name: table[rows] for name, table in self.predictions.items()}

    def on_rows(self, rows: Array, weights: Array | None = None) -> dict[str, Any]:
        """Score each model on a resample, or on a weighting of the rows."""
        y = self.y[rows]
        if self.needs_classes and len(np.unique(y)) < self.n_classes:
            raise ValueError("a class is missing from the resample")
        if self.weights is not None:
            weights = self.weights[rows] * (1 if weights is None else weights)
        extra = {} if weights is None else {"sample_weight": weights}
        return {
            name: defined(partial(self.metric, y, table[rows], **extra))
            for name, table in self.predictions.items()
        }

    def statistic(self) -> Callable[..., Any]:
        """Return the function that calls the metric on each resample."""

        def statistic(rows: Array, weights: Array | None = None) -> Any:
            values = self.on_rows(rows, weights)
            return values if self.several else values.popitem()[1]

        statistic.__name__ = name_of(self.metric)
        return statistic

    def batched(self) -> Functional | None:
        """Return the metric as a functional, if a kernel reproduces it on the data."""
        if (kernel := self.kernel) is None:
            return None
        with record():  # the metric itself checks the input
            values = self.on_rows(np.arange(len(self.y)))
        pairs = zip(self.predictions.values(), values.values(), strict=True)
        if not all(kernel.matches(self.y, table, self.weights, value) for table, value in pairs):
            return None
        return (_WeightedScores if kernel.expand is None else _MomentScores)(self, kernel)


class _BatchedScores(Functional):
    def __init__(self, scores: Scores, kernel: Kernel):
        super().__init__(name_of(scores.metric))
        self.scores = scores
        self.kernel = kernel

    def components(self, samples: list[Array], columns: list[str] | None) -> Components:
        names = tuple(self.scores.predictions)
        return Components((len(names),) if self.scores.several else (), names)


class _MomentScores(_BatchedScores, Moments):
    def expand(self, rows: Array) -> tuple[list[Array], Combine]:
        assert self.kernel.expand is not None
        y = self.scores.y
        weights = self.scores.weights
        parts, combines = zip(
            *(self.kernel.expand(y, p) for p in self.scores.predictions.values()), strict=True
        )
        features = np.hstack(parts)
        if weights is not None:
            features = np.column_stack([features * weights[:, None], weights])

        def combine(means: Array) -> Array:
            means = means if weights is None else means[..., :-1] / means[..., -1:]
            pairs = zip(combines, np.split(means, len(combines), axis=-1), strict=True)
            return np.stack([function(own) for function, own in pairs], axis=-1)

        return [features], combine


class _WeightedScores(_BatchedScores, Weighted):
    def prepare(self, rows: Array) -> Combine:
        y = self.scores.y
        own = self.scores.weights
        functions = [self.kernel.of_weights(y, p) for p in self.scores.predictions.values()]
        return lambda w: np.column_stack([f(w if own is None else w * own) for f in functions])
