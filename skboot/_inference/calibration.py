"""What an interval needs beside the replicates, and where a derived result gets it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from skboot._inference.allowances import Allowance
from skboot._inference.restricted import NullImposed
from skboot._storage.state import stored_as
from skboot._support.types import Array, Positions


class Calibration(NamedTuple):
    """The fields of `Evidence` for some linear combinations; None where nothing is known."""

    df: Array | None = None
    estimate_se: Array | None = None
    replicate_se: Array | None = None
    null_imposed: NullImposed | None = None
    allowances: tuple[Allowance, ...] = ()


class Calibrator(Protocol):
    """Calibrates any linear combinations of a run's components."""

    @property
    def size(self) -> int:
        """The number of those components."""

    def calibrate(self, weights: Array, influence: Array | None) -> Calibration:
        """Calibrate the rows of `weights`, given how each deletion changes them."""

    def df(self, weights: Array) -> Array:
        """Return the degrees of freedom alone, which are cheap; infinite where they are unknown."""

    def joint_test(
        self, weights: Array, gap: Array, deviations: Array
    ) -> tuple[float, Array] | None:
        """Return the studentized Wald statistic of a `gap` from the null, and each replicate's."""


@stored_as("source")
@dataclass(frozen=True, eq=False)
class Source:
    """Says how some components are made of those of the run."""

    calibrator: Calibrator
    #: The run's components that are involved.
    columns: Array
    #: One row of weights for each component. None means that they are those columns themselves.
    weights: Array | None = None

    def take(self, positions: Positions) -> "Source":
        """Select components."""
        if self.weights is None:
            return replace(self, columns=self.columns[positions])
        return replace(self, weights=self.weights[positions])

    def combine(self, weights: Array) -> "Source":
        """Form the linear combinations in the rows of `weights`."""
        return replace(self, weights=weights if self.weights is None else weights @ self.weights)

    def in_full(self) -> Array:
        """Return each component's weights for all those of the run."""
        weights = np.eye(len(self.columns)) if self.weights is None else self.weights
        full = np.zeros((len(weights), self.calibrator.size))
        np.add.at(full.T, self.columns, weights.T)
        return full
