"""Type aliases."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Rows of data as users hold them: an array, a sparse matrix, a data frame or a series.
Table: TypeAlias = Any
Estimator: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
