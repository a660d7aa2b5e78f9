"""What a bootstrap run leaves for inference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import stdtrit

from skboot._inference.calibration import Calibration, Source
from skboot._inference.restricted import NullImposed
from skboot._inference.traits import Traits
from skboot._inference.two_way import TwoWays
from skboot._inference.values import Values, centre, count_by_column, spread
from skboot._storage.state import stored_as
from skboot._support.text import listing
from skboot._support.types import Array, Positions

#: Share of infinite replicates from which a 95% interval, and the standard error, are infinite.
TAIL = 0.025
_MOST_FOR_COVARIANCE = 10_000


@stored_as("evidence")
@dataclass(frozen=True, eq=False)
class Evidence:
    """All that an interval method may use. Each array has one column a component."""

    #: The statistic on the data, as one row, and on each resample.
    observed: Values
    resampled: Values
    #: The statistic after each deletion, and the stratum of what was deleted.
    jackknife: Values | None = None
    jackknife_strata: Array | None = None
    #: For studentizing: one formula's standard error on the data, and on each resample.
    estimate_se: Array | None = None
    replicate_se: Array | None = None
    null_imposed: NullImposed | None = None
    #: Degrees of freedom of the standard error.
    df: Array | float = np.inf
    traits: Traits = field(default_factory=Traits)
    #: What calibrates linear combinations of the components, if anything does.
    source: Source | None = None
    #: For components that are not linear, the linear ones whose calibration they take.
    linearisation: "Linearisation | None" = None
    #: Under two-way clustering, what the replicates of any function of the components come from.
    two_ways: TwoWays | None = None

    @property
    def count(self) -> int:
        """The number of replicates."""
        return len(self.resampled.raw)

    @property
    def estimate(self) -> Array:
        """The value on the full data."""
        return self.observed.known()[0]

    @property
    def replicates(self) -> Array:
        """The values on the resamples. This may be the stored array."""
        known = self.resampled.known()
        unknown = np.isnan(self.estimate)
        return np.where(unknown, np.nan, known) if unknown.any() else known

    def take(self, columns: Positions) -> "Evidence":
        """Select components."""
        if isinstance(columns, np.ndarray) and len(columns) and (np.diff(columns) == 1).all():
            if len(columns) == len(self.observed.raw[0]):
                return self  # a pickle would hold each view as a copy
            columns = slice(columns[0], columns[-1] + 1)  # a view, not a copy
        return replace(
            self,
            observed=self.observed.take(columns),
            resampled=self.resampled.take(columns),
            jackknife=self.jackknife and self.jackknife.take(columns),
            estimate_se=None if self.estimate_se is None else self.estimate_se[columns],
            replicate_se=None if self.replicate_se is None else self.replicate_se[:, columns],
            null_imposed=self.null_imposed and self.null_imposed.take(columns),
            df=self.df[columns] if isinstance(self.df, np.ndarray) else self.df,
            traits=self.traits.take(columns),
            source=self.source and self.source.take(columns),
            linearisation=self.linearisation and self.linearisation.take(columns),
            two_ways=self.two_ways and self.two_ways.converted(lambda own: own.take(columns)),
        )

    def in_two_ways(self, two_ways: TwoWays | None) -> "Evidence":
        """Take the replicates from `two_ways`, if there are any."""
        if two_ways is None:
            return self
        shrunk = two_ways.shrunk(self.observed.raw[0])
        return replace(self, resampled=replace(self.resampled, raw=shrunk), two_ways=two_ways)

    @np.errstate(invalid="ignore", divide="ignore")
    def on_log_scale(self) -> "Evidence":
        """Return the evidence for the logarithms, with standard errors by the delta method."""
        traits = Traits(self.traits.rule)
        logs = self.converted(lambda values: Values(np.log(values.known())), self.df, traits)
        if self.estimate_se is None or self.replicate_se is None:
            return logs
        return replace(
            logs,
            estimate_se=self.estimate_se / self.estimate,
            replicate_se=self.replicate_se / self.replicates,
        )

    def calibrated(self, calibration: Calibration) -> "Evidence":
        """Return the same replicates with what `calibration` knows of them."""
        return replace(
            self,
            df=self.df if calibration.df is None else calibration.df,
            estimate_se=calibration.estimate_se,
            replicate_se=calibration.replicate_se,
            null_imposed=calibration.null_imposed,
            traits=replace(self.traits, allowances=list(calibration.allowances)),
        )

    def influence(self) -> Array | None:
        """Return how each deletion of the jackknife changes the estimate."""
        with np.errstate(invalid="ignore"):
            return None if self.jackknife is None else self.jackknife.known() - self.estimate

    def moments(self) -> tuple[Array, Array]:
        """Return the bias and the standard error, from the replicates that have a value."""
        replicates = self.replicates
        mean, centred, count = centre(replicates - self.estimate)
        se = spread(centred, count)
        diverged = count_by_column(np.isinf(replicates)) >= TAIL * len(replicates)
        return np.where(diverged, np.nan, mean), np.where(diverged, np.inf, se)

    def biased(self) -> Array:
        """Find the components whose bias passes a standard error, and what chance would give."""
        bias, se = self.moments()
        by_chance = -stdtrit(self.count - 1, 1e-4) / np.sqrt(self.count)
        with np.errstate(invalid="ignore"):
            return np.abs(bias) > se * max(by_chance, 1)

    def covariance(self) -> Array:
        """Return the covariance, each pair from the replicates that have both values."""
        if (size := len(self.estimate)) > _MOST_FOR_COVARIANCE:
            raise ValueError(
                f"The covariance of {size} components would take {size**2 / 2**27:.1f} GiB; the "
                f"limit is {_MOST_FOR_COVARIANCE} components. Take those that you need with select."
            )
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

    def missing(self) -> tuple[Array, Array]:
        """Count the replicates that weigh against each lower limit, and against each upper one."""
        replicates = self.replicates
        return count_by_column(~(replicates > -np.inf)), count_by_column(~(replicates < np.inf))

    def _unshrunk(self) -> Values:
        """Return the replicates as they were drawn, with the marks that they have got since."""
        if self.two_ways is None:
            return self.resampled
        raw = self.resampled.raw
        return replace(self.resampled, raw=np.where(np.isfinite(raw), self.two_ways.drawn.raw, raw))

    def converted(
        self, convert: Callable[[Values], Values], df: Array | float, traits: Traits
    ) -> "Evidence":
        """Return the evidence for a function of the components, with no calibration but `df`."""
        resampled = convert(self._unshrunk())
        two_ways = self.two_ways and replace(
            self.two_ways, drawn=resampled, of_cells=convert(self.two_ways.of_cells)
        )
        return Evidence(
            convert(self.observed),
            resampled,
            self.jackknife and convert(self.jackknife),
            self.jackknife_strata,
            df=df,
            traits=traits,
        ).in_two_ways(two_ways)


@stored_as("linearisation")
@dataclass(frozen=True, eq=False)
class Linearisation:
    """The first-order expansion of some components about their estimate.

    Its intervals can be calibrated, and a `Curve` carries them over to the components themselves.
    """

    evidence: Evidence
    #: The components that have an expansion. For the others, `evidence` holds their own values.
    smooth: Array
    #: Beyond the replicates, points of the expansion and the component's value at each, of shape
    #: (n_components, 2 sides, n_points), going outward from the last replicate.
    ray: Array | None = None
    ray_values: Array | None = None

    def take(self, columns: Positions) -> "Linearisation":
        """Select components."""
        rays = (None if each is None else each[columns] for each in (self.ray, self.ray_values))
        return Linearisation(self.evidence.take(columns), self.smooth[columns], *rays)


@stored_as("centring")
@dataclass(frozen=True)
class Centring:
    """How raw replicates become a picture of the estimate's error."""

    #: The factor for deviations, as for subsamples.
    rescale: float = 1.0
    #: Whether deviations are taken from the replicates' mean, not from the estimate.
    recentre: bool = False

    def __call__(self, estimate: Array, replicates: Array) -> Array:
        """Return the adjusted replicates."""
        if self.rescale == 1 and not self.recentre:
            return replicates
        origin = centre(replicates)[0] if self.recentre else estimate
        return estimate + self.rescale * (replicates - origin)


