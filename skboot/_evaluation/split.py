"""The bootstrap as a cross-validator."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import ClassVar, NoReturn

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_scalar, indexable

from skboot._data.sampling import Sampling
from skboot._data.tables import numeric_columns
from skboot._storage.state import Stored
from skboot._support.compat import num_samples
from skboot._support.public import public
from skboot._support.types import Array, Seed, Table
from skboot.schemes import Scheme
from skboot.schemes._base import SchemeInput, draw, units_for
from skboot.schemes._names import as_scheme
from skboot.schemes._streams import Streams
from skboot.schemes._units import Units


def no_rows_left_out(scheme: Scheme, *arguments: object, **keywords: object) -> NoReturn:
    """Refuse a scheme whose resamples have no out-of-bag rows, as that of any pilot has not."""
    raise ValueError(
        f"scheme={scheme.name!r} does not give the out-of-bag rows to test on. Use 'pairs', "
        "'cluster' or 'block'."
    )


def refuse_two_ways(units: Units) -> None:
    """Raise if groups cross each other, so that no row is independent of the training rows."""
    if units.other_way is not None:
        raise ValueError(
            "Under two ways of clustering, the rows that are left out still share a group with "
            "the others. Pass the one column of groups in which future data will be new."
        )


@public("skboot")
class BootstrapSplit(Stored, BaseCrossValidator):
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
        (X, y) = indexable(X, y)
        n = num_samples(X)
        units = units_for(scheme, Sampling.check(n, X, groups=groups))
        refuse_two_ways(units)
        refuse = partial(no_rows_left_out, scheme)
        data = SchemeInput(units, lambda: numeric_columns(X if y is None else y), refuse)
        spare = 100 * self.n_splits  # they are drawn only as needed
        draws = draw(scheme, data, spare, Streams.from_seed(self.random_state))
        if not draws.selects_rows:
            refuse()
        splits = (
            (rows, np.flatnonzero(np.bincount(rows, minlength=n) == 0))
            for rows, *_ in draws.resamples(range(spare))
            if rows is not None
        )
        yield from islice((split for split in splits if len(split[1])), self.n_splits)

    def get_n_splits(self, X: Table = None, y: Table = None, groups: Table = None) -> int:
        """Return the number of splits."""
        return self.n_splits
