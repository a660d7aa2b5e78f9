"""What is known of a statistic, apart from its replicates."""

from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from skboot._inference.allowances import Allowance
from skboot._storage.state import stored_as
from skboot._support.types import Array, Positions


@stored_as("rule")
class Rule(Enum):
    """The kinds of estimate for which ``method="auto"`` has a list of methods."""

    STATISTIC = "statistic"
    QUANTILE = "quantile"
    DISTRIBUTION = "distribution"
    COEFFICIENTS = "coefficients"
    #: A user's statistic of a fitted model.
    MODEL = "model"
    #: The predictions of a linear regressor.
    FUNCTION = "function"
    #: Coefficients after selection, and other predictions.
    SELECTION = "selection"
    IMPORTANCE = "importance"
    # These three follow from the draws, and take the place of the others.
    SERIAL = "serial"
    REWEIGHTED = "reweighted"
    SUBSAMPLE = "subsample"


@stored_as("traits")
@dataclass(frozen=True, eq=False)
class Traits:
    """What ``method="auto"``, and a summary, may assume of a statistic."""

    rule: Rule = Rule.STATISTIC
    #: The range in which every component lies.
    bounds: tuple[float, float] = (-np.inf, np.inf)
    #: The value that means no effect, if there is one.
    null: float | None = None
    #: Whether it may be a statistic that the bootstrap fails for, such as a maximum.
    arbitrary: bool = False
    #: Whether it is a ratio of positive quantities, whose errors multiply.
    log_scale: bool = False
    allowances: list[Allowance] = field(default_factory=list)
    #: For a model that selects features, how often it selected each component.
    selection_frequency: Array | None = None

    def take(self, columns: Positions) -> "Traits":
        """Select components."""
        shares = self.selection_frequency
        return replace(
            self,
            allowances=[allowance.take(columns) for allowance in self.allowances],
            selection_frequency=None if shares is None else shares[columns],
        )

    def of_contrast(self, weights: Array) -> "Traits":
        """Describe linear combinations of the components."""
        differences = np.allclose(weights.sum(axis=1), 0)
        rule = Rule.SELECTION if self.rule is Rule.IMPORTANCE else self.rule
        null = 0.0 if differences or self.null == 0 else None
        return Traits(rule, null=null, arbitrary=self.arbitrary)

    def of_map(self) -> "Traits":
        """Describe any other function of the components, which may be skewed."""
        rule = Rule.SELECTION if self.rule is Rule.IMPORTANCE else self.rule
        symmetric = rule in (Rule.COEFFICIENTS, Rule.SERIAL, Rule.REWEIGHTED)
        return Traits(Rule.STATISTIC if symmetric else rule, arbitrary=self.arbitrary)
