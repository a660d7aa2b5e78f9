"""A statistic's value, of whatever form, as a named flat vector."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from skboot._data.keys import Others, find_keys, row_labels
from skboot._data.tables import as_floats, is_frame
from skboot._storage.state import stored_as
from skboot._support.text import listing
from skboot._support.types import Array, Value

#: Components by name or position, or a mask of them. One may stand alone.
Terms: TypeAlias = Any
#: A number, an array-like, or a dict, Series or frame that goes by name.
Numbers: TypeAlias = Any


@stored_as("components")
@dataclass(frozen=True)
class Components:
    """The shape and names of a statistic, taken from its value on the full data."""

    shape: tuple[int, ...]
    names: tuple[str, ...]
    #: Whether values carry their own labels, and are aligned by them.
    labelled: bool = False
    #: The columns of a returned frame that name its rows, as after a ``group_by``.
    keys: tuple[str, ...] = ()
    #: In a report, each component's level on each of the axes that its name joins.
    axes: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def crossed(
        cls, axes: dict[str, list[str]], shape: tuple[int, ...] | None = None
    ) -> "Components":
        """Name components by their levels, of which an empty one is left out."""
        names = tuple(
            " / ".join(filter(None, levels)) for levels in zip(*axes.values(), strict=True)
        )
        return cls((len(names),) if shape is None else shape, names, axes=axes)

    def take(self, columns: Array, shape: tuple[int, ...]) -> "Components":
        """Select components."""
        axes = {axis: [levels[i] for i in columns] for axis, levels in self.axes.items()}
        return Components(shape, tuple(self.names[i] for i in columns), axes=axes)

    @classmethod
    def of(cls, value: Value, name: str, others: Others = lambda repeats: []) -> "Components":
        """Describe `value`. Components without a label are named after `name`.

        `others` gives its like on other rows, which shows what tells a frame's rows apart.
        """
        keys = find_keys(value, others)
        shape, labels, _ = _unpack(value, keys)
        if labels is None:
            return cls(shape, _indexed(name, shape))
        return cls(shape, labels, labelled=True, keys=keys)

    def flatten(self, value: Value) -> Array:
        """Return another value in the same order, with NaN for each label that it lacks."""
        shape, labels, flat = _unpack(value, self.keys)
        if self.labelled and labels not in (None, self.names):
            by_label = dict(zip(labels or (), flat, strict=True))
            return np.array([by_label.get(name, np.nan) for name in self.names])
        if flat.size != len(self.names):
            raise ValueError(
                f"The statistic has shape {shape} on a resample, and {self.shape} on the data. "
                "Return a dict or a Series, whose entries are aligned by label."
            )
        return flat.copy()  # the statistic may write to the same array again

    def positions(self, terms: Terms) -> Array:
        """Look up components by name or position, or by a mask. One may stand alone."""
        terms = [terms] if isinstance(terms, str | int | np.integer) else list(terms)
        if not terms:
            raise ValueError(f"Name at least one of {listing(self.names)}.")
        if not all(isinstance(term, bool | np.bool_) for term in terms):
            return np.array([self._position(term) for term in terms])
        if len(terms) != len(self.names) or not any(terms):
            raise ValueError(f"A mask needs an entry for each of {listing(self.names)}, one true.")
        return np.flatnonzero(terms)

    def numbers(self, values: Numbers, rest: float = 0.0) -> Array:
        """Convert to floats. Those of a dict, Series or frame go by name, with `rest` elsewhere."""
        labels = list(values.keys()) if hasattr(values, "keys") else []
        numeric_names = _as_numbers(self.names) if labels else None
        by_name = isinstance(values, Mapping) or numeric_names is not None
        if not labels or not (by_name or isinstance(labels[0], str)):
            return np.asarray(values, dtype=float)
        ordered = np.array([values[label] for label in labels], dtype=float).T
        if numeric_names is not None:  # then a number is a label, and never a position
            labels = [numeric_names.get(label, str(label)) for label in labels]
        numbers = np.full((*ordered.shape[:-1], len(self.names)), rest)
        numbers[..., self.positions(labels)] = ordered
        return numbers

    def weights(self, weights: Numbers) -> Array:
        """Check a vector or matrix of weights."""
        numbers = self.numbers(weights)
        if numbers.ndim > 2 or numbers.shape[-1:] != (len(self.names),):
            raise ValueError(
                f"Give one weight for each of {listing(self.names)}; got {numbers.shape}."
            )
        return numbers

    def nulls(self, null: Numbers, rest: float = 0.0) -> Array:
        """Return a value for each component, flat."""
        try:
            numbers = self.numbers(null, rest)
            flat = numbers.shape == (len(self.names),)
            return numbers if flat else np.broadcast_to(numbers, self.shape).ravel()
        except ValueError as error:
            raise ValueError(
                f"null must be a number or have shape {self.shape}. {error}"
            ) from error

    def _position(self, term: object) -> int:
        names = self.names
        if (
            isinstance(term, Integral)
            and not isinstance(term, bool)
            and -len(names) <= int(term) < len(names)
        ):
            return int(term) % len(names)
        if not isinstance(term, str) or names.count(term) != 1:
            raise ValueError(f"{term!r} does not name exactly one of {listing(names, 20)}.")
        return names.index(term)


class Named(np.ndarray):
    """An array whose entries can also be read by name. What is computed from it is plain."""

    positions: dict[str, int] | None = None

    def __getitem__(self, key: Any) -> Any:
        plain = self.view(np.ndarray)
        several = isinstance(key, list) and len(key) > 0 and isinstance(key[0], str)
        if self.positions is None or not (isinstance(key, str) or several):
            return plain[key]
        names = [key] if isinstance(key, str) else key
        if unknown := [name for name in names if name not in self.positions]:
            raise KeyError(f"{listing(unknown)} is not among {listing(self.positions, 20)}.")
        values = plain.ravel()[[self.positions[name] for name in names]]
        return values if several else values[0]

    def __array_wrap__(self, array: Array, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)


def name_of(function: object, default: str = "statistic") -> str:
    """Return a name to print for a callable."""
    name = getattr(getattr(function, "func", function), "__name__", "")
    return name if name.isidentifier() else default


def _unpack(
    value: Value, keys: tuple[str, ...]
) -> tuple[tuple[int, ...], tuple[str, ...] | None, Array]:
    """Return a value's shape, its labels if it has any, and its flat numbers."""
    if keys:
        # Sorted, since polars returns groups in an order that changes from call to call.
        frame = nw.from_native(value).sort(keys).to_native()
        rows = row_labels(frame, keys)
        columns = [name for name in frame.columns if name not in keys]
        array = _numbers(frame[columns if len(columns) > 1 else columns[0]])
        cells = [f"{row}, {column}" for row in rows for column in columns]
        return array.shape, tuple(cells if len(columns) > 1 else rows), array.ravel()
    if isinstance(value, Mapping):
        parts = {str(key): _numbers(part) for key, part in value.items()}
        labels = tuple(name for key, part in parts.items() for name in _indexed(key, part.shape))
        return (len(labels),), labels, np.concatenate([part.ravel() for part in parts.values()])
    array = _numbers(value)
    if is_frame(value) and hasattr(value, "index"):
        rows = [str(label) for label in value.index]
        if array.ndim == 2:
            rows = [f"{row}, {column}" for row in rows for column in value.columns]
        return array.shape, tuple(rows), array.ravel()
    if is_frame(value) and array.ndim == 2 and len(array) == 1:  # how polars aggregates
        return (array.size,), tuple(value.columns), array.ravel()
    return array.shape, None, array.ravel()


def _numbers(value: Value) -> Array:
    try:
        if isinstance(value, str) or np.iscomplexobj(value):
            raise TypeError
        return as_floats(value)
    except (TypeError, ValueError) as error:
        raise TypeError(
            "The statistic must return real numbers: a scalar, an array, a Series or a dict of "
            f"them. It returned {value!r:.100}."
        ) from error


def _indexed(name: str, shape: tuple[int, ...]) -> tuple[str, ...]:
    return tuple(f"{name}{list(index) or ''}" for index in np.ndindex(shape))


def _as_numbers(names: tuple[str, ...]) -> dict[float, str] | None:
    """Return the names by their value, if all of them are numbers."""
    try:
        return {float(name): name for name in names}
    except ValueError:
        return None
