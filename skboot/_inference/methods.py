"""The interval methods by name. A new one is a function of ``intervals`` and a row here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from skboot._inference import intervals
from skboot._inference.evidence import Evidence
from skboot._inference.few import ENOUGH
from skboot._inference.procedures import FromTails, Procedure, Restricted

Formula = Callable[[Evidence], intervals.Limits]


@dataclass(frozen=True)
class Need:
    """Evidence that not every run has."""

    is_met: Callable[[Evidence], bool]
    #: Completes "The method is not available:".
    remedy: str


def _is_studentized(evidence: Evidence) -> bool:
    return evidence.estimate_se is not None and not np.isnan(evidence.estimate_se).all()


JACKKNIFE = Need(
    lambda evidence: evidence.jackknife is not None,
    "its theory does not cover subsamples. Use method='pivotal'",
)
REPLICATE_SE = Need(
    _is_studentized,
    "it needs a standard error for each replicate. Set studentize=True",
)
NULL_IMPOSED = Need(
    lambda evidence: evidence.null_imposed is not None and _is_studentized(evidence),
    "it needs the coefficients of LinearRegression under scheme='wild' or 'wild-cluster', with "
    "studentize=True",
)


@dataclass(frozen=True)
class Method:
    """One way from evidence to limits."""

    #: None for the restricted test, which is inverted rather than read from tails.
    formula: Formula | None
    need: Need | None = None
    #: Whether it takes no more from the replicates than their standard deviation.
    from_spread: bool = False
    #: Whether it allows for the degrees of freedom of the standard error.
    widened: bool = False
    #: Whether both limits come from one tail, that of absolute values.
    folded: bool = False
    #: The formula for one limit alone, if that is another.
    one_sided: Formula | None = None
    #: What "auto" mixes it with while there are not `enough` replicates.
    cheap: Formula = intervals.cheap
    enough: int = ENOUGH

    @property
    def studentized(self) -> bool:
        """Whether it divides each replicate by its own standard error."""
        return self.need in (REPLICATE_SE, NULL_IMPOSED)

    def is_available(self, evidence: Evidence) -> bool:
        """Tell whether the evidence holds what the method needs."""
        return self.need is None or self.need.is_met(evidence)

    def procedure(self, evidence: Evidence, side: int, smallest_p: float) -> Procedure:
        """Set up the interval and its test."""
        if self.formula is None:
            return Restricted(evidence, side)
        formula = self.one_sided if side and self.one_sided else self.formula
        return FromTails(evidence, formula(evidence), side, smallest_p)


METHODS = {
    "normal": Method(intervals.normal, from_spread=True),
    "t": Method(intervals.student, from_spread=True, widened=True),
    "jackknife-t": Method(
        intervals.jackknife_t, JACKKNIFE, from_spread=True, cheap=intervals.jackknife_alone
    ),
    "pivotal": Method(intervals.pivotal),
    "basic": Method(intervals.pivotal),
    "percentile": Method(intervals.percentile),
    "bca": Method(intervals.bca, JACKKNIFE),
    # The bias correction is itself noisy.
    "expanded-bca": Method(
        partial(intervals.expanded, intervals.bca), JACKKNIFE, widened=True, enough=199
    ),
    "expanded-percentile": Method(partial(intervals.expanded, intervals.percentile), widened=True),
    "studentized": Method(intervals.studentized, REPLICATE_SE, cheap=intervals.cheap_studentized),
    "symmetric": Method(
        intervals.symmetric,
        REPLICATE_SE,
        folded=True,
        one_sided=intervals.studentized,
        cheap=intervals.cheap_studentized,
    ),
    "restricted": Method(None, NULL_IMPOSED, folded=True, cheap=intervals.cheap_restricted),
}
