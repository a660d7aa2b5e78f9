"""Replicates, standard errors and confidence bands of the fitted function, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from math import prod

import numpy as np
from scipy.special import ndtri, stdtrit

from skboot._data.tables import row_chunks
from skboot._inference.evidence import Centring, Evidence
from skboot._inference.inference import Inference, check_alpha
from skboot._inference.intervals import widen, with_replicates
from skboot._inference.jackknife import Jackknife
from skboot._inference.methods import JACKKNIFE, METHODS
from skboot._inference.traits import Rule, Traits
from skboot._inference.values import Values
from skboot._prediction.linear_band import LinearBand
from skboot._prediction.predictors import LinearFits, ModelFits, StoredFit
from skboot._storage.state import stored_as
from skboot._support.checks import check_option
from skboot._support.compat import num_samples
from skboot._support.types import Array, Table


@stored_as("bands")
@dataclass(frozen=True, eq=False)
class Bands:
    """The fits behind a model's predictions."""

    full: LinearFits | ModelFits
    replicates: LinearFits | ModelFits
    jackknife: LinearFits | ModelFits | None
    jackknife_strata: Array | None
    #: The full fit, with the direction in which the replicates have no noise as its null direction.
    blind: StoredFit | None
    centring: Centring
    #: The shape of one row's prediction.
    shape: tuple[int, ...]
    rule: Rule
    df: float
    #: Whether a row that depends on few units has fewer degrees of freedom than `df`.
    df_by_row: bool
    bounds: tuple[float, float]

    def predict(self, X: Table) -> Array:
        """Return each replicate's predictions, of shape (n_resamples, n_rows, *shape)."""
        return self._evidence(X).resampled.raw.reshape(len(self.replicates), -1, *self.shape)

    def standard_error(self, X: Table, most: int | None = None) -> Array:
        """Return the standard error of each prediction, from `most` fitted clones at most."""
        if linear := self._linear():
            return linear.estimate_and_error(X)[1].reshape(-1, *self.shape)
        parts = [self._evidence(part, most=most).moments()[1] for part in self._chunks(X, most)]
        return np.concatenate(parts).reshape(-1, *self.shape)

    def degrees_of_freedom(self, X: Table) -> Array:
        """Return those of each prediction's standard error, as a flat array."""
        return np.concatenate([self._df(part) for part in self._chunks(X, 400)])

    def conf_int(self, X: Table, alpha: float, method: str, simultaneous: bool) -> Array:
        """Return limits of shape (n_rows, *shape, 2)."""
        check_alpha(alpha)
        check_option("method", method, ["auto", *METHODS])
        if method != "auto" and METHODS[method].studentized:
            raise ValueError(f"method={method!r} is for coefficients. For predictions, use 't'.")
        from_spread = method in ("t", "normal") or (method == "auto" and self.rule is Rule.FUNCTION)
        if from_spread and (linear := self._linear()):
            limits = self._linear_limits(linear, X, alpha, method, simultaneous)
            return limits.reshape(-1, *self.shape, 2)
        largest = None
        if simultaneous:
            largest = reduce(np.maximum, (part.largest_t() for part in self._inference(X, method)))
        parts = [part.conf_int(alpha, largest) for part in self._inference(X, method)]
        return np.concatenate(parts).reshape(-1, *self.shape, 2)

    def _linear(self) -> LinearBand | None:
        return None if self.blind else LinearBand.of(self.full, self.replicates, self.centring)

    def _linear_limits(
        self, linear: LinearBand, X: Table, alpha: float, method: str, simultaneous: bool
    ) -> Array:
        z = linear.critical(X, alpha) if simultaneous else 0.0
        if method == "normal":
            critical = np.maximum(z, -ndtri(alpha / 2))
        else:
            df = self.degrees_of_freedom(X)
            critical = np.maximum(
                -stdtrit(with_replicates(df, len(self.replicates)), alpha / 2),
                widen(z, df) if z else 0,
            )
        estimate, se = linear.estimate_and_error(X)
        return estimate.reshape(-1, 1) + np.outer(critical * se.ravel(), [-1, 1])

    def _inference(self, X: Table, method: str) -> Iterator[Inference]:
        """Treat each chunk's predictions as the components of a result."""
        named = METHODS.get(method)
        jackknife = self.rule is Rule.REWEIGHTED if named is None else named.need is JACKKNIFE
        for part in self._chunks(X):
            evidence = replace(self._evidence(part, jackknife), df=self._df(part))
            yield Inference(evidence, method, "two-sided")

    def _chunks(self, X: Table, n_fits: int | None = None) -> Iterator[Table]:
        return row_chunks(X, (n_fits or len(self.replicates)) * prod(self.shape))

    def _evidence(self, X: Table, jackknife: bool = False, most: int | None = None) -> Evidence:
        def flat(fits: LinearFits | ModelFits) -> Array:
            return fits(X).reshape(len(fits), -1)

        point = flat(self.full)
        draws = self.centring(point, flat(self.replicates.first(most or len(self.replicates))))
        if self.blind is not None:
            draws[:, np.repeat(self.blind.unidentified(X), prod(self.shape))] = np.nan
        deleted = Values(flat(self.jackknife)) if jackknife and self.jackknife else None
        return Evidence(
            Values(point),
            Values(draws),
            deleted,
            self.jackknife_strata,
            df=self.df,
            traits=Traits(self.rule, self.bounds),
        )

    def _df(self, X: Table) -> Array:
        size = num_samples(X) * prod(self.shape)
        if not self.df_by_row or self.jackknife is None:
            return np.full(size, self.df)
        deleted = self.jackknife(X).reshape(-1, size)
        # Only the spread counts, so the first deletion can stand for the estimate.
        return Jackknife(np.nan_to_num(deleted[0]), deleted, self.jackknife_strata).df(self.df)
