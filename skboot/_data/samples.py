"""The data of a plain statistic: one sample, or several that are paired or independent."""

from dataclasses import dataclass

import numpy as np

from skboot._data.labels import encode_labels, warn_of_shuffled_index
from skboot._data.tables import as_table, numeric_columns, take
from skboot._support.compat import num_samples
from skboot._support.types import Array, Table


@dataclass(frozen=True, eq=False)
class Samples:
    """Paired samples, or independent ones whose rows are numbered one sample after another."""

    tables: tuple[Table, ...]
    paired: bool
    #: Whether a pandas index travels with its rows, as it has to if it holds the ids of groups.
    keeps_index: bool = False

    @classmethod
    def check(cls, data: Table, paired: bool | None) -> "Samples":
        """Check the samples' shapes."""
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

    def take(self, rows: Array) -> list[Table]:
        """Copy each sample's part of `rows`."""
        parts = zip(self.tables, self.split(rows), strict=True)
        return [take(table, own, self.keeps_index) for table, own in parts]

    def labels(self, labels: Table, name: str) -> Array | None:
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

    def strata(self, strata: Table) -> Array | None:
        """Encode the strata, of which each independent sample has its own."""
        if strata is None and not self.paired:
            strata = [None] * len(self.tables)
        return self.labels(strata, "strata")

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
