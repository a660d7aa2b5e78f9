"""Finding the columns that name the rows of a statistic's frame, which has no index to do so.

After a ``group_by``, rows come in an order that depends on the resample, so they have to be matched
by their keys. A key is text, or a column that holds the same few values in every resample.
"""

from collections.abc import Callable, Sequence

import numpy as np

from skboot._data.tables import is_frame
from skboot._support.types import Table, Value

#: Gives a statistic's values on a few resamples or, if its argument is false, on shuffled rows.
Others = Callable[[bool], list[Value]]


def find_keys(value: Value, others: Others) -> tuple[str, ...]:
    """Return the keys; none if position will do. Raise if the rows move and nothing names them."""
    if not is_frame(value) or _has_own_index(value):
        return ()
    if len(value.shape) == 2:
        text = [name for name in value.columns if np.asarray(value[name]).dtype.kind not in "biuf"]
        if 0 < len(text) < len(value.columns) and _tells_apart(value, text):
            return tuple(text)
    if len(value) < 2:
        return ()
    if len(value.shape) == 2 and (keys := _numeric_keys(value, text, others(True))):
        return keys
    if not hasattr(value, "iloc") and any(_is_reordered(value, other) for other in others(False)):
        raise ValueError(
            "The rows that the statistic returns change their order with that of the data. Sort "
            "them, or return them in a frame beside the keys that name them."
        )
    return ()


def row_labels(frame: Table, keys: Sequence[str]) -> list[str]:
    """Name each row by its keys."""
    rows = zip(*(frame[key].to_list() for key in keys), strict=True)
    return [str(row[0] if len(keys) == 1 else row) for row in rows]


def _has_own_index(value: Table) -> bool:
    index = value.index if hasattr(value, "iloc") else None
    return index is not None and (index.name is not None or list(index) != list(range(len(index))))


def _tells_apart(frame: Table, keys: Sequence[str]) -> bool:
    return len(set(row_labels(frame, keys))) == len(frame)


def _numeric_keys(value: Table, text: list[str], others: list[Table]) -> tuple[str, ...]:
    keys = list(text)
    for name in value.columns:
        known = set(value[name].to_list())
        if name in text or not others or any(set(each[name].to_list()) - known for each in others):
            continue
        keys.append(name)
        if len(keys) < len(value.columns) and all(
            _tells_apart(each, keys) for each in [value, *others]
        ):
            # pandas sorts its groups, so there position is right unless the rows were seen to move.
            moves = any(row_labels(each, keys) != row_labels(value, keys) for each in others)
            return tuple(keys) if moves or text or not hasattr(value, "iloc") else ()
    return ()


def _is_reordered(value: Table, other: Table) -> bool:
    one, two = (np.asarray(each.to_numpy(), dtype=float) for each in (value, other))
    if one.shape != two.shape or np.allclose(one, two, equal_nan=True):
        return False
    return np.allclose(np.sort(one, axis=0), np.sort(two, axis=0), equal_nan=True)
