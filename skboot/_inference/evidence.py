"""What a bootstrap run leaves for inference."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skboot._inference.allowances import Unseen
from skboot._inference.restricted import NullImposed
from skboot._inference.values import Values, centre, count_by_column, spread
from skboot._support.types import Array

#: Share of infinite replicates from which a 95% interval, and the standard error, are infinite.
TAIL = 0.025


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays with one column a component. This is pickled: give any new field a default."""

    #: One row.
    point: Values
    #: One row a replicate.
    draws: Values
    #: One row a deletion.
    jackknife: Values | None = None
    jackknife_strata: Array | None = None
    #: The estimate's own standard error, and each replicate's.
    error: Array | None = None
    errors: Array | None = None
    null_imposed: NullImposed | None = None
    #: Degrees of freedom of the standard error.
    df: Array | float = np.inf
    #: The range in which the components are known to lie.
    bounds: tuple[float, float] = (-np.inf, np.inf)
    unseen: Unseen | None = None

    @property
    def estimate(self) -> Array:
        """The value on the full data."""
        return self.point.known()[0]

    @property
    def replicates(self) -> Array:
        """The values on the resamples. This may be the stored array."""
        known = self.draws.known()
        unknown = np.isnan(self.estimate)
        return np.where(unknown, np.nan, known) if unknown.any() else known

    def take(self, columns: slice | Array) -> "Evidence":
        """Select components."""
        if isinstance(columns, np.ndarray) and len(columns) and (np.diff(columns) == 1).all():
            columns = slice(columns[0], columns[-1] + 1)  # a view, not a copy
        return replace(
            self,
            point=self.point.take(columns),
            draws=self.draws.take(columns),
            jackknife=self.jackknife and self.jackknife.take(columns),
            error=None if self.error is None else self.error[columns],
            errors=None if self.errors is None else self.errors[:, columns],
            null_imposed=self.null_imposed and self.null_imposed.take(columns),
            df=self.df[columns] if isinstance(self.df, np.ndarray) else self.df,
            unseen=self.unseen and self.unseen.take(columns),
        )

    def derive(self, convert: Callable[[Values], Values], weights: Array | None) -> "Evidence":
        """Return the evidence for a function of the components; linear, if it has `weights`."""
        df = np.broadcast_to(self.df, len(self.estimate))
        # A combination is known no better than the least known of its terms.
        df = np.median(df) if weights is None else np.where(weights, df, df.max()).min(axis=1)
        jackknife = self.jackknife and convert(self.jackknife)
        return Evidence(
            convert(self.point), convert(self.draws), jackknife, self.jackknife_strata, df=df
        )

    def moments(self) -> tuple[Array, Array]:
        """Return the bias and the standard error, from the replicates that have a value."""
        replicates = self.replicates
        mean, centred, count = centre(replicates - self.estimate)
        se = spread(centred, count)
        diverged = count_by_column(np.isinf(replicates)) >= TAIL * len(replicates)
        return np.where(diverged, np.nan, mean), np.where(diverged, np.inf, se)

    def covariance(self) -> Array:
        """Return the covariance, each pair from the replicates that have both values."""
        replicates = self.replicates
        se = self.moments()[1]
        finite = np.isfinite(replicates).astype(float)
        centred = centre(replicates)[1]
        with np.errstate(invalid="ignore", divide="ignore"):
            covariance = centred.T @ centred / (finite.T @ finite - 1)
        covariance[~np.isfinite(se)] = covariance[:, ~np.isfinite(se)] = np.nan
        np.fill_diagonal(covariance, se**2)
        return covariance

    def ties(self) -> Array:
        """Return how near the estimate a replicate has to be to count as equal to it."""
        typical = np.abs(centre(self.replicates)[1]).mean(axis=0)
        return 1e-14 * np.abs(self.estimate) + 1e-10 * typical


@dataclass(frozen=True)
class Centring:
    """How replicates become a picture of the estimate's error. This is pickled."""

    #: The factor for deviations, for subsamples and small strata.
    rescale: float = 1.0
    #: Whether deviations are taken from the replicates' mean, not from the estimate.
    recentre: bool = False

    def __call__(self, estimate: Array, replicates: Array) -> Array:
        """Return the adjusted replicates."""
        if self.rescale == 1 and not self.recentre:
            return replicates
        origin = centre(replicates)[0] if self.recentre else estimate
        return estimate + self.rescale * (replicates - origin)


@dataclass(frozen=True, eq=False)
class Context:
    """How the replicates came about. This is pickled: give any new field a default."""

    scheme: str
    #: Which row of ``auto.PREFERENCES`` applies.
    kind: str
    notes: tuple[str, ...] = ()
    #: Whether the statistic is a user's, and so may be one that the bootstrap fails for.
    arbitrary: bool = False
    #: For a model that selects features, each component's selection frequency.
    selected: Array | None = None
