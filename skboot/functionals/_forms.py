"""The forms in which a statistic of given data is evaluated on many weightings of the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np

from skboot._solvers.base import Solver
from skboot._solvers.functional import MeansSolver, WeightsSolver
from skboot._support.types import Array

Combine = Callable[[Array], Array]


class Form(ABC):
    """A statistic, bound to its data."""

    @abstractmethod
    def on_data(self) -> Array:
        """Return the flat value on the data themselves."""

    @abstractmethod
    def solver(self, spans: list[slice]) -> Solver:
        """Return its solver, given the row numbers of each sample."""


class WeightedForm(Form):
    """A form that takes sample weights, and can stand beside others of its class."""

    @abstractmethod
    def of_weights(self, weights: Array) -> Array:
        """Map weights of shape (b, n_rows) to values of shape (b, n_components)."""

    @abstractmethod
    def weighted(self, weights: Array) -> Self:
        """Return the statistic of rows that have sample weights of their own."""

    @abstractmethod
    def beside(self, others: Sequence[Self]) -> Self:
        """Return the statistic whose components are this one's, and then those of `others`."""


@dataclass(frozen=True, eq=False)
class OfMeans(WeightedForm):
    """A smooth function of means. It can be jackknifed within each replicate."""

    #: The quantities to average: a matrix for each independent sample, or one for paired samples.
    features: list[Array]
    #: Maps all their means, along the last axis, to the components.
    combine: Combine

    def on_data(self) -> Array:
        """Return the flat value on the data themselves."""
        return self.combine(np.concatenate([part.mean(axis=0) for part in self.features]))

    def solver(self, spans: list[slice]) -> Solver:
        """Return its solver, given the row numbers of each sample."""
        return MeansSolver(self.on_data(), self.features, self.combine, spans)

    def of_weights(self, weights: Array) -> Array:
        """Map weights of shape (b, n_rows) to values of shape (b, n_components)."""
        return self.combine(weights @ np.hstack(self.features) / weights.sum(axis=1, keepdims=True))

    def weighted(self, weights: Array) -> "OfMeans":
        """Return the statistic of weighted means, each of which is a ratio of two means."""
        features = np.column_stack([np.hstack(self.features) * weights[:, None], weights])
        return OfMeans([features], lambda means: self.combine(means[..., :-1] / means[..., -1:]))

    def beside(self, others: Sequence["OfMeans"]) -> "OfMeans":
        """Return the statistic whose components are this one's, and then those of `others`."""
        forms = [self, *others]
        parts = [np.hstack(form.features) for form in forms]
        ends = np.cumsum([part.shape[1] for part in parts])[:-1]

        def combine(means: Array) -> Array:
            pairs = zip(forms, np.split(means, ends, axis=-1), strict=True)
            return np.concatenate([form.combine(own) for form, own in pairs], axis=-1)

        return OfMeans([np.hstack(parts)], combine)


@dataclass(frozen=True, eq=False)
class OfWeights(WeightedForm):
    """Any other function of the rows' weights."""

    function: Combine
    #: The shape of the data, which tells what a call costs.
    shape: tuple[int, ...]
    #: A faster function of row numbers of shape (b, m), if there is one.
    of_rows: Combine | None = None

    def on_data(self) -> Array:
        """Return the flat value on the data themselves."""
        return self.function(np.ones((1, self.shape[0]), dtype=np.uint8))[0]

    def solver(self, spans: list[slice]) -> Solver:
        """Return its solver, given the row numbers of each sample."""
        return WeightsSolver(self.on_data(), self.function, self.of_rows, prod(self.shape))

    def of_weights(self, weights: Array) -> Array:
        """Map weights of shape (b, n_rows) to values of shape (b, n_components)."""
        return self.function(weights)

    def weighted(self, weights: Array) -> "OfWeights":
        """Return the statistic of rows that have sample weights of their own."""
        return OfWeights(lambda drawn: self.function(drawn * weights), self.shape)

    def beside(self, others: Sequence["OfWeights"]) -> "OfWeights":
        """Return the statistic whose components are this one's, and then those of `others`."""
        functions = [form.function for form in (self, *others)]
        return OfWeights(lambda drawn: np.hstack([f(drawn) for f in functions]), self.shape)
