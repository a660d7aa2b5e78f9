"""The elastic net for many Gram matrices at once."""

import numpy as np

from skboot._linalg.active_set import KKT_TOLERANCE, SOUND_PIVOT, Gram, minimize, tilted
from skboot._linalg.matrices import generic
from skboot._support.types import Array

_MAX_ROUNDS = 12
#: Columns up to which working on all replicates in step beats solving each alone.
_MOST_IN_STEP = 40


def elastic_net(gram: Array, moment: Array, l1: Array, start: Array) -> tuple[Array, Array]:
    """Minimise ``b' gram b / 2 - moment' b + l1' |b|`` for each replicate.

    Coordinate descent only has to find which coefficients are not zero, and their signs. A linear
    solve then gives the exact optimum, and the optimality conditions confirm it.

    Parameters
    ----------
    gram : ndarray of shape (b, p, p)
        With a diagonal near 1, and any ridge penalty added.
    moment, l1 : ndarray of shape (b, p)
    start : ndarray of shape (p,) or (b, p)

    Returns
    -------
    coef : ndarray of shape (b, p)
    unsolved : ndarray of shape (b,)
        Where no optimum was confirmed.
    """
    start = np.broadcast_to(start, moment.shape)
    if moment.shape[1] > _MOST_IN_STEP:
        return _one_by_one(gram, moment, l1, start)
    coef = start.copy()
    unsolved = np.ones(len(gram), dtype=bool)
    active = np.arange(len(gram))
    search = tilted(l1)
    guess = _sweep(gram, moment, search, coef.copy())
    for _ in range(_MAX_ROUNDS):
        signs = np.sign(_sweep(gram, moment, search, guess))
        (exact, coef[active]), sound = _solve_on_support(
            gram, signs != 0, moment - search * signs, moment - l1 * signs
        )
        pull = np.abs(moment - (gram @ exact[..., None])[..., 0])
        holds = np.where(signs == 0, pull <= search * (1 + KKT_TOLERANCE), exact * signs > 0)
        optimal = holds.all(axis=1)
        unsolved[active] = ~(optimal & sound)
        if optimal.all():
            break
        # The objective falls on the way to that solution, for as long as the signs hold.
        flips = exact * guess < 0
        reach = np.where(flips, guess / np.where(flips, guess - exact, 1), 1)
        guess += reach.min(axis=1, keepdims=True) * (exact - guess)
        state = (active, gram, moment, l1, search, guess)
        active, gram, moment, l1, search, guess = (a[~optimal] for a in state)
    else:  # as among collinear dummies
        coef[active], unsolved[active] = _one_by_one(gram, moment, l1, guess)
    return coef, unsolved


def _one_by_one(gram: Array, moment: Array, l1: Array, start: Array) -> tuple[Array, Array]:
    fits = [minimize(Gram(g), *rest) for g, *rest in zip(gram, moment, l1, start, strict=True)]
    coef, pivots = map(np.array, zip(*fits, strict=True))
    return coef, pivots < SOUND_PIVOT


def _sweep(gram: Array, moment: Array, l1: Array, coef: Array) -> Array:
    """Run one pass of coordinate descent, in place."""
    for j in range(coef.shape[1]):
        coef[:, j] = 0
        pull = moment[:, j] - np.vecdot(gram[:, j], coef)
        coef[:, j] = (pull - np.minimum(np.maximum(pull, -l1[:, j]), l1[:, j])) / gram[:, j, j]
    return coef


def _solve_on_support(gram: Array, support: Array, *sides: Array) -> tuple[Array, Array]:
    """Return the solution for each side, zero off the support, and where it is well determined."""
    matrix = gram * (support[:, :, None] & support[:, None, :])
    np.einsum("ijj->ij", matrix)[...] += np.where(support, 1e-14, 1.0)
    probe = np.broadcast_to(generic(support.shape[1]) - 1.5, support.shape)
    solved = np.linalg.solve(matrix, np.stack([*sides, probe], axis=2) * support[..., None])
    return solved.transpose(2, 0, 1)[:-1], np.abs(solved[..., -1]).max(axis=1) < 1e7
