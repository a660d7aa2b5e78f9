"""The rows on which fixed predictions are scored."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skboot._data.labels import labels_of, refuse_masked, warn_of_shuffled_index
from skboot._data.samples import Samples
from skboot._data.sampling import Sampling
from skboot._data.tables import as_table, by_name, numeric_columns, row_width
from skboot._run.options import Options
from skboot._run.statistic import draws_without_model
from skboot._support.codes import number_labels
from skboot._support.types import Array, Table
from skboot.schemes import Pairs
from skboot.schemes._base import units_for
from skboot.schemes._draws import Draws
from skboot.schemes._tallies import tallied
from skboot.schemes._units import Units


@dataclass(frozen=True, eq=False)
class Rows:
    """The truth, and all that comes with a row. Those of weight zero are gone."""

    y: Array
    weights: Array | None
    units: Units
    #: The positions of the rows among those that were passed.
    kept: Array
    #: Each subgroup's rows by its label. Without subgroups, an empty label stands for all rows.
    subgroups: dict[str, Array]
    #: If the rows are counted; `weights` are then those of each row's observations together.
    frequencies: Array | None = None

    @classmethod
    def check(
        cls,
        y: Table,
        others: Mapping[str, Table],
        options: Options,
        columns: dict[str, Table],
        by: Table = None,
        as_counts: bool = False,
        frame: Table = None,
    ) -> "Rows":
        """Validate them, and that the `others` have a row for each.

        `columns`, `frame` and `as_counts` are for ``Sampling.check`` and ``Sampling.in_use``.
        """
        given = {"y_true": y, **others}
        for name, table in given.items():
            refuse_masked(table, name)
        warn_of_shuffled_index(given | columns | {"by": by})
        tables = Samples.check((y, *others.values()), True).tables
        y = np.asarray(tables[0])
        as_counts &= options.scheme._draws_counts
        width = sum(map(row_width, tables))
        passed = Sampling.check(len(y), frame, **columns)
        passed.refuse_split_by(y)
        kept, sampling = passed.in_use(as_counts, width)
        kept = np.arange(len(y)) if kept is None else kept
        by = by_name(by, frame, "by")
        codes = None if by is None else number_labels(labels_of(by, "by", len(y))[kept])
        units = units_for(options.scheme, sampling)
        subgroups = _subgroups(by, codes, kept)
        return cls(y[kept], sampling.total_weights, units, kept, subgroups, sampling.frequencies)

    @property
    def weights_or_ones(self) -> Array:
        """The weights, even if none were given."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def own(self, table: Table) -> Array:
        """Return the rows of predictions that remain."""
        return np.asarray(as_table(table))[self.kept]

    def draws(self, options: Options, predictions: list[Array] | None) -> Draws:
        """Draw resamples, for scores that read no more of a row than these `predictions`.

        None means that they may read anything.
        """
        tables = [self.y, *(predictions or [])]
        draws = draws_without_model(options, self.units, lambda: np.hstack([*map(_series, tables)]))
        if predictions is None or type(options.scheme) is not Pairs:
            return draws
        if self.weights is not None:
            tables.append(self.weights)
        if len(self.subgroups) > 1:
            tables.append(self.subgroup_numbers())
        return tallied(draws, options.streams, tables[::-1])

    def subgroup_numbers(self) -> Array:
        """Return the position of each row's subgroup."""
        numbers = np.empty(len(self.y), dtype=np.intp)
        for number, rows in enumerate(self.subgroups.values()):
            numbers[rows] = number
        return numbers


def by_model(given: Table | Mapping[str, Table], name: str) -> dict[str, Table]:
    """Return one model's argument, or a dict of several, as a dict."""
    if not isinstance(given, Mapping):
        return {name: given}
    models = {str(key): value for key, value in given.items()}
    if not models or len(models) < len(given):
        raise ValueError(f"{name} is an empty dict, or has names alike. Give one model at least.")
    return models


def _series(table: Array) -> Array:
    """Return the columns from which a block length is chosen, with classes as their numbers."""
    numbers = numeric_columns(table)
    if table.ndim > 1 or not np.isnan(numbers).all():
        return numbers
    return number_labels(table)[:, None].astype(float)


def _subgroups(by: Table, codes: Array | None, kept: Array) -> dict[str, Array]:
    """List them in the order of their categories if they have one, and otherwise sorted."""
    if codes is None:
        return {"": np.arange(len(kept))}
    members = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    labels = np.asarray(as_table(by)).ravel()[kept[[rows[0] for rows in members]]]
    categories = getattr(getattr(by, "dtype", None), "categories", None)
    keys = labels.tolist() if categories is None else [list(categories).index(x) for x in labels]
    try:
        order = sorted(range(len(keys)), key=keys.__getitem__)
    except TypeError:  # labels of mixed types
        order = list(range(len(keys)))
    subgroups = {str(labels[i]) or "''": members[i] for i in order}
    if len(subgroups) < len(members):
        raise ValueError(
            "by has different labels that print alike, such as 1 and '1'. Use one type."
        )
    return subgroups
