"""The things that are drawn: rows or groups of rows, within strata."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skboot._linalg.matrices import indicator
from skboot._support.types import Array
from skboot.schemes._streams import integers


@dataclass(frozen=True, eq=False)
class Units:
    """A partition of the rows into sampling units.

    Attributes
    ----------
    n_rows : int
    codes : ndarray of shape (n_rows,), optional
        The unit of each row. None makes each row a unit.
    strata : ndarray of shape (count,), optional
        The stratum of each unit.
    """

    n_rows: int
    codes: Array | None = None
    strata: Array | None = None

    @classmethod
    def from_labels(cls, n_rows: int, groups: Array | None, strata: Array | None) -> "Units":
        """Build units from each row's group and stratum, and check that they can be resampled."""
        if groups is not None and strata is not None:
            of_group = strata[np.unique(groups, return_index=True)[1]]
            if (of_group[groups] != strata).any():
                raise ValueError(
                    "A group spans several strata. Give all rows of a group the same stratum."
                )
            strata = of_group
        units = cls(n_rows, groups, strata)
        if min(map(len, units.by_stratum)) < 2:
            noun = "sample (row)" if groups is None else "group"
            if strata is None:
                raise ValueError(f"The bootstrap needs 2 or more; got {units.count} {noun}.")
            raise ValueError(
                f"A stratum holds 1 {noun}, so its variation cannot be estimated. "
                "Merge it with a similar stratum."
            )
        return units

    @cached_property
    def count(self) -> int:
        """The number of units."""
        return self.n_rows if self.codes is None else int(self.codes.max()) + 1

    @cached_property
    def by_stratum(self) -> list[Array]:
        """The units of each stratum."""
        return [np.arange(self.count)] if self.strata is None else _members(self.strata)

    @property
    def shortfall(self) -> float:
        """The factor by which resampling within many small strata understates a standard error.

        A stratum of m units yields (m - 1) / m of its variance. Few or large strata count as 1.
        """
        n_strata = len(self.by_stratum)
        small = n_strata >= 10 and self.count < 20 * n_strata
        return float(np.sqrt(self.count / (self.count - n_strata))) if small else 1.0

    @cached_property
    def sizes(self) -> Array:
        """The number of rows in each unit."""
        return np.bincount(self.spread(np.arange(self.count)))

    @cached_property
    def _indicator(self) -> Any:
        assert self.codes is not None
        return indicator(self.codes)

    def rows(self, ids: Array) -> Array:
        """List the rows of the units `ids`; a unit drawn twice gives its rows twice."""
        return ids if self.codes is None else self._indicator[ids].indices.astype(np.intp)

    def spread(self, values: Array) -> Array:
        """Give each row its unit's value, along the last axis."""
        return values if self.codes is None else values.take(self.codes, axis=-1)

    def sum(self, values: Any) -> Any:
        """Add up a matrix's rows within each unit."""
        return values if self.codes is None else self._indicator @ values

    def cut(self, length: int) -> "Units":
        """Cut each stratum's rows into consecutive blocks, of which the last may be short."""
        codes = np.empty(self.count, dtype=np.intp)
        strata = list[int]()
        for stratum, members in enumerate(self.by_stratum):
            codes[members] = len(strata) + np.arange(len(members)) // length
            strata += [stratum] * -(-len(members) // length)
        return Units(self.count, codes, np.array(strata))

    def resample(self, rng: np.random.Generator, size: int) -> Array:
        """Draw `size` sets of units with replacement, each from its own stratum."""
        if self.strata is None:
            return integers(rng, self.count, (size, self.count))
        order, first, length = self._stratum_ranges
        return order[first + integers(rng, length, (size, self.count))]

    @cached_property
    def _stratum_ranges(self) -> tuple[Array, Array, Array]:
        lengths = np.array([len(members) for members in self.by_stratum])
        firsts = np.cumsum(lengths) - lengths
        return np.concatenate(self.by_stratum), firsts[self.strata], lengths[self.strata]


def _members(codes: Array) -> list[Array]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
