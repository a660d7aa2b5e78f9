"""The fits from which residual, wild and parametric schemes build new responses."""

from collections.abc import Callable
from functools import cached_property
from typing import NoReturn

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

from skboot._linalg.least_squares import LeastSquares
from skboot._linalg.leverage import POWERS, SATURATED, Leverage, leverage_of
from skboot._linalg.matrices import MAX_COLUMNS
from skboot._models.fitter import Fit
from skboot._sklearn.losses import distribution_of
from skboot._sklearn.penalties import SQUARED_ERROR, is_penalised
from skboot._support.types import Array
from skboot.schemes._base import Scheme, row_scheme_for
from skboot.schemes._units import Units


class LeastSquaresPilot:
    """The unpenalised least-squares fit.

    Ridge and the lasso give the same coefficients on its fitted values as on the data. Their own
    fitted values would be shrunk a second time.
    """

    family = "gaussian"
    recentre = False

    def __init__(self, fit: LeastSquares, units: Units):
        self.fit = fit
        self.units = units
        self.fitted = fit.Y - fit.residuals
        self.weights = fit.basis.weights[:, None]

    @cached_property
    def leverage(self) -> Leverage:
        """The units' leverages."""
        return leverage_of(self.fit.basis, self.units.codes, self.units.frequencies)

    @property
    def saturated(self) -> Array:
        """Rows that the model reproduces whatever their response is."""
        return self.leverage.of_rows >= SATURATED

    def residuals(self, form: str) -> Array:
        """Return the "raw", "hc2" or "hc3" residuals."""
        return self.leverage.adjust(self.fit.residuals, POWERS[form])

    def dispersion(self) -> Array:
        """Return the outputs' covariance at weight 1."""
        e = self.fit.residuals
        return e.T @ (self.weights * e) / (self.units.size - self.fit.basis.n_parameters)

    def absorbed(self, rows: Array) -> float:
        """Return the share of a shift common to `rows` that the fit would take up."""
        basis = self.fit.basis
        projection = np.sqrt(basis.weights[rows]) @ basis.rows(rows)
        taken = projection @ projection
        if basis.effects is not None:
            shift = np.zeros((len(basis.weights), 1))
            shift[rows, 0] = basis.weights[rows] ** -0.5
            taken += len(rows) - basis.weights @ basis.effects.demean(shift)[:, 0] ** 2
        return float(taken) / len(rows)

    @cached_property
    def blind_spot(self) -> Array:
        """A direction of the coefficients that one unit, of either way, determines alone."""
        if self.units.other_way is None:
            return self.leverage.blind_spot
        return self.leverage.blind_spot + np.e * self._of_other_way.blind_spot

    def residuals_of(self, units: Units, form: str) -> Array:
        """Return the residuals as they are adjusted for the other way's groups, or the cells."""
        other = units is self.units.other_way
        leverage = self._of_other_way if other else leverage_of(self.fit.basis, units.codes)
        return leverage.adjust(self.fit.residuals, POWERS[form])

    @cached_property
    def _of_other_way(self) -> Leverage:
        assert self.units.other_way is not None
        return leverage_of(self.fit.basis, self.units.other_way.codes)


