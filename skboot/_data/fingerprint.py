"""Short digests that tell whether data or settings are the same as before, in any process."""

import re
from functools import partial
from types import CodeType
from zlib import crc32

import numpy as np
from scipy import sparse

from skboot._data.tables import columns_of, is_frame

#: Settings that change how a model is computed, and not what it is.
_IMMATERIAL = {"n_jobs", "verbose", "verbosity"}


def fingerprint(value: object) -> int:
    """Digest tables, estimators, functions, and containers of them."""
    return crc32(_describe(value).encode(errors="replace"))


def _describe(value: object) -> str:
    if value is None or isinstance(value, str | int | float | type):
        return repr(value)
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return f"{value.shape} {crc32(repr(value.tolist()).encode(errors='replace'))}"
        return f"{value.shape} {value.dtype} {crc32(np.ascontiguousarray(value).view(np.uint8))}"
    if isinstance(value, set | frozenset):
        return repr(sorted(map(_describe, value)))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if isinstance(value, dict):
        return _describe({(key, _describe(value[key])) for key in value.keys() - _IMMATERIAL})
    if (parts := _parts(value)) is not None:
        return _describe(parts)
    return re.sub(r"0x[0-9a-fA-F]+", "", repr(value))  # an address differs between processes


def _parts(value: object) -> list[object] | None:
    """Take apart what has no faithful ``repr``."""
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        rows = rows if rows.has_sorted_indices else rows.sorted_indices()
        return [rows.shape, rows.data, rows.indices.astype(int), rows.indptr.astype(int)]
    if is_frame(value) or hasattr(value, "column_names"):
        return list(columns_of(value))
    if hasattr(value, "get_params"):
        return [type(value).__name__, value.get_params(deep=False)]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, CodeType):
        return [value.co_consts, value.co_names]
    if hasattr(value, "__code__"):
        return [value.__code__, getattr(value, "__defaults__", None)]
    return None
