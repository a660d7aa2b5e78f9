"""Schemes that keep the rows and draw new responses from a fitted model."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from skboot._support.checks import check_option
from skboot._support.types import Array
from skboot.schemes._base import Pilot, Scheme, SchemeInput
from skboot.schemes._draws import MultiplierDraws, NoiseDraws, ResponseDraws
from skboot.schemes._streams import Pages, Streams, integers, random_words

RESIDUAL_FORMS = ("raw", "hc2", "hc3")
_FEW_GROUPS = 12
#: The bits of each byte as signs, packed in one word.
_EIGHT_SIGNS = (2 * np.unpackbits(np.arange(256, dtype=np.uint8)) - 1).view(np.uint64)


class _ModelBased(Scheme):
    model_based = True
    stratifiable = False

    def _pilot(self, sample: SchemeInput) -> Pilot:
        if sample.pilot is None:
            raise ValueError(
                f"scheme={self.name!r} draws new responses from a fitted model, and a plain "
                "statistic has none. Use BootstrapRegressor, or "
                f"scheme={'cluster' if self.grouped else 'pairs'!r}."
            )
        return sample.pilot


class Residual(_ModelBased):
    """Add centred residuals, drawn with replacement, to the fitted values.

    This assumes a correct model whose errors share one distribution (one a stratum, if ``strata``
    are given). Sample weights count as precisions.

    Parameters
    ----------
    residuals : {"raw", "hc2", "hc3"}, default="hc2"
        e, e / sqrt(1 - h) or e / (1 - h), for leverage h. A model without leverages uses
        cross-fitted residuals for the last two.
    """

    name = "residual"
    stratifiable = True

    def __init__(self, residuals: str = "hc2"):
        self.residuals = residuals

    def draw(self, sample: SchemeInput, count: int, streams: Streams) -> NoiseDraws:
        """Return the draws of `count` replicates."""
        check_option("residuals", self.residuals, RESIDUAL_FORMS)
        units = sample.units
        pilot = self._pilot(sample)
        root = np.sqrt(pilot.weights)
        scaled = pilot.residuals(self.residuals) * root
        # A saturated row's residual is zero by construction, and says nothing of the noise.
        donors = [rows[~pilot.saturated[rows]] for rows in units.by_stratum]
        if min(map(len, donors)) < 2:
            raise ValueError("Fewer than 2 rows have a residual to draw. Use scheme='pairs'.")
        pools = [scaled[rows] - scaled[rows].mean(axis=0) for rows in donors]
        weighted = bool((root != 1).any())

        def from_pool(rng: np.random.Generator, pool: Array, shape: tuple[int, int]) -> Array:
            return pool.take(integers(rng, len(pool), shape), axis=0, mode="clip")

        def noise(rng: np.random.Generator, size: int) -> Array:
            if units.strata is None:
                drawn = from_pool(rng, pools[0], (size, units.count))
            else:
                drawn = np.empty((size, *scaled.shape))
                for rows, pool in zip(units.by_stratum, pools, strict=True):
                    drawn[:, rows] = from_pool(rng, pool, (size, len(rows)))
            return drawn / root if weighted else drawn

        pages = streams.pages(noise, units.count)
        label = f"residual ({self.residuals} residuals)"
        return NoiseDraws(
            units,
            count,
            pages,
            label,
            pilot.fitted,
            rescale=units.shortfall,
            unit_bytes=scaled[0].nbytes,
        )


class Wild(_ModelBased):
    """Multiply each row's own residual by a random number of mean 0 and variance 1.

    This allows any pattern of unequal variances. For least squares the covariance tends to the
    HC0, HC2 or HC3 sandwich.

    Parameters
    ----------
    weights : {"auto", "rademacher", "mammen", "webb", "normal"}, default="auto"
        The multipliers: signs, Mammen's skewed two points, Webb's six points, or Gaussian.
        "auto" is Webb's for up to 12 rows and signs for more.
    residuals : {"raw", "hc2", "hc3"}, default="hc3"
        e, e / sqrt(1 - h) or e / (1 - h), for leverage h. A model without leverages uses
        cross-fitted residuals for the last two.
    """

    name = "wild"

    def __init__(self, weights: str = "auto", residuals: str = "hc3"):
        self.weights = weights
        self.residuals = residuals

    @property
    def form(self) -> str:
        """The residual form in use."""
        return "hc3" if self.residuals == "auto" else self.residuals

    def draw(self, sample: SchemeInput, count: int, streams: Streams) -> MultiplierDraws:
        """Return the draws of `count` replicates."""
        check_option("weights", self.weights, ["auto", *_MULTIPLIERS])
        check_option("residuals", self.residuals, ["auto", *RESIDUAL_FORMS])
        units = sample.units
        pilot = self._pilot(sample)
        width = units.count
        kind = self.weights
        if kind == "auto":
            kind = "webb" if width <= _FEW_GROUPS else "rademacher"
        pages = streams.pages(partial(_MULTIPLIERS[kind], width=width), width)
        exhaustive = self.grouped and kind == "rademacher" and width < int(count).bit_length()
        if exhaustive:
            kind = "all rademacher"
            count = 2**width
            pages = _all_signs(width)
        groups = f"{width} groups, " if self.grouped else ""
        label = f"{self.name} ({groups}{kind} weights, {self.form} residuals)"
        residuals = pilot.residuals(self.form)
        return MultiplierDraws(
            units,
            count,
            pages,
            label,
            pilot.fitted,
            residuals,
            self.form,
            exhaustive,
            unit_bytes=1 if kind == "rademacher" else 8,
        )


class WildCluster(Wild):
    """Multiply all residuals of a group by one random number. Needs ``groups``.

    Parameters
    ----------
    weights : {"auto", "rademacher", "mammen", "webb", "normal"}, default="auto"
        "auto" is Webb's six points for up to 12 groups and signs for more. With "rademacher" and
        2 ** G <= ``n_resamples``, the replicates are the 2 ** G sign vectors, each once.
    residuals : {"auto", "raw", "hc2", "hc3"}, default="auto"
        "raw" is the textbook form. "hc3", which "auto" means, is each group's residual from the
        fit without it; "hc2" is the Bell-McCaffrey form between the two.
    """

    name = "wild-cluster"
    grouped = True

    def __init__(self, weights: str = "auto", residuals: str = "auto"):
        super().__init__(weights, residuals)


class Parametric(_ModelBased):
    """Draw new responses from the fitted distribution.

    That is Bernoulli or multinomial for a classifier, Poisson or Gamma for those regressors, and
    Gaussian for squared error. The result is only as right as that distribution.
    """

    name = "parametric"

    def draw(self, sample: SchemeInput, count: int, streams: Streams) -> ResponseDraws:
        """Return the draws of `count` replicates."""
        units = sample.units
        pilot = self._pilot(sample)
        mean = pilot.fitted
        weights = pilot.weights
        dispersion = pilot.dispersion() if pilot.family in ("gaussian", "gamma") else np.eye(1)

        def simulate(rng: np.random.Generator, size: int) -> Array:
            shape = (size, *mean.shape)
            if pilot.family == "gaussian":
                noise = rng.multivariate_normal(np.zeros(shape[2]), dispersion, shape[:2])
                return noise / np.sqrt(weights)
            if pilot.family == "poisson":
                return rng.poisson(mean * weights, shape) / weights
            if pilot.family == "gamma":
                concentration = weights / dispersion
                drawn = rng.gamma(concentration, mean / concentration, shape)
                return np.maximum(drawn, np.finfo(float).tiny)
            return (rng.random((*shape[:2], 1)) > mean.cumsum(axis=1)[:, :-1]).sum(axis=2)

        pages = streams.pages(simulate, mean.size)
        label = f"parametric ({pilot.family})"
        if pilot.family == "gaussian":
            return NoiseDraws(units, count, pages, label, mean, unit_bytes=mean[0].nbytes)
        return ResponseDraws(units, count, pages, label)


def _rademacher(rng: np.random.Generator, size: int, width: int) -> Array:
    signs = _EIGHT_SIGNS.take(random_words(rng, size * width).view(np.uint8)).view(np.int8)
    return signs[: size * width].reshape(size, width)


def _mammen(rng: np.random.Generator, size: int, width: int) -> Array:
    golden = (1 + np.sqrt(5)) / 2
    return (rng.random((size, width)) >= golden / np.sqrt(5)) * np.sqrt(5) + (1 - golden)


def _webb(rng: np.random.Generator, size: int, width: int) -> Array:
    points = np.sqrt([0.5, 1, 1.5])
    return np.concatenate([-points, points])[integers(rng, 6, (size, width))]


def _normal(rng: np.random.Generator, size: int, width: int) -> Array:
    return rng.standard_normal((size, width))


def _all_signs(width: int) -> Pages:
    def pages(batch: range) -> Iterator[Array]:
        bits = np.arange(batch.start, batch.stop)[:, None] >> np.arange(width) & 1
        yield 1 - 2 * bits

    return pages


_MULTIPLIERS = {"rademacher": _rademacher, "mammen": _mammen, "webb": _webb, "normal": _normal}
