"""The data of a plain statistic: one sample, or several that are paired or independent."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from skboot._data.distinct import few_distinct
from skboot._data.labels import warn_of_shuffled_index
from skboot._data.sampling import FEW_OBSERVATIONS, Sampling
from skboot._data.tables import as_table, kinds_of, numeric_columns, row_width, take
from skboot._support.compat import num_samples
from skboot._support.types import Array, Table


@dataclass(frozen=True, eq=False)
class Samples:
    """Paired samples, or independent ones whose rows are numbered one sample after another."""

    tables: tuple[Table, ...]
    paired: bool
    #: Whether a pandas index travels with its rows, as it has to if it holds the ids of groups.
    keeps_index: bool = False
    #: One for each row number. A counted row's weight is that of all its observations.
    weights: Array | None = None
    frequencies: Array | None = None

    @classmethod
    def check(cls, data: Table, paired: bool | None, counted: bool = False) -> "Samples":
        """Check the samples' shapes. If their rows are `counted`, one may be enough."""
        several = _holds_several(data, paired)
        tables = tuple(map(as_table, data if several else [data]))
        if not all(table.shape for table in tables):
            raise ValueError(
                "Each sample must be an array or frame whose rows are the observations."
            )
        if len(tables) > 1 and paired is None:
            raise ValueError(
                "Say how the samples are related: paired=True if their rows belong together (as "
                "labels and scores do), or paired=False if they are independent."
            )
        samples = cls(tables, bool(paired) or len(tables) == 1)
        if samples.paired and len(set(samples.sizes)) > 1:
            raise ValueError(f"Paired samples must have one length; got {samples.sizes}.")
        if (fewest := min(samples.sizes)) < (1 if counted else 2):
            raise ValueError(f"The bootstrap needs 2 or more rows in a sample; got {fewest}.")
        return samples

    @property
    def n_rows(self) -> int:
        """The number of rows to draw from."""
        return self.spans[-1].stop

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

    def take(self, rows: Array) -> list[Table]:
        """Copy each sample's part of `rows`."""
        parts = zip(self.tables, self.split(rows), strict=True)
        return [take(table, own, self.keeps_index) for table, own in parts]

    def each(self) -> list["Samples"]:
        """Return each sample alone."""
        return [
            Samples(
                (table,),
                True,
                weights=None if self.weights is None else self.weights[span],
                frequencies=None if self.frequencies is None else self.frequencies[span],
            )
            for table, span in zip(self.tables, self.spans, strict=True)
        ]

    @property
    def n_observations(self) -> int:
        """The number of rows that these stand for."""
        return self.n_rows if self.frequencies is None else int(self.frequencies.sum())

    def sampled(
        self, columns: dict[str, Table], as_counts: bool, merge: bool
    ) -> tuple["Samples", list[Sampling]]:
        """Return the rows to work on, and how those of each independent sample were sampled.

        `columns` and `as_counts` are for ``Sampling.check`` and ``Sampling.in_use``. With `merge`,
        many rows that are alike become one counted row.
        """
        sets = [self.tables] if self.paired else [(table,) for table in self.tables]
        given = [
            Sampling.check(num_samples(tables[0]), tables[0], **own)
            for tables, own in zip(sets, self._divided(columns), strict=True)
        ]
        # Samples are counted or repeated together, by the size of the largest.
        as_counts &= max(own.n_observations for own in given) > FEW_OBSERVATIONS
        kept: list[Table] = []
        samplings = []
        for tables, whole in zip(sets, given, strict=True):
            rows, sampling = whole.in_use(as_counts, sum(map(row_width, tables)), fewest=0)
            if merge and as_counts and (distinct := _distinct_rows(tables)) is not None:
                rows, frequencies = distinct
                sampling = Sampling(len(rows), frequencies=frequencies)
            kept += tables if rows is None else [take(table, rows, True) for table in tables]
            samplings.append(sampling)
        return replace(self, tables=tuple(kept)), samplings

    def _divided(self, columns: dict[str, Table]) -> list[dict[str, Table]]:
        if self.paired:
            return [columns]
        parts: list[dict[str, Table]] = [{} for _ in self.tables]
        for name, given in columns.items():
            given = [given] * len(parts) if isinstance(given, str | None) else given
            if not isinstance(given, tuple | list) or len(given) != len(parts):
                raise ValueError(
                    f"For independent samples, {name} must be a tuple with an array for each."
                )
            for part, own in zip(parts, given, strict=True):
                part[name] = own
        return parts

    def check_index(self, **others: Table) -> None:
        """Warn if the rows of paired samples, or of `others` that go with them, look misaligned."""
        if self.paired:
            named = {f"sample {i + 1}": table for i, table in enumerate(self.tables)}
            warn_of_shuffled_index(named | others)

    def series(self) -> Array:
        """Return all numeric columns side by side, with NaN in the rows of other samples."""
        parts = []
        for table, span in zip(self.tables, self.spans, strict=True):
            rows = (span.start, self.n_rows - span.stop)
            parts.append(np.pad(numeric_columns(table), [rows, (0, 0)], constant_values=np.nan))
        return np.hstack(parts)


def _holds_several(data: Table, paired: bool | None) -> bool:
    """Tell a sequence of samples from one sample whose rows are listed."""
    if not isinstance(data, tuple | list) or all(map(np.isscalar, data)):
        return False
    if isinstance(data, tuple):
        return True
    if any(np.isscalar(item) or item is None or isinstance(item, dict) for item in data):
        return False
    # A list is read as rows, unless it has the shape of samples: few, and longer than their number.
    long = all(hasattr(item, "__len__") and num_samples(item) > len(data) for item in data)
    if paired is None:
        return long and len(data) <= 3 and all(hasattr(item, "shape") for item in data)
    return long or (not paired and len(data) <= 3)


def _distinct_rows(tables: tuple[Table, ...]) -> tuple[Array, Array] | None:
    if any(sparse.issparse(table) or kinds_of(table) - set("biuf") for table in tables):
        return None
    arrays = [np.asarray(table) for table in tables]
    return None if any(array.dtype == object for array in arrays) else few_distinct(arrays)
