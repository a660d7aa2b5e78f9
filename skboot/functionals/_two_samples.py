"""The difference or the ratio of any statistic between two samples."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skboot._data.samples import Samples
from skboot._data.tables import as_floats, as_table, column_names
from skboot._inference.allowances import Allowance, FarQuantile
from skboot._inference.components import Components, name_of
from skboot._inference.traits import Traits
from skboot._solvers.base import Solver
from skboot._solvers.caller import Caller, weight_keyword
from skboot._solvers.statistic import StatisticSolver
from skboot._support.types import Array, Table, Value
from skboot.functionals._base import Functional, as_matrix
from skboot.functionals._forms import Form, OfMeans, OfQuantiles, OfWeights, solver_for
from skboot.functionals._numpy import of_numpy
from skboot.schemes._draws import Draws


class Comparison(Functional):
    """One statistic of the first sample, less or over the same of the second."""

    n_samples = 2

    def __init__(self, statistic: Callable[..., Value], divides: bool):
        if not callable(statistic):
            raise TypeError(f"statistic must be callable; got {statistic!r:.100}.")
        super().__init__(f"{name_of(statistic)}_{'ratio' if divides else 'difference'}")
        self.statistic = (
            statistic if isinstance(statistic, Functional) else of_numpy(statistic) or statistic
        )
        self.is_batched = isinstance(self.statistic, Functional)
        self.takes_weights = weight_keyword(self.statistic) is not None
        self.divides = divides
        self.operation = np.divide if divides else np.subtract

    def __call__(self, *samples: Table, sample_weight: Table = None) -> Array:
        """Evaluate on two plain samples. Weights are one array for both, or a tuple."""
        weights = sample_weight if isinstance(sample_weight, tuple) else (sample_weight,) * 2
        first, second = map(self._of_one, self._two(samples), weights)
        components = Components.of(first, self.__name__)
        values = self.operation(components.flatten(first), components.flatten(second))
        return values.reshape(components.shape)[()]

    def _of_one(self, table: Table, weights: Array | None) -> Value:
        if weights is None:
            return self.statistic(table)
        return Caller(self.statistic, Samples((table,), True, weights=weights), False).on_data()

    def bind(self, *samples: Array) -> Form:
        """Raise, since the form depends on whether the samples are paired."""
        raise TypeError(
            f"{self.__name__} compares two samples, and cannot be compared in its turn."
        )

    def prepare(self, samples: Samples) -> tuple[Solver, Components]:
        """Return the solver for these samples, and the names of what it computes."""
        tables = self._two(samples.tables)
        inner = self.statistic
        if not isinstance(inner, Functional):
            first = self._of_one(tables[0], samples.each()[0].weights)
            return StatisticSolver(samples, self), Components.of(first, self.__name__)
        arrays = [inner.check((table,)) for table in tables]
        if inner.shape(*arrays[0]) != inner.shape(*arrays[1]):
            raise ValueError(f"{self.__name__} needs samples with the same columns.")
        components = inner.components(arrays[0], column_names(tables[0]))
        if not components.shape:
            components = replace(components, names=(self.__name__,))
        first, second = (inner.bind(*map(as_matrix, own)) for own in arrays)
        form = self._form(first, second, samples)
        solver = StatisticSolver(samples, self) if form is None else solver_for(form, samples)
        return solver, components

    def traits(self, samples: Samples, draws: Draws) -> Traits:
        """Say what no effect is, and where a quantile is too far out for either sample."""
        inner = self.statistic
        each = samples.each()
        known = (
            inner.traits(each[0], draws)
            if isinstance(inner, Functional)
            else Traits(arbitrary=True)
        )
        far: list[Allowance] = []
        for own in known.allowances:
            if isinstance(own, FarQuantile):
                sizes = [np.full(len(own.levels), one.n_observations) for one in each]
                far += [FarQuantile(sizes[0], own.levels), FarQuantile(sizes[1], 1 - own.levels)]
        traits = Traits(null=float(self.divides), arbitrary=known.arbitrary, allowances=far)
        if (
            not self.divides
            or not isinstance(inner, Functional)
            or not self._positive(inner, known, samples.tables)
        ):
            return traits
        has_logarithm = (
            all(np.all(self._of_one(one.tables[0], one.weights) > 0) for one in each)
            and draws.rescale <= 1
        )
        return replace(traits, bounds=(0.0, np.inf), log_scale=has_logarithm)

    def _positive(self, inner: Functional, known: Traits, samples: tuple[Table, ...]) -> bool:
        if np.all(np.asarray(known.bounds[0]) >= 0):
            return True
        return inner.keeps_sign and all(
            (as_floats(as_table(table)) >= 0).all() for table in samples
        )

    def _form(self, first: Form, second: Form, samples: Samples) -> Form | None:
        spans = samples.spans
        if isinstance(first, OfMeans) and isinstance(second, OfMeans):
            parts = [np.hstack(form.features) for form in (first, second)]
            k = parts[0].shape[1]
            return OfMeans(
                parts,
                lambda m: self.operation(first.combine(m[..., :k]), second.combine(m[..., k:])),
            )
        if isinstance(first, OfWeights) and isinstance(second, OfWeights):

            def evaluate(weights: Array) -> Array:
                return self.operation(
                    first.function(weights[:, spans[0]]), second.function(weights[:, spans[1]])
                )

            shape = (spans[1].stop, *first.shape[1:])
            if (
                samples.paired
                or not isinstance(first, OfQuantiles)
                or not isinstance(second, OfQuantiles)
            ):
                return OfWeights(evaluate, shape)
            return OfQuantiles(
                evaluate,
                shape,
                columns=first.columns + second.columns,
                levels=first.levels,
                combine=lambda quantiles: self.operation(quantiles[:, 0], quantiles[:, 1]),
            )
        return None

    def _two(self, samples: tuple[Table, ...]) -> tuple[Table, ...]:
        if len(samples) != 2:
            raise ValueError(f"{self.__name__} takes 2 samples; got {len(samples)}.")
        return samples


def difference_of(statistic: Callable[..., Value]) -> Functional:
    """Make the functional for a statistic of the first sample less that of the second.

    Parameters
    ----------
    statistic : callable
        Of one sample. A functional stays batched. One of two variables, such as `ratio` or
        `correlation`, takes each sample as a table of two columns.

    Returns
    -------
    callable

    Examples
    --------
    >>> from skboot import functionals
    >>> float(functionals.difference_of(functionals.median)([1, 5, 9], [1, 2, 3]))
    3.0
    """
    return Comparison(statistic, divides=False)


def ratio_of(statistic: Callable[..., Value]) -> Functional:
    """Make the functional for a statistic of the first sample over that of the second.

    Parameters
    ----------
    statistic : callable
        As in :func:`difference_of`.

    Returns
    -------
    callable
    """
    return Comparison(statistic, divides=True)
