"""Labels that come with the rows: groups, strata, and a frame's index."""

from collections.abc import Mapping

import numpy as np

from skboot._data.tables import as_table, has_missing
from skboot._support.types import Array, Table
from skboot._support.warnings import warn
from skboot.exceptions import BootstrapWarning


def labels_of(labels: Table, name: str, n_rows: int) -> Array:
    """Check that there is one label for each row, and return them as a flat array."""
    refuse_masked(labels, name)
    values = np.asarray(as_table(labels))
    if values.shape not in [(n_rows,), (n_rows, 1)]:
        raise ValueError(f"{name} needs one label for each of {n_rows} rows; got {values.shape}.")
    values = values.ravel()
    distinct = np.fromiter(set(values), object) if values.dtype == object else values
    if has_missing(distinct):
        raise ValueError(f"{name} has missing labels. Label those rows, or drop them.")
    return values


def refuse_masked(values: Table, name: str) -> None:
    """Raise if entries are masked. Conversion to an array would expose the values beneath."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. Fill them in, or drop those rows.")


def warn_of_shuffled_index(inputs: Mapping[str, Table]) -> None:
    """Warn if two pandas inputs hold the same index labels in different orders."""
    indexes = [(name, table.index) for name, table in inputs.items() if hasattr(table, "iloc")]
    for place, (name, index) in enumerate(indexes):
        for earlier, other in indexes[:place]:
            if len(index) == len(other) and not index.equals(other) and _same_labels(index, other):
                message = (
                    f"{earlier} and {name} have the same index in different orders. Rows are "
                    "matched by position, as in scikit-learn. To match them by label, sort both "
                    "with sort_index(); if position is right, pass one as an array."
                )
                warn(BootstrapWarning(message))
                return


def _same_labels(first: Table, second: Table) -> bool:
    return set(first) == set(second)
