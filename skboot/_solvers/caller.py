"""Calling a user's function in its own convention."""

from collections.abc import Callable
from functools import partial
from inspect import signature

import numpy as np

from skboot._data.samples import Samples
from skboot._support.types import Array, Table, Value


def parameters(function: Callable[..., Value]) -> set[str]:
    """Name the arguments that a function takes, other than those that a partial has fixed."""
    try:
        return set(signature(function).parameters) - set(getattr(function, "keywords", ()))
    except (TypeError, ValueError):  # some builtins have no signature
        return set()


def n_required(function: Callable[..., Value]) -> int:
    """Count the positional arguments that have no default."""
    try:
        listed = signature(function).parameters.values()
    except (TypeError, ValueError):
        return 0
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in listed)


class Caller:
    """Calls a function in its own convention: with or without ``axis``, on one resample or many."""

    def __init__(self, function: Callable[..., Value], samples: Samples, vectorized: bool | None):
        self.function = function
        self.samples = samples
        takes_axis = "axis" in parameters(function) if vectorized is None else vectorized
        frames = not all(isinstance(table, np.ndarray) for table in samples.tables)
        if vectorized and frames:
            self.samples = Samples(tuple(map(np.asarray, samples.tables)), samples.paired)
        self.vectorized = takes_axis and (bool(vectorized) or not frames)
        if takes_axis and not self.vectorized:
            self.function = partial(function, axis=0)

    def on_data(self, **keywords: Array) -> Value:
        """Call on copies of the samples."""
        return self(self.samples.take(np.arange(self.samples.n_rows)), **keywords)

    def on_stack(self, rows: Array) -> Value:
        """Call once on many resamples, one for each row of `rows`."""
        # As in SciPy, the observations lie along the last axis, and resamples along the one before.
        tables = [np.moveaxis(table, [0, 1], [-2, -1]) for table in self.samples.take(rows)]
        return self.function(*tables, axis=-1)

    def __call__(self, tables: list[Table], **keywords: Array) -> Value:
        """Call on the samples of one resample."""
        if not self.vectorized:
            return self.function(*tables, **keywords)
        return self.function(*(np.moveaxis(table, 0, -1) for table in tables), axis=-1, **keywords)
