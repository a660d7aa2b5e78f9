"""Maps from a replicate's coefficients to those of the full fit's columns and target."""

from dataclasses import dataclass, replace

import numpy as np

from skboot._linalg.least_squares import LeastSquares
from skboot._linalg.matrices import MAX_COLUMNS, constant_columns, dense, generic
from skboot._models.fitter import Fit
from skboot._sklearn.coefficients import regressors_of
from skboot._sklearn.columns import Columns, Trace
from skboot._sklearn.penalties import is_penalised, selects_features
from skboot._sklearn.structure import is_built_in, nested
from skboot._support.types import Array


@dataclass(frozen=True, eq=False)
class Alignment:
    """The linear map from one fit's coefficients to the full fit's."""

    #: For each of the full fit's columns, this fit's position of it, or -1.
    position: Array
    #: This fit's column is ``factor * the full fit's + offset``.
    factor: Array
    offset: Array
    #: The full fit's columns that this fit has lost, and those that it built differently.
    missing: Array
    incomparable: Array
    #: This fit's other columns, each as a row of weights for the full fit's intercept and columns.
    combinations: Array | None = None
    #: What this fit's rows leave open in those weights.
    null_direction: Array | float = 0.0

    @property
    def unseen(self) -> Array:
        """The full fit's columns that this fit's rows say nothing of."""
        return np.broadcast_to(self.null_direction, 1 + len(self.position))[1:] != 0

    def __call__(self, coefficients: Array, cancel: bool = False) -> Array:
        """Map rows of [intercept, slopes]. With `cancel`, an intercept of mere rounding is 0."""
        slopes = np.where(self.position >= 0, coefficients[:, 1 + self.position], 0.0)
        mapped = np.column_stack([coefficients[:, 0] + slopes @ self.offset, slopes * self.factor])
        sizes = np.zeros_like(mapped)
        sizes[:, 0] = np.abs(slopes) @ np.abs(self.offset)
        if self.combinations is not None:
            mapped += coefficients[:, 1:] @ self.combinations
            sizes += np.abs(coefficients[:, 1:]).max() * np.abs(self.combinations).max(axis=0)
        return mapped * (np.abs(mapped) > 1e-6 * sizes) if cancel else mapped


