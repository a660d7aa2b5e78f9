"""What solvers give: one replicate, and a batch of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from skboot._inference.values import Values
from skboot._storage.state import stored_as
from skboot._support.types import Array
from skboot._support.warnings import Tally, record

Item = TypeVar("Item")


class Replicate(NamedTuple):
    """What one resample gave. The fields are those of `Batch`, and None where it has none."""

    values: Array
    se: Array | None = None
    null_direction: Array | None = None
    separation: Array | None = None
    incomparable: Array | None = None
    fit: object = None


#: The arrays of a batch, with what stands in one for a replicate that has no such entry.
_FILLS = {
    "values": np.nan,
    "se": np.nan,
    "covariance": np.nan,
    "null_direction": 0,
    "separation": 0,
    "incomparable": False,
    "unsolved": False,
}


stored_as("tally")(Tally)


@stored_as("batch")
@dataclass
class Batch:
    """What some replicates gave. Each array has one replicate a row."""

    values: Array
    #: Each replicate's own standard errors, if they were asked for.
    se: Array | None = None
    #: With them, the whole covariance of a few components.
    covariance: Array | None = None
    #: As in `Values`.
    null_direction: Array | None = None
    #: The sign of each term that runs off to infinity, because the outcomes are separated.
    separation: Array | None = None
    #: The terms that meant something else in a replicate than in the full fit.
    incomparable: Array | None = None
    #: The replicates that a batched solver leaves to be refitted.
    unsolved: Array | None = None
    #: The fitted models, if they were asked for. None stands for one that failed.
    fits: list[Any] = field(default_factory=list)
    failures: Tally = field(default_factory=Tally)
    warnings: Tally = field(default_factory=Tally)

    @classmethod
    def of_each(
        cls, compute: Callable[[Item], Replicate], items: Iterable[Item], shape: tuple[int, ...]
    ) -> "Batch":
        """Compute one replicate at a time. One that raises has NaN values, of that `shape`."""
        failures = Tally()
        warnings = Tally()
        replicates = []
        with record() as caught:
            for item in items:
                try:
                    replicates.append(compute(item))
                except MemoryError:
                    raise
                except Exception as error:
                    replicates.append(Replicate(np.full(shape, np.nan)))
                    failures.add([error])
                if caught:
                    warnings.add(caught)
                    caught.clear()
        values, *arrays, fits = zip(*replicates, strict=True)
        batch = cls(np.array(values), fits=list(fits), failures=failures, warnings=warnings)
        for name, rows in zip(Replicate._fields[1:], arrays, strict=False):
            if present := [i for i, row in enumerate(rows) if row is not None]:
                batch._set(name, present, np.array([rows[i] for i in present]))
        return batch

    @classmethod
    def join(cls, batches: list["Batch"]) -> "Batch":
        """Concatenate batches. Their arrays are released on the way, to halve the peak memory."""
        if len(batches) == 1:
            return batches[0]
        sizes = [len(batch.values) for batch in batches]
        joined = cls(np.concatenate([batch.values for batch in batches]))
        joined.fits = list(chain.from_iterable(batch.fits for batch in batches))
        for batch, size, end in zip(batches, sizes, np.cumsum(sizes), strict=True):
            for name in list(_FILLS)[1:]:
                if (array := getattr(batch, name)) is not None:
                    joined._set(name, slice(end - size, end), array)
                    setattr(batch, name, None)
            joined.count_events_of(batch)
        return joined

    def overwrite(self, rows: Array, other: "Batch") -> None:
        """Put the replicates of `other` in the place of `rows`."""
        for name, fill in _FILLS.items():
            if (array := getattr(other, name)) is not None:
                self._set(name, rows, array)
            elif getattr(self, name) is not None:
                getattr(self, name)[rows] = fill
        self.count_events_of(other)

    def count_events_of(self, other: "Batch") -> None:
        """Add another batch's failures and warnings."""
        if other.failures.counts or other.warnings.counts:
            self.failures.update(other.failures)
            self.warnings.update(other.warnings)

    def as_values(self) -> Values:
        """Return the values for inference, where a separated term is infinite."""
        raw = self.values
        if self.separation is not None and self.separation.any():
            raw = np.where(self.separation == 0, raw, np.copysign(np.inf, self.separation))
        return Values.of(raw, self.null_direction)

    def _set(self, name: str, rows: Array | slice | list[int], array: Array) -> None:
        if getattr(self, name) is None:
            shape = (len(self.values), *array.shape[1:])
            setattr(self, name, np.full(shape, _FILLS[name], array.dtype))
        getattr(self, name)[rows] = array
