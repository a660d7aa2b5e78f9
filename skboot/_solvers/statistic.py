"""Calling a user's function on each resample."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skboot._data.samples import Samples
from skboot._inference.components import Components, name_of
from skboot._inference.values import Values
from skboot._solvers.base import Solver, batch_size
from skboot._solvers.caller import Caller, parameters
from skboot._solvers.engine import Batch, Task
from skboot._support.types import Array
from skboot._support.warnings import record
from skboot.schemes._draws import Draws, RowDraws


class StatisticSolver(Solver):
    """Evaluates any callable, and `se` beside it."""

    def __init__(
        self,
        samples: Samples,
        statistic: Callable[..., Any],
        se: Callable[..., Any] | None = None,
        vectorized: bool | None = None,
    ):
        self.samples = samples
        self.statistic = statistic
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

    def task(self, draws: Draws, *, errors: bool = False, keep_clones: bool = False) -> Task:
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
        rows = np.arange(self.samples.n_rows)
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
