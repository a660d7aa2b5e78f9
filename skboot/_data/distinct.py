"""Finding the rows that are alike, where they are many."""

import numpy as np

from skboot._support.codes import first_rows
from skboot._support.types import Array

_SAMPLE = 1000
#: A kind of row with this share of them all is found by a pass of its own.
_COMMON = 0.1
#: The rest are sorted if at most this share of a sample of them is distinct.
_TIED = 0.5


def few_distinct(tables: list[Array]) -> tuple[Array, Array] | None:
    """Return rows that stand for all, and how many each stands for; None if that saves too few.

    A sample decides how hard to look, and so only whether rows that are alike may be left apart.
    """
    columns = [column for table in tables for column in table.reshape(len(table), -1).T]
    n = len(columns[0])
    try:
        some = np.random.default_rng(0).integers(n, size=_SAMPLE)
        kinds = _kinds([column[some] for column in columns])
    except TypeError:  # objects that have no order
        return None
    _, first, seen = np.unique(kinds, return_index=True, return_counts=True)
    common = seen >= _COMMON * _SAMPLE
    tied = np.count_nonzero(~common) <= _TIED * seen[~common].sum()
    if not common.any() and not tied:
        return None
    examples = some[first[common]]
    counts = []
    left = np.ones(n, dtype=bool)
    for row in examples:
        alike = np.logical_and.reduce([column == column[row] for column in columns])
        alike[row] = True  # even if it holds a NaN
        counts.append(np.count_nonzero(alike))
        left &= ~alike
    rest = np.flatnonzero(left)
    sizes = np.ones(len(rest), dtype=np.int64)
    if tied and len(rest):
        kinds = _kinds([column[rest] for column in columns])
        sizes = np.bincount(kinds)
        rest = rest[first_rows(kinds)]
    return np.append(examples, rest), np.append(np.array(counts, dtype=np.int64), sizes)


def _kinds(columns: list[Array]) -> Array:
    """Number the distinct rows."""
    kinds = None
    for column in columns:
        levels = np.unique(column)
        codes = levels.searchsorted(column)
        if kinds is not None:
            codes += kinds * len(levels)
            codes = np.unique(codes).searchsorted(codes)
        kinds = codes
    assert kinds is not None
    return kinds
