"""What is kept of the replicates, for the uncertainty of predictions."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from skboot._data.tables import take
from skboot._estimators.unsupported import blind_spot
from skboot._inference.evidence import Centring
from skboot._inference.values import Values
from skboot._models.full_fit import Problem
from skboot._models.solver import keep_fit
from skboot._prediction.bands import Bands
from skboot._prediction.intervals import MOST_ROWS, NewObservations
from skboot._prediction.predictors import LinearFits, ModelFits
from skboot._run.resample import Run
from skboot._sklearn.penalties import tweedie_power
from skboot._solvers.base import Solver
from skboot._support.types import Array, Table
from skboot._support.warnings import muted
from skboot.schemes._streams import Purpose


def prediction_state(
    problem: Problem, solver: Solver, run: Run
) -> tuple[Bands | str, NewObservations | None]:
    """Gather what the uncertainty of predictions needs, or the reason why there is none."""
    model = problem.full.model
    methods = ["predict_proba", "decision_function"] if is_classifier(model) else ["predict"]
    method = next((name for name in methods if hasattr(model, name)), None)
    if method is None:
        return "the classifier has neither predict_proba nor decision_function", None
    try:
        with muted(Warning):
            keeper = _Keeper(problem, run, method)
            bands = keeper.bands(solver)
            return bands, keeper.new_observations(bands) if method == "predict" else None
    except ValueError as error:  # the rest of the fit is still of use
        return f"the model fails on a part of its own training rows ({error})", None


class _Keeper:
    def __init__(self, problem: Problem, run: Run, method: str):
        self.problem = problem
        self.run = run
        self.method = method
        self.data = problem.inputs.data
        self.model = problem.full.model
        self.terms = problem.terms
        self.full = keep_fit(problem.full, self.terms, self.data)
        first = self.data.features(np.arange(2), np.arange(len(self.data.y)))
        self.shape = np.shape(getattr(self.model, method)(first))[1:]
        self.deletions = self._fits(run.deletions.arrays)

    def bands(self, solver: Solver) -> Bands:
        run = self.run
        point = solver.point
        blind = blind_spot(self.problem, self.run)
        linear = self.method == "predict" and self.terms.linear and not self._positive
        # A tree or a neighbour varies as much on many rows as on few.
        rescaled = run.draws.fraction == 1 or self.terms.linear
        return Bands(
            full=self._fits(
                {"values": point.raw, "null_direction": point.null_direction, "kept": [self.full]}
            ),
            replicates=self._fits(run.batch.arrays),
            jackknife=self.deletions if run.evidence.jackknife else None,
            jackknife_strata=run.evidence.jackknife_strata,
            blind=None if blind is None else replace(self.full, null_direction=blind),
            centring=run.centring if rescaled else replace(run.centring, rescale=1.0),
            shape=self.shape,
            kind=run.kind("function" if linear else "selection"),
            df=float(max(np.atleast_1d(run.evidence.df), default=run.draws.units.count - 1)),
            df_by_row=linear and not run.draws.pools_noise,
            bounds=self._bounds,
        )

    def new_observations(self, bands: Bands) -> NewObservations | None:
        """Learn the errors on new rows from the jackknife, whose fits each left some out."""
        (rows, X) = self._some_rows()
        fits = self.deletions
        shrink = 1.0
        if self.terms.linear:
            # The jackknife's spread is stable where resamples are nearly singular. It overstates
            # a standard error as much as a training row understates it.
            shrink = np.sqrt(max(1 - self.terms.shape[1] / len(self.data.y), 0.25))
            spread = Centring(shrink * (len(fits) - 1) / np.sqrt(len(fits)), recentre=True)
            bands = replace(bands, replicates=fits, centring=spread, blind=None)
        without = self.run.deleted_units.spread(np.arange(len(fits)))[rows]
        errors = self.data.y[rows].reshape(len(rows), -1) - fits.own_rows(X, without)
        return NewObservations.fit(self.full, bands, X, errors, shrink)

    @property
    def _positive(self) -> bool:
        parts = self.problem.full.parts
        return self.method == "predict" and tweedie_power(parts.final) > 0 and not parts.targets

    @property
    def _bounds(self) -> tuple[float, float]:
        if self.method == "predict_proba":
            return 0.0, 1.0
        return 0.0 if self._positive else -np.inf, np.inf

    def _some_rows(self) -> tuple[Array, Table]:
        """Choose training rows, and return them as they would be passed for prediction."""
        data = self.data
        n = len(self.data.y)
        rng = self.problem.options.streams.generator(Purpose.FOLDS, 1)
        rows = np.arange(n) if n <= MOST_ROWS else np.sort(rng.choice(n, MOST_ROWS, replace=False))
        X = take(data.X, rows)
        if data.pairwise:
            X = X @ sparse.eye_array(self.problem.inputs.n_passed, format="csr")[data.origin]
        return rows, X

    def _fits(self, arrays: dict[str, Any]) -> LinearFits | ModelFits:
        if (link := self.problem.link) is None:
            classes = getattr(self.model, "classes_", None)
            return ModelFits(list(arrays["kept"]), self.method, prod(self.shape), classes)
        values = Values.of(arrays["values"], arrays.get("null_direction"))
        coefficients = values.take(np.arange(len(self.terms.names)))
        return LinearFits(coefficients, self.terms.shape[0], link, self.model)
