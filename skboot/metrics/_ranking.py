"""Metrics and curves that read only the order of the scores, with forms made as in ``_losses``.

The scores are sorted once. A replicate then needs only running totals of its weights, which with
the replicates along the last axis are sums of whole rows of memory.
"""

from collections.abc import Callable
from itertools import permutations

import numpy as np

from skboot._support.types import Array
from skboot.functionals._forms import OfWeights
from skboot.functionals._ranks import first_reaching
from skboot.metrics._losses import by_class, quotient, vector

#: Maps weights of shape (n_rows, b) to one value for each replicate.
Kernel = Callable[[Array], Array]
#: Replicates whose running totals stay in the cache.
_CACHED_CELLS = 2**19


class Ranking:
    """The positives and the negatives, each from the highest score down."""

    def __init__(self, positive: Array, negative: Array, scores: Array):
        falling = -vector(scores).astype(float)
        order = np.argsort(falling)
        self.positives = order[positive[order]]
        self.negatives = order[negative[order]]
        self.of_positives = falling[self.positives]
        self.of_negatives = falling[self.negatives]
        #: For each positive, the negatives that score higher, and those that score no lower.
        self.higher = self.of_negatives.searchsorted(self.of_positives, "left")
        self.no_lower = self.of_negatives.searchsorted(self.of_positives, "right")
        self.tied = bool((self.higher != self.no_lower).any())
        #: For each positive, the positives that score no lower.
        self.peers = self.of_positives.searchsorted(self.of_positives, "right")

    def auc(self, weights: Array) -> Array:
        """Return the share of pairs in which the positive scores higher, with ties counted half."""
        own = weights.take(self.positives, axis=0)
        negatives = _running(weights, self.negatives)
        beaten = negatives.take(self.higher, axis=0)
        if self.tied:
            beaten += negatives.take(self.no_lower, axis=0)
        lost = np.einsum("ij,ij->j", own, beaten, dtype=float) / (1 + self.tied)
        return 1 - quotient(lost, own.sum(axis=0, dtype=negatives.dtype) * (1.0 * negatives[-1]))

    def average_precision(self, weights: Array) -> Array:
        """Return the mean, over the positives, of the precision at their scores."""
        positives = _running(weights, self.positives)
        hits = positives.take(self.peers, axis=0)
        called = _running(weights, self.negatives).take(self.no_lower, axis=0)
        called += hits
        called += called == 0
        own = weights.take(self.positives, axis=0)
        return quotient(np.einsum("ij,ij->j", own, hits / called), positives[-1])

    def roc(self, grid: Array, weights: Array) -> Array:
        """Return the true positive rate at each false positive rate; ties are a straight line."""
        positives = _running(weights, self.positives)
        negatives = _running(weights, self.negatives)
        mass = negatives[-1] * grid[:, None]
        last = len(self.negatives) - 1
        passing = first_reaching(negatives[1:], mass + 1e-12 * negatives[-1])
        score = np.minimum(passing, last)

        def around(running: Array, scores: Array) -> tuple[Array, Array]:
            ends = (scores.searchsorted(self.of_negatives, side) for side in ("left", "right"))
            before, after = (np.take_along_axis(running, end[score], axis=0) for end in ends)
            return before, after - before

        false, tied_false = around(negatives, self.of_negatives)
        true, tied_true = around(positives, self.of_positives)
        share = np.clip(quotient(mass - false, tied_false, otherwise=0.0), 0, 1)
        hits = np.where(passing > last, positives[-1], true + share * tied_true)
        return quotient(hits, positives[-1] * (negatives[-1] > 0))

    def precision(self, grid: Array, weights: Array) -> Array:
        """Return the precision at the highest threshold that reaches each recall."""
        positives = _running(weights, self.positives)
        mass = positives[-1] * np.maximum(grid[:, None] - 1e-12, 1e-12)
        score = np.minimum(first_reaching(positives[1:], mass), len(self.positives) - 1)
        hits = np.take_along_axis(positives, self.peers[score], axis=0)
        false = np.take_along_axis(_running(weights, self.negatives), self.no_lower[score], axis=0)
        return quotient(hits, (hits + false) * (positives[-1] > 0))


