"""The fits from which residual, wild and parametric schemes build new responses."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

from skboot._linalg.least_squares import LeastSquares
from skboot._linalg.leverage import POWERS, SATURATED, Leverage
from skboot._linalg.matrices import MAX_COLUMNS
from skboot._models.fitter import Fit
from skboot._sklearn.penalties import SQUARED_ERROR, is_penalised, loss_name, tweedie_power
from skboot._support.types import Array, Estimator
from skboot.schemes import Parametric, Scheme
from skboot.schemes._units import Units

_FAMILIES = {0.0: "gaussian", 1.0: "poisson", 2.0: "gamma"}
_NOT_A_MEAN = ("quantile", "absolute_error", "median")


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
        return Leverage(self.fit.basis, self.units.codes)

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
        return e.T @ (self.weights * e) / (len(e) - self.fit.basis.rank)


class ModelPilot:
    """The model's own fit, with cross-fitted residuals since a flexible model's own collapse.

    Parameters
    ----------
    full : Fit
    family : str
    cross_fit : callable
        Gives each row's prediction from a fit without it.
    """

    def __init__(self, full: Fit, family: str, cross_fit: Callable[[], Array]):
        final = full.parts.final
        design = full.design
        self.family = family
        self.cross_fit = cross_fit
        self.design = design
        self.weights = design.weights[:, None]
        self.saturated = np.zeros(len(design.y), dtype=bool)
        # A model that shrinks does so again on its own fitted values, which is not its noise.
        self.recentre = design.objective is None or design.objective.penalised
        if family != "categorical":
            self.fitted = final.predict(design.table).reshape(len(design.y), -1)
        elif isinstance(final, LogisticRegression | LogisticRegressionCV):
            self.fitted = final.predict_proba(design.table)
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
            df = len(self.fitted) - self.design.basis.rank
        else:
            e = self.residuals("hc3") / self.fitted
            df = len(self.fitted)
        return e.T @ (self.weights * e) / max(df, 1)


def _check_calibration(proba: Array, classes: Array) -> None:
    expected = (1 - proba.max(axis=1)).sum()
    seen = (proba.argmax(axis=1) != classes).sum()
    if expected < seen / 2 - 2:
        raise ValueError(
            "The classifier is far surer than it is right, so labels drawn from its probabilities "
            "would vary too little. Use scheme='pairs'."
        )


def make_pilot(
    full: Fit, scheme: Scheme, units: Units, cross_fit: Callable[[], Array]
) -> LeastSquaresPilot | ModelPilot:
    """Choose the pilot for a model, or raise if the scheme does not suit it."""
    final = full.parts.final
    design = full.design
    family = _family(full, scheme)
    if full.parts.targets and any(
        key.endswith(("transformer", "func")) for s in full.parts.searches for key in s.best_params_
    ):
        raise ValueError(
            f"scheme={scheme.name!r} draws responses on one scale, so the search cannot choose "
            "the target's transformer. Fix it, or use scheme='pairs'."
        )
    squares = design.objective is not None and design.objective.loss == "squares"
    if (squares or isinstance(final, SQUARED_ERROR)) and not full.parts.supervised:
        (n, p) = design.X.shape
        penalised = is_penalised(final)
        feasible = design.narrow if penalised else design.smooth or p <= MAX_COLUMNS
        if feasible and design.unpenalised.basis.rank < n:
            return LeastSquaresPilot(design.unpenalised, units)
        if not penalised and p + design.fit_intercept >= n:
            raise ValueError(
                f"{p} features fit {n} rows exactly, which leaves no residual degrees of freedom "
                f"for scheme={scheme.name!r}. Use fewer features, or a penalty such as Ridge's."
            )
    return ModelPilot(full, family, cross_fit)


def _family(full: Fit, scheme: Scheme) -> str:
    family, trait = _distribution(full.parts.final)
    if family == "gaussian" or (family and isinstance(scheme, Parametric)):
        return family
    other = "cluster" if scheme.grouped else "pairs"
    also = " or 'parametric'" if family and not scheme.grouped else ""
    raise ValueError(
        f"scheme={scheme.name!r} does not suit this model: {type(full.parts.final).__name__} "
        f"{trait}. Use scheme={other!r}{also}."
    )


def _distribution(final: Estimator) -> tuple[str | None, str]:
    """Name the family that a model implies, if any, and what sets it apart from a Gaussian."""
    if is_classifier(final):
        if hasattr(final, "predict_proba") and getattr(final, "class_weight", None) is None:
            return "categorical", "predicts classes"
        return None, "has no class probabilities of the data to draw from"
    if loss_name(final) in _NOT_A_MEAN:
        return None, "estimates a quantile, not the mean"
    family = _FAMILIES.get(tweedie_power(final))
    if family == "gaussian" and getattr(final, "link", "") == "log":
        return None, "has a log link"
    return family, "models a variance that follows the mean"
