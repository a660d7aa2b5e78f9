"""Metrics that are functions of the confusion matrix, with forms made as in ``_losses``."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skboot._linalg.matrices import indicator
from skboot._support.types import Array
from skboot.functionals._forms import OfSums
from skboot.metrics._losses import quotient, vector

_MOST_DENSE = 16


class Margins(NamedTuple):
    """Weighted counts, with the labels along the last axis."""

    hits: Array
    true: Array
    said: Array
    #: Of all rows, whatever their labels.
    total: Array


class Confusion:
    """The cells of the confusion matrix that hold a row, which are all that a resample can fill."""

    def __init__(self, y: Array, said: Array, labels: Array | None = None):
        y = vector(y)
        said = vector(said)
        seen = np.union1d(np.unique(y), np.unique(said))
        codes = seen.searchsorted(y) * len(seen) + seen.searchsorted(said)
        cells = np.unique(codes)
        self.cell_of_row = cells.searchsorted(codes)
        self.labels = seen if labels is None else np.asarray(labels)
        #: For each cell and label, whether it is the true one, and whether it was predicted.
        self.true, self.said = (
            seen[side][:, None] == self.labels for side in divmod(cells, len(seen))
        )

    def form(self, of_margins: Callable[[Margins], Array]) -> OfSums:
        """Return the form of a function of the margins."""
        sides = np.hstack([self.true & self.said, self.true, self.said]).astype(float)

        def combine(cells: Array) -> Array:
            hits, true, said = np.split(cells @ sides, 3, axis=-1)
            return of_margins(Margins(hits, true, said, cells.sum(axis=-1, keepdims=True)))

        return self.of_cells(combine)

    def of_cells(self, combine: Callable[[Array], Array]) -> OfSums:
        """Return the form of a function of the cells' counts."""
        if (size := len(self.true)) <= _MOST_DENSE:
            return OfSums(np.eye(size).take(self.cell_of_row, axis=0), combine)
        return OfSums(indicator(self.cell_of_row).T.tocsr().astype(float), combine)


def _sum(values: Array) -> Array:
    return values.sum(axis=-1, keepdims=True)


def _lacking(margins: Margins, present: Array) -> Array:
    """Tell where a true class is lost, so that an average over classes means something else."""
    return (margins.true[..., present] <= 1e-13 * margins.total).any(axis=-1, keepdims=True)


def accuracy(y: Array, said: Array, classes: Array, normalize: bool = True) -> OfSums:
    """Return the form of the accuracy."""
    return _share(vector(y) == vector(said), normalize)


def mistakes(y: Array, said: Array, classes: Array, normalize: bool = True) -> OfSums:
    """Return the form of the zero-one loss."""
    return _share(vector(y) != vector(said), normalize)


def _share(marked: Array, normalize: bool) -> OfSums:
    features = np.column_stack([marked, np.ones(len(marked))])
    return OfSums(features, lambda t: quotient(t[..., :1], t[..., 1:]) if normalize else t[..., :1])


def balanced_accuracy(y: Array, said: Array, classes: Array, adjusted: bool = False) -> OfSums:
    """Return the form of the balanced accuracy."""
    table = Confusion(y, said, np.unique(y))
    chance = adjusted / len(table.labels)

    def score(m: Margins) -> Array:
        return (quotient(m.hits, m.true, m.total).mean(-1, keepdims=True) - chance) / (1 - chance)

    return table.form(score)


