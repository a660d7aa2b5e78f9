"""Families of generalised linear models. Each is its loss, gradient and curvature.

The linear predictor ``eta`` has shape (n_rows, width). Losses are per row, gradients are like
``eta``, and curvatures have shape (n_rows, width, width).
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit, softmax

from skboot._typing import Array


class Family(Protocol):
    """A loss as a function of the linear predictor."""

    @property
    def outputs(self) -> Array:
        """The matrix of shape (n_outputs, width) that maps `eta` to the model's outputs."""

    def start(self, y: Array, weights: Array) -> float:
        """Return a constant `eta` to start from."""

    def loss(self, eta: Array, y: Array) -> Array:
        """Return each row's loss."""

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        """Return each row's gradient and curvature."""


class Binomial:
    """Logistic regression on 0 and 1."""

    outputs = np.eye(1)

    def start(self, y: Array, weights: Array) -> float:
        """Return a constant `eta` to start from."""
        return 0.0

    def loss(self, eta: Array, y: Array) -> Array:
        """Return each row's loss."""
        return np.logaddexp(0, (1 - 2 * y) * eta[:, 0])

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        """Return each row's gradient and curvature."""
        sign = (1 - 2 * y)[:, None]
        miss = expit(sign * eta)  # keeps its digits where the fit is nearly certain
        return sign * miss, (miss * (1 - miss))[..., None]


class Multinomial:
    """Softmax regression on class numbers, with outputs that sum to zero."""

    def __init__(self, n_classes: int):
        self.outputs = helmert(n_classes).T

    def start(self, y: Array, weights: Array) -> float:
        """Return a constant `eta` to start from."""
        return 0.0

    def loss(self, eta: Array, y: Array) -> Array:
        """Return each row's loss."""
        scores = eta @ self.outputs.T
        return np.logaddexp.reduce(scores - scores[np.arange(len(y)), y, None], axis=1)

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        """Return each row's gradient and curvature."""
        proba = softmax(eta @ self.outputs.T, axis=1)
        mean = proba @ self.outputs
        deviations = self.outputs - mean[:, None]
        return mean - self.outputs[y], deviations.mT @ (deviations * proba[..., None])


@dataclass(frozen=True)
class Tweedie:
    """Half the deviance under a log link, for a power from 1 (Poisson) to 2 (Gamma)."""

    power: float
    outputs = np.eye(1)

    def start(self, y: Array, weights: Array) -> float:
        """Return a constant `eta` to start from."""
        return float(np.log(np.average(y, weights=weights) or 1.0))

    def loss(self, eta: Array, y: Array) -> Array:
        """Return each row's loss."""

        def integral(rate: float) -> Array:
            return np.exp(rate * eta[:, 0]) / rate if rate else eta[:, 0]

        return integral(2 - self.power) - y * integral(1 - self.power)

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        """Return each row's gradient and curvature."""
        fitted = np.exp((2 - self.power) * eta)
        observed = y[:, None] * np.exp((1 - self.power) * eta)
        curvature = (2 - self.power) * fitted + (self.power - 1) * observed
        return fitted - observed, curvature[..., None]
