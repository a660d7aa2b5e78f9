"""Terms of which the replicates say nothing, and why."""

from dataclasses import replace

import numpy as np

from skboot._inference.evidence import Evidence
from skboot._inference.jackknife import Jackknife
from skboot._linalg.matrices import generic
from skboot._models.full_fit import Problem
from skboot._models.pilot import LeastSquaresPilot
from skboot._run.resample import Run
from skboot._support.types import Array
from skboot.schemes._draws import MultiplierDraws, WeightDraws


def blind_spot(problem: Problem, run: Run) -> Array | None:
    """Return the direction in which wild draws have no noise, of the terms' shape."""
    pilot = problem.pilot
    if not isinstance(run.draws, MultiplierDraws) or not isinstance(pilot, LeastSquaresPilot):
        return None
    if not pilot.leverage.blind_spot.any():
        return None
    sizes = generic(problem.terms.shape[0]) * (pilot.fit.Y.std() or 1.0)
    return np.outer(sizes, pilot.leverage.blind_spot)


def _incomparable(problem: Problem, run: Run) -> Array:
    marks = run.batch.arrays.get("incomparable")
    return np.zeros(len(problem.terms.names), dtype=bool) if marks is None else marks.any(axis=0)


def _freeze(problem: Problem, incomparable: Array) -> str:
    columns = incomparable.reshape(problem.terms.shape)[:, 1:].any(axis=0)
    steps = ", ".join(problem.terms.aligner.builders(columns)) or "the preprocessing"
    return (
        f"what {steps} puts out means something else in each resample. Fit that step and any "
        "before it once, and freeze them with sklearn.frozen.FrozenEstimator. Predictions are not "
        "affected."
    )


def refusal(problem: Problem, run: Run) -> str | None:
    """Say why no term has any inference, or return None."""
    terms = problem.terms
    incomparable = _incomparable(problem, run)
    if terms.attribute is None:
        return (
            f"{type(problem.full.parts.final).__name__} has neither coef_ nor "
            "feature_importances_. Pass statistic= to say what to describe, or use "
            "predict_conf_int."
        )
    if incomparable.reshape(terms.shape)[:, 1:].all():
        return f"The terms cannot be compared between replicates: {_freeze(problem, incomparable)}"
    return None


def _rests_on_one(unit: str) -> str:
    return (
        f"{{}} cannot be given an interval: the estimate rests on a single {unit}, whose noise "
        "the data do not show. Merge or drop that level."
    )


def mark_unsupported(problem: Problem, run: Run) -> tuple[Evidence, list[tuple[Array, str]]]:
    """Take their values from the terms of which the replicates say nothing."""
    draws = run.evidence.draws
    explained = []
    extra = (0, draws.raw.shape[1] - len(problem.terms.names))
    if (incomparable := _incomparable(problem, run)).any():
        mask = np.pad(incomparable, extra)
        draws = replace(draws, raw=np.where(mask, np.nan, draws.raw))
        explained.append(
            (mask, "{} cannot be compared between replicates: " + _freeze(problem, incomparable))
        )
    if (direction := blind_spot(problem, run)) is not None:
        step = direction.ravel()
        if problem.statistic is not None:
            step = np.append(step, problem.statistic(problem.full.model, direction)[1])
        null_direction = (
            np.zeros_like(draws.raw) if draws.null_direction is None else draws.null_direction
        )
        draws = replace(draws, null_direction=null_direction + step)
        unit = "group" if problem.options.scheme.grouped else "row"
        explained.append(((step != 0) & ~np.isnan(run.evidence.estimate), _rests_on_one(unit)))
    if isinstance(run.draws, WeightDraws) and problem.terms.linear:
        alone = _unmoved_by_weights(run.evidence, len(problem.terms.names))
        draws = replace(draws, raw=np.where(alone, np.nan, draws.raw))
        explained.append((alone, _rests_on_one("row")))
    return replace(run.evidence, draws=draws), explained


def _unmoved_by_weights(evidence: Evidence, n_terms: int) -> Array:
    """Find what rests on one row, or raise if the whole model nearly does.

    No weight changes the fit to a row that is fitted exactly.
    """
    se = evidence.moments()[1]
    by_deletion = Jackknife.of(evidence).error()
    moves = (by_deletion > evidence.ties()) & (by_deletion < np.inf)
    moves[n_terms:] = False
    if moves.any() and np.median(se[moves] / by_deletion[moves]) < 0.4:
        raise ValueError(
            "The model fits its rows almost exactly, so the weights of scheme='bayesian' hardly "
            "change it, and its errors would be far too small. Use scheme='pairs'."
        )
    return np.isinf(by_deletion) & ~np.isnan(evidence.estimate)