def hits_over(share_of: Callable[[float], tuple[float, float, float]]) -> Callable[..., OfSums]:
    """Make the form of hits over a mix of the true, the predicted and the hits themselves.

    `share_of` gives that mix for a beta: so it is recall, precision, an F score or Jaccard's.
    """

    def form(
        y: Array,
        said: Array,
        classes: Array,
        beta: float = 1.0,
        labels: Array | None = None,
        pos_label: object = 1,
        average: str | None = "binary",
        zero_division: float | None = None,
    ) -> OfSums:
        table = Confusion(y, said, np.array([pos_label]) if average == "binary" else labels)
        present = table.true.any(axis=0)
        of_true, of_said, of_hits = share_of(beta)
        alone = np.nan if zero_division is None else zero_division
        # Within an average, a class without a value counts as 0, as in scikit-learn.
        in_average = 0.0 if zero_division is None else zero_division

        def score(m: Margins) -> Array:
            below = of_true * m.true + of_said * m.said + of_hits * m.hits
            if average == "micro":
                return quotient(_sum(m.hits), _sum(below), m.total, alone)
            if average in ("binary", None):
                return np.where(m.total > 0, quotient(m.hits, below, m.total, alone), np.nan)
            each = quotient(m.hits, below, m.total, in_average)
            weights = ~np.isnan(each) * (m.true if average == "weighted" else 1.0)
            mean = quotient(_sum(np.nan_to_num(each) * weights), _sum(weights))
            return np.where(_lacking(m, present), np.nan, mean) if average == "macro" else mean

        return table.form(score)

    return form


def matthews(y: Array, said: Array, classes: Array) -> OfSums:
    """Return the form of Matthews' correlation, which is 0 for constant predictions."""

    def score(m: Margins) -> Array:
        whole = m.total**2
        of_truth, of_said = (whole - _sum(side**2) for side in (m.true, m.said))
        covariance = _sum(m.hits) * m.total - _sum(m.true * m.said)
        product = np.where(of_said > 1e-13 * whole, of_truth * of_said, 0)
        value = quotient(covariance, np.sqrt(np.maximum(product, 0)), otherwise=0.0)
        return np.where(of_truth > 1e-13 * whole, value, np.nan)

    return Confusion(y, said).form(score)


def kappa(
    y: Array, said: Array, classes: Array, labels: Array | None = None, weights: str | None = None
) -> OfSums:
    """Return the form of Cohen's kappa."""
    table = Confusion(y, said, labels)
    places = np.arange(len(table.labels))
    gaps = np.abs(places - places[:, None])
    costs = {None: gaps > 0, "linear": gaps, "quadratic": gaps**2}[weights].astype(float)
    inside = (table.true.any(axis=1) & table.said.any(axis=1))[:, None]
    true, told = (1.0 * (side & inside) for side in (table.true, table.said))
    own_costs = _sum(true @ costs * told)

    def score(cells: Array) -> Array:
        total = _sum(cells @ true)
        expected = _sum(cells @ true @ costs * (cells @ told))
        return 1 - quotient(cells @ own_costs * total, expected, total**2)

    return table.of_cells(score)


def matrix(
    y: Array, said: Array, classes: Array, labels: Array | None = None, normalize: str | None = None
) -> OfSums:
    """Return the form of the confusion matrix itself, flat."""
    table = Confusion(y, said, labels)
    size = len(table.labels)
    inside = table.true.any(axis=1) & table.said.any(axis=1)
    places = (table.true.argmax(axis=1) * size + table.said.argmax(axis=1))[inside]

    def score(cells: Array) -> Array:
        flat = np.zeros((*cells.shape[:-1], size * size))
        flat[..., places] = cells[..., inside]
        if normalize is None:
            return flat
        square = flat.reshape(*cells.shape[:-1], size, size)
        axis = {"true": (-1,), "pred": (-2,), "all": (-2, -1)}[normalize]
        return quotient(square, square.sum(axis=axis, keepdims=True)).reshape(flat.shape)

    return table.of_cells(score)


def likelihood_ratios(y: Array, said: Array, classes: Array, labels: Array | None = None) -> OfSums:
    """Return the form of the positive and the negative likelihood ratio."""

    def score(m: Margins) -> Array:
        specificity, sensitivity = np.split(quotient(m.hits, m.true, m.total), 2, axis=-1)
        ratios = (
            quotient(sensitivity, 1 - specificity, 1),
            quotient(1 - sensitivity, specificity, 1),
        )
        return np.concatenate(ratios, axis=-1)

    return Confusion(y, said, classes if labels is None else labels).form(score)
