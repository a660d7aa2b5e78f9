"""What is kept of the replicates, for the uncertainty of predictions."""

import io
import pickle
from dataclasses import replace
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator

from skboot._data import take
from skboot._run import Run
from skboot._typing import Estimator
from skboot._warnings import muted
from skboot.estimators.problem import Problem
from skboot.estimators.unsupported import blind_spot
from skboot.inference.evidence import Centring
from skboot.inference.values import Values
from skboot.models.objective import tweedie_power
from skboot.prediction.bands import Bands
from skboot.prediction.intervals import MOST_ROWS, NewObservations
from skboot.prediction.predictors import LinearFits, ModelFits
from skboot.schemes._streams import Purpose
from skboot.solvers.base import Solver
from skboot.solvers.refit import keep_fit

#: Bytes of fitted clones beyond which a fit is refused.
MEMORY_LIMIT = 4 * 2**30


def check_memory(model: Estimator, count: int) -> None:
    """Refuse to keep more fitted clones than the limit allows."""

    class Sizer(pickle.Pickler):
        def persistent_id(self, obj: Any) -> int | None:
            shared = isinstance(obj, FunctionType | ModuleType | type | FrozenEstimator)
            return 0 if shared else None

    stream = io.BytesIO()
    try:
        Sizer(stream).dump(model)
    except (pickle.PicklingError, TypeError):
        return  # a model that cannot be pickled cannot be measured
    if (total := stream.tell() * count) > MEMORY_LIMIT:
        raise ValueError(
            f"Keeping {count} fitted copies of {type(model).__name__} would take about "
            f"{total / 2**30:.1f} GiB, above the limit of {MEMORY_LIMIT / 2**30:g} GiB. Set "
            "keep_estimators=False if you need no uncertainty of predictions, or lower "
            f"n_resamples to {int(MEMORY_LIMIT / stream.tell())}."
        )


def keep(problem: Problem, solver: Solver, run: Run) -> tuple[Bands | str, NewObservations | None]:
    """Gather what the uncertainty of predictions needs, or the reason why there is none."""
    model = problem.full.model
    methods = ["predict_proba", "decision_function"] if is_classifier(model) else ["predict"]
    method = next((name for name in methods if hasattr(model, name)), None)
    if method is None:
        return "the classifier has neither predict_proba nor decision_function", None
    try:
        with muted(Warning):
            keeper = _Keeper(problem, method)
            bands = keeper.bands(solver, run)
            return bands, keeper.new_observations(bands, run) if method == "predict" else None
    except ValueError as error:  # the rest of the fit is still of use
        return f"the model fails on a part of its own training rows ({error})", None


class _Keeper:
    def __init__(self, problem: Problem, method: str):
        self.problem, self.method, self.link = problem, method, problem.link
        self.data, self.model = problem.inputs.data, problem.full.model
        self.full = keep_fit(problem.full, problem.terms, self.data)
        first = self.data.features(np.arange(2), np.arange(len(self.data.y)))
        self.shape = np.shape(getattr(self.model, method)(first))[1:]

    def bands(self, solver: Solver, run: Run) -> Bands:
        parts, direction = self.problem.full.parts, blind_spot(self.problem, run)
        regressor = self.method == "predict"
        positive = regressor and tweedie_power(parts.final) > 0 and not parts.targets
        linear = regressor and not positive and self.problem.terms.linear
        point = {"values": solver.point.raw, "slack": solver.point.slack, "kept": [self.full]}
        centring = run.centring
        if run.draws.fraction < 1 and not self.problem.terms.linear:
            # A tree or a neighbour varies as much on many rows as on few.
            centring = replace(centring, rescale=1.0)
        df = np.atleast_1d(run.evidence.df)
        bounds = {"predict_proba": (0.0, 1.0)}.get(
            self.method, (0.0 if positive else -np.inf, np.inf)
        )
        return Bands(
            full=self._fits(point),
            replicates=self._fits(run.batch.arrays),
            jackknife=self._fits(run.deletions.arrays) if run.evidence.jackknife else None,
            jackknife_strata=run.evidence.jackknife_strata,
            blind=None if direction is None else replace(self.full, slack=direction),
            centring=centring,
            shape=self.shape,
            kind=run.kind("function" if linear else "selection"),
            df=float(df.max()) if len(df) else run.draws.units.count - 1,
            df_by_row=linear and not run.draws.pools_noise,
            bounds=bounds,
        )

    def new_observations(self, bands: Bands, run: Run) -> NewObservations | None:
        """Learn the errors on new rows from the jackknife, whose fits each left some out."""
        data, n = self.data, len(self.data.y)
        rng = self.problem.options.streams.generator(Purpose.FOLDS, 1)
        rows = np.arange(n) if n <= MOST_ROWS else np.sort(rng.choice(n, MOST_ROWS, replace=False))
        X = take(data.X, rows)
        if data.pairwise:  # back to the columns that were passed, as at prediction
            X = X @ sparse.eye_array(self.problem.inputs.n_passed, format="csr")[data.origin]
        deleted = run.deleted.spread(np.arange(run.deleted.count))[rows]
        fits, terms, shrink = self._fits(run.deletions.arrays), self.problem.terms, 1.0
        if terms.linear:
            # The jackknife's spread is stable where resamples are nearly singular. It overstates
            # a standard error as much as a training row understates it.
            shrink = np.sqrt(max(1 - terms.shape[1] / n, 0.25))
            spread = Centring(shrink * (len(fits) - 1) / np.sqrt(len(fits)), recentre=True)
            bands = replace(bands, replicates=fits, centring=spread, blind=None)
        errors = data.y[rows].reshape(len(rows), -1) - fits.own_rows(X, deleted)
        return NewObservations.fit(self.full, bands, X, errors, shrink)

    def _fits(self, arrays: dict[str, Any]) -> LinearFits | ModelFits:
        terms = self.problem.terms
        if self.link is not None:
            values = Values.of(arrays["values"], arrays.get("slack"))
            return LinearFits(
                values.take(np.arange(len(terms.names))), terms.shape[0], self.link, self.model
            )
        classes = getattr(self.model, "classes_", None)
        return ModelFits(list(arrays["kept"]), self.method, int(np.prod(self.shape)), classes)
