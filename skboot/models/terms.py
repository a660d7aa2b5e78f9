"""Reading a replicate's coefficients in the units, order and classes of the full fit."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.svm import SVC, NuSVC

from skboot._typing import Array, Estimator
from skboot.linalg.matrices import generic
from skboot.models.columns import Columns, Trace, names_after
from skboot.models.objective import is_penalised
from skboot.models.optimum import get_coefficients
from skboot.models.recipe import Fit


@dataclass(frozen=True, eq=False)
class Reading:
    """One fit's terms. Each array has shape (n_outputs, 1 + n_features), intercept first."""

    #: Finite, or NaN where the fit has no such term.
    values: Array
    slack: Array
    #: The sign of the infinity to which each term diverges, or 0.
    drift: Array
    #: Where the fit's preprocessing built other columns than the full fit's.
    foreign: Array


@dataclass(frozen=True, eq=False)
class Alignment:
    """The linear map from one fit's coefficients to the full fit's."""

    #: For each of the full fit's columns, this fit's position of it, or -1.
    position: Array
    #: This fit's column is ``factor * the full fit's + offset``.
    factor: Array
    offset: Array
    missing: Array
    foreign: Array

    def __call__(self, coefficients: Array, cancel: bool = False) -> Array:
        """Map rows of [intercept, slopes]. With `cancel`, an intercept of mere rounding is 0."""
        slopes = np.where(self.position >= 0, coefficients[:, 1 + self.position], 0.0)
        intercept = coefficients[:, 0] + slopes @ self.offset
        if cancel:
            intercept *= np.abs(intercept) > 1e-6 * (np.abs(slopes) @ np.abs(self.offset))
        return np.column_stack([intercept, slopes * self.factor])


