"""Components that are contrasts with a reference level, which a resample may lose.

A formula names them ``g[T.c]``, and ``get_dummies`` names them ``g_c``. Without the reference
level, such a label stays while its meaning changes.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skboot._data.samples import Samples
from skboot._data.tables import columns_of
from skboot._support.types import Array

_INTERCEPTS = {"intercept", "const", "(intercept)"}
_MOST_LEVELS = 1000


@dataclass(frozen=True, eq=False)
class Factor:
    """A column whose levels name components."""

    sample: int
    #: Each row's level.
    codes: Array
    #: For each level, the components that have no value without it.
    needs: Array


def find_factors(samples: Samples, names: Sequence[str]) -> list[Factor]:
    """Find the columns that the labels of a statistic code against a reference level."""
    # Without an intercept, names like g_c may as well be those of plain means.
    dummy = "_|" if any(name.lower() in _INTERCEPTS for name in names) else ""
    factors = []
    for sample, table in enumerate(samples.tables):
        for column, values in columns_of(table):
            coded = rf"(?<!\w){re.escape(column)}(?:{dummy}(?!\w)[^:]*\[[TS]\.)"
            if not any(re.search(coded, name) for name in names) or values.ndim > 1:
                continue
            levels, codes = np.unique(values.astype(str), return_inverse=True)
            if len(levels) > _MOST_LEVELS + len(names):
                continue
            patterns = [re.compile(rf"{coded}{re.escape(level)}(?:\]|$|[:,])") for level in levels]
            needs = np.array([[bool(each.search(name)) for name in names] for each in patterns])
            contrasts = needs.any(axis=0)
            # The reference is a level that names nothing. Sums are relative to every level.
            sums = any("[S." in name for name in np.array(names)[contrasts])
            if contrasts.any():
                needs[~needs.any(axis=1) | sums] = _relative_to_reference(names, contrasts)
                factors.append(Factor(sample, codes, needs))
    return factors


def without_value(factors: list[Factor], rows: list[Array]) -> Array:
    """Mark the components that lose their meaning in a resample, given each sample's rows."""
    marks = []
    for factor in factors:
        counts = np.bincount(factor.codes[rows[factor.sample]], minlength=len(factor.needs))
        marks.append(factor.needs[counts == 0].any(axis=0))
    return np.any(marks, axis=0)


def _relative_to_reference(names: Sequence[str], contrasts: Array) -> Array:
    """Mark the contrasts, the intercept, and the terms with which the contrasts interact."""
    terms = [set(name.split(":")) for name in names]
    interactions = [term for term, mark in zip(terms, contrasts, strict=True) if mark]
    partners = [any(term < other for other in interactions) for term in terms]
    return contrasts | partners | [name.lower() in _INTERCEPTS for name in names]
