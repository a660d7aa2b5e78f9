"""Labels as codes: whole numbers from 0."""

import numpy as np

from skboot._support.types import Array


def first_rows(codes: Array) -> Array:
    """Return the first row that has each code, or the number of rows if none has it."""
    first = np.full(int(codes.max()) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first


def number_labels(values: Array) -> Array:
    """Number labels in order of first appearance, so that their type changes nothing."""
    if values.dtype.kind == "i" and 0 <= values.min() <= values.max() < 4 * len(values):
        numbers = np.empty(int(values.max()) + 1, dtype=np.intp)
        numbers[first_rows(values).argsort()] = np.arange(len(numbers))
        return numbers[values]
    in_order = values.tolist()
    codes = {label: code for code, label in enumerate(dict.fromkeys(in_order))}
    return np.fromiter(map(codes.__getitem__, in_order), np.intp, len(values))


def crossed(first: Array, second: Array) -> Array:
    """Number the combinations of two sets of codes."""
    return number_labels(first * (second.max() + 1) + second)


def lies_within(inner: Array, outer: Array) -> bool:
    """Tell whether all rows of each `inner` code have one `outer` code."""
    return bool((outer[first_rows(inner)][inner] == outer).all())
