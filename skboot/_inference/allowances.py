"""Where the truth may lie beyond anything that a resample of the data can give.

An allowance widens the limits of ``method="auto"`` for one such case. In its arrays, NaN marks a
component that it does not concern.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import betaincinv, stdtrit

from skboot._storage.state import stored_as
from skboot._support.types import Array, Positions


@dataclass(frozen=True, eq=False)
class Allowance(ABC):
    """Base class. Each field of a subclass has one entry a component."""

    #: What a summary says of the components that were widened; ``{}`` stands for their names.
    #: It is empty where that is too usual to be worth a note.
    note: ClassVar[str]

    @abstractmethod
    def reach(self, estimate: Array, alpha: Array, tail: Array) -> tuple[Array, Array]:
        """Return how low and how high an interval has to reach, or NaN for no demand.

        Its error rate is `alpha`, with `tail` on each side.
        """

    def take(self, columns: Positions) -> Self:
        """Select components."""
        return replace(self, **{name: array[columns] for name, array in vars(self).items()})


@stored_as("perfect score")
@dataclass(frozen=True, eq=False)
class PerfectScore(Allowance):
    """Every resample of a rate of 0 or 1 has that rate. It gets Clopper and Pearson's limit."""

    #: The independent trials behind each rate.
    trials: Array

    note = "{} is the same in every resample, so its limit is the exact binomial one."

    def reach(self, estimate: Array, alpha: Array, tail: Array) -> tuple[Array, Array]:
        """Return how low and how high an interval has to reach."""
        rate = tail ** (1 / self.trials)
        return (
            np.where(abs(estimate - 1) < 1e-12, rate, np.nan),
            np.where(abs(estimate) < 1e-12, 1 - rate, np.nan),
        )


@stored_as("far quantile")
@dataclass(frozen=True, eq=False)
class FarQuantile(Allowance):
    """A quantile may lie beyond all observations, and a resample's never does."""

    trials: Array
    #: Each quantile's probability.
    levels: Array

    note = "{} lies so far out that these few rows cannot bound it on that side."

    def reach(self, estimate: Array, alpha: Array, tail: Array) -> tuple[Array, Array]:
        """Return how low and how high an interval has to reach."""
        beyond = np.maximum(self.levels, 1 - self.levels) ** self.trials > alpha
        return (
            np.where(beyond & (self.levels < 0.5), -np.inf, np.nan),
            np.where(beyond & (self.levels > 0.5), np.inf, np.nan),
        )


@stored_as("dominant unit")
@dataclass(frozen=True, eq=False)
class DominantUnit(Allowance):
    """A coefficient that rests mostly on one row or group, whose own noise the fit hides.

    That unit is taken to be as noisy as the others, as by Conley and Taber (2011).
    """

    #: The standard error on that assumption, and its degrees of freedom.
    se: Array
    df: Array

    note = (
        "{} rests mostly on one row or group, whose noise se cannot show. The interval takes it "
        "to be as noisy as the others."
    )

    def reach(self, estimate: Array, alpha: Array, tail: Array) -> tuple[Array, Array]:
        """Return how low and how high an interval has to reach."""
        margin = stdtrit(self.df, tail) * self.se
        return estimate + margin, estimate - margin


@stored_as("rescaled allowance")
@dataclass(frozen=True, eq=False)
class Rescaled(Allowance):
    """The allowance of x, for ``factor * x + offset``."""

    inner: Allowance
    factor: Array
    offset: Array

    @property
    def note(self) -> str:  # type: ignore[override]
        """What a summary says of the components that were widened."""
        return self.inner.note

    def reach(self, estimate: Array, alpha: Array, tail: Array) -> tuple[Array, Array]:
        """Return how low and how high an interval has to reach."""
        own = self.inner.reach((estimate - self.offset) / self.factor, alpha, tail)
        low, high = (self.factor * end + self.offset for end in own)
        return np.where(self.factor > 0, low, high), np.where(self.factor > 0, high, low)

    def take(self, columns: Positions) -> "Rescaled":
        """Select components."""
        return Rescaled(self.inner.take(columns), self.factor[columns], self.offset[columns])


@stored_as("few trials")
@dataclass(frozen=True, eq=False)
class FewTrials(Allowance):
    """A rate with few successes or failures, whose resamples have too short a tail.

    Its interval holds Jeffreys', or at 0 and 1 the mid-p exact one.
    """

    trials: Array

    note = ""

    def reach(self, estimate: Array, alpha: Array, tail: Array) -> tuple[Array, Array]:
        """Return how low and how high an interval has to reach."""

        def lower(rate: Array) -> Array:
            limit = betaincinv(rate * self.trials + 0.5, (1 - rate) * self.trials + 0.5, tail)
            limit = np.where(rate < 1, limit, np.minimum(2 * tail, 1) ** (1 / self.trials))
            # On the side of the nearer end, resamples reach far enough.
            return np.where(rate >= 0.5, limit, np.nan)

        rate = np.clip(estimate, 0, 1)
        return lower(rate), 1 - lower(1 - rate)


@stored_as("far threshold")
@dataclass(frozen=True, eq=False)
class FarThreshold(Allowance):
    """A point of a curve whose threshold may lie beyond the scores of all rows of a class."""

    #: The chance that it lies beyond the lowest, and beyond the highest, in the curve's terms.
    below: Array
    above: Array

    note = ""

    def reach(self, estimate: Array, alpha: Array, tail: Array) -> tuple[Array, Array]:
        """Return how low and how high an interval has to reach."""
        return np.where(self.below > tail, 0, np.nan), np.where(self.above > tail, 1, np.nan)


@stored_as("allowance of a difference")
@dataclass(frozen=True, eq=False)
class OfDifference(Allowance):
    """A difference may lie as far out as either of its terms may, where no replicate shows that."""

    first: Allowance
    second: Allowance
    #: Each term's estimate, and its lowest and highest replicate.
    of_first: Array
    of_second: Array

    @property
    def note(self) -> str:  # type: ignore[override]
        """What a summary says of the components that were widened."""
        return (
            self.first.note
            and "A term of {} may lie beyond all of its resamples, which widens the interval."
        )

    def reach(self, estimate: Array, alpha: Array, tail: Array) -> tuple[Array, Array]:
        """Return how low and how high an interval has to reach."""

        def unseen(allowance: Allowance, term: Array) -> tuple[Array, Array]:
            own, least, most = term.T
            low, high = allowance.reach(own, alpha, tail)
            return np.where(low < least, own - low, 0), np.where(high > most, high - own, 0)

        first = unseen(self.first, self.of_first)
        second = unseen(self.second, self.of_second)
        down = np.hypot(first[0], second[1])
        up = np.hypot(first[1], second[0])
        return np.where(down > 0, estimate - down, np.nan), np.where(up > 0, estimate + up, np.nan)

    def take(self, columns: Positions) -> "OfDifference":
        """Select components."""
        terms = self.of_first[columns], self.of_second[columns]
        return OfDifference(self.first.take(columns), self.second.take(columns), *terms)


def equal_trials(weights: Array, frequencies: Array | None = None) -> Array:
    """Count how many equal trials amount to those with `weights`, which has a column a rate.

    A row's weight may be that of several trials together, its `frequencies`.
    """
    squares = (weights.T**2 / (1 if frequencies is None else frequencies)).sum(axis=-1)
    return np.maximum(weights.sum(axis=0) ** 2 / np.where(squares > 0, squares, 1), 1)
