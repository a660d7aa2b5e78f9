"""What a functional is: a statistic that is known well enough to be batched."""

from abc import ABC, abstractmethod

import numpy as np

from skboot._data.samples import Samples
from skboot._data.tables import as_floats, as_table, column_names, kinds_of
from skboot._inference.components import Components
from skboot._inference.traits import Traits
from skboot._solvers.base import Solver
from skboot._support.types import Array, Table
from skboot.functionals._forms import Form, solver_for
from skboot.schemes._draws import Draws


class Functional(ABC):
    """A function of the empirical distribution. A new one implements `bind`."""

    n_samples = 1
    needs_pairs = False
    #: Whether data that are not negative give a value that is not.
    keeps_sign = False
    #: Whether it has a form, and is not called on each resample.
    is_batched = True

    def __init__(self, name: str):
        self.__name__ = name

    def __repr__(self) -> str:
        return f"<functional {self.__name__}>"

    def __call__(self, *samples: Table, sample_weight: Table = None) -> Array:
        """Evaluate on plain data, whose rows are the observations.

        Weights are one array for samples that share their rows, and otherwise a tuple.
        """
        arrays = self.check(samples)
        with np.errstate(invalid="ignore", divide="ignore"):
            form = self.bind(*map(as_matrix, arrays))
            if sample_weight is None:
                return form.on_data().reshape(self.shape(*arrays))[()]
            spans = Samples(tuple(arrays), not isinstance(sample_weight, tuple)).spans
            solver = form.solver(spans, np.hstack(sample_weight).astype(float))
        return solver.observed.known().reshape(self.shape(*arrays))[()]

    @abstractmethod
    def bind(self, *samples: Array) -> Form:
        """Return the statistic of these samples, each a matrix with one row an observation."""

    def prepare(self, samples: Samples) -> tuple[Solver, Components]:
        """Return the solver for these samples, and the names of what it computes."""
        if self.needs_pairs and not samples.paired:
            raise ValueError(f"{self.__name__} needs paired=True.")
        arrays = self.check(samples.tables)
        components = self.components(arrays, column_names(samples.tables[0]))
        return solver_for(self.bind(*map(as_matrix, arrays)), samples), components

    def traits(self, samples: Samples, draws: Draws) -> Traits:
        """Say what is known of the value on these samples."""
        return Traits()

    def check(self, samples: tuple[Table, ...]) -> list[Array]:
        """Convert the samples to floats. Two columns of one table may stand for two samples."""
        if any(kinds_of(as_table(sample)) & set("mM") for sample in samples):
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


def as_matrix(sample: Array) -> Array:
    """View a sample with one row an observation and one column a variable."""
    return sample.reshape(len(sample), -1)
