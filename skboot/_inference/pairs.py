"""Which components to compare with which."""

from itertools import combinations

import numpy as np

from skboot._inference.components import Components
from skboot._support.text import listing
from skboot._support.types import Array

_MOST_PAIRS = 20_000


def pair_up(
    own: Components, reference: str | int | None, across: str | None
) -> tuple[Array, Components]:
    """Return the positions of each pair, of shape (n_pairs, 2), and the differences' names."""
    if across is None and reference is not None and reference not in own.names:
        across = next((axis for axis, levels in own.axes.items() if reference in levels), None)
    if across is None:
        pairs = _pairs(
            list(range(len(own.names))),
            None if reference is None else own.positions([reference])[0],
        )
        names = tuple(f"{own.names[i]} - {own.names[j]}" for i, j in pairs)
        return _checked(pairs), Components((len(names),), names)
    if across not in own.axes:
        raise ValueError(
            f"across must be one of the axes of a report: {listing(own.axes) or 'none here'}."
        )
    levels = own.axes[across]
    if reference is not None and str(reference) not in levels:
        raise ValueError(
            f"{reference!r} is no {across}; they are {listing(dict.fromkeys(levels), 20)}."
        )
    alike: dict[tuple[str, ...], list[int]] = {}
    for i in range(len(levels)):
        alike.setdefault(
            tuple(own.axes[axis][i] for axis in own.axes if axis != across), []
        ).append(i)
    pairs = []
    for members in alike.values():
        base = next((i for i in members if levels[i] == str(reference)), None)
        pairs += _pairs(members, base) if base is not None or reference is None else []
    axes = {axis: [each[i] for i, _ in pairs] for axis, each in own.axes.items()}
    axes[across] = [f"{levels[i]} - {levels[j]}" for i, j in pairs]
    return _checked(pairs), Components.crossed(axes)


def _pairs(members: list[int], base: int | None) -> list[tuple[int, int]]:
    if base is not None:
        return [(i, base) for i in members if i != base]
    if len(members) ** 2 > 2 * _MOST_PAIRS:
        raise ValueError(
            f"{len(members)} components have too many pairs. Pass a reference, or select fewer."
        )
    return list(combinations(members, 2))


def _checked(pairs: list[tuple[int, int]]) -> Array:
    if not pairs:
        raise ValueError("There is only one component, and so nothing to compare it with.")
    return np.array(pairs)
