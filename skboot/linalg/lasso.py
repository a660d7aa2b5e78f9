"""The elastic net for many Gram matrices at once."""

import numpy as np

from skboot._typing import Array
from skboot.linalg.basis import generic

_MAX_ROUNDS = 60


def elastic_net(gram: Array, moment: Array, l1: Array, start: Array) -> tuple[Array, Array]:
    """Minimise ``b' gram b / 2 - moment' b + l1' |b|`` for each replicate.

    Coordinate descent only has to find which coefficients are not zero, and their signs. A linear
    solve then gives the exact optimum, and the optimality conditions confirm it.

    Parameters
    ----------
    gram : ndarray of shape (b, p, p)
        With a diagonal near 1, and any ridge penalty added.
    moment, l1 : ndarray of shape (b, p)
    start : ndarray of shape (p,)

    Returns
    -------
    coef : ndarray of shape (b, p)
    doubtful : ndarray of shape (b,)
        Where no unique optimum was confirmed.
    """
    coef, doubtful = np.tile(start, (len(gram), 1)), np.ones(len(gram), dtype=bool)
    active, guess = np.arange(len(gram)), coef.copy()
    guess = _sweep(gram, moment, l1, guess)
    for _ in range(_MAX_ROUNDS):
        guess = _sweep(gram, moment, l1, guess)
        exact, optimal, unique = _solve_on_support(gram, moment, l1, np.sign(guess))
        coef[active], doubtful[active] = exact, ~(optimal & unique)
        if optimal.all():
            break
        # The objective falls on the way to that solution, for as long as the signs hold.
        flips = exact * guess < 0
        reach = np.where(flips, guess / np.where(flips, guess - exact, 1), 1)
        guess += reach.min(axis=1, keepdims=True) * (exact - guess)
        active, gram, moment, l1, guess = (a[~optimal] for a in (active, gram, moment, l1, guess))
    return coef, doubtful


def _sweep(gram: Array, moment: Array, l1: Array, coef: Array) -> Array:
    """Run one pass of coordinate descent, in place."""
    for j in range(coef.shape[1]):
        coef[:, j] = 0
        pull = moment[:, j] - np.vecdot(gram[:, j], coef)
        coef[:, j] = (pull - np.minimum(np.maximum(pull, -l1[:, j]), l1[:, j])) / gram[:, j, j]
    return coef


def _solve_on_support(
    gram: Array, moment: Array, l1: Array, signs: Array
) -> tuple[Array, Array, Array]:
    used = np.flatnonzero(signs.any(axis=0))
    support, coef = signs[:, used] != 0, np.zeros_like(moment)
    matrix = gram[:, used[:, None], used] * (support[:, :, None] & support[:, None, :])
    np.einsum("ijj->ij", matrix)[...] += np.where(support, 1e-14, 1.0)
    probe = np.broadcast_to(generic(len(used)) - 1.5, support.shape)
    sides = np.stack([(moment - l1 * signs)[:, used], probe], axis=2) * support[..., None]
    solved = np.linalg.solve(matrix, sides)
    coef[:, used] = solved[..., 0]

    pull = np.abs(moment - (gram @ coef[..., None])[..., 0])
    optimal = np.where(signs == 0, pull <= l1 * (1 + 1e-9), coef * signs > 0).all(axis=1)
    on_the_brink = ((signs == 0) & (pull > l1 * (1 - 1e-7))).any(axis=1)
    return coef, optimal, ~on_the_brink & (np.abs(solved[..., 1]).max(axis=1, initial=0) < 1e6)
