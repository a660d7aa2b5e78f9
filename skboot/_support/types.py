"""Names for the kinds of value that pass through skboot."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
#: Positions of components, as in ``array[:, columns]``.
Positions: TypeAlias = slice | Array

# These are known by what they can do, so no class describes them.

#: Rows of data as users hold them: an array, a sparse matrix, a data frame or a series.
Table: TypeAlias = Any
#: A float64 array or CSR matrix.
Matrix: TypeAlias = Any
#: Anything that follows scikit-learn's conventions for estimators.
Estimator: TypeAlias = Any
#: What a user's statistic returns: a number, an array, a Series, a data frame or a dict.
Value: TypeAlias = Any
