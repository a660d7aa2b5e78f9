"""Replicates, standard errors and confidence bands of the fitted function, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from skboot._data import in_chunks
from skboot._sklearn import num_samples
from skboot._typing import Array, Table
from skboot.inference.answers import Answers, check_alpha, check_enough
from skboot.inference.evidence import Centring, Evidence
from skboot.inference.intervals import widen
from skboot.inference.jackknife import jackknife_df
from skboot.inference.procedures import JACKKNIFED
from skboot.inference.quantiles import Quantiles
from skboot.inference.values import Values
from skboot.linalg.matrices import chunks
from skboot.prediction.predictors import Kept, LinearFits, ModelFits

_CHUNK_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Bands:
    """The fits behind a model's predictions."""

    full: LinearFits | ModelFits
    replicates: LinearFits | ModelFits
    jackknife: LinearFits | ModelFits | None
    jackknife_strata: Array | None
    #: The full fit, with the direction in which the replicates have no noise as its slack.
    blind: Kept | None
    centring: Centring
    #: The shape of one row's prediction.
    shape: tuple[int, ...]
    kind: str
    df: float
    #: Whether a row that depends on few units has fewer degrees of freedom than `df`.
    df_by_row: bool
    bounds: tuple[float, float]

    def predict(self, X: Table) -> Array:
        """Return each replicate's predictions, of shape (n_resamples, n_rows, *shape)."""
        return self._evidence(X).draws.raw.reshape(len(self.replicates), -1, *self.shape)

    def standard_error(self, X: Table, most: int | None = None) -> Array:
        """Return the standard error of each prediction, from `most` fitted clones at most."""
        if (
            isinstance(self.full, LinearFits)
            and (factors := self._covariance_factors()) is not None
        ):
            parts = [
                np.column_stack([np.linalg.norm(design @ factor.T, axis=1) for factor in factors])
                for design in map(self.full.design, self._chunks(X, factors[0].size // 4 + 1))
            ]
        else:
            parts = [self._evidence(part, most=most).moments()[1] for part in self._chunks(X, most)]
        return np.concatenate(parts).reshape(-1, *self.shape)

    def conf_int(self, X: Table, alpha: float, method: str, simultaneous: bool) -> Array:
        """Return limits of shape (n_rows, *shape, 2)."""
        check_alpha(alpha)
        from_spread = method in ("t", "normal") or (method == "auto" and self.kind == "function")
        if from_spread and self._covariance_factors() is not None:
            return self._from_covariance(X, alpha, method, simultaneous)

        def answers() -> Iterator[Answers]:
            for part in self._chunks(X):
                evidence = self._evidence(
                    part, jackknife=method in JACKKNIFED or self.kind == "reweighted"
                )
                yield Answers(replace(evidence, df=self._df(part)), method, "two-sided", self.kind)

        largest = None
        if simultaneous:
            largest = np.full(len(self.replicates), -np.inf)
            for part in answers():
                largest = np.maximum(largest, part.largest_t())
        limits = np.concatenate([part.conf_int(alpha, largest) for part in answers()])
        return limits.reshape(-1, *self.shape, 2)

    def _from_covariance(self, X: Table, alpha: float, method: str, simultaneous: bool) -> Array:
        """Give the limits of a linear function, without sorting or keeping its replicates."""
        se = self.standard_error(X)[..., None]
        estimate = np.concatenate([self.full(part)[0] for part in self._chunks(X, 32)])
        critical = self._sup_t(X, se, alpha) if simultaneous else 0.0
        if method == "normal":
            z = max(critical, -ndtri(alpha / 2))
        else:
            df = np.concatenate([self._df(part) for part in self._chunks(X, 400)]).reshape(se.shape)
            z = np.maximum(-stdtrit(df, alpha / 2), widen(critical, df) if critical else 0)
        return estimate.reshape(se.shape) + z * se * [-1, 1]

    def _sup_t(self, X: Table, se: Array, alpha: float) -> float:
        """Return the 1 - alpha quantile of the largest standardised deviation over the rows."""
        full, fits = self.full, self.replicates
        assert isinstance(full, LinearFits)
        assert isinstance(fits, LinearFits)
        check_enough(len(fits), alpha, 2 / (len(fits) + 1))
        point = full.coefficients.raw
        deviations = self.centring(point, fits.coefficients.raw) - point
        deviations = deviations.reshape(len(fits), fits.n_outputs, -1).swapaxes(0, 1)
        scales, largest, done = se.reshape(len(se), -1), np.zeros(len(fits)), 0
        for design in map(full.design, self._chunks(X)):
            own, done = scales[done : done + design.shape[0]], done + design.shape[0]
            for moves, scale in zip(deviations, np.where(own > 0, own, np.inf).T, strict=True):
                pivots = (design * (1 / scale[:, None])) @ moves.T
                largest = np.maximum(largest, np.abs(pivots, out=pivots).max(axis=0))
        return float(Quantiles(largest[:, None]).upper(np.asarray(alpha))[0])

    def _chunks(self, X: Table, per_row: int | None = None) -> Iterator[Table]:
        n, width = num_samples(X), (per_row or len(self.replicates)) * int(np.prod(self.shape))
        return in_chunks(X, chunks(n, width, _CHUNK_CELLS))

    def _evidence(self, X: Table, jackknife: bool = False, most: int | None = None) -> Evidence:
        def flat(fits: LinearFits | ModelFits) -> Array:
            return fits(X).reshape(len(fits), -1)

        point = flat(self.full)
        draws = self.centring(point, flat(self.replicates.first(most or len(self.replicates))))
        if self.blind is not None:
            draws[:, np.repeat(self.blind.unidentified(X), np.prod(self.shape, dtype=int))] = np.nan
        deleted = Values(flat(self.jackknife)) if jackknife and self.jackknife else None
        return Evidence(
            Values(point),
            Values(draws),
            deleted,
            self.jackknife_strata,
            df=self.df,
            bounds=self.bounds,
        )

    def _df(self, X: Table) -> Array:
        size = num_samples(X) * int(np.prod(self.shape))
        if not self.df_by_row or self.jackknife is None:
            return np.full(size, self.df)
        deleted = Values(self.jackknife(X).reshape(-1, size))
        first = Values(np.nan_to_num(deleted.raw[:1]))
        return jackknife_df(Evidence(first, first, deleted, self.jackknife_strata), self.df)

    def _covariance_factors(self) -> Array | None:
        """For a linear function with no missing terms, factor each output's covariance."""
        fits = self.replicates
        if not isinstance(fits, LinearFits) or fits.link != "identity" or self.blind is not None:
            return None
        raw = fits.coefficients.raw
        if fits.coefficients.slack is not None or not np.isfinite(raw).all():
            return None
        deviations = (raw - raw.mean(axis=0)).reshape(len(raw), fits.n_outputs, -1).swapaxes(0, 1)
        return np.linalg.qr(deviations, mode="r") * self.centring.rescale / np.sqrt(len(raw) - 1)
