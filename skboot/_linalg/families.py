"""Families of generalised linear models. Each is its loss, gradient and curvature.

The linear predictor ``eta`` has shape (width, ...), where width is 1 except for softmax, and y
broadcasts against the rest. Losses drop the first axis, gradients keep it, and curvatures
double it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit

from skboot._support.types import Array


class Family(ABC):
    """A loss as a function of the linear predictor."""

    #: The matrix of shape (n_outputs, width) that maps `eta` to the model's outputs.
    outputs: Array = np.eye(1)

    @property
    def width(self) -> int:
        """The number of linear predictors."""
        return self.outputs.shape[1]

    def start(self, y: Array, weights: Array) -> float:
        """Return a constant `eta` to start from."""
        return 0.0

    @abstractmethod
    def loss(self, eta: Array, y: Array) -> Array:
        """Return each row's loss."""

    @abstractmethod
    def gradient(self, eta: Array, y: Array) -> Array:
        """Return each row's gradient, in the precision of `eta`."""

    @abstractmethod
    def curvature(self, eta: Array, y: Array) -> Array:
        """Return each row's second derivatives."""

    def mean_curvature(self, eta: Array, y: Array) -> Array:
        """Return each row's second derivative, averaged over the linear predictors."""
        return self.curvature(eta, y)[0, 0]

    def hessian(self, eta: Array, y: Array, weights: Array) -> Callable[[Array], Array]:
        """Return the product with the rows' weighted curvatures. It may overwrite its argument."""
        curvature = self.curvature(eta, y)[0] * weights
        return lambda move: np.multiply(move, curvature, out=move)


class Gaussian(Family):
    """Half the squared error."""

    def start(self, y: Array, weights: Array) -> float:
        """Return a constant `eta` to start from."""
        return float(np.average(y, weights=weights))

    def loss(self, eta: Array, y: Array) -> Array:
        """Return each row's loss."""
        return (eta[0] - y) ** 2 / 2

    def gradient(self, eta: Array, y: Array) -> Array:
        """Return each row's gradient."""
        return eta - y

    def curvature(self, eta: Array, y: Array) -> Array:
        """Return each row's second derivatives."""
        return np.ones_like(eta)[None]


class Binomial(Family):
    """Logistic regression on 0 and 1."""

    def loss(self, eta: Array, y: Array) -> Array:
        """Return each row's loss."""
        return np.logaddexp(0, (1 - 2 * y) * eta[0])

    def gradient(self, eta: Array, y: Array) -> Array:
        """Return each row's gradient, in a form that keeps its digits where the fit is certain."""
        sign = 2 * y.astype(eta.dtype, copy=False) - 1
        work = sign * eta
        np.exp(work, out=work)
        work += 1
        return np.divide(-sign, work, out=work)

    def curvature(self, eta: Array, y: Array) -> Array:
        """Return each row's second derivatives."""
        odds = np.exp(-np.abs(eta))
        return (odds / (1 + odds) ** 2)[None]


class Proportions(Binomial):
    """The same, where y is the share of a row's weight that is in the second class."""

    def loss(self, eta: Array, y: Array) -> Array:
        """Return each row's loss."""
        return np.logaddexp(0, eta[0]) - y * eta[0]

    def gradient(self, eta: Array, y: Array) -> Array:
        """Return each row's gradient."""
        return expit(eta) - y.astype(eta.dtype)


class Multinomial(Family):
    """Softmax regression on class numbers, with outputs that sum to zero."""

    def __init__(self, n_classes: int):
        self.outputs = helmert(n_classes).T

    def loss(self, eta: Array, y: Array) -> Array:
        """Return each row's loss."""
        scores = np.tensordot(self.outputs, eta, 1)
        return np.logaddexp.reduce(scores - (scores * self._indicators(eta, y)).sum(axis=0))

    def gradient(self, eta: Array, y: Array) -> Array:
        """Return each row's gradient, in the precision of `eta`."""
        errors = self.probabilities(eta)
        errors -= self._indicators(eta, y)
        return np.tensordot(self.outputs.T.astype(eta.dtype), errors, 1)

    def curvature(self, eta: Array, y: Array) -> Array:
        """Return each row's second derivatives."""
        proba = self.probabilities(eta)
        mean = np.tensordot(self.outputs.T, proba, 1)
        deviations = self.outputs.reshape(*self.outputs.shape, *[1] * (eta.ndim - 1)) - mean
        return np.einsum("ka...,kb...->ab...", deviations * proba[:, None], deviations)

    def mean_curvature(self, eta: Array, y: Array) -> Array:
        """Return each row's second derivative, averaged over the linear predictors."""
        proba = self.probabilities(eta)
        return np.maximum(1 - (proba**2).sum(axis=0), 0) / self.width

    def hessian(self, eta: Array, y: Array, weights: Array) -> Callable[[Array], Array]:
        """Return the product with the rows' weighted curvatures, without forming them."""
        proba = self.probabilities(eta)
        outputs = self.outputs.astype(eta.dtype)
        weighted = proba * weights

        def product(move: Array) -> Array:
            scores = np.tensordot(outputs, move, 1)
            scores -= np.einsum("k...,k...->...", proba, scores)
            return np.tensordot(outputs.T, np.multiply(scores, weighted, out=scores), 1)

        return product

    def probabilities(self, eta: Array) -> Array:
        """Return those of the classes, along the first axis."""
        scores = np.tensordot(self.outputs.astype(eta.dtype), eta, 1)
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        return np.divide(scores, scores.sum(axis=0), out=scores)

    def _indicators(self, eta: Array, y: Array) -> Array:
        return np.arange(len(self.outputs)).reshape(-1, *[1] * (eta.ndim - 1)) == y


@dataclass(frozen=True)
class Tweedie(Family):
    """Half the deviance under a log link, for a power from 1 (Poisson) to 2 (Gamma)."""

    power: float

    def start(self, y: Array, weights: Array) -> float:
        """Return a constant `eta` to start from."""
        return float(np.log(np.average(y, weights=weights) or 1.0))

    def loss(self, eta: Array, y: Array) -> Array:
        """Return each row's loss."""

        def integral(rate: float) -> Array:
            return np.exp(rate * eta[0]) / rate if rate else eta[0]

        return integral(2 - self.power) - y * integral(1 - self.power)

    def gradient(self, eta: Array, y: Array) -> Array:
        """Return each row's gradient, in the precision of `eta`."""
        return np.subtract(*self._terms(eta, y))

    def curvature(self, eta: Array, y: Array) -> Array:
        """Return each row's second derivatives."""
        fitted, observed = self._terms(eta, y)
        return ((2 - self.power) * fitted + (self.power - 1) * observed)[None]

    def _terms(self, eta: Array, y: Array) -> tuple[Array | float, Array]:
        power = float(self.power)
        y = y.astype(eta.dtype, copy=False)
        if power == 1:
            return np.exp(eta), y
        return 1.0 if power == 2 else np.exp((2 - power) * eta), y * np.exp((1 - power) * eta)
