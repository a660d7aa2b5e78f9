"""Calling a user's function in its own convention."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import Parameter, signature

import numpy as np

from skboot._data.samples import Samples
from skboot._support.types import Array, Table, Value


def parameters(function: Callable[..., Value]) -> set[str]:
    """Name the arguments that a function takes, other than those that a partial has fixed."""
    try:
        return set(signature(function).parameters) - set(getattr(function, "keywords", ()))
    except (TypeError, ValueError):  # some builtins have no signature
        return set()


def weight_keyword(function: Callable[..., Value]) -> str | None:
    """Name the argument by which a function takes the rows' weights, if it does."""
    if not getattr(function, "takes_weights", True):  # it has the argument only to pass it on
        return None
    return min(parameters(function) & {"sample_weight", "weights"}, default=None)


def takes_data(function: Callable[..., Value]) -> bool:
    """Tell whether a statistic of a model requires three arguments, and so X and y too."""
    try:
        listed = signature(function).parameters.values()
    except (TypeError, ValueError):
        return False
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in listed) == 3


class Caller:
    """Calls a function in its own convention: with or without ``axis``, on one resample or many."""

    def __init__(self, function: Callable[..., Value], samples: Samples, vectorized: bool | None):
        self.function = function
        self.samples = samples
        self.weight_keyword = weight_keyword(function)
        takes_axis = "axis" in parameters(function) if vectorized is None else vectorized
        frames = not all(isinstance(table, np.ndarray) for table in samples.tables)
        if vectorized and frames:
            self.samples = replace(samples, tables=tuple(map(np.asarray, samples.tables)))
        self.vectorized = takes_axis and (bool(vectorized) or not frames)
        if takes_axis and not self.vectorized:
            self.function = partial(function, axis=0)

    def on_data(self, factors: Array | None = None) -> Value:
        """Call on copies of the samples, with the rows' weights times any `factors`."""
        rows = np.arange(self.samples.n_rows)
        return self(self.samples.take(rows), rows, factors)

    def on_stack(self, rows: Array) -> Value:
        """Call once on many resamples, one for each row of `rows`."""
        # As in SciPy, the observations lie along the last axis, and resamples along the one before.
        tables = [np.moveaxis(table, [0, 1], [-2, -1]) for table in self.samples.take(rows)]
        return self.function(*tables, axis=-1)

    def __call__(self, tables: list[Table], rows: Array, factors: Array | None = None) -> Value:
        """Call on the samples of one resample, which holds these `rows`."""
        keywords = self._weights(rows, factors)
        if not self.vectorized:
            return self.function(*tables, **keywords)
        return self.function(*(np.moveaxis(table, 0, -1) for table in tables), axis=-1, **keywords)

    def _weights(self, rows: Array, factors: Array | None) -> dict[str, object]:
        """Return the keyword with the weights: for independent samples, a tuple of them."""
        samples = self.samples
        if samples.weights is None and factors is None:
            return {}
        if self.weight_keyword is None:
            raise ValueError(
                "The rows have weights, so the statistic and any se must take them, as weights= or "
                "sample_weight=. Add that argument, or use one of skboot.functionals."
            )
        weights = 1.0 if samples.weights is None else samples.weights[rows]
        weights = weights * (np.ones(len(rows)) if factors is None else factors)
        if samples.paired:
            return {self.weight_keyword: weights}
        parts = (weights[(rows >= span.start) & (rows < span.stop)] for span in samples.spans)
        return {self.weight_keyword: tuple(parts)}


def needs_weights(function: Callable[..., Value]) -> bool:
    """Tell whether a function cannot be called without weights."""
    keyword = weight_keyword(function)
    return (
        keyword is not None and signature(function).parameters[keyword].default is Parameter.empty
    )
