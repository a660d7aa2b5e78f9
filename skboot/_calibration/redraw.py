"""Making a run's draws again, from what a fitted model can store."""

from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np
from sklearn.base import clone

from skboot._storage.state import stored_as
from skboot._support.types import Array
from skboot.schemes._base import Scheme, SchemeInput, draw
from skboot.schemes._draws import Draws
from skboot.schemes._streams import Streams
from skboot.schemes._units import Units


@stored_as("redraw")
@dataclass(frozen=True, eq=False)
class Redraw:
    """A scheme, with all that its random numbers depend on. Groups are drawn as single rows."""

    scheme: Scheme
    entropy: int
    n_resamples: int
    n_units: int
    grouped: bool
    strata: Array | None
    stratified: bool
    #: Of the last replicate's numbers. They could differ under another release of NumPy.
    checksum: int
    frequencies: Array | None = None

    @classmethod
    def of(cls, draws: Draws, scheme: Scheme, streams: Streams, n_resamples: int) -> "Redraw":
        """Describe `draws`."""
        units = draws.units
        return cls(
            clone(scheme.settled(draws)),
            streams.entropy,
            n_resamples,
            units.count,
            units.codes is not None,
            units.strata,
            units.stratified,
            _checksum(draws),
            units.frequencies,
        )

    @cached_property
    def draws(self) -> Draws | None:
        """The draws, of which only the pages and what follows from them are of use."""
        n = self.n_units
        codes = np.arange(n) if self.grouped else None
        units = Units(n, codes, self.strata, self.stratified, self.frequencies)
        data = SchemeInput(units, lambda: np.zeros((n, 1)), lambda additive=True: _NoPilot(n))
        draws = draw(self.scheme, data, self.n_resamples, Streams(self.entropy))
        return draws if _checksum(draws) == self.checksum else None


class _NoPilot:
    """Stands in for a pilot, on which the wild bootstrap's multipliers do not depend."""

    family = "gaussian"

    def __init__(self, n_rows: int):
        self.fitted = self.weights = np.ones((n_rows, 1))
        self.saturated = np.zeros(n_rows, dtype=bool)

    def residuals(self, form: str) -> Array:
        return self.fitted

    def dispersion(self) -> Array:
        return np.eye(1)

    def absorbed(self, rows: Array) -> float:
        return 0.0

    def residuals_of(self, units: Units, form: str) -> Array:
        return self.fitted


def _checksum(draws: Draws) -> int:
    last = next(draws.pages(range(draws.count - 1, draws.count)))
    return crc32(np.ascontiguousarray(last, "<f4").tobytes())
