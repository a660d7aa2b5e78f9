"""Calling a user's function on each resample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from skboot._data import copy, take
from skboot._engine import Batch, Task
from skboot._sklearn import num_samples
from skboot._typing import Array, Table
from skboot._warnings import record
from skboot.inference.components import Components, name_of
from skboot.inference.values import Values
from skboot.schemes._draws import Draws, RowDraws
from skboot.solvers.base import Solver, batch_size


@dataclass(frozen=True, eq=False)
class Samples:
    """Paired samples, or independent ones whose rows are numbered one sample after another."""

    tables: tuple[Table, ...]
    paired: bool

    @property
    def sizes(self) -> list[int]:
        """The length of each sample."""
        return [num_samples(table) for table in self.tables]

    @property
    def spans(self) -> list[slice]:
        """Each sample's row numbers."""
        ends = self.sizes if self.paired else np.cumsum(self.sizes).tolist()
        return [slice(end - size, end) for end, size in zip(ends, self.sizes, strict=True)]

    def split(self, rows: Array) -> list[Array]:
        """Give each sample its own rows. In a matrix, each column belongs to one sample."""
        if self.paired:
            return [rows] * len(self.tables)
        first = np.atleast_2d(rows)[0]
        return [rows[..., (first >= s.start) & (first < s.stop)] - s.start for s in self.spans]


def parameters(function: Callable[..., Any]) -> set[str]:
    """Name the arguments that a function takes, other than those that a partial has fixed."""
    try:
        return set(signature(function).parameters) - set(getattr(function, "keywords", ()))
    except (TypeError, ValueError):  # some builtins have no signature
        return set()


class Caller:
    """Calls a function in its own convention: with or without ``axis``, on one resample or many."""

    def __init__(self, function: Callable[..., Any], samples: Samples, vectorized: bool | None):
        self.function, self.samples = function, samples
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


class StatisticSolver(Solver):
    """Evaluates any callable, and `se` beside it."""

    def __init__(
        self,
        samples: Samples,
        statistic: Callable[..., Any],
        se: Callable[..., Any] | None = None,
        vectorized: bool | None = None,
    ):
        self.samples, self.statistic = samples, statistic
        self.callers = {"values": Caller(statistic, samples, vectorized)}
        if se is not None:
            self.callers["errors"] = Caller(se, samples, vectorized and "axis" in parameters(se))
        self.has_errors = se is not None
        try:
            value = self.callers["values"].on_data()
        except (IndexError, ValueError):
            if vectorized is not None or not self.callers["values"].vectorized:
                raise
            # Its axis means something else, as in scipy.stats.spearmanr.
            self.callers["values"] = Caller(statistic, samples, vectorized=False)
            value = self.callers["values"].on_data()
        self.components = Components.of(value, name_of(statistic))
        self.point = Values(self.components.flatten(value)[None])

    def task(self, draws: Draws, *, errors: bool = False, keep: bool = False) -> Task:
        """Return the task for `draws`."""
        callers = {key: c for key, c in self.callers.items() if errors or key == "values"}
        if not isinstance(draws, RowDraws):
            return Task(partial(self._weighted, draws, self._weight_keyword()), 256)
        size = batch_size(8 * sum(np.prod(table.shape) for table in self.samples.tables))
        if draws.aligned and all(self._stacks(caller) for caller in callers.values()):
            cells = sum(table.size for table in self.samples.tables)
            return Task(partial(self._stacked, draws, callers), size, cost=100 * cells)
        return Task(partial(self._looped, draws, callers), 256)

    def _looped(self, draws: RowDraws, callers: dict[str, Caller], batch: range) -> Batch:
        def compute(rows: Array) -> dict[str, Array]:
            return {key: self.components.flatten(c.on_rows(rows)) for key, c in callers.items()}

        return Batch.of_each(compute, draws.each(batch), dict.fromkeys(callers, self._blank))

    def _stacked(self, draws: RowDraws, callers: dict[str, Caller], batch: range) -> Batch:
        arrays: dict[str, list[Array]] = {key: [] for key in callers}
        with record() as caught:
            try:
                for rows in draws.pages(batch):
                    for key, caller in callers.items():
                        arrays[key].append(_unstack(caller.on_rows(rows), len(rows)))
            except Exception as error:
                caught.append(Warning(error))
        if caught:  # one at a time, to find which replicates are to blame
            return self._looped(draws, callers, batch)
        return Batch({key: np.concatenate(parts) for key, parts in arrays.items()})

    def _stacks(self, caller: Caller) -> bool:
        """Check that a function which takes ``axis`` does treat resamples separately."""
        if not caller.vectorized:
            return False
        # A resample of the rows in order, and one that repeats each sample's first row.
        rows = np.arange(self.samples.spans[-1].stop)
        other = rows.copy()
        for span in self.samples.spans:
            other[span][1::2] = span.start
        with record():
            try:
                together = _unstack(caller.on_rows(np.stack([rows, other, rows])), 3)
                apart = [self.components.flatten(caller.on_rows(r)) for r in (rows, other, rows)]
                return np.allclose(together, apart, rtol=1e-7, atol=0, equal_nan=True)
            except Exception:
                return False

    def _weighted(self, draws: Draws, keyword: str, batch: range) -> Batch:
        def compute(weights: Array) -> dict[str, Array]:
            value = self.callers["values"].on_data(**{keyword: weights})
            return {"values": self.components.flatten(value)}

        return Batch.of_each(compute, draws.each(batch), {"values": self._blank})

    def _weight_keyword(self) -> str:
        names = sorted(parameters(self.statistic) & {"sample_weight", "weights"})
        if not names or not self.samples.paired:
            raise ValueError(
                "scheme='bayesian' reweights the rows, so it needs one of skboot.functionals, or "
                "a statistic of one or paired samples that takes weights= or sample_weight=. "
                "Otherwise use scheme='pairs'."
            )
        return names[0]

    @property
    def _blank(self) -> Array:
        return np.full(len(self.components.names), np.nan)


def _unstack(value: Any, size: int) -> Array:
    """Flatten a vectorized value, whose last axis is that of the resamples."""
    parts = value.values() if isinstance(value, dict) else [value]
    return np.concatenate([np.asarray(part, dtype=float).reshape(-1, size) for part in parts]).T
