"""The forms in which a statistic of given data is evaluated on many weightings of the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from skboot._data.samples import Samples
from skboot._linalg.matrices import dense, scale_rows
from skboot._solvers.base import Solver
from skboot._solvers.functional import MeansSolver, QuantileSolver, SumsSolver, WeightsSolver
from skboot._support.types import Array, Matrix

Combine = Callable[[Array], Array]
#: Sums up to which a dense product is the faster one.
_MOST_DENSE = 32


class Form(ABC):
    """A statistic, bound to its data."""

    @abstractmethod
    def on_data(self) -> Array:
        """Return the flat value on the data themselves."""

    @abstractmethod
    def solver(self, spans: list[slice], weights: Array | None = None) -> Solver:
        """Return its solver, given the row numbers of each sample, and any weights of the rows."""


class WeightedForm(Form):
    """A form that takes sample weights, and can stand beside others of its class."""

    @abstractmethod
    def of_weights(self, weights: Array) -> Array:
        """Map weights of shape (b, n_rows) to values of shape (b, n_components)."""

    @abstractmethod
    def weighted(self, weights: Array) -> Self:
        """Return the statistic of rows that have sample weights of their own."""

    @abstractmethod
    def within(self, rows: Array, n_rows: int) -> Self:
        """Return the same statistic, where its data are these `rows` of `n_rows`."""

    @abstractmethod
    def then(self, function: Combine) -> Self:
        """Return a function of the components, which lie along the last axis."""

    @abstractmethod
    def beside(self, others: Sequence[Self]) -> Self:
        """Return the statistic whose components are this one's, and then those of `others`."""


@dataclass(frozen=True, eq=False)
class OfMeans(Form):
    """A smooth function of means. It can be jackknifed within each replicate."""

    #: The quantities to average: a matrix for each independent sample, or one for paired samples.
    features: list[Array]
    #: Maps all their means, along the last axis, to the components.
    combine: Combine

    def on_data(self) -> Array:
        """Return the flat value on the data themselves."""
        return self.combine(np.concatenate([part.mean(axis=0) for part in self.features]))

    def solver(self, spans: list[slice], weights: Array | None = None) -> Solver:
        """Return its solver, given the row numbers of each sample, and any weights of the rows."""
        return MeansSolver(self.features, self.combine, spans, weights)


@dataclass(frozen=True, eq=False)
class OfSums(WeightedForm):
    """A smooth function of sums over the rows. It too can be jackknifed within each replicate."""

    #: The quantities to add up, dense or sparse.
    features: Matrix
    #: Maps their totals, along the last axis, to the components.
    combine: Combine

    def on_data(self) -> Array:
        """Return the flat value on the data themselves."""
        return self.of_weights(np.ones((1, self.features.shape[0])))[0]

    def solver(self, spans: list[slice], weights: Array | None = None) -> Solver:
        """Return its solver, given the row numbers of each sample, and any weights of the rows."""
        if weights is not None:
            return self.weighted(weights).solver(spans)
        features = self.features
        if features.shape[1] <= _MOST_DENSE:
            features = dense(features)
        return SumsSolver(self.on_data(), features, self.combine)

    def of_weights(self, weights: Array) -> Array:
        """Map weights of shape (b, n_rows) to values of shape (b, n_components)."""
        return self.combine(weights @ self.features)

    def weighted(self, weights: Array) -> "OfSums":
        """Return the statistic of rows that have sample weights of their own."""
        return replace(self, features=scale_rows(self.features, weights))

    def within(self, rows: Array, n_rows: int) -> "OfSums":
        """Return the same statistic, where its data are these `rows` of `n_rows`."""
        own = sparse.coo_array(self.features)
        placed = sparse.csr_array((own.data, (rows[own.row], own.col)), (n_rows, own.shape[1]))
        return replace(self, features=placed)

    def then(self, function: Combine) -> "OfSums":
        """Return a function of the components, which lie along the last axis."""
        return replace(self, combine=lambda totals: function(self.combine(totals)))

    def beside(self, others: Sequence["OfSums"]) -> "OfSums":
        """Return the statistic whose components are this one's, and then those of `others`."""
        parts = [form.features for form in (self, *others)]
        combines = [form.combine for form in (self, *others)]
        ends = np.cumsum([part.shape[1] for part in parts])[:-1]

        def combine(totals: Array) -> Array:
            pairs = zip(combines, np.split(totals, ends, axis=-1), strict=True)
            return np.concatenate([function(own) for function, own in pairs], axis=-1)

        if any(map(sparse.issparse, parts)):
            return OfSums(sparse.hstack(list(map(sparse.csr_array, parts)), format="csr"), combine)
        return OfSums(np.hstack(parts), combine)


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

    def solver(self, spans: list[slice], weights: Array | None = None) -> Solver:
        """Return its solver, given the row numbers of each sample, and any weights of the rows."""
        if weights is not None:
            return self.weighted(weights).solver(spans)
        return WeightsSolver(self.on_data(), self.function, self.of_rows, self.shape)

    def of_weights(self, weights: Array) -> Array:
        """Map weights of shape (b, n_rows) to values of shape (b, n_components)."""
        return self.function(weights)

    def weighted(self, weights: Array) -> "OfWeights":
        """Return the statistic of rows that have sample weights of their own."""
        return OfWeights(lambda drawn: self.function(drawn * weights), self.shape)

    def within(self, rows: Array, n_rows: int) -> "OfWeights":
        """Return the same statistic, where its data are these `rows` of `n_rows`."""
        shape = (n_rows, *self.shape[1:])
        return OfWeights(lambda drawn: self.function(drawn.take(rows, axis=1)), shape)

    def then(self, function: Combine) -> "OfWeights":
        """Return a function of the components, which lie along the last axis."""
        return OfWeights(lambda drawn: function(self.function(drawn)), self.shape)

    def beside(self, others: Sequence["OfWeights"]) -> "OfWeights":
        """Return the statistic whose components are this one's, and then those of `others`."""
        functions = [form.function for form in (self, *others)]
        return OfWeights(lambda drawn: np.hstack([f(drawn) for f in functions]), self.shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class OfQuantiles(OfWeights):
    """One that reads only some quantiles of each independent sample's single column."""

    columns: list[Array]
    levels: Array
    #: Maps quantiles of shape (b, n_samples, n_levels) to the components.
    combine: Combine

    def counted(self, spans: list[slice], frequencies: Array | None) -> Solver:
        """Return its solver, for rows that have no weights but their `frequencies`."""
        counts = [None if frequencies is None else frequencies[span] for span in spans]
        form = self if frequencies is None else self.weighted(frequencies)
        samples = list(zip(self.columns, counts, strict=True))
        return QuantileSolver(form.function, form.of_rows, samples, self.levels, self.combine)


def solver_for(form: Form, samples: Samples) -> Solver:
    """Return the solver of a form that was bound to these samples."""
    weights = samples.weights
    only_counted = weights is None or np.array_equal(weights, samples.frequencies)  # type: ignore[arg-type]
    if isinstance(form, OfQuantiles) and only_counted:
        return form.counted(samples.spans, samples.frequencies)
    with np.errstate(invalid="ignore", divide="ignore"):
        return form.solver(samples.spans, weights)
