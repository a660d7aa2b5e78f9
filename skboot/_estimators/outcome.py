"""From a run to what a fitted model keeps."""

from dataclasses import dataclass, replace

import numpy as np

from skboot._estimators.unsupported import mark_unsupported, refusal
from skboot._inference.components import Components
from skboot._inference.evidence import Context, Evidence
from skboot._inference.result import BootstrapResult
from skboot._inference.values import Values
from skboot._models.full_fit import Problem
from skboot._run.report import describe_missing
from skboot._run.resample import Run
from skboot._sklearn.classes import Classes
from skboot._sklearn.penalties import selects_features
from skboot._support.types import Array
from skboot.exceptions import NoInferenceError

_PENALISED = "The model is penalised: the intervals are for the penalised coefficients."
_SELECTING = (
    "The model selects features: the intervals show stability, and are no tests of an effect."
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

    def selection_frequency(self) -> Array:
        """Return the flat selection frequencies, or raise as `term_result` does."""
        if isinstance(self.terms, str) or self.selected is None:
            raise NoInferenceError(self.terms)
        return self.selected

    def split(self, flat: Array) -> tuple[Array, Array]:
        """Separate intercepts (zero, if the model has none) and slopes, along the last axis."""
        table = flat.reshape(*flat.shape[:-1], -1, len(self.features) + self.has_intercept)
        if self.has_intercept:
            return table[..., 0], table[..., 1:]
        return np.zeros(table.shape[:-1]), table


def conclude(problem: Problem, run: Run) -> tuple[Outcome, list[str]]:
    """Build the results, and the sentences to warn with."""
    terms = problem.terms
    reason = refusal(problem, run)
    evidence, explained = mark_unsupported(problem, run)
    own_names = problem.statistic.components.names if problem.statistic else ()
    names = np.array([*terms.names, *own_names], dtype=object)
    columns = terms.reported if reason is None else terms.reported[:0]
    shown = np.append(columns, np.arange(len(terms.names), len(names)))
    explained = [(mask[shown], text) for mask, text in explained]
    notes = describe_missing(
        evidence.take(shown), names[shown].tolist(), run.batch, True, explained
    )

    raw = run.batch.arrays["values"]
    selected = ((raw != 0) & ~np.isnan(raw)).mean(axis=0)[columns] if terms.attribute else None
    of_terms = evidence.take(columns)
    if not terms.linear and not (of_terms.draws.raw < 0).any():  # importances
        of_terms = replace(of_terms, bounds=(0.0, np.inf))
    result = reason or BootstrapResult(
        of_terms,
        Components(columns.shape, tuple(names[columns])),
        _term_context(problem, run, notes, selected),
    )
    own = _statistic_result(problem, run, evidence, notes)
    return Outcome(result, own, terms.features, terms.linear, terms.has_intercept, selected), notes


def _statistic_result(
    problem: Problem, run: Run, evidence: Evidence, notes: list[str]
) -> BootstrapResult | None:
    if problem.statistic is None:
        return None
    own = evidence.take(slice(len(problem.terms.names), None))
    own = replace(own, draws=own.draws.settled(), point=_settled_point(own))
    context = Context(run.draws.label, run.kind("model"), tuple(notes))
    return BootstrapResult(own, problem.statistic.components, context)


def _settled_point(evidence: Evidence) -> Values:
    """Drop the estimate's null direction wherever the replicates' is mere rounding."""
    null_direction = evidence.point.null_direction
    settled = evidence.draws.settled().null_direction
    if null_direction is None or settled is None:
        return Values(evidence.point.raw)
    return Values.of(evidence.point.raw, null_direction * settled.any(axis=0))


def _term_context(problem: Problem, run: Run, notes: list[str], selected: Array | None) -> Context:
    terms = problem.terms
    selects = terms.linear and selects_features(problem.full.parts)
    kind = run.kind("coefficients" if terms.linear and not selects else "selection")
    remarks = (
        [_PENALISED] * terms.penalised + [_SELECTING] * selects + _modelled_class(terms.classes)
    )
    return Context(
        run.draws.label, kind, (*notes, *remarks), selected=selected if selects else None
    )


def _modelled_class(classes: Classes | None) -> list[str]:
    """Say which of two classes the coefficients speak of, unless it is 1 or True."""
    labels = [] if classes is None else classes.labels.tolist()
    if len(labels) != 2 or labels[1] == 1:
        return []
    return [f"Positive coefficients favour the class {labels[1]!r} over {labels[0]!r}."]
