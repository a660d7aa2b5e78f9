"""The things that are drawn: rows or groups of rows, within strata."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skboot._data.sampling import Sampling
from skboot._linalg.matrices import indicator
from skboot._support.codes import crossed, first_rows
from skboot._support.text import listing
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
    frequencies : ndarray of shape (n_rows,), optional
        Where rows are the units, how many observations each stands for.
    other_way : Units, optional
        Under two-way clustering, the groups that cross these. They are the more numerous.
    whole : tuple, optional
        For a subpopulation, the units of the whole sample, and the positions of these among them.
    """

    n_rows: int
    codes: Array | None = None
    strata: Array | None = None
    stratified: bool = False
    frequencies: Array | None = None
    other_way: "Units | None" = None
    whole: "tuple[Units, Array] | None" = None
    #: For the summary: the number of rows, if they were counted, and how the input was read.
    n_observations: int | None = None
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, sampling: Sampling) -> "Units":
        """Build the units of some rows, and check that they can be resampled."""
        units = cls._unchecked(sampling)
        noun = "sample (row)" if sampling.groups is None else "group"
        if units.size < 2:
            raise ValueError(f"The bootstrap needs 2 or more; got {units.size} {noun}.")
        if sampling.whole is not None:
            whole, rows = sampling.whole
            design = cls.of(whole)
            positions = design.of_rows[rows[units.first_rows]]
            return replace(units, whole=(design, positions))
        lonely = np.flatnonzero(units.stratum_sizes < 2)
        if len(lonely) and "strata" not in sampling.labels:
            raise ValueError(f"The bootstrap needs 2 or more in each sample; got 1 {noun}.")
        if len(lonely):
            assert sampling.strata is not None
            names = listing(sampling.labels["strata"][first_rows(sampling.strata)[lonely]])
            raise ValueError(
                f"A stratum holds 1 {noun}, so its variation cannot be estimated: {names}. Merge "
                "it with a similar stratum or, if its unit was taken with certainty, use the units "
                "within that as groups. For a subpopulation, keep all rows and give the others "
                "sample_weight 0."
            )
        return units

    @classmethod
    def _unchecked(cls, sampling: Sampling) -> "Units":
        groups = sampling.groups
        strata = sampling.strata
        others = sampling.other_groups
        return cls(
            sampling.n_rows,
            groups,
            strata if groups is None or strata is None else strata[first_rows(groups)],
            stratified="strata" in sampling.labels and bool(np.any(strata)),
            frequencies=sampling.frequencies if groups is None else None,
            other_way=None if others is None else cls(sampling.n_rows, others),
            n_observations=sampling.n_observations,
            remarks=sampling.remarks,
        )

    @cached_property
    def count(self) -> int:
        """The number of units."""
        return self.n_rows if self.codes is None else int(self.codes.max()) + 1

    @cached_property
    def size(self) -> int:
        """The same, where a counted row is as many units as it stands for."""
        return self.count if self.frequencies is None else int(self.frequencies.sum())

    @cached_property
    def first_rows(self) -> Array:
        """The first row of each unit."""
        return np.arange(self.n_rows) if self.codes is None else first_rows(self.codes)

    @cached_property
    def cells(self) -> "Units":
        """Under two-way clustering, the rows that share both of their groups."""
        assert self.other_way is not None
        codes = crossed(self.of_rows, self.other_way.of_rows)
        return replace(self, codes=codes, other_way=None)

    @property
    def of_rows(self) -> Array:
        """The unit of each row."""
        return np.arange(self.n_rows) if self.codes is None else self.codes

    @cached_property
    def by_stratum(self) -> list[Array]:
        """The units of each stratum."""
        return [np.arange(self.count)] if self.strata is None else _members(self.strata)

    @property
    def df(self) -> float:
        """The degrees of freedom of a variance to which all units add alike."""
        return float(max(self.size - len(self.stratum_sizes), 1))

    @property
    def small_strata(self) -> bool:
        """Whether there are strata of fewer than ten units on average."""
        return self.stratified and self.size < 10 * len(self.by_stratum)

    @cached_property
    def stratum_sizes(self) -> Array:
        """The number of units in each stratum."""
        if self.strata is None:
            return np.array([self.size])
        return np.bincount(self.strata, self.frequencies).astype(np.int64)

    @cached_property
    def sizes(self) -> Array:
        """The number of rows in each unit."""
        return np.bincount(self.of_rows)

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
