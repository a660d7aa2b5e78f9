"""Where the truth may lie beyond anything that a resample of the data can give."""

from dataclasses import dataclass

import numpy as np

from skboot._support.types import Array


@dataclass(frozen=True, eq=False)
class Unseen:
    """Binomial allowances that ``method="auto"`` makes. This is pickled."""

    #: The independent observations behind each component.
    trials: Array
    #: Each component's probability, for quantiles. None means scores that lie between 0 and 1.
    levels: Array | None = None

    @classmethod
    def of_rates(cls, weights: Array) -> "Unseen":
        """Count how many equal trials the independent units' weights amount to."""
        squares = (weights**2).sum(axis=0)
        return cls(np.maximum(weights.sum(axis=0) ** 2 / np.where(squares > 0, squares, 1), 1))

    def take(self, columns: slice | Array) -> "Unseen":
        """Select components."""
        levels = None if self.levels is None else self.levels[columns]
        return Unseen(self.trials[columns], levels)

    def widen(
        self, estimate: Array, lower: Array, upper: Array, alpha: Array, tail: Array
    ) -> tuple[Array, Array]:
        """Return limits that allow for it, at error rate `alpha` with `tail` on each side."""
        if self.levels is None:
            # Every resample of a perfect score is perfect. This is Clopper and Pearson's limit.
            rate = tail ** (1 / self.trials)
            none, every = _extreme(estimate)
            return np.where(every, rate, lower), np.where(none, 1 - rate, upper)
        # A quantile lies beyond all observations with this probability, and a resample's never.
        beyond = np.maximum(self.levels, 1 - self.levels) ** self.trials > alpha
        return (
            np.where(beyond & (self.levels < 0.5), -np.inf, lower),
            np.where(beyond & (self.levels > 0.5), np.inf, upper),
        )

    def doubts(self, estimate: Array, limits: Array) -> dict[str, Array]:
        """Return what the summary says, with the components that it says it of."""
        if self.levels is None:
            text = "{} is the same in every resample, so its limit is the exact binomial one."
            return {text: np.logical_or(*_extreme(estimate))}
        text = "{} lies so far out that these few rows cannot bound it on that side."
        return {text: np.isinf(limits).any(axis=1)}


def _extreme(rate: Array) -> tuple[Array, Array]:
    return rate < 1e-12, rate > 1 - 1e-12
