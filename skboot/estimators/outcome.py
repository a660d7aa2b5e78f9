"""From a run to what a fitted model keeps."""

from dataclasses import dataclass, replace

import numpy as np

from skboot._report import describe_missing
from skboot._run import Run
from skboot._typing import Array
from skboot.estimators.problem import Problem
from skboot.exceptions import NoInferenceError
from skboot.inference.components import Components
from skboot.inference.evidence import Context, Evidence
from skboot.inference.jackknife import jackknife_error
from skboot.inference.result import BootstrapResult
from skboot.inference.values import Values
from skboot.linalg.basis import generic
from skboot.models.objective import selects_features
from skboot.models.pilot import LeastSquaresPilot
from skboot.schemes._draws import MultiplierDraws, WeightDraws

_PENALISED = "The model is penalised: the intervals are for the penalised coefficients."
_SELECTING = (
    "The model selects features, so the table gives selection frequencies in place of p-values."
)


@dataclass(frozen=True, eq=False)
class Outcome:
    """The results of a fit. This is pickled: give any new field a default."""

    #: The result for the coefficients or feature importances, or the reason why there is none.
    terms: BootstrapResult | str
    #: The result for the user's statistic.
    statistic: BootstrapResult | None
    features: list[str]
    linear: bool
    has_intercept: bool
    selected: Array | None

    def term_result(self) -> BootstrapResult:
        """Return the result for the terms, or raise the reason why there is none."""
        if isinstance(self.terms, str):
            raise NoInferenceError(self.terms)
        return self.terms

    def split(self, flat: Array) -> tuple[Array, Array]:
        """Separate intercepts (zero, if the model has none) and slopes, along the last axis."""
        table = flat.reshape(*flat.shape[:-1], -1, len(self.features) + self.has_intercept)
        if self.has_intercept:
            return table[..., 0], table[..., 1:]
        return np.zeros(table.shape[:-1]), table


def blind_spot(problem: Problem, run: Run) -> Array | None:
    """Return the direction in which wild draws have no noise, of the terms' shape."""
    pilot = problem.pilot
    if not isinstance(run.draws, MultiplierDraws) or not isinstance(pilot, LeastSquaresPilot):
        return None
    if not pilot.leverage.blind_spot.any():
        return None
    return np.outer(generic(problem.terms.shape[0]), pilot.leverage.blind_spot) * (
        pilot.fit.Y.std() or 1.0
    )


def conclude(problem: Problem, run: Run) -> tuple[Outcome, list[str]]:
    """Build the results, and the sentences to warn with."""
    terms, statistic = problem.terms, problem.statistic
    size = len(terms.names)
    evidence, explained = _mark_unsupported(problem, run)
    names = [*terms.names, *(statistic.components.names if statistic else ())]
    shown = np.ones(len(names), dtype=bool)
    shown[: size : terms.shape[1]] = terms.has_intercept

    refusal = _refusal(problem, run)
    shown[:size] &= refusal is None
    notes = describe_missing(
        evidence.take(np.flatnonzero(shown)),
        np.array(names, dtype=object)[shown].tolist(),
        run.batch,
        of_model=True,
        explained=[(mask[shown], text) for mask, text in explained],
    )
    selected = None
    if terms.attribute:
        raw = run.batch.arrays["values"][:, :size]
        selected = ((raw != 0) & ~np.isnan(raw)).mean(axis=0)[shown[:size]]

    own = None
    if statistic is not None:
        part = evidence.take(slice(size, None))
        part = replace(part, draws=part.draws.settled(), point=_settled_point(part))
        context = Context(run.draws.label, run.kind("model"), tuple(notes))
        own = BootstrapResult(part, statistic.components, context)
    columns = np.flatnonzero(shown[:size])
    result = refusal or BootstrapResult(
        evidence.take(columns),
        Components((len(columns),), tuple(names[j] for j in columns)),
        _term_context(problem, run, notes, selected),
    )
    return Outcome(result, own, terms.features, terms.linear, terms.has_intercept, selected), notes


