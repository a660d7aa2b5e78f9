"""What a scheme is, and what it may know of the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

from sklearn.base import BaseEstimator

from skboot._support.types import Array
from skboot.schemes._draws import Draws
from skboot.schemes._streams import Streams
from skboot.schemes._units import Units


class Pilot(Protocol):
    """A fit to the full data, from which new responses are built."""

    #: "gaussian", "poisson", "gamma" or "categorical".
    family: str
    #: Means or class probabilities, of shape (n_rows, n_outputs).
    fitted: Array
    #: Precision weights, of shape (n_rows, 1).
    weights: Array

    @property
    def saturated(self) -> Array:
        """Rows that the model reproduces whatever their response is."""

    def residuals(self, form: str) -> Array:
        """Return the "raw", "hc2" or "hc3" residuals."""

    def dispersion(self) -> Array:
        """Return the outputs' covariance at weight 1 (for a Gamma model, relative to the mean)."""


@dataclass(frozen=True)
class SchemeInput:
    """The data as schemes see it."""

    units: Units
    #: Gives the numeric columns whose serial dependence matters.
    series: Callable[[], Array]
    pilot: Pilot | None = None
    #: Whether the replicates will be centred somewhere else than at the estimate.
    recentre: bool = False


class Scheme(BaseEstimator, ABC):
    """Base class of the resampling schemes. A new scheme implements `draw`."""

    name: ClassVar[str]
    #: Whether the scheme draws whole groups.
    grouped: ClassVar[bool] = False
    #: Whether it keeps the rows and draws new responses from a fitted model.
    model_based: ClassVar[bool] = False
    #: Whether it can draw within strata.
    stratifiable: ClassVar[bool] = True
    #: Whether BCa's theory covers it.
    accelerable: ClassVar[bool] = True

    @abstractmethod
    def draw(self, sample: SchemeInput, count: int, streams: Streams) -> Draws:
        """Return the draws of `count` replicates."""

    def units(self, n_rows: int, groups: Array | None, strata: Array | None) -> Units:
        """Check that `groups` and `strata` suit the scheme, and return what it will draw."""
        if self.grouped and groups is None:
            raise ValueError(
                f"scheme={self.name!r} needs groups, and none arrived. Pass groups= to fit. "
                "cross_validate(groups=...) and GridSearchCV.fit(groups=...) give them to the "
                "splitter alone: use cross_validate(params={'groups': ...}), or "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        if groups is not None and not self.grouped:
            other = "wild-cluster" if self.model_based else "cluster"
            raise ValueError(
                f"scheme={self.name!r} would ignore groups. Use scheme={other!r} to resample "
                "whole groups, or pass strata= to resample within them."
            )
        if strata is not None and not self.stratifiable:
            raise ValueError(
                f"scheme={self.name!r} keeps every row in place, so strata have no effect. "
                "Leave them out."
            )
        return Units.from_labels(n_rows, groups, strata)
