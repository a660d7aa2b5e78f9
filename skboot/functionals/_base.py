"""The kinds of statistic that can be evaluated on many weightings of the data at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skboot._data.tables import as_floats, as_table, dtype_of
from skboot._inference.components import Components
from skboot._support.types import Array, Table


@dataclass(frozen=True, eq=False)
class Traits:
    """What ``method="auto"`` may assume of a statistic."""

    #: Which row of ``auto.PREFERENCES`` applies.
    kind: str = "statistic"
    #: The range in which the value lies.
    bounds: tuple[float, float] = (-np.inf, np.inf)
    #: Whether it may be one that the bootstrap fails for, such as a maximum.
    arbitrary: bool = False
    #: For rates of success, each row's weight in each one's denominator: (n_rows, n_components).
    trials: Array | None = None
    #: For quantiles, each one's probability.
    levels: Array | None = None


class Functional:
    """A function of the empirical distribution. Its methods take samples as matrices."""

    n_samples = 1
    needs_pairs = False

    def __init__(self, name: str):
        self.__name__ = name

    def __repr__(self) -> str:
        return f"<functional {self.__name__}>"

    def __call__(self, *samples: Table) -> Any:
        """Evaluate on plain data, whose rows are the observations."""
        arrays = self.check(samples)
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.evaluate(*map(as_matrix, arrays)).reshape(self.shape(*arrays))[()]

    def check(self, samples: tuple[Table, ...]) -> list[Array]:
        """Convert the samples to floats. Two columns of one table may stand for two samples."""
        if any(dtype_of(as_table(sample)).kind in "mM" for sample in samples):
            raise TypeError("Dates and durations are not numbers. Convert them, as to seconds.")
        arrays = [as_floats(as_table(sample)) for sample in samples]
        if self.n_samples == 2 and len(arrays) == 1 and arrays[0].shape[1:] == (2,):
            arrays = list(arrays[0].T)
        if len(arrays) != self.n_samples:
            raise ValueError(
                f"{self.__name__} takes {self.n_samples} sample(s); got {len(arrays)}."
            )
        if not all(np.isfinite(array).all() for array in arrays):
            raise ValueError(
                f"The data hold NaN or infinite values, so {self.__name__} has no value. Drop "
                "those rows, or pass a statistic that skips them, such as np.nanmean."
            )
        if self.needs_pairs and len({len(array) for array in arrays}) > 1:
            raise ValueError(f"{self.__name__} needs samples of one length.")
        return arrays

    def traits(self, samples: tuple[Table, ...]) -> Traits:
        """Describe the value on these samples."""
        return Traits()

    def shape(self, *samples: Array) -> tuple[int, ...]:
        """Return the value's shape, given the samples as they were passed."""
        shapes = {sample.shape[1:] for sample in samples}
        if len(shapes) > 1:
            raise ValueError(f"{self.__name__} needs samples with the same columns.")
        return shapes.pop()

    def components(self, samples: list[Array], columns: list[str] | None) -> Components:
        """Name the value's entries, after the first sample's `columns` if there is one each."""
        shape = self.shape(*samples)
        if columns is not None and shape == (len(columns),):
            return Components(shape, tuple(columns))
        return Components.of(np.empty(shape), self.__name__)

    def evaluate(self, *samples: Array) -> Array:
        """Return the value on the data themselves."""
        raise NotImplementedError


class Moments(Functional):
    """A smooth function of means."""

    #: Takes the samples. Returns, for each or for all together, a matrix of the quantities to
    #: average; and the function from all those means, along the last axis, to the value.
    expand: Callable[..., tuple[list[Array], Callable[[Array], Array]]]

    def evaluate(self, *samples: Array) -> Array:
        """Return the value on the data themselves."""
        features, combine = self.expand(*samples)
        return combine(np.concatenate([part.mean(axis=0) for part in features]))


class Weighted(Functional):
    """Any other function of the rows' weights."""

    #: Takes the samples. Returns the function from weights of shape (b, n_rows) to values of
    #: shape (b, n_components).
    prepare: Callable[..., Callable[[Array], Array]]

    def prepare_for_rows(self, *samples: Array) -> Callable[[Array], Array] | None:
        """Return a faster function of row ids of shape (b, m), if there is one."""
        return None

    def evaluate(self, *samples: Array) -> Array:
        """Return the value on the data themselves."""
        return self.prepare(*samples)(np.ones((1, len(samples[0])), dtype=np.uint8))[0]


def as_matrix(sample: Array) -> Array:
    """View a sample with one row an observation and one column a variable."""
    return sample.reshape(len(sample), -1)
