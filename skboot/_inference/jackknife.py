"""What the jackknife values say of a statistic."""

from dataclasses import dataclass

import numpy as np

from skboot._inference.evidence import Evidence
from skboot._inference.values import centre
from skboot._support.types import Array


@dataclass(frozen=True, eq=False)
class Jackknife:
    """An estimate, and its value after each deletion, with one column a component."""

    estimate: Array
    values: Array
    strata: Array | None

    @classmethod
    def of(cls, evidence: Evidence) -> "Jackknife":
        """Take the jackknife from evidence that has one."""
        assert evidence.jackknife is not None
        return cls(evidence.estimate, evidence.jackknife.known(), evidence.jackknife_strata)

    def error(self) -> Array:
        """Return the standard error; infinite where a deletion leaves no value."""
        variance = sum((1 - 1 / len(part)) * (part**2).sum(axis=0) for part in self._by_stratum())
        return np.where(np.isfinite(self.values).all(axis=0), np.sqrt(variance), np.inf)

    def acceleration(self, ties: Array) -> Array:
        """Estimate BCa's acceleration from the skewness. Changes within `ties` are rounding."""
        influence = self._influence()
        size = np.linalg.norm(influence, axis=0)
        return ((influence / np.where(size > ties, size, np.inf)) ** 3).sum(axis=0) / 6

    def df(self, most: Array | float) -> Array:
        """Lower the degrees of freedom from `most`, as far as a few units dominate the variance.

        A variance from n values of excess kurtosis k has the noise of one with
        2 / (2 / n + k / n) degrees of freedom. Deleting in groups leaves k / n as it is.
        """
        squares = self._influence() ** 2
        total = squares.sum(axis=0)
        squares /= np.where(total > (1e-13 * self.estimate) ** 2, total, np.inf)
        excess = np.einsum("ij,ij->j", squares, squares) - 3 / (len(squares) + 2)
        return np.maximum(2 / (2 / most + np.maximum(excess, 0)), 1)

    def _by_stratum(self) -> list[Array]:
        """Return the values of each stratum, about their mean."""
        with np.errstate(invalid="ignore"):
            values = self.values - self.estimate
            strata = self.strata
        parts = [values] if strata is None else [values[strata == s] for s in np.unique(strata)]
        return [centre(part)[1] for part in parts]

    def _influence(self) -> Array:
        return np.vstack([-part * (1 - 1 / len(part)) for part in self._by_stratum()])
