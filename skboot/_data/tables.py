"""Rows of data in any container, addressed by position."""

from collections.abc import Iterator
from numbers import Real

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from skboot._support.compat import num_samples, safe_indexing
from skboot._support.text import listing
from skboot._support.types import Array, Matrix, Table

_CHUNK_CELLS = 2**22
_NARROW_FLOATS = ("float16", "float32")


def is_frame(data: Table) -> bool:
    """Tell whether `data` is a data frame or series, of any library."""
    return hasattr(data, "to_numpy") and hasattr(data, "head")


def as_table(data: Table) -> Table:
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


def take(data: Table, rows: Array, keep_index: bool = False) -> Table:
    """Copy `rows`. A pandas index is reset, since repeated labels would misalign the copies."""
    if isinstance(data, np.ndarray):
        return data.take(rows, axis=0)
    if hasattr(data, "iloc"):
        taken = data.take(rows)
        return taken if keep_index else taken.reset_index(drop=True)
    return safe_indexing(data, rows)


def copy(data: Table) -> Table:
    """Copy all rows."""
    return take(data, np.arange(num_samples(data)))


def row_chunks(data: Table, cells_a_row: int) -> Iterator[Table]:
    """Yield copies of as many rows as fit in memory at once. Data without rows are one chunk."""
    positions = np.arange(num_samples(data))
    size = max(_CHUNK_CELLS // cells_a_row, 1)
    return (take(data, positions[i : i + size]) for i in range(0, max(len(positions), 1), size))


def kinds_of(data: Table) -> set[str]:
    """Return NumPy's letters for the types of the columns, such as "b" for booleans."""
    if hasattr(data, "iloc"):  # as an array, nullable columns would be objects
        return {dtype.kind for dtype in (data.dtypes if data.ndim > 1 else [data.dtype])}
    return {np.asarray(data[:1]).dtype.kind}


def as_floats(data: Table) -> Array:
    """Convert to a dense float64 array, with NaN for missing values."""
    if hasattr(data, "iloc"):
        return data.to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(data.toarray() if sparse.issparse(data) else data, dtype=float)


def as_design(X: Table) -> Matrix:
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


def missing(values: Array) -> Array:
    """Find None, NaN, NaT and pandas' NA in an array of any dtype."""
    if values.dtype != object:
        return values != values
    return np.fromiter(map(_is_missing, values.flat), dtype=bool).reshape(values.shape)


def has_missing(data: Table) -> bool:
    """Tell whether a table of any kind has a missing value."""
    return bool(missing(data.data if sparse.issparse(data) else np.asarray(data)).any())


def _is_missing(cell: object) -> bool:
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # pandas' NA has no truth value
        return True
    except ValueError:  # nor has an array
        return False


def in_double_precision(data: Table) -> Table:
    """Convert any narrower float columns to float64, and leave the rest as it is."""
    if not is_frame(data) or len(data.shape) == 1:
        return data.astype(float) if str(getattr(data, "dtype", "")) in _NARROW_FLOATS else data
    columns = zip(data.columns, data.dtypes, strict=True)
    single = [name for name, dtype in columns if str(dtype).lower() in _NARROW_FLOATS]
    if not single:
        return data
    if hasattr(data, "iloc"):  # narwhals would refuse repeated column names
        return data.astype(dict.fromkeys(single, float))
    return nw.from_native(data).with_columns(nw.col(single).cast(nw.Float64)).to_native()


def columns_of(data: Table) -> Iterator[tuple[str, Array]]:
    """Yield the name and values of each column of a dense table. One sequence is one column."""
    if is_frame(data) and len(data.shape) == 2:
        by_position = data.iloc if hasattr(data, "iloc") else data
        for j, name in enumerate(data.columns):
            yield str(name), np.asarray(by_position[:, j])
    elif is_frame(data):
        yield str(data.name), np.asarray(data)
    elif hasattr(data, "column_names") or getattr(data.dtype, "names", None):  # Arrow, or records
        for name in getattr(data, "column_names", None) or data.dtype.names:
            yield name, np.asarray(data[name])
    elif isinstance(data, np.ndarray) and data.ndim <= 2:
        for j, values in enumerate(np.atleast_2d(data.T)):
            yield f"x{j}", values


def by_name(given: Table, frame: Table, argument: str) -> Table:
    """Return an `argument` as it was `given` or, if that is a name, that column or index level."""
    if not isinstance(given, str):
        return given
    names = column_names(frame) or []
    if given in names:
        return (frame.iloc if hasattr(frame, "iloc") else frame)[:, names.index(given)]
    if hasattr(frame, "iloc") and given in frame.index.names:
        return frame.index.get_level_values(given)
    found = f"the columns are {listing(names, 12)}" if names else "the data have no column names"
    raise ValueError(
        f"{argument}={given!r} is no column of the data: {found}. Pass the values themselves. In a "
        "pipeline, the wrapper sees only what the steps before it put out."
    )


def row_width(data: Table) -> int:
    """Count the cells that a row stores, on average."""
    return int(data.nnz / data.shape[0] if sparse.issparse(data) else np.prod(data.shape[1:]))
