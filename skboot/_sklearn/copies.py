"""Fitting the distinct rows of a resample, with their counts as weights.

That is the same model only for some estimators. A tree counts rows, a forest draws them, and a
support vector machine scales its kernel by them, so all those get the rows repeated.
"""

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, QuantileRegressor

from skboot._data.tables import as_floats
from skboot._sklearn.penalties import GLMS
from skboot._support.types import Array, Estimator, Table

#: Each with the cells of X from which its fit takes longer than finding the copies.
_WORTH_MERGING = {
    KernelRidge: 0,
    QuantileRegressor: 2_000,
    **dict.fromkeys((LogisticRegression, *GLMS), 20_000),
}


def merge_copies(
    estimator: Estimator, X: Table, y: Table, params: dict[str, Table], origin: Array
) -> tuple[Table, Table, dict[str, Table]]:
    """Return the arguments of a fit with each row once, or as they are where that is no gain."""
    worth = isinstance(X, np.ndarray) and X.size >= _WORTH_MERGING.get(type(estimator), np.inf)
    if not worth or len(X) != len(origin) or params.keys() - {"sample_weight"}:
        return X, y, params
    if getattr(estimator, "kernel", "") == "precomputed" or getattr(
        estimator, "class_weight", None
    ):
        return X, y, params
    _, first, copy_of = np.unique(origin, return_index=True, return_inverse=True)
    y = np.asarray(y)
    # An earlier step may have changed the rows, or told the copies apart.
    if len(first) == len(X) or not all(np.array_equal(a[first][copy_of], a) for a in (X, y)):
        return X, y, params
    weights = params.get("sample_weight")
    counts = np.bincount(copy_of, None if weights is None else as_floats(weights))
    return X[first], y[first], {"sample_weight": counts.astype(float)}
