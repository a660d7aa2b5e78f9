"""One column of a user's table: reading it, and setting it in a copy of some rows."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from skboot._data.tables import as_floats, column_names, is_frame, missing, take
from skboot._support.text import listing
from skboot._support.types import Array, Table


@dataclass(frozen=True, eq=False)
class Feature:
    """A column of `X`."""

    X: Table
    position: int
    name: str

    @classmethod
    def each(cls, X: Table, keys: object = None) -> list["Feature"]:
        """Find columns by name or position; by default, all. One key may stand alone."""
        if len(X.shape) != 2:
            raise ValueError("X must be a table with one column a feature.")
        names = column_names(X) or [f"x{j}" for j in range(X.shape[1])]
        if keys is None:
            return [cls(X, j, name) for j, name in enumerate(names)]
        features = []
        for key in [keys] if isinstance(keys, str | Integral) else list(keys):  # type: ignore[call-overload]
            by_name = str(key) in names  # where labels are integers, they go by label
            if not by_name and not (
                isinstance(key, Integral) and -len(names) <= int(key) < len(names)
            ):
                raise ValueError(f"{key!r} is no column of X, which has {listing(names, 20)}.")
            position = names.index(str(key)) if by_name else int(key) % len(names)
            features.append(cls(X, position, names[position]))
        if not features:
            raise ValueError("Name one feature at least.")
        return features

    @cached_property
    def values(self) -> Array:
        """The column: floats with NaN if it holds numbers or booleans, and otherwise objects."""
        column = self.column
        if sparse.issparse(column):
            return column.toarray().ravel().astype(float)
        values = np.asarray(column)
        known = values[~missing(values)]
        numbers = values.dtype.kind in "biuf" or all(
            isinstance(v, int | float | np.number | np.bool_) for v in known
        )
        if self.categories is not None or not numbers:
            return values.astype(object)
        return (
            as_floats(column)
            if hasattr(column, "iloc")
            else np.where(missing(values), np.nan, values).astype(float)
        )

    @property
    def categories(self) -> list[object] | None:
        """The levels in their order, if the column's type has any."""
        categories = getattr(getattr(self.column, "dtype", None), "categories", None)
        return list(categories) if isinstance(categories, Collection) else None

    def set_in(self, rows: Array, values: Array, keep_type: bool) -> Table:
        """Copy `rows` of X with `values` in this column, as floats unless it is to `keep_type`."""
        X = take(self.X, rows)
        j = self.position
        if hasattr(X, "iloc"):
            column = type(self.column)(values)
            X.isetitem(j, column.astype(self.column.dtype) if keep_type else column)
            return X
        if is_frame(X):
            frame = nw.from_native(X, eager_only=True)
            name = frame.columns[j]
            column = nw.new_series(name, values.tolist(), backend=frame.implementation)
            return frame.with_columns(
                column.cast(frame.schema[name]) if keep_type else column
            ).to_native()
        if sparse.issparse(X):
            return sparse.hstack(
                [X[:, :j], sparse.csr_array(values[:, None]), X[:, j + 1 :]], "csr"
            )
        X = (
            X
            if X.dtype == object or (keep_type and X.dtype.kind != "f")
            else X.astype(float, copy=False)
        )
        X[:, j] = values
        return X

    def moved(self, order: Array) -> Table:
        """Copy X, with this column's entries taken from the rows `order`."""
        return self.set_in(np.arange(len(order)), self.values[order], keep_type=True)

    @cached_property
    def column(self) -> Table:
        """The column in its own type."""
        X = self.X
        if sparse.issparse(X):
            return X[:, [self.position]]
        return (X.iloc if hasattr(X, "iloc") else X)[:, self.position]
