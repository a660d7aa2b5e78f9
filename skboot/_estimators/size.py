"""How many replicates a fit is to have, within the limits of memory."""

import pickle
from math import inf
from types import FunctionType, ModuleType

from sklearn.frozen import FrozenEstimator

from skboot._inference.few import MANY
from skboot._models.full_fit import FullFit
from skboot._run.resample import most_replicates
from skboot._sklearn.cost import cost_of_a_fit
from skboot._support.types import Estimator

#: Bytes of fitted clones that a model may keep.
MEMORY_LIMIT = 4 * 2**30
#: The numbers that "auto" chooses from. With each, 95% limits lie at or between whole ranks.
_AUTOMATIC = (MANY, 999, 499, 199, 99)
#: What the replicates may cost, in the units of ``cost_of_a_fit``.
_BUDGET = 10_000


def choose_count(
    full: FullFit, automatic: bool, batched: bool, n_components: int, keeps_fits: bool
) -> int:
    """Return the number of replicates, or refuse one that was asked for and does not fit."""
    options = full.options
    count = options.n_resamples
    if automatic and not batched:
        cost = cost_of_a_fit(full.fitter.model, full.fit.model, full.data.X)
        count = next((each for each in _AUTOMATIC if each * cost <= _BUDGET), _AUTOMATIC[-1])
    each = _bytes_of(full.fit.model) if keeps_fits else 0
    each *= 1 if full.draws.crossing is None else 2  # the cells' fits are kept too
    if automatic or options.deadline < inf:
        # The jackknife's fits are kept too.
        room = int((MEMORY_LIMIT / max(each, 1) - 10) / 1.25)
        count = max(min(count, room, most_replicates(n_components)), 2)
    if (total := each * min(count, full.draws.count)) > MEMORY_LIMIT:
        fewer = f", or lower n_resamples to {MEMORY_LIMIT // each}" * (2 * each <= MEMORY_LIMIT)
        raise ValueError(
            f"Keeping {count} fitted copies of {type(full.fit.model).__name__} would take about "
            f"{total / 2**30:.1f} GiB, above the limit of {MEMORY_LIMIT / 2**30:g} GiB. Set "
            f"keep_estimators=False if you need no uncertainty of predictions{fewer}."
        )
    if options.deadline < inf and (wild := full.draws.wild) and wild.exhaustive:
        return min(count, full.draws.count - 1)  # a part of all sign vectors is no sample of them
    return count


class _Counter:
    """A file that only counts what is written to it."""

    size = 0

    def write(self, data: bytes) -> None:
        self.size += memoryview(data).nbytes


class _Sizer(pickle.Pickler):
    def persistent_id(self, obj: object) -> int | None:
        shared = isinstance(obj, FunctionType | ModuleType | type | FrozenEstimator)
        return 0 if shared else None


def _bytes_of(model: Estimator) -> int:
    counter = _Counter()
    try:
        _Sizer(counter).dump(model)
    except (pickle.PicklingError, TypeError):
        return 0  # a model that cannot be pickled cannot be measured
    return counter.size
