"""Replicates, standard errors and confidence bands of the fitted function, a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from math import prod

import numpy as np
from scipy.special import stdtrit

from skboot._data.tables import row_chunks
from skboot._inference.evidence import TAIL, Centring, Evidence
from skboot._inference.few import ENOUGH
from skboot._inference.inference import Inference, check_alpha
from skboot._inference.intervals import widen, with_replicates
from skboot._inference.jackknife import Jackknife
from skboot._inference.joint import Family
from skboot._inference.methods import JACKKNIFE, METHODS
from skboot._inference.traits import Rule, Traits
from skboot._inference.two_way import Excess, TwoWays
from skboot._inference.values import Values
from skboot._prediction.linear_band import LinearBand
from skboot._prediction.linear_predictor import LinearPredictor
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
    #: The predictions as contrasts, where the coefficients' calibration holds for them.
    linear: LinearPredictor | None = None
    #: Under two-way clustering, the fits to the cells' draws, and what follows from them.
    cells: LinearFits | ModelFits | None = None
    excess: Excess | None = None

    def predict(self, X: Table) -> Array:
        """Return each replicate's predictions, of shape (n_resamples, n_rows, *shape)."""
        predictions = np.clip(
            self._evidence(X).resampled.raw, *self.bounds
        )  # if they were rescaled
        return predictions.reshape(len(self.replicates), -1, *self.shape)

    def standard_error(self, X: Table, most: int | None = None) -> Array:
        """Return the standard error of each prediction, from `most` fitted clones at most."""
        if linear := self._linear():
            return linear.estimate_and_error(X)[1].reshape(-1, *self.shape)
        parts = [self._evidence(part, most=most).moments()[1] for part in self._chunks(X, most)]
        return np.concatenate(parts).reshape(-1, *self.shape)

    def degrees_of_freedom(self, X: Table) -> Array:
        """Return those of each prediction's standard error, as a flat array."""
        return np.concatenate([self._df(part) for part in self._chunks(X, 400)])

    def is_steady(self, alpha: float) -> bool:
        """Tell whether the band owes its width to the data, more than to too few replicates."""
        return self.rule is not Rule.IRREGULAR or alpha * (len(self.replicates) + 1) >= 2

    def conf_int(self, X: Table, alpha: float, method: str, simultaneous: bool) -> Array:
        """Return limits of shape (n_rows, *shape, 2)."""
        check_alpha(alpha)
        check_option("method", method, ["auto", *METHODS])
        studentized = method != "auto" and METHODS[method].studentized
        if self.linear is not None and (method == "auto" or studentized):
            limits = self._as_contrasts(self.linear, X, alpha, method, simultaneous)
        elif studentized:
            raise ValueError(f"method={method!r} needs a linear model's coefficients. Use 't'.")
        else:
            limits = self._as_predictions(X, alpha, method, simultaneous)
        return limits.reshape(-1, *self.shape, 2)

    def _as_contrasts(
        self, linear: LinearPredictor, X: Table, alpha: float, method: str, simultaneous: bool
    ) -> Array:
        coefficients = linear.coefficients
        by_t = coefficients.estimate_se is None and coefficients.traits.rule is Rule.COEFFICIENTS
        if by_t and self._is_plain_t(method) and (band := self._shortcut(coefficients)):
            df = np.concatenate([linear.df(part) for part in self._chunks(X, 50)])
            if df.min(initial=np.inf) >= 4:  # so no unit dominates any row
                return linear.to_means(self._t_limits(band, X, alpha, df, simultaneous))

        def contrasts(part: Table) -> Evidence:
            return linear.evidence(part, self._evidence(part) if self.replicates.refitted else None)

        limits = linear.to_means(self._in_chunks(contrasts, X, alpha, method, simultaneous, 8))
        lost = np.concatenate([self._diverges(linear, part) for part in self._chunks(X)])
        if method == "auto" and lost.any():
            # Coefficients that diverge, or that a penalty fills in, still give predictions.
            limits[lost] = self._as_predictions(X, alpha, method, simultaneous)[lost]
        return limits

    def _diverges(self, linear: LinearPredictor, X: Table) -> Array:
        """Find the predictions whose contrast has no finite value in a tail's worth of fits."""
        lacking = ~np.isfinite(linear.coefficients.resampled.raw)
        shares = np.zeros(num_samples(X) * linear.n_outputs)
        if lacking.any():
            shares = (lacking[lacking.any(axis=1)] @ (linear.weights(X) != 0).T).sum(axis=0) / len(
                lacking
            )
        # What lacks a value in every fit has none on purpose.
        return np.repeat((shares >= TAIL) & (shares < 1), prod(self.shape) // linear.n_outputs)

    def _as_predictions(self, X: Table, alpha: float, method: str, simultaneous: bool) -> Array:
        by_t = method == "t" or (self._is_plain_t(method) and self.rule is Rule.COEFFICIENTS)
        if (by_t or method == "normal") and (band := self._linear()):
            df = self.degrees_of_freedom(X) if by_t else None
            return self._t_limits(band, X, alpha, df, simultaneous)
        named = METHODS.get(method)
        jackknife = self.rule is Rule.JACKKNIFED if named is None else named.need is JACKKNIFE

        def predictions(part: Table) -> Evidence:
            return replace(self._evidence(part, jackknife), df=self._df(part))

        return self._in_chunks(predictions, X, alpha, method, simultaneous, 1)

    def _in_chunks(
        self,
        evidence: Callable[[Table], Evidence],
        X: Table,
        alpha: float,
        method: str,
        simultaneous: bool,
        n_arrays: int,
    ) -> Array:
        """Treat each chunk's predictions as the components of a result, with `n_arrays` each."""

        def results() -> Iterator[Inference]:
            for part in self._chunks(X, n_arrays * len(self.replicates)):
                yield Inference(evidence(part), method, "two-sided")

        family = (
            reduce(Family.union, (part.family() for part in results())) if simultaneous else None
        )
        return np.concatenate([part.conf_int(alpha, family) for part in results()])

    def _is_plain_t(self, method: str) -> bool:
        return method == "auto" and len(self.replicates) >= ENOUGH

    def _shortcut(self, coefficients: Evidence) -> LinearBand | None:
        """Return the band of the linear predictor, if no replicate lacks a coefficient."""
        if self.cells or self.replicates.refitted or not np.isfinite(coefficients.replicates).all():
            return None
        return LinearBand.of(self.full, self.replicates, self.centring, any_link=True)

    def _linear(self) -> LinearBand | None:
        if self.blind or self.cells:
            return None
        return LinearBand.of(self.full, self.replicates, self.centring)

    def _t_limits(
        self, band: LinearBand, X: Table, alpha: float, df: Array | None, simultaneous: bool
    ) -> Array:
        """Return the t interval, or without `df` the normal one, from the covariance alone."""
        count = len(self.replicates)
        joint: Array | float = 0.0
        if simultaneous:
            family = band.family(X)
            largest = family.critical(alpha)
            if df is None or largest is None:
                alpha = min(alpha, family.level(alpha, n_tails=2))
            else:
                joint = widen(largest, df)
        in_all = np.inf if df is None else with_replicates(df, count)
        critical = np.maximum(-stdtrit(in_all, alpha / 2), joint)
        estimate, se = band.estimate_and_error(X)
        return estimate.reshape(-1, 1) + np.outer(critical * se.ravel(), [-1, 1])

    def _chunks(self, X: Table, n_fits: int | None = None) -> Iterator[Table]:
        return row_chunks(X, (n_fits or len(self.replicates)) * prod(self.shape))

    def _evidence(self, X: Table, jackknife: bool = False, most: int | None = None) -> Evidence:
        def flat(fits: LinearFits | ModelFits) -> Array:
            return fits(X).reshape(len(fits), -1)

        point = flat(self.full)
        draws = self.centring(point, flat(self.replicates.take(slice(most))))
        if self.blind is not None:
            draws[:, np.repeat(self.blind.unidentified(X), prod(self.shape))] = np.nan
        deleted = Values(flat(self.jackknife)) if jackknife and self.jackknife else None
        two_ways = None
        if self.cells and self.excess:
            two_ways = TwoWays(
                Values(draws), Values(flat(self.cells.take(slice(most)))), self.excess
            )
        return Evidence(
            Values(point),
            Values(draws),
            deleted,
            self.jackknife_strata,
            df=self.df,
            traits=Traits(self.rule, self.bounds),
        ).in_two_ways(two_ways)

    def _df(self, X: Table) -> Array:
        size = num_samples(X) * prod(self.shape)
        if self.linear is not None:
            return np.repeat(self.linear.df(X), prod(self.shape) // self.linear.n_outputs)
        if not self.df_by_row or self.jackknife is None:
            return np.full(size, self.df)
        deleted = self.jackknife(X).reshape(-1, size)
        # Only the spread counts, so the first deletion can stand for the estimate.
        return Jackknife(np.nan_to_num(deleted[0]), deleted, self.jackknife_strata).df(self.df)
