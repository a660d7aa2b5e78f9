"""Which of the rows that a nested step receives are copies of one another."""

from dataclasses import dataclass, field

import numpy as np

from skboot._support.types import Array, Estimator, Table


@dataclass
class Lineage:
    """The sets of a replicate's rows that a nested step may be fitted to.

    That is the whole replicate, or a training fold of an enclosing search. A step sees X after
    any transformation, so the set is recognised by its length and the ups and downs of its y.
    """

    #: Each row's position in the original data.
    origin: Array
    y: Array
    #: Each row's group, if there are groups.
    groups: Array | None
    n_original: int
    subsets: list[Array] = field(default_factory=list)

    def identify(self, estimator: Estimator, n_rows: int, y: Table) -> Array:
        """Return the positions in the replicate of the rows that `estimator` was given."""
        candidates = [
            rows for rows in [np.arange(len(self.y)), *self.subsets] if len(rows) == n_rows
        ]
        if y is not None:
            seen = _ranks(y)
            candidates = [rows for rows in candidates if self._copies_agree(rows, seen)]
            if len(candidates) > 1:
                trend = np.sign(np.diff(seen))
                ranks = _ranks(self.y)
                candidates.sort(key=lambda rows: np.sum(np.sign(np.diff(ranks[rows])) != trend))
        if not candidates:
            raise ValueError(
                f"{type(estimator).__name__} validates on held-out rows, and sits inside a model "
                "that draws rows of its own, so copies of a row cannot be kept on one side of "
                "its splits. Use a step with fixed settings there, or tune in a GridSearchCV."
            )
        return candidates[0]

    @property
    def independent(self) -> bool:
        """Whether no two rows belong together."""
        return self.groups is None and np.bincount(self.origin).max() == 1

    @property
    def in_order(self) -> bool:
        """Whether the rows are in their original order, on which unshuffled folds depend."""
        return bool((np.diff(self.origin) > 0).all())

    def units(self, rows: Array) -> Array:
        """Label `rows` by what has to stay together: the group, or else the original row."""
        return self.origin[rows] if self.groups is None else self.groups[rows]

    def _copies_agree(self, rows: Array, seen: Array) -> bool:
        _, first, copy_of = np.unique(self.origin[rows], return_index=True, return_inverse=True)
        return bool((seen[first][copy_of] == seen).all())


def _ranks(y: Table) -> Array:
    column = np.asarray(y).reshape(len(y), -1)[:, 0]
    if column.dtype.kind == "f":  # a transformed copy may differ in its last bits
        column = column.astype(np.float32)
    return np.unique(column, return_inverse=True)[1]
