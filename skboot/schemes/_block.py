"""Block schemes for serially dependent rows."""

from numbers import Integral

import numpy as np
from scipy import fft
from sklearn.base import clone

from skboot._support.checks import check_option
from skboot._support.public import public
from skboot._support.types import Array
from skboot.schemes._base import Scheme, SchemeInput
from skboot.schemes._draws import Draws, RowDraws
from skboot.schemes._runs import fixed_runs, geometric_runs
from skboot.schemes._streams import Streams


@public("skboot.schemes")
class Block(Scheme):
    """Draw runs of consecutive rows. The rows have to be in time order.

    With ``strata``, each stratum is a series of its own.

    Parameters
    ----------
    length : int or "auto", default="auto"
        Rows in a block (their mean, for "stationary"). "auto" is long enough for an interval to
        cover, judging by the most persistent of the data's columns or a linear model's scores.
    kind : {"circular", "moving", "stationary"}, default="circular"
        "circular" wraps from the last row to the first, "moving" does not, and "stationary"
        wraps and has geometric lengths.
    """

    name = "block"
    stratifiable = True

    def __init__(self, length: int | str = "auto", kind: str = "circular"):
        self.length = length
        self.kind = kind

    def draw(self, data: SchemeInput, count: int, streams: Streams) -> RowDraws:
        """Return the draws of `count` replicates."""
        check_option("kind", self.kind, ["circular", "moving", "stationary"])
        units = data.units
        length = self._length(data)
        blocks = units.cut(length)
        label = f"block ({self.kind}, length {length})"
        if self.kind == "stationary":
            return geometric_runs(units, blocks, length, count, streams, label)
        return fixed_runs(units, blocks, self.kind == "circular", count, streams, label)

    def settled(self, draws: Draws) -> "Block":
        """Return the scheme with the length that `draws` have."""
        return clone(self).set_params(length=int(draws.independent_units.sizes.max()))

    def _length(self, data: SchemeInput) -> int:
        strata = data.units.by_stratum
        n = min(map(len, strata))
        if self.length == "auto":
            series = data.series()
            if np.isnan(series).all():
                raise ValueError("The data have no numeric column to choose a length from. Set it.")
            parts = [x[rows] for x in series.T for rows in strata]
            for_variance = max(optimal_length(x, self.kind) for x in parts)
            return _length_for_interval(n, len(strata), for_variance, max(map(_memory, parts)))
        if not isinstance(self.length, Integral) or not 1 <= self.length < n:
            raise ValueError(
                f"The block length must be 'auto' or a whole number below the {n} rows of the "
                f"series, which a longer block would only repeat; got {self.length!r}."
            )
        return int(self.length)


def _length_for_interval(n: int, n_series: int, for_variance: float, memory: float) -> int:
    """Choose the length for series of `n` rows or more.

    Blocks of length l miss about ``memory / l`` of the variance. The length that best estimates a
    variance accepts much of that bias to lower its noise. An interval allows for noise, and not for
    bias, so it needs longer blocks. But it grows fast in width with fewer than six of them, which
    only a series that is a few memories long is worth.
    """
    fewest = np.clip(2 + n / (5.5 * max(memory, 1e-9)), 3, 6)
    wanted = max(for_variance, 12 * memory, np.sqrt(n) / 2)
    n_blocks = int(max(n / wanted, fewest / n_series, 3))
    return -(-n // n_blocks) if n > 3 else 1


def _memory(x: Array) -> float:
    """Return the mean of |lag|, weighted by the autocorrelations of an AR(1)."""
    x = x[~np.isnan(x)]
    if len(x) < 8 or np.ptp(x) == 0:
        return 0.0
    x = x - x.mean()
    rho = x[1:] @ x[:-1] / (x @ x)
    rho = np.clip(rho + (1 + 4 * rho) / len(x), 0, 0.999)  # a sample's is biased toward zero
    return float(2 * rho / (1 - rho**2))


def optimal_length(x: Array, kind: str) -> float:
    """Estimate the block length that is best for the variance of a mean.

    This is the rule of Politis and White (2004), as corrected by Patton, Politis and White (2009).
    """
    x = x[~np.isnan(x)]
    n = len(x)
    if n < 8 or np.ptp(x) == 0:
        return 1.0
    run = max(5, int(np.log10(n)))
    max_lag = min(int(np.ceil(np.sqrt(n))) + run, n - 1)
    size = fft.next_fast_len(n + max_lag)
    covariance = fft.irfft(np.abs(fft.rfft(x - x.mean(), size)) ** 2, size)[: max_lag + 1] / n

    # The window reaches twice as far as the first lag that starts a run of small correlations.
    small = np.abs(covariance) < 2 * np.sqrt(np.log10(n) / n) * covariance[0]
    quiet = np.flatnonzero(np.convolve(small, np.ones(run), "valid") == run)
    width = min(2 * quiet[0], max_lag) if len(quiet) else max_lag

    lags = np.arange(1, width + 1)
    tapered = np.minimum(1, 2 * (1 - lags / width)) * covariance[lags]
    bias = 2 * lags @ tapered
    variance = covariance[0] + 2 * tapered.sum()
    constant = 2 if kind == "stationary" else 4 / 3
    length = (2 * n * (bias / variance) ** 2 / constant) ** (1 / 3)
    return float(min(length, np.ceil(min(3 * np.sqrt(n), n / 3))))
