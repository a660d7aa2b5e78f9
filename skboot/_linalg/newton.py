"""Newton's method for one generalised linear model. It also tells when there is no optimum."""

from dataclasses import dataclass

import numpy as np

from skboot._linalg.basis import Basis
from skboot._linalg.families import Family, Multinomial
from skboot._linalg.softmax import information
from skboot._support.types import Array

_MAX_STEPS = 200
#: Linear predictors up to which each block of the Hessian is formed alone.
_MOST_FOR_BLOCKS = 8


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where Newton's method ended."""

    #: Of shape (n_outputs, 1 + n_features), and finite even if the optimum is not.
    coef: Array
    #: The direction in which `coef` runs off to infinity; zero at a finite optimum.
    separation: Array
    #: Coordinates in the basis, of shape (rank, width), and the linear predictor.
    theta: Array
    eta: Array
    n_steps: int


@np.errstate(over="ignore", invalid="ignore")
def minimize(
    basis: Basis, family: Family, y: Array, *, may_diverge: bool, guess: Array | None = None
) -> Optimum:
    """Minimise the family's weighted loss plus half the basis' ridge penalty.

    It starts from the linear predictor `guess` if that beats a constant one.
    """
    w = basis.weights
    width = family.width
    theta = basis.project(np.outer(w, np.full(width, family.start(y, w))))
    eta = basis.dot(theta).T
    unit = np.average(family.mean_curvature(eta, y), weights=w)
    separation = np.zeros((len(family.outputs), len(basis.to_coef)))

    def objective(theta: Array, eta: Array) -> float:
        return w @ family.loss(eta, y) + np.vdot(theta, basis.penalty @ theta) / 2

    value = objective(theta, eta)
    if guess is not None:
        near = basis.project((w * guess).T)
        if (lower := objective(near, moved := basis.dot(near).T)) < value:
            theta = near
            eta = moved
            value = lower
    gain = np.inf
    for n_steps in range(1, _MAX_STEPS + 1):
        gradient = basis.project((w * family.gradient(eta, y)).T) + basis.penalty @ theta
        matrix = _hessian(basis, family, eta, y) + 1e-15 * unit * np.eye(theta.size)
        step = -np.linalg.solve(matrix, gradient.T.ravel()).reshape(width, -1).T
        move = basis.dot(step).T
        before = gain
        gain = -np.vdot(gradient, step) / (unit * w.sum())
        reach = np.abs(move).max()
        if not np.isfinite(reach):
            break
        if may_diverge and gain < 1e-12 and reach > 0.1:
            # Steps stay long while the loss no longer falls: the data are separated.
            separation = np.stack([basis.direction(row, 1e-4) for row in family.outputs @ step.T])
            separation *= np.abs(family.outputs @ move).max(axis=1, keepdims=True) > 1e-4 * reach
        else:
            allowed = value + 1e-13 * (abs(value) + unit * w.sum())
            while not (value := objective(theta + step, eta + move)) <= allowed and step.any():
                step = step / 2
                move = move / 2
            theta = theta + step
            eta = eta + move
        only_rounding = before < gain < 1e-17 and reach < 1e-3
        if separation.any() or reach < 1e-7 or gain < 1e-22 or only_rounding:
            return Optimum(
                family.outputs @ (basis.to_coef @ theta).T, separation, theta, eta, n_steps
            )
    raise ValueError("Newton's method found no optimum. Use a stronger penalty.")


def _hessian(basis: Basis, family: Family, eta: Array, y: Array) -> Array:
    """Assemble the Hessian, with one block for each pair of linear predictors."""
    rank = basis.rank
    width = family.width
    if isinstance(family, Multinomial) and width > _MOST_FOR_BLOCKS and basis.mix is None:
        matrix = information(basis.features.T, basis.weights, family.probabilities(eta))
        contrasts = np.kron(family.outputs, np.eye(rank))
        return contrasts.T @ matrix @ contrasts + np.kron(np.eye(width), basis.penalty)
    curvatures = family.curvature(eta, y)
    matrix = np.empty((width, rank, width, rank))
    for a in range(width):
        for b in range(a + 1):
            block = basis.gram(basis.weights * curvatures[a, b])
            matrix[a, :, b] = matrix[b, :, a] = block + (a == b) * basis.penalty
    return matrix.reshape(width * rank, width * rank)
