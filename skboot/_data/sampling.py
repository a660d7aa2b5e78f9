"""How the rows came to be in the data: their weights, frequencies, groups and strata."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from skboot._data.labels import labels_of, refuse_masked
from skboot._data.tables import as_floats, as_table, by_name, columns_of
from skboot._support.codes import crossed, first_rows, lies_within, number_labels
from skboot._support.compat import check_sample_weight
from skboot._support.types import Array, Table

#: Up to this many observations, each may matter to an interval, so counted rows are repeated.
FEW_OBSERVATIONS = 2000
_MOST_REPEATED_CELLS = 10**8

_LOOK_LIKE_COUNTS = (
    "The weights are whole numbers, and each row was taken as one observation of that weight. If "
    "they count observations, pass them as frequencies= instead."
)
_NUMBERED_WITHIN = "Group labels recur in several strata, and were read as numbered within each."


def arguments(
    sample_weight: Table, groups: Table, strata: Table = None, frequencies: Table = None
) -> dict[str, Table]:
    """Name what a front end passes on to ``Sampling.check``."""
    return {
        "sample_weight": sample_weight,
        "groups": groups,
        "strata": strata,
        "frequencies": frequencies,
    }


@dataclass(frozen=True, eq=False)
class Sampling:
    """What comes with each row. Whatever was not given is None."""

    n_rows: int
    weights: Array | None = None
    frequencies: Array | None = None
    #: Labels, numbered from 0. Of two ways of clustering, `groups` is the one with fewer groups.
    groups: Array | None = None
    other_groups: Array | None = None
    strata: Array | None = None
    #: The labels as they were passed, under the names of those three fields.
    labels: dict[str, Array] = field(default_factory=dict)
    #: For a subpopulation, the whole stratified sample, and the positions of these rows in it.
    whole: "tuple[Sampling, Array] | None" = None
    #: What a summary is to say of how the arguments were read.
    remarks: tuple[str, ...] = ()

    @classmethod
    def check(
        cls,
        n_rows: int,
        frame: Table = None,
        sample_weight: Table = None,
        groups: Table = None,
        strata: Table = None,
        frequencies: Table = None,
    ) -> "Sampling":
        """Validate the arguments. Each may be the name of a column of `frame`."""
        sampling = cls(
            n_rows,
            _weights(by_name(sample_weight, frame, "sample_weight"), n_rows),
            _frequencies(by_name(frequencies, frame, "frequencies"), n_rows),
        )
        if strata is not None:
            labels = labels_of(by_name(strata, frame, "strata"), "strata", n_rows)
            sampling = replace(sampling, strata=number_labels(labels), labels={"strata": labels})
        if groups is not None:
            return sampling._with_groups(_ways(groups, frame, n_rows))
        weights = sampling.weights
        if frequencies is None and weights is not None and _look_like_counts(weights):
            return replace(sampling, remarks=(_LOOK_LIKE_COUNTS,))
        return sampling

    @property
    def n_observations(self) -> int:
        """The number of rows that these stand for."""
        return self.n_rows if self.frequencies is None else int(self.frequencies.sum())

    @property
    def total_weights(self) -> Array | None:
        """The weight of each row's observations together."""
        if self.frequencies is None:
            return self.weights
        return self.frequencies * (1.0 if self.weights is None else self.weights)

    def refuse_split_by(self, y: Array) -> None:
        """Raise if groups were split by strata that are only the classes of `y`."""
        if _NUMBERED_WITHIN in self.remarks and self.strata is not None and y.size == self.n_rows:
            classes = number_labels(y.ravel())
            if np.array_equal(classes, self.strata):
                codes = number_labels(labels := self.labels["groups"])
                raise _spanning(labels[(classes[first_rows(codes)][codes] != classes).argmax()])

    def in_use(
        self, as_counts: bool, width: int, fewest: int = FEW_OBSERVATIONS
    ) -> tuple[Array | None, "Sampling"]:
        """Return the rows to work on (None for all, as they are), and what comes with them.

        Those of weight zero are left out. Counted rows of `width` cells are repeated, unless all
        that is to work on them takes them `as_counts`, and they stand for over `fewest`.
        """
        rows = None
        sampling = self
        if self.frequencies is not None:
            if self.n_observations <= fewest or not as_counts:
                rows = self._repeated_rows(width)
                sampling = replace(self, frequencies=None).take(rows)
            elif not self.frequencies.all():
                rows = np.flatnonzero(self.frequencies)
                sampling = self.take(rows)
        if sampling.weights is None or sampling.weights.all():
            return rows, sampling
        members = np.flatnonzero(sampling.weights)
        if not len(members):
            raise ValueError("Every sample weight is zero, which leaves no rows.")
        whole = None
        if (strata := sampling.strata) is not None:  # a stratum without members plays no part
            design = np.flatnonzero(np.isin(strata, strata[members]))
            whole = sampling.take(design), design.searchsorted(members)
        return members if rows is None else rows[members], replace(
            sampling.take(members), whole=whole
        )

    def take(self, rows: Array) -> "Sampling":
        """Keep `rows`, with their labels numbered as if the others had never been passed."""
        numbers = (None if own is None else own[rows] for own in (self.weights, self.frequencies))
        codes = (
            None if own is None else number_labels(own[rows])
            for own in (self.groups, self.other_groups, self.strata)
        )
        weights, frequencies = numbers
        groups, other_groups, strata = codes
        labels = {name: values[rows] for name, values in self.labels.items()}
        return Sampling(
            len(rows),
            weights,
            frequencies,
            groups,
            other_groups,
            strata,
            labels,
            None,
            self.remarks,
        )

    @classmethod
    def of_independent(cls, parts: Sequence["Sampling"]) -> "Sampling":
        """Put samples one after another. They share no group, and each has strata of its own."""
        if any(part.other_groups is not None for part in parts):
            raise ValueError(
                "Independent samples share no groups, so they cannot be clustered in two ways. "
                "Pass one frame, with a column that tells the samples apart."
            )
        sizes = [part.n_rows for part in parts]

        def numbers(arrays: list[Array | None], kind: type) -> Array | None:
            if all(array is None for array in arrays):
                return None
            pairs = zip(arrays, sizes, strict=True)
            return np.concatenate([np.ones(n, kind) if own is None else own for own, n in pairs])

        def codes(arrays: list[Array | None]) -> Array:
            pairs = zip(arrays, sizes, strict=True)
            each = [np.zeros(n, np.intp) if own is None else own for own, n in pairs]
            starts = np.cumsum([0, *(own.max() + 1 for own in each)])
            return np.concatenate([own + start for own, start in zip(each, starts, strict=False)])

        joined = cls(
            sum(sizes),
            numbers([part.weights for part in parts], float),
            numbers([part.frequencies for part in parts], np.int64),
            strata=codes([part.strata for part in parts]),
            remarks=tuple(dict.fromkeys(remark for part in parts for remark in part.remarks)),
        )
        if any(part.groups is not None for part in parts):
            joined = replace(joined, groups=codes([part.groups for part in parts]))
        if any("strata" in part.labels for part in parts):
            names = [part.labels.get("strata", np.full(part.n_rows, "")) for part in parts]
            joined = replace(joined, labels={"strata": np.concatenate(names, dtype=object)})
        if all(part.whole is None for part in parts):
            return joined
        wholes, members = zip(*(p.whole or (p, np.arange(p.n_rows)) for p in parts), strict=True)
        starts = np.cumsum([0, *(whole.n_rows for whole in wholes)])
        positions = np.concatenate([own + at for own, at in zip(members, starts, strict=False)])
        return replace(joined, whole=(cls.of_independent(wholes), positions))

    def _repeated_rows(self, width: int) -> Array:
        assert self.frequencies is not None
        most = max(_MOST_REPEATED_CELLS // max(width, 10), self.n_rows)
        if self.n_observations > most:
            raise ValueError(
                f"The rows would have to be repeated {self.n_observations:,} times in all, and the "
                f"limit is {most:,}. Counts stay counts under the pairs, cluster, Bayesian, wild "
                "and parametric schemes, for linear models and GLMs, skboot.functionals, and "
                "metrics or statistics that take sample_weight."
            )
        return np.arange(self.n_rows).repeat(self.frequencies)

    def _with_groups(self, ways: list[Array]) -> "Sampling":
        numbered = sorted(((number_labels(way), way) for way in ways), key=lambda w: w[0].max())
        codes, labels = numbered[0]
        sampling = replace(self, groups=codes, labels=self.labels | {"groups": labels})
        if len(ways) == 2 and not lies_within(numbered[1][0], codes):
            if self.strata is not None:
                raise ValueError(
                    "Groups that cross each other cannot be drawn within strata. Leave out strata, "
                    "or pass one column of groups."
                )
            others, labels = numbered[1]
            labelled = sampling.labels | {"other_groups": labels}
            return replace(sampling, other_groups=others, labels=labelled)
        if self.strata is None or lies_within(codes, self.strata):
            return sampling
        units = crossed(codes, self.strata)
        if not _numbered_within(labels, units, self.strata):
            n_strata = np.bincount(codes[first_rows(units)])
            raise _spanning(labels[first_rows(codes)[n_strata.argmax()]])
        return replace(sampling, groups=units, remarks=(_NUMBERED_WITHIN,))


def _numbered_within(labels: Array, units: Array, strata: Array) -> bool:
    """Tell whether group labels start afresh in each stratum, as a survey's sampling units do.

    Each stratum then holds nearly all labels up to its last, and a unit holds several rows. Groups
    that really span strata, as patients span visits, are split into single rows or leave gaps.
    """
    first = first_rows(units)
    try:
        places = np.unique(labels[first], return_inverse=True)[1] + 1
    except TypeError:  # labels of mixed types have no order
        return False
    last = np.zeros(strata.max() + 1, dtype=np.intp)
    np.maximum.at(last, strata[first], places)
    recurring = np.bincount(places)[places] > 1
    return bool(0.75 * last.sum() <= len(first) < len(units) and recurring.mean() >= 0.5)


def _spanning(label: object) -> ValueError:
    return ValueError(
        f"The group {str(label)!r} spans several strata, and the groups do not look numbered "
        "within each. If its rows belong together, leave out strata, or give them one stratum. If "
        "they are different groups, number the pairs: frame.groupby([strata, groups]).ngroup()."
    )


def _ways(groups: Table, frame: Table, n_rows: int) -> list[Array]:
    """Return the labels of each way of clustering."""
    listed = isinstance(groups, list | tuple) and len(groups) != n_rows and len(groups) <= 5
    if listed and all(isinstance(way, str) or np.ndim(way) == 1 for way in groups):
        columns = [by_name(way, frame, "groups") for way in groups]
    elif hasattr(groups, "nlevels"):  # an index
        columns = [groups.get_level_values(level) for level in range(groups.nlevels)]
    else:
        refuse_masked(groups, "groups")
        table = as_table(by_name(groups, frame, "groups"))
        several = len(table.shape) == 2 and table.shape[0] == n_rows
        columns = [values for _, values in columns_of(table)] if several else [table]
    if not 1 <= len(columns) <= 2:
        raise ValueError(
            f"groups has {len(columns)} columns, and rows can be clustered in one way or two. Drop "
            "any column that is nested in another. If the columns name a group only together, "
            "join them into one."
        )
    return [labels_of(column, "groups", n_rows) for column in columns]


def _weights(given: Table, n_rows: int) -> Array | None:
    if given is None:
        return None
    refuse_masked(given, "sample_weight")
    return check_sample_weight(given, np.empty(n_rows), dtype=float, ensure_non_negative=True)


def _frequencies(given: Table, n_rows: int) -> Array | None:
    if given is None:
        return None
    counts = as_floats(as_table(given))
    if counts.shape not in [(n_rows,), (n_rows, 1)]:
        raise ValueError(
            f"frequencies needs a count for each of {n_rows} rows; got {counts.shape}."
        )
    counts = counts.ravel()
    if len(
        wrong := np.flatnonzero(~np.isfinite(counts) | (counts < 0) | (counts != counts.round()))
    ):
        raise ValueError(
            f"frequencies count observations, so they must be whole numbers of 0 or more; row "
            f"{wrong[0]} has {counts[wrong[0]]:g}. Pass any other weights as sample_weight."
        )
    if not 0 < counts.sum() <= 2**53:
        raise ValueError(f"frequencies must add up to between 1 and 2**53; got {counts.sum():g}.")
    return counts.astype(np.int64)


def _look_like_counts(weights: Array) -> bool:
    return bool(weights.max() > 1 and (weights == weights.round()).all())
