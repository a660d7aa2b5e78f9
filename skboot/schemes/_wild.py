"""The wild bootstrap, of rows and of groups."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from skboot._support.checks import check_option
from skboot._support.public import public
from skboot._support.types import Array
from skboot.schemes._base import Scheme, SchemeInput
from skboot.schemes._draws import Crossing
from skboot.schemes._response_draws import (
    RESIDUAL_FORMS,
    MultiplierDraws,
)
from skboot.schemes._streams import Pages, Purpose, Streams, integers, random_words
from skboot.schemes._two_way import TwoWayMultipliers
from skboot.schemes._units import Units

_FEW_GROUPS = 12
_GOLDEN = (1 + np.sqrt(5)) / 2
_WEBB = np.outer([-1, 1], np.sqrt([0.5, 1, 1.5])).ravel()
#: The values of each kind of multiplier, and their probabilities.
_LAWS = {
    "rademacher": (np.array([-1.0, 1.0]), np.full(2, 1 / 2)),
    "mammen": (np.array([1 - _GOLDEN, _GOLDEN]), np.array([_GOLDEN, _GOLDEN - 1]) / np.sqrt(5)),
    "webb": (_WEBB, np.full(6, 1 / 6)),
}
#: The bits of each byte as signs, packed in one word.
_EIGHT_SIGNS = (2 * np.unpackbits(np.arange(256, dtype=np.uint8)) - 1).view(np.uint64)


@public("skboot.schemes")
class Wild(Scheme):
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
    _for_groups = "wild-cluster"
    _draws_counts = True
    _draws_two_ways = True

    def __init__(self, weights: str = "auto", residuals: str = "hc3"):
        self.weights = weights
        self.residuals = residuals

    @property
    def form(self) -> str:
        """The residual form in use."""
        return "hc3" if self.residuals == "auto" else self.residuals

    def draw(self, data: SchemeInput, count: int, streams: Streams) -> MultiplierDraws:
        """Return the draws of `count` replicates."""
        check_option("weights", self.weights, ["auto", *_MULTIPLIERS])
        check_option("residuals", self.residuals, ["auto", *RESIDUAL_FORMS])
        units = data.units
        pilot = data.pilot()
        width = units.count
        kind = self.weights
        if kind == "auto":
            kind = "webb" if units.size <= _FEW_GROUPS else "rademacher"
        pages = _multipliers(kind, units, streams)
        exhaustive = self.grouped and kind == "rademacher" and width < int(count).bit_length()
        if exhaustive:
            kind = "all rademacher"
            count = 2**width
            pages = _all_signs(width)
        settings = f"{kind} weights, {self.form} residuals"
        signs = kind == "rademacher" and units.frequencies is None
        draws = MultiplierDraws(
            units,
            count,
            pages,
            f"{self.name} ({settings})",
            pilot.fitted,
            pilot.residuals(self.form),
            self.form,
            exhaustive=exhaustive,
            signs=signs,
        )
        if (other := units.other_way) is None:
            return draws

        def beside(way: Units, purpose: Purpose) -> MultiplierDraws:
            pages = _multipliers("rademacher", way, streams.another(purpose))
            residuals = pilot.residuals_of(way, self.form)
            return replace(draws, units=way, pages=pages, residuals=residuals, signs=True)

        label = f"{self.name} (two ways, {width} x {other.count} groups, {settings})"
        crossing = Crossing(beside(units.cells, Purpose.CELLS), factor=1, surplus=1)
        first = replace(draws, label=label, crossing=crossing)
        return TwoWayMultipliers(**vars(first), other=beside(other, Purpose.OTHER_WAY))


@public("skboot.schemes")
class WildCluster(Wild):
    """Multiply all residuals of a group by one random number. Needs ``groups``.

    Least squares may have two columns of them.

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


def _multipliers(kind: str, units: Units, streams: Streams) -> Pages:
    """Return each unit's multiplier or, for a counted row, the mean of its observations'."""
    frequencies = units.frequencies
    width = units.count
    if frequencies is None:
        return streams.pages(partial(_MULTIPLIERS[kind], width=width), width)

    def means(rng: np.random.Generator, size: int) -> Array:
        if kind == "normal":
            return _normal(rng, size, width) / np.sqrt(frequencies)
        points, chances = _LAWS[kind]
        return rng.multinomial(frequencies, chances, (size, width)) @ points / frequencies

    return streams.pages(means, width)


def _rademacher(rng: np.random.Generator, size: int, width: int) -> Array:
    signs = _EIGHT_SIGNS.take(random_words(rng, size * width).view(np.uint8)).view(np.int8)
    return signs[: size * width].reshape(size, width)


def _mammen(rng: np.random.Generator, size: int, width: int) -> Array:
    return (rng.random((size, width)) >= _GOLDEN / np.sqrt(5)) * np.sqrt(5) + (1 - _GOLDEN)


def _webb(rng: np.random.Generator, size: int, width: int) -> Array:
    return _WEBB[integers(rng, 6, (size, width))]


def _normal(rng: np.random.Generator, size: int, width: int) -> Array:
    return rng.standard_normal((size, width))


def _all_signs(width: int) -> Pages:
    def pages(batch: range) -> Iterator[Array]:
        bits = np.arange(batch.start, batch.stop)[:, None] >> np.arange(width) & 1
        yield 1 - 2 * bits

    return pages


_MULTIPLIERS = {"rademacher": _rademacher, "mammen": _mammen, "webb": _webb, "normal": _normal}