class Terms:
    """The coefficients, or else the feature importances, of a model.

    Parameters
    ----------
    full : Fit
    outputs : list of str, optional
        Names of the columns of y.

    Attributes
    ----------
    attribute : {"coef_", "feature_importances_", None}
    shape : tuple
        (n_outputs, 1 + n_features), or (0, 1) for a model with neither attribute.
    features, names : list of str
        Names of the features, and of all terms in flat order.
    """

    def __init__(self, full: Fit, outputs: list[str] | None = None):
        final = full.parts.final
        kinds = ("coef_", "feature_importances_")
        self.attribute = next((name for name in kinds if hasattr(final, name)), None)
        self.shape = self._coefficients(final).shape
        self.linear = self.attribute == "coef_"
        self.penalised = self.linear and is_penalised(final)
        self.has_intercept = self.linear and full.design.fit_intercept
        self.classes = getattr(final, "classes_", None)
        self.softmax = isinstance(final, LogisticRegression | LogisticRegressionCV)
        self.one_vs_one = isinstance(final, SVC | NuSVC)
        self.trace = Trace()
        self.columns = self.trace.follow(
            full.parts.front if self.attribute else [],
            self.shape[1] - 1,
            getattr(final, "feature_names_in_", None),
        )
        self.bare = not full.parts.front and not full.parts.searches
        self.target = self._target(full, self.trace)
        self.constant = full.design.constant if self.penalised else None
        self.features = self._feature_names(full)
        self.names = self._names(outputs)

    def read(self, fit: Fit) -> Reading:
        """Express a fit in the full fit's terms."""
        if self.attribute is None:
            return Reading(*np.zeros((4, *self.shape)))
        design, own = fit.design, self._coefficients(fit.parts.final)
        align = self.alignment(fit, own.shape[1] - 1)
        values, (slack, drift) = align(own), np.zeros((2, len(own), self.shape[1]))
        missing = align.missing
        if self.constant is not None:
            missing = missing | (
                design.constant[align.position] & (align.position >= 0) & ~self.constant
            )
        if self.linear and not self.penalised:
            slack = align(self.own_slack(fit), cancel=True)
        if self.linear and design.drift is not None:
            drift = np.sign(align(design.drift, cancel=True))
        values[:, 1:][:, missing] = np.nan
        foreign = np.tile(np.append(align.foreign.any(), align.foreign), (self.shape[0], 1))
        if self.linear and fit.parts.targets:
            factor, offset = self.target_map(fit)
            foreign |= np.isnan(factor)
            values = values * factor + offset * np.eye(1, self.shape[1])
        if self.linear and self.classes is not None:
            values, slack, drift = self._by_class(fit.parts.final.classes_, values, slack, drift)
        return Reading(values, slack, drift, foreign)

    def own_slack(self, fit: Fit) -> Array:
        """Return a fit's slack for each of its outputs, in its own columns."""
        if not self.linear or self.penalised:
            return np.zeros((1, 1))
        n_outputs = len(get_coefficients(fit.parts.final))
        return np.outer(generic(n_outputs), fit.design.slack)

    def alignment(self, fit: Fit, width: int) -> Alignment:
        """Match a fit's `width` columns with the full fit's."""
        full, trace = self.columns, Trace()
        if self.bare:
            none = np.zeros(len(full.keys), dtype=bool)
            return Alignment(np.arange(len(none)), full.scale, full.shift, none, none)
        own = trace.follow(
            fit.parts.front, width, getattr(fit.parts.final, "feature_names_in_", None)
        )
        places = {key: j for j, key in enumerate(own.keys)}
        position = np.array([places.get(key, -1) for key in full.keys], dtype=int)
        dropped = np.array([key in trace.dropped for key in full.keys], dtype=bool)
        foreign = np.array([key.source not in trace.sources for key in full.keys], dtype=bool)
        factor = own.scale[position] / full.scale
        offset = own.shift[position] - factor * full.shift
        if not self.linear:
            factor, offset = np.ones_like(factor), np.zeros_like(offset)
        return Alignment(position, factor, offset, (position < 0) & ~dropped, foreign)

    def target_map(self, fit: Fit) -> tuple[Array, Array]:
        """Return the factors and offsets from a fit's transformed y to the full fit's."""
        own, full = self._target(fit, Trace()), self.target
        factor = full.scale / own.scale if own.keys == full.keys else full.scale * np.nan
        return factor[:, None], (full.shift - factor * own.shift)[:, None]

    def builders(self, foreign: Array) -> list[str]:
        """Name the steps behind the terms that are marked in `foreign`."""
        marked = foreign.reshape(self.shape)[:, 1:].any(axis=0)
        keys = [key for key, mark in zip(self.columns.keys, marked, strict=True) if mark]
        sources = {key.source for key in keys + self.target.keys} - {""}
        return sorted({self.trace.sources[source] for source in sources})

    def _coefficients(self, final: Estimator) -> Array:
        if self.attribute == "coef_":
            if not hasattr(final, "coef_"):
                raise ValueError(
                    f"The search chose {type(final).__name__}, which has no coefficients."
                )
            return get_coefficients(final)
        return (
            np.append(0.0, final.feature_importances_)[None] if self.attribute else np.empty((0, 1))
        )

    def _target(self, fit: Fit, trace: Trace) -> Columns:
        return trace.follow([target.transformer_ for target in fit.parts.targets], self.shape[0])

    def _by_class(self, classes: Array, *arrays: Array) -> tuple[Array, ...]:
        """Put the rows of a fit that has lost classes in their places."""
        assert self.classes is not None
        if np.array_equal(classes, self.classes):
            return arrays
        values, slack, drift = placed = np.zeros((3, *self.shape))
        present, stack = np.isin(self.classes, classes), np.stack(arrays)
        if self.one_vs_one:
            present = np.array([a and b for a, b in combinations(present, 2)])
            stack = -stack if len(classes) == 2 else stack  # scikit-learn flips a lone pair
        elif len(classes) == 2:  # a binary model has one row, for the second class
            stack = np.concatenate([-stack, stack], axis=1) / (2 if self.softmax else 1)
        if len(classes) > 1:
            placed[:, present] = stack
        values[~present | (len(classes) < 2)] = np.nan
        if self.softmax:
            # The rows sum to zero, so those without a penalty depend on the lost class.
            free = slice(int(self.has_intercept)) if self.penalised else slice(None)
            slack[:, free] += generic(self.shape[1])[free] * np.e
        return values, slack, drift

    def _feature_names(self, full: Fit) -> list[str]:
        names = getattr(full.parts.final, "feature_names_in_", None)
        names = names_after(full.parts.front, None) if names is None else names
        if names is None or len(names) != self.shape[1] - 1:
            return [f"x{j}" for j in range(self.shape[1] - 1)]
        return [str(name) for name in names]

    def _names(self, outputs: list[str] | None) -> list[str]:
        terms, n_outputs = ["intercept", *self.features], self.shape[0]
        if n_outputs == 1:
            return terms
        if self.classes is not None and self.one_vs_one:
            outputs = [f"{a} vs {b}" for a, b in combinations(self.classes, 2)]
        elif self.classes is not None:
            outputs = [str(label) for label in self.classes]
        if outputs is None or len(outputs) != n_outputs:
            outputs = [f"y{k}" for k in range(n_outputs)]
        return [f"{output}:{term}" for output in outputs for term in terms]
