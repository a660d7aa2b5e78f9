"""The limit on the fitted clones that a model keeps."""

import io
import pickle
from types import FunctionType, ModuleType

from sklearn.frozen import FrozenEstimator

from skboot._support.types import Estimator

#: Bytes of fitted clones beyond which a fit is refused.
MEMORY_LIMIT = 4 * 2**30


def check_memory(model: Estimator, count: int) -> None:
    """Refuse to keep more fitted clones than the limit allows."""

    class Sizer(pickle.Pickler):
        def persistent_id(self, obj: object) -> int | None:
            shared = isinstance(obj, FunctionType | ModuleType | type | FrozenEstimator)
            return 0 if shared else None

    stream = io.BytesIO()
    try:
        Sizer(stream).dump(model)
    except (pickle.PicklingError, TypeError):
        return  # a model that cannot be pickled cannot be measured
    if (total := stream.tell() * count) > MEMORY_LIMIT:
        raise ValueError(
            f"Keeping {count} fitted copies of {type(model).__name__} would take about "
            f"{total / 2**30:.1f} GiB, above the limit of {MEMORY_LIMIT / 2**30:g} GiB. Set "
            "keep_estimators=False if you need no uncertainty of predictions, or lower "
            f"n_resamples to {int(MEMORY_LIMIT / stream.tell())}."
        )
