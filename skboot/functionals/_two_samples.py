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
from skboot._solvers.statistic import StatisticSolver
from skboot._support.compat import num_samples
from skboot._support.types import Array, Table, Value
from skboot.functionals._base import Functional, as_matrix
from skboot.functionals._forms import Form, OfMeans, OfWeights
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
        self.divides = divides
        self.operation = np.divide if divides else np.subtract

    def __call__(self, *samples: Table) -> Array:
        """Evaluate on two plain samples."""
        first, second = map(self.statistic, self._two(samples))
        components = Components.of(first, self.__name__)
        values = self.operation(components.flatten(first), components.flatten(second))
        return values.reshape(components.shape)[()]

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
            return StatisticSolver(samples, self), Components.of(inner(tables[0]), self.__name__)
        arrays = [inner.check((table,)) for table in tables]
        if inner.shape(*arrays[0]) != inner.shape(*arrays[1]):
            raise ValueError(f"{self.__name__} needs samples with the same columns.")
        components = inner.components(arrays[0], column_names(tables[0]))
        if not components.shape:
            components = replace(components, names=(self.__name__,))
        first, second = (inner.bind(*map(as_matrix, own)) for own in arrays)
        form = self._form(first, second, samples.spans)
        solver = StatisticSolver(samples, self) if form is None else form.solver(samples.spans)
        return solver, components

    def traits(self, samples: tuple[Table, ...], draws: Draws) -> Traits:
        """Say what no effect is, and where a quantile is too far out for either sample."""
        inner = self.statistic
        known = (
            inner.traits(samples[:1], draws)
            if isinstance(inner, Functional)
            else Traits(arbitrary=True)
        )
        far: list[Allowance] = []
        for own in known.allowances:
            if isinstance(own, FarQuantile):
                sizes = [np.full(len(own.levels), num_samples(table)) for table in samples]
                far += [FarQuantile(sizes[0], own.levels), FarQuantile(sizes[1], 1 - own.levels)]
        traits = Traits(null=float(self.divides), arbitrary=known.arbitrary, allowances=far)
        if (
            not self.divides
            or not isinstance(inner, Functional)
            or not self._positive(inner, known, samples)
        ):
            return traits
        has_logarithm = all(np.all(inner(table) > 0) for table in samples) and draws.rescale <= 1
        return replace(traits, bounds=(0.0, np.inf), log_scale=has_logarithm)

    def _positive(self, inner: Functional, known: Traits, samples: tuple[Table, ...]) -> bool:
        if np.all(np.asarray(known.bounds[0]) >= 0):
            return True
        return inner.keeps_sign and all(
            (as_floats(as_table(table)) >= 0).all() for table in samples
        )

    def _form(self, first: Form, second: Form, spans: list[slice]) -> Form | None:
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

            return OfWeights(evaluate, (spans[1].stop, *first.shape[1:]))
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
