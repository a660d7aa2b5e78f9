"""Rows of data in any container, addressed by position."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from skboot._support.compat import num_samples, safe_indexing
from skboot._support.types import Array, Table

_CHUNK_CELLS = 2**22


def is_frame(data: Table) -> bool:
    """Tell whether `data` is a data frame or series, of any library."""
    return hasattr(data, "to_numpy") and hasattr(data, "head")


def as_table(data: Any) -> Table:
    """Return `data` in a form whose rows can be taken. Frames stay frames."""
    if sparse.issparse(data):
        return data.tocsr()
    if is_frame(data) or hasattr(data, "column_names"):
        return data
    if np.ma.is_masked(data):
        return np.ma.filled(data.astype(float), np.nan)
    array = np.asarray(data)
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        return np.asarray(data, dtype=object)  # or the numbers beside strings would become text
    return array


def take(data: Table, rows: Array) -> Table:
    """Copy `rows`. A pandas index is reset, since repeated labels would misalign the copies."""
    if isinstance(data, np.ndarray):
        return data.take(rows, axis=0)
    if hasattr(data, "iloc"):
        return data.take(rows).reset_index(drop=True)
    return safe_indexing(data, rows)


def copy(data: Table) -> Table:
    """Copy all rows."""
    return take(data, np.arange(num_samples(data)))


def row_chunks(data: Table, cells_a_row: int) -> Iterator[Table]:
    """Yield copies of as many rows as fit in memory at once. Data without rows are one chunk."""
    positions = np.arange(num_samples(data))
    size = max(_CHUNK_CELLS // cells_a_row, 1)
    return (take(data, positions[i : i + size]) for i in range(0, max(len(positions), 1), size))


def dtype_of(data: Table) -> np.dtype[Any]:
    """Return the type that the values have as an array."""
    return np.asarray(data[:1]).dtype


def as_floats(data: Table) -> Array:
    """Convert to a dense float64 array, with NaN for missing values."""
    if hasattr(data, "iloc"):
        return data.to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(data.toarray() if sparse.issparse(data) else data, dtype=float)


def as_design(X: Table) -> Any:
    """Convert features to a float64 array or CSR matrix."""
    return check_array(X, accept_sparse="csr", dtype=float)


def numeric_columns(data: Table) -> Array:
    """Return the columns in float64, with NaN for whatever is not a finite number."""
    table = data.toarray() if sparse.issparse(data) else np.asarray(data)
    table = table.reshape(len(table), -1)
    if table.dtype.kind in "biuf":
        return np.where(np.isfinite(table), table, np.nan).astype(float, copy=False)
    numbers = np.frompyfunc(lambda cell: cell if isinstance(cell, Real) else np.nan, 1, 1)
    return numeric_columns(numbers(table.astype(object)).astype(float))


def column_names(data: Table) -> list[str] | None:
    """Return the column labels of a frame, as text."""
    return [str(name) for name in data.columns] if is_frame(data) and len(data.shape) > 1 else None


def encode_labels(labels: Any, name: str, n_rows: int) -> Array | None:
    """Number the labels in order of first appearance, so that their type changes nothing."""
    if labels is None:
        return None
    values = np.asarray(as_table(labels))
    if values.shape not in [(n_rows,), (n_rows, 1)]:
        raise ValueError(f"{name} needs one label for each of {n_rows} rows; got {values.shape}.")
    values = values.ravel()
    if has_missing(values):
        raise ValueError(f"{name} has missing labels. Label those rows, or drop them.")
    in_order = values.tolist()
    codes = {label: code for code, label in enumerate(dict.fromkeys(in_order))}
    return np.fromiter(map(codes.__getitem__, in_order), np.intp, n_rows)


def has_missing(values: Array) -> bool:
    """Tell whether an array of any dtype holds None, NaN, NaT or pandas' NA."""
    try:
        return bool((values != values).any()) or (values.dtype == object and None in values)
    except TypeError:  # pandas' NA has no truth value
        return True
