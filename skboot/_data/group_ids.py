"""Fresh ids for the copies of a group.

A group that is drawn twice stands for two groups. Under one id, a ``groupby`` in a statistic would
merge them. An id column is any column or index level whose values lie within one group each. It is
renamed only where that is safe: where renaming leaves the statistic unchanged on the data.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import narwhals.stable.v2 as nw
import numpy as np

from skboot._data.labels import number_labels
from skboot._data.samples import Samples
from skboot._data.tables import columns_of, has_missing, is_frame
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
    #: The distinct ids in order, the group of each, and each row's place among them.
    labels: Array
    groups: Array
    codes: Array
    #: Whether these are the very labels that were passed as ``groups``.
    declared: bool

    def fresh(self, codes: Array, copies: Array, n_copies: Array) -> Array:
        """Return a new id for each row, given its old one and which of `n_copies` it belongs to.

        The new ids sort as the old ones do. Text keeps its beginning, which may carry meaning.
        """
        firsts = np.cumsum(n_copies) - n_copies
        numbers = firsts[codes] + copies
        if isinstance(self.labels[0], str):
            suffixes = np.array([f"#{k}" for k in range(n_copies.max())], dtype=object)
            which = np.arange(n_copies.sum()) - np.repeat(firsts, n_copies)
            return (np.repeat(self.labels.astype(object), n_copies) + suffixes[which])[numbers]
        # Beyond the old ids, so that a table of them fails to find the new ones.
        small = self.labels.dtype.kind in "iuf" and abs(self.labels[-1]) < 2**40
        return numbers + (int(self.labels[-1]) + 1 if small else 0)

    def write(self, tables: list[Table], ids: Array) -> None:
        """Put `ids` in this column's place, among copies of the samples."""
        write = _with_level if self.in_index else _with_column
        tables[self.sample] = write(tables[self.sample], self.position, ids)


def find_id_columns(samples: Samples, groups: Array, passed: Sequence[Table]) -> list[IdColumn]:
    """List the candidates, given each row's group and each sample's labels as they were passed."""
    found = []
    for sample, (table, span) in enumerate(zip(samples.tables, samples.spans, strict=True)):
        given = np.ravel(np.asarray(passed[sample], dtype=object))
        for name, position, in_index, values in _columns_and_levels(table):
            if not _may_be_ids(values):
                continue
            labels, codes = _distinct(values)
            of_label = np.empty(len(labels), dtype=np.intp)
            of_label[codes] = groups[span]
            if (of_label[codes] == groups[span]).all():
                declared = np.array_equal(values.astype(object), given)
                column = IdColumn(
                    name, sample, position, in_index, labels, of_label, codes, declared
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
            codes = order[column.codes]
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


def rename_copies(
    samples: Samples,
    tables: list[Table],
    columns: list[IdColumn],
    rows: Array,
    drawn: Array,
    sizes: Array,
) -> None:
    """Give fresh ids to the `rows` of a resample, in which the groups of `sizes` were `drawn`."""
    counts = np.bincount(drawn, minlength=len(sizes))
    order = np.argsort(drawn, kind="stable")
    copy = np.empty(len(drawn), dtype=np.intp)
    copy[order] = np.arange(len(drawn)) - (np.cumsum(counts) - counts)[drawn[order]]
    copies = np.repeat(copy, sizes[drawn])
    for column in columns:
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


def _may_be_ids(values: Array) -> bool:
    if values.ndim > 1 or values.dtype.kind in "bc" or has_missing(values):
        return False
    return values.dtype.kind != "f" or bool(
        (np.isfinite(values) & (values == values.round())).all()
    )


def _distinct(values: Array) -> tuple[Array, Array]:
    try:
        return np.unique(values, return_inverse=True)
    except TypeError:  # labels of mixed types have no order
        codes = number_labels(values.astype(str))
        return np.arange(codes.max() + 1), codes


def _with_column(table: Table, position: int, ids: Array) -> Table:
    if not is_frame(table):
        if table.ndim == 1:
            return ids
        table = table.astype(object if ids.dtype == object else np.result_type(table, ids))
        table[:, position] = ids
    elif hasattr(table, "iloc") and table.ndim == 1:
        return type(table)(ids, index=table.index, name=table.name)
    elif hasattr(table, "iloc"):
        table.isetitem(position, ids)
    else:
        wrapped = nw.from_native(table, allow_series=True)
        name = table.name if len(table.shape) == 1 else table.columns[position]
        column = nw.new_series(name, ids.tolist(), backend=wrapped.implementation)
        return (column if len(table.shape) == 1 else wrapped.with_columns(column)).to_native()
    return table


def _with_level(table: Table, level: int, ids: Array) -> Table:
    if not hasattr(table, "iloc"):  # the statistic takes arrays, which have lost the index
        return table
    levels = table.index.to_frame(index=False)
    levels.isetitem(level, ids)
    return table.set_axis(levels.set_index(list(levels.columns)).index.set_names(table.index.names))