class ModelPilot:
    """The model's own fit, with cross-fitted residuals since a flexible model's own collapse.

    Parameters
    ----------
    full : Fit
    family : str
    cross_fit : callable
        Gives each row's prediction from a fit without it.
    size : int
        The number of observations.
    """

    def __init__(self, full: Fit, family: str, cross_fit: Callable[[], Array], size: int):
        final = full.parts.final
        design = full.design
        self.size = size
        self.family = family
        self.cross_fit = cross_fit
        self.design = design
        self.objective = full.objective
        self.weights = design.weights[:, None]
        self.saturated = np.zeros(len(design.y), dtype=bool)
        # A model that shrinks does so again on its own fitted values, which is not its noise.
        exact = full.objective.known and not full.objective.learns_more
        self.recentre = not exact or bool(full.objective.regularisation)
        if family != "categorical":
            self.fitted = final.predict(design.given).reshape(len(design.y), -1)
        elif isinstance(final, LogisticRegression | LogisticRegressionCV):
            self.fitted = final.predict_proba(design.given)
        else:
            self.fitted = cross_fit()
            _check_calibration(self.fitted, design.response)

    def residuals(self, form: str) -> Array:
        """Return the training residuals for "raw", and cross-fitted ones otherwise."""
        Y = self.design.Y
        residuals = Y - (self.fitted if form == "raw" else self.cross_fit())
        if form == "raw" and np.abs(residuals).max() <= 1e-9 * Y.std() > 0:
            raise ValueError(
                "The model reproduces its training data, so its raw residuals are all zero. "
                "Use residuals='hc3', which are cross-fitted."
            )
        return residuals

    def dispersion(self) -> Array:
        """Return the outputs' covariance at weight 1 (for a Gamma model, relative to the mean)."""
        if self.family == "gaussian":
            e = self.residuals("hc3")
            df = len(self.fitted)
        elif hasattr(self.design.estimator, "coef_"):
            e = self.residuals("raw") / self.fitted
            df = self.size - self.objective.basis.rank
        else:
            e = self.residuals("hc3") / self.fitted
            df = len(self.fitted)
        return e.T @ (self.weights * e) / max(df, 1)

    def absorbed(self, rows: Array) -> float:
        """Return 0, since a cross-fitted residual comes from a fit that did not see its row."""
        return 0.0

    def residuals_of(self, units: Units, form: str) -> NoReturn:
        """Raise, since only least squares is linear in the noise of each way."""
        raise ValueError(
            "The wild bootstrap clusters in two ways for least squares only. Use scheme='cluster'."
        )


def _check_calibration(proba: Array, classes: Array) -> None:
    expected = (1 - proba.max(axis=1)).sum()
    seen = (proba.argmax(axis=1) != classes).sum()
    if expected < seen / 2 - 2:
        raise ValueError(
            "The classifier is far surer than it is right, so labels drawn from its probabilities "
            "would vary too little. Use scheme='pairs'."
        )


def make_pilot(
    full: Fit, scheme: Scheme, additive: bool, units: Units, cross_fit: Callable[[], Array]
) -> LeastSquaresPilot | ModelPilot:
    """Choose the pilot for a model, or raise if the scheme does not suit it."""
    final = full.parts.final
    design = full.design
    family = _family(full, scheme, additive)
    squares = full.objective.squared or isinstance(final, SQUARED_ERROR)
    if family == "gaussian" and squares and not full.parts.supervised:
        n = len(design.y) if units.frequencies is None else units.size
        p = design.X.shape[1]
        penalised = is_penalised(final)
        solvable = p <= MAX_COLUMNS or (full.objective.squared and not sparse.issparse(design.X))
        narrow = 2 * p < n and p <= MAX_COLUMNS
        if (narrow if penalised else solvable) and design.basis.n_parameters < n:
            return LeastSquaresPilot(design.least_squares, units)
        p = design.basis.n_parameters if full.objective.absorbs else p
        if not penalised and p + design.fit_intercept >= n:
            raise ValueError(
                f"{p} features fit {n} rows exactly, which leaves no residual degrees of freedom "
                f"for scheme={scheme.name!r}. Use fewer features, or a penalty such as Ridge's."
            )
    return ModelPilot(full, family, cross_fit, units.size)


def _family(full: Fit, scheme: Scheme, additive: bool) -> str:
    """Name the family from which responses can be drawn, or raise why there is none."""
    parts = full.parts
    name = type(parts.final).__name__
    family, trait = distribution_of(parts.final)
    chosen = [key for search in parts.searches for key in search.best_params_]
    also = ""
    if parts.samplers:
        reason = f"{type(parts.samplers[0]).__name__} changes the rows"
    elif parts.targets and any(key.endswith(("transformer", "func")) for key in chosen):
        reason = (
            "responses are drawn on one scale, so the search cannot choose the target's transformer"
        )
    elif family is None or (additive and family != "gaussian"):
        reason = f"{name} {trait}"
        also = " or 'parametric'" if family and not scheme.grouped else ""
    else:
        return family
    raise ValueError(
        f"scheme={scheme.name!r} does not suit this model: {reason}. Use "
        f"scheme={row_scheme_for(scheme)!r}{also}."
    )
