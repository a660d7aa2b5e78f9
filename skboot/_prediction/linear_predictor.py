"""Predictions of a linear model or a GLM as contrasts of its coefficients.

So a band has the very limits that each of its points would have as a coefficient.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from skboot._data.tables import as_design, in_double_precision
from skboot._inference import derive
from skboot._inference.evidence import Evidence
from skboot._inference.values import Values
from skboot._linalg.matrices import dense, with_ones
from skboot._sklearn.structure import Steps
from skboot._storage.state import stored_as
from skboot._support.types import Array, Estimator, Table


@stored_as("linear predictor")
@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """The evidence for all coefficients, and how they make a prediction."""

    coefficients: Evidence
    n_outputs: int
    #: "identity", "log" or, for two classes, "logit".
    link: str
    #: The full fit, whose steps make the columns.
    model: Estimator

    def weights(self, X: Table) -> Array:
        """Return a row of weights for each output of each row."""
        columns = Steps.of(self.model).transform(in_double_precision(X))
        design = dense(with_ones(as_design(columns)))
        if self.n_outputs == 1:
            return design
        return np.einsum("ij,km->ikmj", design, np.eye(self.n_outputs)).reshape(
            len(design) * self.n_outputs, -1
        )

    def df(self, X: Table) -> Array:
        """Return the degrees of freedom of each row's contrast."""
        return self.df_of(self.weights(X))

    def df_of(self, weights: Array) -> Array:
        """Return those of any contrasts."""
        source = self.coefficients.source
        assert source is not None
        return source.calibrator.df(weights)

    def evidence(self, X: Table, own: Evidence | None) -> Evidence:
        """Return the evidence for the contrasts.

        `own` holds the predictions of fitted clones, which also count what their steps learned.
        """
        contrasts = derive.combine(self.coefficients, self.weights(X))
        if own is None:
            return contrasts
        eta = self.of_means(own.resampled.raw)
        linear = contrasts.resampled.raw
        return replace(contrasts, resampled=Values(np.where(np.isinf(linear), linear, eta)))

    def of_means(self, means: Array) -> Array:
        """Map predictions, flat along the last axis, to the scale of the contrasts."""
        with np.errstate(divide="ignore"):
            if self.link == "logit":
                return logit(means[..., 1::2])
            return np.log(means) if self.link == "log" else means

    def to_means(self, limits: Array) -> Array:
        """Map limits of shape (n_contrasts, 2) to those of the flat predictions."""
        if self.link == "logit":
            return np.stack([expit(-limits[:, ::-1]), expit(limits)], axis=1).reshape(-1, 2)
        with np.errstate(over="ignore"):
            return np.exp(limits) if self.link == "log" else limits
