"""The data of a plain statistic: one sample, or several that are paired or independent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skboot._data.tables import as_table, encode_labels, numeric_columns
from skboot._support.compat import num_samples
from skboot._support.types import Array, Table


@dataclass(frozen=True, eq=False)
class Samples:
    """Paired samples, or independent ones whose rows are numbered one sample after another."""

    tables: tuple[Table, ...]
    paired: bool

    @classmethod
    def check(cls, data: Any, paired: bool | None) -> "Samples":
        """Check the samples' shapes."""
        several = isinstance(data, tuple) and not all(map(np.isscalar, data))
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
        if (fewest := min(samples.sizes)) < 2:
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

    def labels(self, labels: Any, name: str) -> Array | None:
        """Encode labels. Those of independent samples are never the same group or stratum."""
        if labels is None or self.paired:
            return encode_labels(labels, name, self.sizes[0])
        if not isinstance(labels, tuple | list) or len(labels) != len(self.tables):
            raise ValueError(
                f"For independent samples, {name} must be a tuple with an array for each."
            )
        codes: list[Array] = []
        for part, size in zip(labels, self.sizes, strict=True):
            own = encode_labels(np.zeros(size) if part is None else part, name, size)
            assert own is not None
            codes.append(own + (codes[-1].max() + 1 if codes else 0))
        return np.concatenate(codes)

    def strata(self, strata: Any) -> Array | None:
        """Encode the strata, of which each independent sample has its own."""
        if strata is None and not self.paired:
            strata = [None] * len(self.tables)
        return self.labels(strata, "strata")

    def series(self) -> Array:
        """Return all numeric columns side by side, with NaN in the rows of other samples."""
        parts = []
        for table, span in zip(self.tables, self.spans, strict=True):
            rows = (span.start, self.n_rows - span.stop)
            parts.append(np.pad(numeric_columns(table), [rows, (0, 0)], constant_values=np.nan))
        return np.hstack(parts)
