"""From a run to what a fitted model keeps."""

from dataclasses import dataclass, replace

import numpy as np

from skboot._report import describe_missing
from skboot._run import Run
from skboot._typing import Array
from skboot.estimators.problem import Problem
from skboot.estimators.unsupported import mark_unsupported, refusal
from skboot.exceptions import NoInferenceError
from skboot.inference.components import Components
from skboot.inference.evidence import Context, Evidence
from skboot.inference.result import BootstrapResult
from skboot.inference.values import Values
from skboot.models.objective import selects_features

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


def conclude(problem: Problem, run: Run) -> tuple[Outcome, list[str]]:
    """Build the results, and the sentences to warn with."""
    terms, statistic = problem.terms, problem.statistic
    size = len(terms.names)
    evidence, explained = mark_unsupported(problem, run)
    names = [*terms.names, *(statistic.components.names if statistic else ())]
    shown = np.ones(len(names), dtype=bool)
    shown[: size : terms.shape[1]] = terms.has_intercept

    reason = refusal(problem, run)
    shown[:size] &= reason is None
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
    result = reason or BootstrapResult(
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
