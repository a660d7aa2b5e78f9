"""A statistic's value, of whatever form, as a named flat vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from skboot._data.tables import as_floats, is_frame
from skboot._support.text import listing
from skboot._support.types import Array


@dataclass(frozen=True)
class Components:
    """The shape and names of a statistic, taken from its value on the full data."""

    shape: tuple[int, ...]
    names: tuple[str, ...]
    #: Whether values carry their own labels, and are aligned by them.
    labelled: bool = False

    @classmethod
    def of(cls, value: Any, name: str) -> "Components":
        """Describe `value`. Components without a label are named after `name`."""
        shape, labels, _ = _unpack(value)
        if labels is None:
            return cls(shape, _indexed(name, shape))
        return cls(shape, labels, labelled=True)

    def flatten(self, value: Any) -> Array:
        """Return another value in the same order, with NaN for each label that it lacks."""
        shape, labels, flat = _unpack(value)
        if self.labelled and labels not in (None, self.names):
            by_label = dict(zip(labels or (), flat, strict=True))
            return np.array([by_label.get(name, np.nan) for name in self.names])
        if flat.size != len(self.names):
            raise ValueError(
                f"The statistic has shape {shape} on a resample, and {self.shape} on the data. "
                "Return a dict or a Series, whose entries are aligned by label."
            )
        return flat

    def positions(self, terms: Any) -> Array:
        """Look up components by name or position, or by a mask. One may stand alone."""
        terms = [terms] if isinstance(terms, str | int | np.integer) else list(terms)
        if not terms:
            raise ValueError(f"Name at least one of {listing(self.names)}.")
        if not all(isinstance(term, bool | np.bool_) for term in terms):
            return np.array([self._position(term) for term in terms])
        if len(terms) != len(self.names) or not any(terms):
            raise ValueError(f"A mask needs an entry for each of {listing(self.names)}, one true.")
        return np.flatnonzero(terms)

    def picks(self, terms: Any) -> Array:
        """Return a row of weights for each of `terms`, which picks it alone."""
        return (self.positions(terms)[:, None] == np.arange(len(self.names))).astype(float)

    def numbers(self, values: Any) -> Array:
        """Convert to floats. Those of a dict, Series or frame go by name, with 0 for the rest."""
        labels = list(values.keys()) if hasattr(values, "keys") else []
        if not labels or not (isinstance(values, Mapping) or isinstance(labels[0], str)):
            return np.asarray(values, dtype=float)
        ordered = np.array([values[label] for label in labels], dtype=float).T
        numbers = np.zeros((*ordered.shape[:-1], len(self.names)))
        numbers[..., self.positions(labels)] = ordered
        return numbers

    def weights(self, weights: Any) -> Array:
        """Check a vector or matrix of weights."""
        numbers = self.numbers(weights)
        if numbers.ndim > 2 or numbers.shape[-1:] != (len(self.names),):
            raise ValueError(
                f"Give one weight for each of {listing(self.names)}; got {numbers.shape}."
            )
        return numbers

    def nulls(self, null: Any) -> Array:
        """Return a value for each component, flat."""
        try:
            numbers = self.numbers(null)
            flat = numbers.shape == (len(self.names),)
            return numbers if flat else np.broadcast_to(numbers, self.shape).ravel()
        except ValueError as error:
            raise ValueError(
                f"null must be a number or have shape {self.shape}. {error}"
            ) from error

    def _position(self, term: Any) -> int:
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


def name_of(function: Any, default: str = "statistic") -> str:
    """Return a name to print for a callable."""
    name = getattr(getattr(function, "func", function), "__name__", "")
    return name if name.isidentifier() else default


def _unpack(value: Any) -> tuple[tuple[int, ...], tuple[str, ...] | None, Array]:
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


def _numbers(value: Any) -> Array:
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
