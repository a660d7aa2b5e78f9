"""NumPy's functions that are functionals by another name."""

import numpy as np

from skboot.functionals._base import Functional
from skboot.functionals._moments import Mean, Std, Variance
from skboot.functionals._ranks import median

_NUMPY = (
    (np.mean, Mean("mean")),
    (np.median, median),
    (np.var, Variance("variance")),
    (np.std, Std("std")),
)


def of_numpy(statistic: object) -> Functional | None:
    """Return the functional that one of them stands for, or None."""
    return next((known for function, known in _NUMPY if statistic is function), None)
