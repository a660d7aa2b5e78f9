"""What the jackknife values say of a statistic."""

import numpy as np

from skboot._typing import Array
from skboot.inference.evidence import Evidence
from skboot.inference.values import centre


def _deletions(evidence: Evidence) -> list[Array]:
    """Return the jackknife values of each stratum, about their mean."""
    assert evidence.jackknife is not None
    with np.errstate(invalid="ignore"):
        values, strata = evidence.jackknife.known() - evidence.estimate, evidence.jackknife_strata
    parts = [values] if strata is None else [values[strata == s] for s in np.unique(strata)]
    return [centre(part)[1] for part in parts]


def _influence(evidence: Evidence) -> Array:
    return np.vstack([-part * (1 - 1 / len(part)) for part in _deletions(evidence)])


def jackknife_error(evidence: Evidence) -> Array:
    """Return the jackknife's standard error; infinite where a deletion leaves no value."""
    assert evidence.jackknife is not None
    variance = sum((1 - 1 / len(part)) * (part**2).sum(axis=0) for part in _deletions(evidence))
    return np.where(np.isfinite(evidence.jackknife.known()).all(axis=0), np.sqrt(variance), np.inf)


def acceleration(evidence: Evidence) -> Array:
    """Estimate BCa's acceleration from the skewness of the jackknife values."""
    influence = _influence(evidence)
    size = np.linalg.norm(influence, axis=0)
    varies = size > evidence.ties()
    return ((influence / np.where(varies, size, np.inf)) ** 3).sum(axis=0) / 6


def jackknife_df(evidence: Evidence, most: Array | float) -> Array:
    """Lower the degrees of freedom from `most`, as far as a few units dominate the variance.

    A variance from n values of excess kurtosis k has the noise of one with 2 / (2 / n + k / n)
    degrees of freedom. Deleting in groups leaves k / n as it is.
    """
    squares = _influence(evidence) ** 2
    total = squares.sum(axis=0)
    squares /= np.where(total > (1e-13 * evidence.estimate) ** 2, total, np.inf)
    excess = np.einsum("ij,ij->j", squares, squares) - 3 / (len(squares) + 2)
    return np.maximum(2 / (2 / most + np.maximum(excess, 0)), 1)
