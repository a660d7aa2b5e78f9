"""The bootstrap as a cross-validator."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_scalar, indexable

from skboot._data.tables import encode_labels, numeric_columns
from skboot._support.compat import num_samples
from skboot._support.types import Array, Seed, Table
from skboot.schemes import Block, Pairs, Scheme, Subsample
from skboot.schemes._base import SchemeInput
from skboot.schemes._names import as_scheme
from skboot.schemes._streams import Streams


def check_leaves_rows_out(scheme: Scheme, kinds: tuple[type, ...]) -> None:
    """Raise unless the scheme is one of `kinds`, whose resamples have out-of-bag rows."""
    if not isinstance(scheme, kinds):
        raise ValueError(
            f"scheme={scheme.name!r} does not give the out-of-bag rows to test on. Use 'pairs', "
            "'cluster' or 'block'."
        )


class BootstrapSplit(BaseCrossValidator):
    """Cross-validator that trains on a bootstrap resample and tests on the rows it left out.

    A training set repeats rows. If the model has inner validation of its own, use
    :func:`bootstrap_validate`, which keeps the copies together.

    Parameters
    ----------
    n_splits : int, default=200
    scheme : str or Scheme, default="pairs"
        "pairs", "cluster" (which needs ``groups``), "block" or "subsample".
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from skboot import BootstrapSplit
    >>> train, test = next(BootstrapSplit(random_state=0).split(range(10)))
    >>> len(train), set(train) & set(test)
    (10, set())
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self, n_splits: int = 200, *, scheme: str | Scheme = "pairs", random_state: Seed = None
    ):
        self.n_splits = n_splits
        self.scheme = scheme
        self.random_state = random_state

    def split(
        self, X: Table, y: Table = None, groups: Table = None
    ) -> Iterator[tuple[Array, Array]]:
        """Yield training and test rows. A resample that leaves no row out is passed over.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like, optional
            Used only to choose an automatic block length.
        groups : array-like of shape (n_samples,), optional

        Yields
        ------
        train, test : ndarray
        """
        check_scalar(self.n_splits, "n_splits", (int, np.integer), min_val=1)
        scheme = as_scheme(self.scheme)
        (X, y, groups) = indexable(X, y, groups)
        check_leaves_rows_out(scheme, (Pairs, Block, Subsample))
        n = num_samples(X)
        units = scheme.units(n, encode_labels(groups, "groups", n), None)
        sample = SchemeInput(units, lambda: numeric_columns(X if y is None else y))
        spare = 100 * self.n_splits  # they are drawn only as needed
        draws = scheme.draw(sample, spare, Streams.from_seed(self.random_state))
        splits = (
            (rows, np.flatnonzero(np.bincount(rows, minlength=n) == 0))
            for rows in draws.each(range(spare))
        )
        yield from islice((split for split in splits if len(split[1])), self.n_splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits
