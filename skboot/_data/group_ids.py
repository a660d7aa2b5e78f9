"""Fresh ids for the copies of a group.

A group that is drawn twice stands for two groups. Under one id, a ``groupby`` in a statistic would
merge them. An id column is any column or index level whose values lie within one group each. It is
renamed only where that is safe: where renaming leaves the statistic unchanged on the data.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import narwhals.stable.v2 as nw
import numpy as np

from skboot._data.samples import Samples
from skboot._data.tables import columns_of, missing
from skboot._support.codes import number_labels
from skboot._support.types import Array, Table

#: Takes a statistic's samples, and a relative tolerance; tells whether its value is the estimate.
Unchanged = Callable[[list[Table], float], bool]


@dataclass(frozen=True, eq=False)
class IdColumn:
    """A column or index level of one sample, whose values lie within one group each."""

    name: str
    sample: int
    position: int
    in_index: bool
    #: The distinct ids in order, the group of each, and each row's place among them (or -1).
    labels: Array
    groups: Array
    codes: Array
    #: Whether these are the very labels that were passed as ``groups``.
    declared: bool
    #: Which of two ways of clustering its groups belong to.
    way: int = 0

    def fresh(self, codes: Array, copies: Array, n_copies: Array) -> Array:
        """Return a new id for each row, given its old one and which of `n_copies` it belongs to.

        The new ids sort as the old ones do, and a missing one stays missing.
        """
        firsts = np.cumsum(n_copies) - n_copies
        ids = self._new_labels(firsts, n_copies)
        if (codes < 0).any():
            absent = (
                ids.dtype.type("NaT")
                if ids.dtype.kind == "M"
                else None
                if ids.dtype == object
                else np.nan
            )
            ids = np.append(ids, np.array([absent]))
        return ids[np.where(codes < 0, -1, firsts[codes] + copies)]

    def _new_labels(self, firsts: Array, n_copies: Array) -> Array:
        numbers = np.arange(n_copies.sum())
        if isinstance(self.labels[0], str):  # text keeps its beginning, which may carry meaning
            suffixes = np.array([f"#{k}" for k in range(n_copies.max())], dtype=object)
            return (
                np.repeat(self.labels.astype(object), n_copies)
                + suffixes[numbers - np.repeat(firsts, n_copies)]
            )
        # Others lie beyond the old ids, so that a table of those fails to find them.
        if self.labels.dtype.kind == "M" and len(numbers) < 50_000:
            return self.labels[-1] + (1 + numbers) * np.timedelta64(1, "D")
        small = self.labels.dtype.kind in "iuf" and abs(self.labels[-1]) < 2**40
        return numbers + (int(self.labels[-1]) + 1 if small else 0)

    def write(self, tables: list[Table], ids: Array) -> None:
        """Put `ids` in this column's place, among copies of the samples."""
        write = _with_level if self.in_index else _with_column
        tables[self.sample] = write(tables[self.sample], self.position, ids)


def find_id_columns(
    samples: Samples, groups: Array, passed: Sequence[Array | None], way: int
) -> list[IdColumn]:
    """List the candidates, given each row's group and each sample's labels as they were passed."""
    found = []
    for sample, (table, span) in enumerate(zip(samples.tables, samples.spans, strict=True)):
        given = np.asarray(passed[sample])
        for name, position, in_index, values in _columns_and_levels(table):
            if values.ndim > 1 or values.dtype.kind in "bc" or not isinstance(values[0], Hashable):
                continue
            known = np.flatnonzero(~missing(values))
            labels, own = _distinct(values[known])
            # Measurements differ from row to row by nature, and so lie within one group each.
            if not len(labels) or (
                labels.dtype.kind == "f" and len(labels) == len(known) and (labels % 1).any()
            ):
                continue
            codes = np.full(len(values), -1)
            codes[known] = own
            of_label = np.empty(len(labels), dtype=np.intp)
            of_label[own] = groups[span][known]
            if (of_label[own] == groups[span][known]).all():
                declared = len(known) == len(values) and np.array_equal(values, given)
                column = IdColumn(
                    name, sample, position, in_index, labels, of_label, codes, declared, way
                )
                found.append(column)
    return sorted(found, key=lambda column: not column.declared)


