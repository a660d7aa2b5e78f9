"""The things that are drawn: rows or groups of rows, within strata."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skboot._linalg.matrices import indicator
from skboot._support.types import Array, Matrix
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
    stratified : bool
        Whether the strata belong to a sampling design, so that each is to yield its whole variance.
        Independent samples are strata too, but are resampled as each would be alone.
    """

    n_rows: int
    codes: Array | None = None
    strata: Array | None = None
    stratified: bool = False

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
        units = cls(n_rows, groups, strata, stratified=strata is not None and bool(strata.any()))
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
    def df(self) -> float:
        """The degrees of freedom of a variance to which all units add alike."""
        return float(max(self.count - len(self.by_stratum), 1))

    @property
    def small_strata(self) -> bool:
        """Whether there are strata of fewer than ten units on average."""
        return self.stratified and self.count < 10 * len(self.by_stratum)

    @cached_property
    def stratum_sizes(self) -> Array:
        """The number of units in each stratum."""
        return np.array([len(members) for members in self.by_stratum])

    @cached_property
    def sizes(self) -> Array:
        """The number of rows in each unit."""
        return np.bincount(self.spread(np.arange(self.count)))

    @cached_property
    def _indicator(self) -> Matrix:
        assert self.codes is not None
        return indicator(self.codes)

    def rows(self, ids: Array) -> Array:
        """List the rows of the units `ids`; a unit drawn twice gives its rows twice."""
        return ids if self.codes is None else self._indicator[ids].indices.astype(np.intp)

    def spread(self, values: Array) -> Array:
        """Give each row its unit's value, along the last axis."""
        return values if self.codes is None else values.take(self.codes, axis=-1)

    def sum(self, values: Matrix) -> Matrix:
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
        """Draw `size` sets of units with replacement, each from its own stratum.

        Under a stratified design, every stratum yields the same `share` of its variance.
        """
        if self.strata is None:
            return integers(rng, self.count, (size, self.count))
        order, starts = self._stratum_ranges
        sizes = self.stratum_sizes
        ids = order[starts[self.strata] + integers(rng, sizes[self.strata], (size, self.count))]
        # So far a stratum of m units yields (m - 1) / m of its variance.
        if self.share < 1 and sizes.max() > 2:
            # Leaving units in place, with this probability, brings the others down to a pair's.
            stays = np.sqrt(1 - self.share * sizes / (sizes - 1))
            ids = np.where(rng.random(ids.shape) < stays[self.strata], np.arange(self.count), ids)
        elif self.stratified and self.share == 1:
            # Letting the last draw repeat the first, with this probability, restores the rest.
            repeats = rng.random((size, len(sizes))) < sizes / (2 * (sizes - 1))
            first = order[starts]
            last = order[starts + sizes - 1]
            ids[:, last] = np.where(repeats, ids[:, first], ids[:, last])
        return ids

    @property
    def share(self) -> float:
        """The share of each stratum's variance that `resample` yields; rescale by its root.

        A stratum of two units could yield all of it only by never being drawn whole.
        """
        return 0.5 if self.stratified and self.stratum_sizes.min() == 2 else 1.0

    @cached_property
    def _stratum_ranges(self) -> tuple[Array, Array]:
        """The units in order of their strata, and where each stratum starts among them."""
        return np.concatenate(self.by_stratum), np.cumsum(self.stratum_sizes) - self.stratum_sizes


def _members(codes: Array) -> list[Array]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