def _settled_point(evidence: Evidence) -> Values:
    """Drop the estimate's slack wherever the replicates' is mere rounding."""
    slack, settled = evidence.point.slack, evidence.draws.settled().slack
    if slack is None or settled is None:
        return Values(evidence.point.raw)
    return Values.of(evidence.point.raw, slack * settled.any(axis=0))


def _term_context(problem: Problem, run: Run, notes: list[str], selected: Array | None) -> Context:
    terms = problem.terms
    selects = terms.linear and selects_features(problem.full.parts)
    kind = run.kind("coefficients" if terms.linear and not selects else "selection")
    remarks = [_PENALISED] * terms.penalised + [_SELECTING] * selects
    return Context(
        run.draws.label, kind, (*notes, *remarks), selected=selected if selects else None
    )


def _foreign(problem: Problem, run: Run) -> Array:
    marks = run.batch.arrays.get("foreign")
    return np.zeros(len(problem.terms.names), dtype=bool) if marks is None else marks.any(axis=0)


def _freeze(problem: Problem, foreign: Array) -> str:
    steps = ", ".join(problem.terms.builders(foreign)) or "the preprocessing"
    return (
        f"what {steps} puts out means something else in each resample. Fit that step and any "
        "before it once, and freeze them with sklearn.frozen.FrozenEstimator. Predictions are not "
        "affected."
    )


def _refusal(problem: Problem, run: Run) -> str | None:
    terms, foreign = problem.terms, _foreign(problem, run)
    if terms.attribute is None:
        return (
            f"{type(problem.full.parts.final).__name__} has neither coef_ nor "
            "feature_importances_. Pass statistic= to say what to describe, or use "
            "predict_conf_int."
        )
    if foreign.reshape(terms.shape)[:, 1:].all():
        return f"The terms cannot be compared between replicates: {_freeze(problem, foreign)}"
    return None


def _rests_on_one(unit: str) -> str:
    return (
        f"{{}} cannot be given an interval: the estimate rests on a single {unit}, whose noise "
        "the data do not show. Merge or drop that level."
    )


def _mark_unsupported(problem: Problem, run: Run) -> tuple[Evidence, list[tuple[Array, str]]]:
    """Take their values from the terms of which the replicates say nothing."""
    draws, explained = run.evidence.draws, []
    extra = (0, draws.raw.shape[1] - len(problem.terms.names))
    if (foreign := _foreign(problem, run)).any():
        mask = np.pad(foreign, extra)
        draws = replace(draws, raw=np.where(mask, np.nan, draws.raw))
        explained.append(
            (mask, "{} cannot be compared between replicates: " + _freeze(problem, foreign))
        )
    if (direction := blind_spot(problem, run)) is not None:
        step = direction.ravel()
        if problem.statistic is not None:
            step = np.append(step, problem.statistic(problem.full.model, direction)[1])
        slack = np.zeros_like(draws.raw) if draws.slack is None else draws.slack
        draws = replace(draws, slack=slack + step)
        unit = "group" if problem.options.scheme.grouped else "row"
        explained.append(((step != 0) & ~np.isnan(run.evidence.estimate), _rests_on_one(unit)))
    if isinstance(run.draws, WeightDraws) and problem.terms.linear:
        alone = _unmoved_by_weights(run.evidence, len(problem.terms.names))
        draws = replace(draws, raw=np.where(alone, np.nan, draws.raw))
        explained.append((alone, _rests_on_one("row")))
    return replace(run.evidence, draws=draws), explained


def _unmoved_by_weights(evidence: Evidence, n_terms: int) -> Array:
    """Find what rests on one row. No weight changes the fit to a row that is fitted exactly."""
    se, by_deletion = evidence.moments()[1], jackknife_error(evidence)
    moves = (
        (np.arange(len(se)) < n_terms) & (by_deletion > evidence.ties()) & (by_deletion < np.inf)
    )
    if moves.any() and np.median(se[moves] / by_deletion[moves]) < 0.4:
        raise ValueError(
            "The model fits its rows almost exactly, so the weights of scheme='bayesian' hardly "
            "change it, and its errors would be far too small. Use scheme='pairs'."
        )
    return np.isinf(by_deletion) & ~np.isnan(evidence.estimate)