@stored_as("remark")
@dataclass(frozen=True, eq=False)
class Remark:
    """A sentence about some components, which lack a value in some of `count` replicates."""

    #: ``{}`` stands for their names, and ``{n}`` for the number of those replicates.
    text: str
    names: list[str]
    #: That number for each of them, and for any.
    each: list[int]
    n: int
    count: int

    def __str__(self) -> str:
        return self.text.format(listing(self.names), n=self.n, count=self.count)

    def about(self, shown: set[str]) -> "Remark | None":
        """Return the remark on those of its components that are `shown`."""
        kept = {name: n for name, n in zip(self.names, self.each, strict=True) if name in shown}
        if len(kept) == len(set(self.names)):
            return self
        return (
            Remark(self.text, list(kept), list(kept.values()), max(kept.values()), self.count)
            if kept
            else None
        )


@stored_as("provenance")
@dataclass(frozen=True, eq=False)
class Provenance:
    """How the replicates came about. What has a default is unknown in format 1."""

    scheme: str
    #: Anything doubtful, one sentence each.
    notes: Sequence[str | Remark] = ()
    n_rows: int | None = None
    n_groups: int | None = None
    #: The seed from which every draw can be made again.
    entropy: int | None = None
    #: How the input was read, where there was a choice.
    remarks: Sequence[str] = ()

    def about(self, names: Sequence[str]) -> "Provenance":
        """Drop what the notes say of other components than these."""
        notes = (note if isinstance(note, str) else note.about(set(names)) for note in self.notes)
        return replace(self, notes=[note for note in notes if note])