def _running(weights: Array, rows: Array) -> Array:
    """Add up the weights of the first 0, 1, 2 and so on of `rows`."""
    kind = float if weights.dtype.kind == "f" else np.int32
    running = np.zeros((len(rows) + 1, weights.shape[1]), dtype=kind)
    running[1:] = weights.take(rows, axis=0)
    # Counts are not negative, so two of them add up as one integer of twice the length.
    wide = running.view(np.int64) if kind is np.int32 and weights.shape[1] % 2 == 0 else running
    np.cumsum(wide, axis=0, out=wide)
    return running


def form_of(kernel: Kernel, n_rows: int) -> OfWeights:
    """Return the form whose kernel gives the values, one replicate a column."""
    size = 2 * max(_CACHED_CELLS // n_rows // 2, 8)

    def evaluate(weights: Array) -> Array:
        parts = (weights[first : first + size].T.copy() for first in range(0, len(weights), size))
        return np.hstack([np.atleast_2d(kernel(part)) for part in parts]).T

    return OfWeights(evaluate, (n_rows,))


def _averaged(kernels: list[Kernel], supports: Array, average: str | None) -> OfWeights:
    """Combine the classes' values. `supports` marks the rows whose weight each one has."""

    def kernel(weights: Array) -> Array:
        values = np.array([each(weights) for each in kernels])
        if average is None:
            return values
        if average == "macro":
            return values.mean(axis=0)
        sizes = supports.T @ weights.astype(float)
        return quotient((np.where(sizes > 0, values, 0) * sizes).sum(axis=0), sizes.sum(axis=0))

    return form_of(kernel, len(supports))


def _one_vs_rest(name: str, indicators: Array, scores: Array, average: str | None) -> OfWeights:
    if average == "micro":
        flat = indicators.ravel()
        pooled = getattr(Ranking(flat, ~flat, scores.ravel()), name)
        return form_of(lambda weights: pooled(weights.repeat(scores.shape[1], axis=0)), len(scores))
    if average not in (None, "macro", "weighted"):
        raise ValueError(f"no form for average={average!r}")
    pairs = zip(indicators.T, scores.T, strict=True)
    return _averaged(
        [getattr(Ranking(own, ~own, s), name) for own, s in pairs], indicators, average
    )


def _indicators(y: Array, scores: Array, classes: Array, labels: Array | None = None) -> Array:
    return y != 0 if y.size > len(y) else by_class(y, scores, classes, labels)[0]


def auc(
    y: Array,
    scores: Array,
    classes: Array,
    average: str | None = "macro",
    multi_class: str = "raise",
    labels: Array | None = None,
) -> OfWeights:
    """Return the form of the area under the ROC curve."""
    if scores.size == len(scores):
        positive = vector(y) == classes[-1]
        return form_of(Ranking(positive, ~positive, scores).auc, len(y))
    indicators = _indicators(y, scores, classes, labels)
    if multi_class != "ovo" or y.size > len(y):
        return _one_vs_rest("auc", indicators, scores, average)
    first, second = np.transpose(list(permutations(np.flatnonzero(indicators.any(axis=0)), 2)))
    pairs = zip(indicators.T[first], indicators.T[second], scores.T[first], strict=True)
    supports = indicators[:, first] | indicators[:, second]
    return _averaged([Ranking(*pair).auc for pair in pairs], supports, average)


def average_precision(
    y: Array, scores: Array, classes: Array, average: str | None = "macro", pos_label: object = 1
) -> OfWeights:
    """Return the form of the average precision."""
    if scores.size == len(scores):
        positive = vector(y) == pos_label
        return form_of(Ranking(positive, ~positive, scores).average_precision, len(y))
    return _one_vs_rest("average_precision", _indicators(y, scores, classes), scores, average)