def safe_to_rename(
    samples: Samples, candidates: list[IdColumn], unchanged: Unchanged
) -> list[IdColumn]:
    """Choose the candidates that the statistic uses only to tell groups apart."""

    def renamed(columns: list[IdColumn], shuffle: bool) -> list[Table]:
        tables = samples.take(np.arange(samples.n_rows))
        for column in columns:
            size = len(column.labels)
            order = np.roll(np.arange(size)[::-1], size // 3) if shuffle else np.arange(size)
            # Uneven gaps, since a correlation would not notice even ones.
            n_copies = 2 + np.arange(size) % 3
            codes = np.where(column.codes < 0, -1, order[column.codes])
            column.write(tables, column.fresh(codes, n_copies[codes] - 1, n_copies))
        return tables

    def are_safe(columns: list[IdColumn]) -> bool:
        # Groups in another order change an iterative fit in its last digits, hence the tolerance.
        return unchanged(renamed(columns, False), 1e-9) and unchanged(renamed(columns, True), 1e-3)

    if not candidates or are_safe(candidates):
        return candidates
    safe: list[IdColumn] = []
    for column in candidates:
        if are_safe([*safe, column]):
            safe.append(column)
    return safe


def copies_in(drawn: Array, sizes: Array) -> tuple[Array, Array]:
    """Return which copy of its group each row is in, and each group's count.

    The groups, of these `sizes`, were `drawn` in this order.
    """
    counts = np.bincount(drawn, minlength=len(sizes))
    order = np.argsort(drawn, kind="stable")
    copy = np.empty(len(drawn), dtype=np.intp)
    copy[order] = np.arange(len(drawn)) - (np.cumsum(counts) - counts)[drawn[order]]
    return np.repeat(copy, sizes[drawn]), counts


def rename_copies(
    samples: Samples,
    tables: list[Table],
    columns: list[IdColumn],
    rows: Array,
    by_way: list[tuple[Array, Array]],
) -> None:
    """Give fresh ids to the `rows` of a resample, given what `copies_in` finds for each way."""
    for column in columns:
        copies, counts = by_way[column.way]
        span = samples.spans[column.sample]
        own = (rows >= span.start) & (rows < span.stop)
        codes = column.codes[rows[own] - span.start]
        column.write(tables, column.fresh(codes, copies[own], counts[column.groups]))


def _columns_and_levels(table: Table) -> Iterator[tuple[str, int, bool, Array]]:
    for position, (name, values) in enumerate(columns_of(table)):
        yield name, position, False, values
    # An index that only numbers the rows is no id, and a statistic gets a fresh one.
    if hasattr(table, "iloc") and (table.index.nlevels > 1 or not table.index.is_unique):
        for level, name in enumerate(table.index.names):
            yield str(name or "index"), level, True, np.asarray(table.index.get_level_values(level))


def _distinct(values: Array) -> tuple[Array, Array]:
    try:
        return np.unique(values, return_inverse=True)
    except (TypeError, ValueError):  # labels of mixed types have no order
        codes = number_labels(values.astype(str))
        return np.arange(codes.max() + 1), codes


def _with_column(table: Table, position: int, ids: Array) -> Table:
    if isinstance(table, np.ndarray):
        return _array_with_column(table, position, ids)
    if hasattr(table, "iloc"):
        old = table if table.ndim == 1 else table.iloc[:, position]
        new = type(old)(ids, old.index, "category" if old.dtype == "category" else None, old.name)
        if table.ndim == 1:
            return new
        table.isetitem(position, new.array)
        return table
    wrapped = nw.from_native(table, allow_series=True)
    one = isinstance(wrapped, nw.Series)
    name = wrapped.name if one else wrapped.columns[position]
    column = nw.new_series(
        name, ids.tolist() if ids.dtype == object else ids, backend=wrapped.implementation
    )
    return (column if one else wrapped.with_columns(column)).to_native()


def _array_with_column(table: Array, position: int, ids: Array) -> Array:
    if table.dtype.names:
        columns = [
            ids if j == position else table[name] for j, name in enumerate(table.dtype.names)
        ]
        return np.rec.fromarrays(columns, names=list(table.dtype.names)).view(type(table))
    if table.ndim == 1:
        return ids
    # The other columns keep their type, and so their rounding, unless it cannot hold the ids.
    fits = ids.dtype != object and np.array_equal(ids.astype(table.dtype), ids, equal_nan=True)
    table = (
        table
        if fits
        else table.astype(object if ids.dtype == object else np.result_type(table, ids))
    )
    table[:, position] = ids
    return table


def _with_level(table: Table, level: int, ids: Array) -> Table:
    if not hasattr(table, "iloc"):  # the statistic takes arrays, which have lost the index
        return table
    levels = table.index.to_frame(index=False)
    levels.isetitem(level, ids)
    return table.set_axis(levels.set_index(list(levels.columns)).index.set_names(table.index.names))
