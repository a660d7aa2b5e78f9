"""Calling a user's function on each resample."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from skboot._data.group_ids import IdColumn, copies_in, rename_copies, safe_to_rename
from skboot._data.reference_levels import find_factors, without_value
from skboot._data.samples import Samples
from skboot._inference.components import Components, name_of
from skboot._inference.values import Values
from skboot._solvers.base import Solver, batch_size
from skboot._solvers.batch import Batch, Replicate
from skboot._solvers.caller import Caller, parameters, weight_keyword
from skboot._solvers.engine import Task
from skboot._support.types import Array, Table, Value
from skboot._support.warnings import record
from skboot.schemes._draws import Draws, Resample

_LOOP_BATCH = 256


class StatisticSolver(Solver):
    """Evaluates any callable, and `se` beside it.

    Attributes
    ----------
    components : Components
    id_columns : list of IdColumn
        The columns in which the copies of a group get fresh ids.
    """

    opaque = True

    def __init__(
        self,
        samples: Samples,
        statistic: Callable[..., Value],
        se: Callable[..., Value] | None = None,
        vectorized: bool | None = None,
    ):
        self.samples = samples
        self.statistic = Caller(statistic, samples, vectorized)
        self.se = (
            None if se is None else Caller(se, samples, vectorized and "axis" in parameters(se))
        )
        self.has_se = se is not None
        try:
            value = self.statistic.on_data()
        except (IndexError, ValueError):
            if vectorized is not None or not self.statistic.vectorized:
                raise
            # Its axis means something else, as in scipy.stats.spearmanr.
            self.statistic = Caller(statistic, samples, vectorized=False)
            value = self.statistic.on_data()
        self.components = Components.of(value, name_of(statistic), self._on_other_rows)
        self.observed = Values(self.components.flatten(value)[None])
        self.factors = (
            find_factors(samples, self.components.names) if self.components.labelled else []
        )
        self.id_columns: list[IdColumn] = []

    def safe_ids(self, candidates: list[IdColumn]) -> list[IdColumn]:
        """Choose the id columns whose renaming leaves the statistic unchanged on the data."""
        if not candidates:
            return []
        samples = self.statistic.samples
        estimate = self.observed.raw[0]
        # A statistic may draw random numbers of its own. A little such noise is no change.
        noise = np.abs(self._try(samples.take(np.arange(samples.n_rows))) - estimate)
        allowed = np.nan_to_num(np.minimum(100 * noise, 1e-3 * np.abs(estimate)))

        def unchanged(tables: list[Table], tolerance: float) -> bool:
            return np.allclose(self._try(tables), estimate, tolerance, allowed, equal_nan=True)

        return safe_to_rename(samples, candidates, unchanged)

    def needs_index(self) -> bool:
        """Tell whether the statistic would fail, or give another value, under a fresh index."""
        plain = replace(self.statistic.samples, keeps_index=False)
        value = self._try(plain.take(np.arange(plain.n_rows)))
        return not np.allclose(value, self.observed.raw[0], rtol=1e-9, atol=0, equal_nan=True)

    def _try(self, tables: list[Table]) -> Array:
        """Return the flat value, or NaN if the statistic raises."""
        with record():
            try:
                return self.components.flatten(
                    self.statistic(tables, np.arange(self.samples.n_rows))
                )
            except Exception:
                return np.full(len(self.components.names), np.nan)

    def _on_other_rows(self, repeats: bool) -> list[Value]:
        """Return the values on a few fixed resamples or, without `repeats`, shuffles."""
        rng = np.random.default_rng(0)
        samples = self.statistic.samples
        spans = samples.spans[:1] if samples.paired else samples.spans
        values = []
        for _ in range(8):
            rows = [
                rng.choice(np.arange(s.start, s.stop), s.stop - s.start, repeats) for s in spans
            ]
            drawn = np.concatenate(rows)
            with record(), suppress(Exception):
                values.append(self.statistic(samples.take(drawn), drawn))
        return values

    def task(self, draws: Draws, *, with_se: bool = False) -> Task:
        """Return the task for `draws`."""
        callers = [self.statistic, self.se] if with_se and self.se else [self.statistic]
        if draws.reweights and self.statistic.weight_keyword is None:
            raise ValueError(
                f"scheme={draws.label!r} reweights the rows, so it needs one of "
                "skboot.functionals, or a metric or statistic that "
                "takes weights= or sample_weight=. Otherwise use scheme='pairs'."
            )
        if draws.keeps_positions and all(map(self._stacks, callers)):
            cells = sum(table.size for table in self.statistic.samples.tables)
            return Task(partial(self._stacked, draws, callers), batch_size(8 * cells), 100 * cells)
        return Task(partial(self._looped, draws, callers), _LOOP_BATCH)

    def _looped(self, draws: Draws, callers: list[Caller], batch: range) -> Batch:
        def compute(resample: Resample) -> Replicate:
            return Replicate(*(self._call(caller, draws, resample) for caller in callers))

        return Batch.of_each(compute, draws.resamples(batch), self.observed.raw[0].shape)

    def _call(self, caller: Caller, draws: Draws, resample: Resample) -> Array:
        rows = resample.rows
        if rows is None:
            assert resample.weights is not None
            return self.components.flatten(caller.on_data(resample.weights))
        tables = caller.samples.take(rows)
        if self.id_columns and draws.random:  # a deletion makes no copies
            assert resample.units is not None
            by_way = resample.copies or [copies_in(resample.units, draws.units.sizes)]
            rename_copies(self.samples, tables, self.id_columns, rows, by_way)
        value = self.components.flatten(caller(tables, rows))
        if self.factors:
            value[without_value(self.factors, self.samples.split(rows))] = np.nan
        return value

    def _stacked(self, draws: Draws, callers: list[Caller], batch: range) -> Batch:
        with record() as caught:
            try:
                parts = [
                    [_unstack(caller.on_stack(rows), len(rows)) for caller in callers]
                    for rows in draws.pages(batch)
                ]
            except Exception as error:
                caught.append(Warning(error))
        if caught:  # one at a time, to find which replicates are to blame
            return self._looped(draws, callers, batch)
        values, *se = map(np.concatenate, zip(*parts, strict=True))
        return Batch(values, se[0] if se else None)

    def _stacks(self, caller: Caller) -> bool:
        """Check that a function which takes ``axis`` does treat resamples separately."""
        if not caller.vectorized or self.factors or self.samples.weights is not None:
            return False
        # A resample of the rows in order, and one that repeats each sample's first row.
        rows = np.arange(self.samples.n_rows)
        other = rows.copy()
        for span in self.samples.spans:
            other[span][1::2] = span.start
        stack = np.stack([rows, other, rows])
        with record():
            try:
                together = _unstack(caller.on_stack(stack), 3)
                apart = [self.components.flatten(caller(caller.samples.take(r), r)) for r in stack]
                return np.allclose(together, apart, rtol=1e-7, atol=0, equal_nan=True)
            except Exception:
                return False


def weights_are_repeats(
    function: Callable[..., Value], samples: Samples, vectorized: bool | None
) -> bool:
    """Tell whether a function gives the same under whole weights as on rows repeated so often."""
    if weight_keyword(function) is None:
        return False
    rows = np.arange(samples.n_rows)
    counts = 2 + rows % 3 // 2
    repeated = rows.repeat(counts)
    caller = Caller(function, replace(samples, weights=np.ones(len(rows))), vectorized)
    with record():
        try:
            weighted = caller.on_data(counts.astype(float))
            components = Components.of(weighted, "")
            expected = components.flatten(caller(samples.take(repeated), repeated))
            return np.allclose(components.flatten(weighted), expected, 1e-5, 1e-12, equal_nan=True)
        except Exception:
            return False


def _unstack(value: Value, size: int) -> Array:
    """Flatten a vectorized value, whose last axis is that of the resamples."""
    parts = value.values() if isinstance(value, dict) else [value]
    return np.concatenate([np.asarray(part, dtype=float).reshape(-1, size) for part in parts]).T
