"""What is known of a statistic, apart from its replicates."""

from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from skboot._inference.allowances import Allowance, Rescaled
from skboot._storage.state import stored_as
from skboot._support.types import Array, Positions

#: The same for all components, or one for each.
Bound = float | Array


@stored_as("rule")
class Rule(Enum):
    """The kinds of estimate for which ``method="auto"`` has a list of methods."""

    #: Coefficients and what is made of them, and studentized serial data.
    COEFFICIENTS = "coefficients"
    STATISTIC = "statistic"
    #: What has no smooth law: coefficients after selection, importances, other models' predictions.
    IRREGULAR = "irregular"
    #: The points of a curve, some of which rest on few rows, and a GLM's averaged effects.
    CURVE = "curve"
    # These two follow from the draws, and take the place of the others.
    #: Replicates that understate the error: reweighted coefficients, and unstudentized blocks.
    JACKKNIFED = "jackknifed"
    SUBSAMPLE = "subsample"


@stored_as("traits")
@dataclass(frozen=True, eq=False)
class Traits:
    """What ``method="auto"``, and a summary, may assume of a statistic."""

    rule: Rule = Rule.STATISTIC
    #: The range in which the components lie.
    bounds: tuple[Bound, Bound] = (-np.inf, np.inf)
    #: The value that means no effect, if there is one.
    null: float | None = None
    #: Whether it may be a statistic that the bootstrap fails for, such as a maximum.
    arbitrary: bool | Array = False
    #: Whether the user or the kind of statistic has set `bounds`, so that every method keeps them.
    firm_bounds: bool = False
    #: Whether it is a ratio of positive quantities, whose errors multiply.
    log_scale: bool = False
    #: Whether all components share one scale in a band, as in the Kolmogorov-Smirnov band.
    one_scale: bool = False
    #: Whether they are feature importances, which are above 0 even for noise.
    importances: bool = False
    allowances: list[Allowance] = field(default_factory=list)
    #: For a model that selects features, how often it selected each component.
    selection_frequency: Array | None = None
    #: For the points of a curve, the part of the replicates' variance that comes from its steps.
    roughness: Array | None = None

    def take(self, columns: Positions) -> "Traits":
        """Select components."""
        low, high = (end[columns] if isinstance(end, np.ndarray) else end for end in self.bounds)
        shares = self.selection_frequency
        return replace(
            self,
            bounds=(low, high),
            arbitrary=self.arbitrary[columns]
            if isinstance(self.arbitrary, np.ndarray)
            else self.arbitrary,
            allowances=[allowance.take(columns) for allowance in self.allowances],
            selection_frequency=None if shares is None else shares[columns],
            roughness=None if self.roughness is None else self.roughness[columns],
        )

    def rescaled(self, factor: Array, offset: Array) -> "Traits":
        """Describe ``factor * x + offset``, for factors other than zero."""
        ends = [factor * end + offset for end in self.bounds]
        return replace(
            self,
            bounds=(np.minimum(*ends), np.maximum(*ends)),
            null=None,
            log_scale=self.log_scale and bool((factor > 0).all() and not offset.any()),
            one_scale=self.one_scale and np.ptp(abs(factor)) == 0,
            allowances=[Rescaled(allowance, factor, offset) for allowance in self.allowances],
            selection_frequency=None,
            roughness=None if self.roughness is None else self.roughness * factor**2,
        )

    def formula_alone(self) -> "Traits":
        """Keep what holds under a method that is asked for by name."""
        return Traits(bounds=self.bounds) if self.firm_bounds else Traits()

    def mixed(self) -> "Traits":
        """Describe a function of several components, of which little is known."""
        return Traits(self.rule, arbitrary=bool(np.any(self.arbitrary)))