class Aligner:
    """Knows what the full fit's columns and target mean.

    Parameters
    ----------
    full : Fit
    shape : tuple
        (n_outputs, 1 + n_features).
    linear : bool
        Whether the terms are coefficients, which have units.
    """

    def __init__(self, full: Fit, shape: tuple[int, ...], linear: bool):
        self.trace = Trace()
        self.linear = linear
        self.n_outputs = shape[0]
        self.columns = _columns(full, self.trace, shape[1] - 1) if shape[0] else Columns.plain([])
        self.target = self._target(full, self.trace)
        #: Whether every fit has the same columns and target, so that there is nothing to map.
        self.idle = not (full.parts.front or full.parts.searches or full.parts.targets)
        polynomial = linear and "PolynomialFeatures" in self.trace.sources.values()
        mixable = polynomial and shape[1] <= MAX_COLUMNS and not selects_features(full.parts)
        foreign = not all(map(is_built_in, nested(full.parts.front))) and shape[0] > 0
        self.mixable = mixable
        self.design = full.design.X if mixable or foreign else None
        self.origin = full.origin

    def __call__(self, fit: Fit, width: int) -> Alignment:
        """Match a fit's `width` columns with the full fit's."""
        full = self.columns
        trace = Trace()
        own = full if self.idle else _columns(fit, trace, width)
        places = {key: j for j, key in enumerate(own.keys)}
        position = np.array([places.get(key, -1) for key in full.keys], dtype=int)
        dropped = np.array([key in trace.dropped for key in full.keys], dtype=bool)
        incomparable = np.array([key.source not in trace.sources for key in full.keys], dtype=bool)
        alignment = self._by_position(own, position, (position < 0) & ~dropped, incomparable)
        if self.design is None or not incomparable.any() or fit.parts.samplers:
            return alignment
        return (
            self._combined(fit, alignment) if self.mixable else self._matched(fit, own, alignment)
        )

    def target_map(self, fit: Fit) -> tuple[Array, Array]:
        """Return the factors and offsets from a fit's transformed y to the full fit's."""
        own = self._target(fit, Trace())
        full = self.target
        factor = full.scale / own.scale if own.keys == full.keys else full.scale * np.nan
        return factor[:, None], (full.shift - factor * own.shift)[:, None]

    def builders(self, incomparable: Array) -> list[str]:
        """Name the steps behind the target, and behind the columns marked in `incomparable`."""
        keys = [key for key, mark in zip(self.columns.keys, incomparable, strict=True) if mark]
        sources = {key.source for key in keys + self.target.keys} - {""}
        return sorted({self.trace.sources[source] for source in sources})

    def _target(self, fit: Fit, trace: Trace) -> Columns:
        return trace.follow([target.transformer_ for target in fit.parts.targets], self.n_outputs)

    def _matched(self, fit: Fit, own: Columns, alignment: Alignment) -> Alignment:
        """Match another library's columns by their values in this fit's rows, whatever it learned.

        An encoder's may come in another order, and lack a lost level. Anything else stays apart.
        """
        assert self.design is not None
        full = self.columns
        probe = generic(len(fit.origin))
        rows = self.design[np.searchsorted(self.origin, fit.origin)]
        theirs = (probe @ rows / probe.sum() - full.shift) / full.scale
        ours = (probe @ fit.design.X / probe.sum() - own.shift) / own.scale
        position = alignment.position.copy()
        free = np.ones(len(ours), dtype=bool)
        free[position[position >= 0]] = False
        for j in np.flatnonzero(alignment.incomparable):
            if len(
                same := np.flatnonzero(free & np.isclose(ours, theirs[j], rtol=1e-11, atol=1e-14))
            ):
                position[j] = same[0]
                free[same[0]] = False
        lost = alignment.incomparable & (position < 0)
        if (lost & ~constant_columns(rows, True)).any() or (
            free & ~constant_columns(fit.design.X, True)
        ).any():
            return alignment
        missing = np.where(alignment.incomparable, lost, alignment.missing)
        return self._by_position(own, position, missing, np.zeros_like(lost))

    def _by_position(
        self, own: Columns, position: Array, missing: Array, incomparable: Array
    ) -> Alignment:
        factor = own.scale[position] / self.columns.scale
        offset = own.shift[position] - factor * self.columns.shift
        if not self.linear:
            factor = np.ones_like(factor)
            offset = np.zeros_like(offset)
        return Alignment(position, factor, offset, missing, incomparable)

    def _combined(self, fit: Fit, alignment: Alignment) -> Alignment:
        """Write the incomparable columns as combinations of the full fit's, if they are.

        Polynomials in rescaled features are: they span the same functions at any scale.
        """
        design = fit.design
        incomparable = alignment.incomparable
        assert self.design is not None
        if not design.fit_intercept:
            return alignment
        own = np.setdiff1d(np.arange(design.X.shape[1]), alignment.position)
        full = dense(self.design[np.searchsorted(self.origin, fit.origin)][:, incomparable])
        solved = LeastSquares.solve(full, dense(design.X[:, own]), None, fit_intercept=True)
        inexact = np.abs(solved.residuals) > 1e-7 * np.abs(solved.Y).max(axis=0)
        constant = constant_columns(full, True)
        null_direction = solved.basis.null_direction
        # A penalty shares a slope among collinear columns by a rule that no combination follows.
        if inexact.any() or (
            is_penalised(design.estimator) and null_direction[1:][~constant].any()
        ):
            return alignment
        spread = np.eye(1 + len(incomparable))[np.append(True, incomparable)]
        combinations = np.zeros((design.X.shape[1], 1 + len(incomparable)))
        combinations[own] = solved.coef @ spread
        return replace(
            alignment,
            missing=alignment.missing & ~incomparable,
            incomparable=np.zeros_like(incomparable),
            combinations=combinations,
            null_direction=null_direction @ spread,
        )


def _columns(fit: Fit, trace: Trace, width: int) -> Columns:
    return columns_of_terms(fit, trace, width, getattr(fit.parts.final, "feature_names_in_", None))


def columns_of_terms(fit: Fit, trace: Trace, width: int, names: Array | None = None) -> Columns:
    """Follow the preprocessing to the `width` columns that have a term."""
    final = fit.parts.final
    if (regressors := regressors_of(final)) is None:
        return trace.follow(fit.parts.front, width, names)
    return trace.follow(fit.parts.front, final.n_features_in_, names).take(regressors)
