"""Draws that keep every row, and give it a new response."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from skboot._linalg.gram import weighted_sums
from skboot._support.types import Array
from skboot.schemes._draws import Draws, Resample, Shift, WildSettings
from skboot.schemes._streams import stack

RESIDUAL_FORMS = ("raw", "hc2", "hc3")


@dataclass(frozen=True, eq=False)
class ResponseDraws(Draws):
    """Pages hold new responses, of shape ``(size, n_rows, n_outputs)``.

    For a classifier they hold class numbers, of shape ``(size, n_rows)``. The parameters are
    those of :class:`Draws`.
    """

    replaces_responses = True
    pools_noise = True

    def resamples(self, batch: range) -> Iterator[Resample]:
        """Yield each replicate of a batch."""
        return (Resample(responses=self._responses(drawn)) for drawn in self._each(batch))

    def responses(self, batch: range) -> Array:
        """Return each replicate's new responses."""
        return np.stack([self._responses(drawn) for drawn in self._each(batch)])

    def shift(self, columns: Array) -> Shift:
        """Prepare products of the responses with `columns`. They are all noise, about zero."""

        def products(batch: range) -> Array:
            outputs = self.responses(batch).transpose(2, 0, 1)
            return np.stack([weighted_sums(y, columns) for y in outputs], axis=1)

        return Shift(np.zeros(self.responses(range(1)).shape[1:]), products)

    def _responses(self, drawn: Array) -> Array:
        return drawn

    def _is_valid(self, page: Array) -> bool:
        shaped = page.ndim == 3 or (page.ndim == 2 and page.dtype.kind in "iu")
        return shaped and page.shape[1] == self.units.n_rows and bool(np.isfinite(page).all())


@dataclass(frozen=True, eq=False)
class NoiseDraws(ResponseDraws):
    """Pages hold noise to add to `fitted`, of shape ``(size, n_rows, n_outputs)``.

    The other parameters are those of :class:`Draws`.

    Parameters
    ----------
    fitted : ndarray of shape (n_rows, n_outputs)
    """

    fitted: Array

    def shift(self, columns: Array) -> Shift:
        """Prepare products of the noise with `columns`."""

        def products(batch: range) -> Array:
            # Small pages are used while they are in the cache; those of long data are too thin.
            short = self.units.n_rows < 12_000
            pages = self.pages(batch) if short else [stack(self.pages, batch)]
            sums = [[weighted_sums(e, columns) for e in page.transpose(2, 0, 1)] for page in pages]
            return np.hstack(sums).swapaxes(0, 1)

        return Shift(self.fitted, products)

    @property
    def n_bytes(self) -> int:
        """The memory that a replicate takes."""
        return self.fitted.nbytes

    def _responses(self, drawn: Array) -> Array:
        return self.fitted + drawn

    def _is_valid(self, page: Array) -> bool:
        return page.shape[1:] == self.fitted.shape and bool(np.isfinite(page).all())


@dataclass(frozen=True, eq=False)
class MultiplierDraws(ResponseDraws):
    """Pages hold a multiplier of each unit's residuals, of shape ``(size, units.count)``.

    They should have mean 0 and variance 1. The other parameters are those of :class:`Draws`.

    Parameters
    ----------
    fitted, residuals : ndarray of shape (n_rows, n_outputs)
    form : {"raw", "hc2", "hc3"}
        The form in which the pilot gave the residuals.
    """

    fitted: Array
    residuals: Array
    form: str
    _: KW_ONLY
    exhaustive: bool = False
    #: Whether the multipliers are signs, which take a byte each.
    signs: bool = False

    pools_noise = False

    def shift(self, columns: Array) -> Shift:
        """Prepare products of the noise with `columns`. They need only sums by unit."""
        scores = [self.units.sum(columns * e) for e in self.residuals.T[..., None]]

        def products(batch: range) -> Array:
            multipliers = stack(self.pages, batch)
            return np.stack([weighted_sums(multipliers, part) for part in scores], axis=1)

        return Shift(self.fitted, products)

    @property
    def wild(self) -> WildSettings:
        """The settings that the wild bootstrap's own t test needs."""
        return WildSettings(self.form, self.exhaustive, self.fitted, self.residuals)

    @property
    def bytes_a_unit(self) -> int:
        """The memory that a replicate takes for each unit."""
        return 1 if self.signs else 8

    def _responses(self, drawn: Array) -> Array:
        return self.fitted + self.units.spread(drawn)[:, None] * self.residuals

    def _is_valid(self, page: Array) -> bool:
        return Draws._is_valid(self, page)
