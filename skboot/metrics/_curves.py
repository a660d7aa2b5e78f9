"""ROC, precision-recall and calibration curves of two classes, at the points of a grid."""

from abc import ABC, abstractmethod
from functools import partial

import numpy as np
from scipy import sparse

from skboot._inference.allowances import Allowance, FarThreshold, FewTrials, equal_trials
from skboot._support.types import Array
from skboot.functionals._forms import OfSums, WeightedForm
from skboot.metrics._losses import quotient
from skboot.metrics._ranking import Ranking, form_of


class Curves(ABC):
    """One kind of curve, for each model's `scores`, a matrix with one row a model."""

    def __init__(
        self,
        positive: Array,
        scores: Array,
        grid: Array | None,
        n_bins: int,
        frequencies: Array | None,
    ):
        self.frequencies = np.ones(len(positive), dtype=int) if frequencies is None else frequencies
        self.positive = positive
        self.scores = scores
        self.n_bins = n_bins
        self.grid = self.default_grid() if grid is None else grid

    @abstractmethod
    def default_grid(self) -> Array:
        """Return the points to use if none are given."""

    @abstractmethod
    def form(self, scores: Array) -> WeightedForm:
        """Return the form of one model's curve."""

    @abstractmethod
    def allowances(self, estimate: Array, weights: Array) -> list[Allowance]:
        """Say where the rows are too few for the replicates to reach far enough."""

    def roughness(self, estimate: Array, se: Array, weights: Array) -> Array | None:
        """Return the variance that each point's replicates get from the curve's steps."""
        return None

    def _of_steps(self, count: Array, trials: float, se: Array) -> Array:
        """Return it for a `count` of rows above a threshold that moves.

        A count over a stretch is Poisson, so that is the mean number of rows which the threshold
        passes. Tied scores make slopes and no steps.
        """
        slide = np.sqrt(np.maximum(se**2 - count * (1 - count / trials), 0))
        distinct = [len(np.unique(scores)) / self.frequencies.sum() for scores in self.scores]
        return np.sqrt(2 / np.pi) * slide * np.repeat(distinct, len(self.grid))

    def _trials(self, rows: Array, weights: Array) -> float:
        return float(equal_trials(weights[rows], self.frequencies[rows]))

    def _each_model(self, values: Array) -> Array:
        return np.tile(values, len(self.scores))


class Roc(Curves):
    """The true positive rate at each false positive rate."""

    def default_grid(self) -> Array:
        """Return the points to use if none are given."""
        return np.linspace(0, 1, 101)

    def form(self, scores: Array) -> WeightedForm:
        """Return the form of one model's curve."""
        ranking = Ranking(self.positive, ~self.positive, scores)
        return form_of(partial(ranking.roc, self.grid), len(scores))

    def allowances(self, estimate: Array, weights: Array) -> list[Allowance]:
        """Allow for few positives on one side, and for a threshold beyond all negatives."""
        rates = self._each_model(self.grid)
        negatives = self._trials(~self.positive, weights)
        positives = np.where(rates < 1, self._trials(self.positive, weights), np.nan)
        return [FewTrials(positives), FarThreshold((1 - rates) ** negatives, rates**negatives)]

    def roughness(self, estimate: Array, se: Array, weights: Array) -> Array:
        """Return the variance that each point's replicates get from the curve's steps."""
        positives = self._trials(self.positive, weights)
        return self._of_steps(estimate * positives, positives, se * positives) / positives**2


class PrecisionRecall(Curves):
    """The precision at each recall."""

    def default_grid(self) -> Array:
        """Return the points to use if none are given. At 0 and 1, it rests on a single row."""
        return np.linspace(0, 1, 101)[1:-1]

    def form(self, scores: Array) -> WeightedForm:
        """Return the form of one model's curve."""
        ranking = Ranking(self.positive, ~self.positive, scores)
        return form_of(partial(ranking.precision, self.grid), len(scores))

    def allowances(self, estimate: Array, weights: Array) -> list[Allowance]:
        """Allow for few rows above the threshold, and for one beyond all positives."""
        recalls = self._each_model(self.grid)
        positives = self._trials(self.positive, weights)
        called = self._reached() * positives / estimate
        far = FarThreshold(recalls**positives, (1 - recalls) ** positives)
        return [FewTrials(called), far]

    def roughness(self, estimate: Array, se: Array, weights: Array) -> Array:
        """Return the variance that each point's replicates get from the curve's steps."""
        hits = self._reached() * self._trials(self.positive, weights)
        per_row = estimate**2 / hits  # what one more false positive takes from the precision
        negatives = self._trials(~self.positive, weights)
        return self._of_steps(hits / estimate - hits, negatives, se / per_row) * per_row**2

    def _reached(self) -> Array:
        """Return the recall at each point's threshold, which ties can carry well past the point."""
        reached = []
        counts = self.frequencies[self.positive]
        for scores in self.scores[:, self.positive]:
            thresholds = np.quantile(-scores, self.grid, method="inverted_cdf", weights=counts)
            order = np.argsort(-scores)
            last = (-scores[order]).searchsorted(thresholds, "right") - 1
            reached.append(counts[order].cumsum()[last] / counts.sum())
        return np.concatenate(reached)


class Calibration(Curves):
    """The share of positives among the rows whose predicted probability lies near each point.

    It is corrected for how far from the point their predictions lie on average.
    """

    #: Each point's window, which holds its upper end. By default they are scikit-learn's bins.
    _bins: Array | None = None

    def default_grid(self) -> Array:
        """Return the mean prediction in each bin that holds one."""
        bins = self._bin_of(self.scores).ravel()
        self._bins = np.unique(bins)
        counts = np.tile(self.frequencies, len(self.scores))
        totals = np.bincount(bins, counts * self.scores.ravel())
        return totals[self._bins] / np.bincount(bins, counts)[self._bins]

    def form(self, scores: Array) -> WeightedForm:
        """Return the form of one model's curve."""
        near = self._near(scores)
        gaps = sparse.diags_array(self.positive - scores) @ near
        size = len(self.grid)

        def combine(totals: Array) -> Array:
            return np.clip(self.grid + quotient(totals[..., :size], totals[..., size:]), 0, 1)

        return OfSums(sparse.hstack([gaps, near], format="csr"), combine)

    def allowances(self, estimate: Array, weights: Array) -> list[Allowance]:
        """Allow for few positives or negatives near a point."""
        windows = [self._near(scores) for scores in self.scores]
        totals, squares = (
            np.hstack([w @ near for near in windows])
            for w in (weights, weights**2 / self.frequencies)
        )
        return [FewTrials(np.maximum(quotient(totals**2, squares), 1))]

    def _bin_of(self, scores: Array) -> Array:
        return np.linspace(0, 1, self.n_bins + 1)[1:-1].searchsorted(scores)

    def _near(self, scores: Array) -> sparse.csr_array:
        if self._bins is not None:
            bins = self._bin_of(scores)
            members = [np.flatnonzero(bins == own) for own in self._bins]
        else:
            members = [np.flatnonzero(abs(scores - at) <= 0.5 / self.n_bins) for at in self.grid]
        ends = np.cumsum([0, *map(len, members)])
        shape = (len(scores), len(members))
        return sparse.csc_array((np.ones(ends[-1]), np.concatenate(members), ends), shape).tocsr()


KINDS: dict[str, type[Curves]] = {
    "roc": Roc,
    "precision-recall": PrecisionRecall,
    "calibration": Calibration,
}
