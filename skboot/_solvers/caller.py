"""Calling a user's function in its own convention."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from skboot._data.samples import Samples
from skboot._data.tables import copy, take
from skboot._support.types import Array, Table


def parameters(function: Callable[..., Any]) -> set[str]:
    """Name the arguments that a function takes, other than those that a partial has fixed."""
    try:
        return set(signature(function).parameters) - set(getattr(function, "keywords", ()))
    except (TypeError, ValueError):  # some builtins have no signature
        return set()


class Caller:
    """Calls a function in its own convention: with or without ``axis``, on one resample or many."""

    def __init__(self, function: Callable[..., Any], samples: Samples, vectorized: bool | None):
        self.function = function
        self.samples = samples
        takes_axis = "axis" in parameters(function) if vectorized is None else vectorized
        frames = not all(isinstance(table, np.ndarray) for table in samples.tables)
        if vectorized and frames:
            self.samples = Samples(tuple(map(np.asarray, samples.tables)), samples.paired)
        self.vectorized = takes_axis and (bool(vectorized) or not frames)
        if takes_axis and not self.vectorized:
            self.function = partial(function, axis=0)

    def on_data(self, **keywords: Any) -> Any:
        """Call on copies of the samples."""
        return self._call([copy(table) for table in self.samples.tables], 1, keywords)

    def on_rows(self, rows: Array) -> Any:
        """Call on one resample, or if `rows` is a matrix on one for each of its rows."""
        parts = zip(self.samples.tables, self.samples.split(rows), strict=True)
        return self._call([take(table, own) for table, own in parts], rows.ndim, {})

    def _call(self, tables: list[Table], n_leading: int, keywords: dict[str, Any]) -> Any:
        if not self.vectorized:
            return self.function(*tables, **keywords)
        # As in SciPy, the observations lie along the last axis, and resamples along the one before.
        tables = [np.moveaxis(t, range(n_leading), range(-n_leading, 0)) for t in tables]
        return self.function(*tables, axis=-1, **keywords)
