"""What a scheme is, and what it may know of the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

from sklearn.base import BaseEstimator

from skboot._data.sampling import Sampling
from skboot._storage.state import Stored
from skboot._support.types import Array
from skboot.schemes._draws import Draws
from skboot.schemes._streams import Streams
from skboot.schemes._units import Units


class Pilot(Protocol):
    """A fit to the full data, from which a scheme builds new responses.

    Attributes
    ----------
    family : {"gaussian", "poisson", "gamma", "categorical"}
    fitted : ndarray of shape (n_rows, n_outputs)
        Means, or class probabilities.
    weights : ndarray of shape (n_rows, 1)
        Precision weights.
    """

    family: str
    fitted: Array
    weights: Array

    @property
    def saturated(self) -> Array:
        """Which rows the model reproduces whatever their response is."""

    def residuals(self, form: str) -> Array:
        """Return the "raw", "hc2" or "hc3" residuals, in the shape of `fitted`."""

    def dispersion(self) -> Array:
        """Return the outputs' covariance at weight 1 (for a Gamma model, relative to the mean)."""

    def absorbed(self, rows: Array) -> float:
        """Return the share of a shift common to `rows` that the fit would take up."""

    def residuals_of(self, units: Units, form: str) -> Array:
        """Return them as they are adjusted for other `units` than those that are drawn."""


@dataclass(frozen=True)
class SchemeInput:
    """All that a scheme may know of the data.

    Attributes
    ----------
    units : Units
        The rows or groups to draw.
    series : callable
        Returns the numeric columns whose serial dependence matters, one row an observation.
    pilot : callable
        Returns the :class:`Pilot`. It raises where there is no model, or where the model's noise
        cannot be added to its mean; ``pilot(additive=False)`` admits every family.
    """

    units: Units
    series: Callable[[], Array]
    pilot: Callable[..., Pilot]


class Scheme(Stored, BaseEstimator, ABC):
    """Base class of the resampling schemes. A new scheme implements `draw`.

    Its settings are the arguments of ``__init__``, stored unchanged, as in any estimator.

    Attributes
    ----------
    name : str
        What messages call the scheme; by default, the name of its class.
    grouped : bool, default=False
        Whether it draws whole groups. It then needs ``groups``, and otherwise refuses them.
    stratifiable : bool, default=False
        Whether it draws within strata. Otherwise it refuses them.
    """

    name: ClassVar[str]
    grouped: ClassVar[bool] = False
    stratifiable: ClassVar[bool] = False
    #: The scheme to recommend to someone who passes groups.
    _for_groups: ClassVar[str] = "cluster"
    #: Whether `draw` respects the units' `frequencies`, `other_way` and `whole`. Otherwise rows
    #: are repeated, two ways are refused, and a subpopulation is taken for the sample.
    _draws_counts: ClassVar[bool] = False
    _draws_two_ways: ClassVar[bool] = False
    _draws_whole_sample: ClassVar[bool] = False

    def __init_subclass__(cls, **settings: object):
        super().__init_subclass__(**settings)
        cls.name = vars(cls).get("name", cls.__name__)
        if "draw" in vars(cls):  # what a parent's draw respects says nothing of this one
            for ability in ("_draws_counts", "_draws_two_ways", "_draws_whole_sample"):
                setattr(cls, ability, vars(cls).get(ability, False))

    @abstractmethod
    def draw(self, data: SchemeInput, count: int, streams: Streams) -> Draws:
        """Return the draws of `count` replicates.

        Parameters
        ----------
        data : SchemeInput
        count : int
        streams : Streams
            The source of all randomness, through :meth:`Streams.pages`.

        Returns
        -------
        Draws
        """

    def settled(self, draws: Draws) -> "Scheme":
        """Return a scheme that makes `draws` again without looking at the data.

        A fitted model does that to calibrate a contrast. Only a scheme that chooses a setting from
        the data's values needs to override this.
        """
        return self


def units_for(scheme: Scheme, sampling: Sampling) -> Units:
    """Check that the groups and strata suit a scheme, and return what it will draw."""
    groups = sampling.groups
    strata = sampling.strata
    if scheme.grouped and groups is None:
        raise ValueError(
            f"scheme={scheme.name!r} needs groups, and none arrived. Pass groups= to fit. "
            "cross_validate(groups=...) and GridSearchCV.fit(groups=...) give them to the "
            "splitter alone: use cross_validate(params={'groups': ...}), or "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    if groups is not None and not scheme.grouped:
        within = ", or pass strata= to resample within them" if scheme.stratifiable else ""
        raise ValueError(
            f"scheme={scheme.name!r} would ignore groups. Use scheme={scheme._for_groups!r} to "
            f"resample whole groups{within}."
        )
    if strata is not None and not scheme.stratifiable:
        raise ValueError(
            f"scheme={scheme.name!r} does not draw within strata or independent samples, so they "
            f"would have no effect. Leave them out, or use scheme={row_scheme_for(scheme)!r}."
        )
    if sampling.other_groups is not None and not scheme._draws_two_ways:
        raise ValueError(
            f"scheme={scheme.name!r} draws one set of groups, and these two cross each other. Use "
            "scheme='cluster' or 'wild-cluster', or pass one column."
        )
    return Units.of(sampling if scheme._draws_whole_sample else replace(sampling, whole=None))


def row_scheme_for(scheme: Scheme) -> str:
    """Name the scheme that draws the same units, and suits any model or statistic."""
    return "cluster" if scheme.grouped else "pairs"


def draw(scheme: Scheme, data: SchemeInput, count: int, streams: Streams) -> Draws:
    """Ask a scheme for its draws. Those of a user's scheme are checked as they are used."""
    draws = scheme.draw(data, count, streams)
    if not isinstance(draws, Draws):
        raise TypeError(
            f"{type(scheme).__name__}.draw must return RowDraws, WeightDraws or another kind of "
            f"skboot.schemes.Draws; got {type(draws).__name__}."
        )
    return draws if type(scheme).__module__ == "skboot.schemes" else draws.checked()


def without_model(scheme: Scheme) -> Callable[..., Pilot]:
    """Return the `pilot` of data that come with no model."""

    def refuse(additive: bool = True) -> Pilot:
        raise ValueError(
            f"scheme={scheme.name!r} draws new responses from a fitted model, and there is none "
            f"here. Use BootstrapRegressor, or scheme={row_scheme_for(scheme)!r}."
        )

    return refuse
