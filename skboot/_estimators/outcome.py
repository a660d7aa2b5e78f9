"""From a run to the results that a fitted model keeps."""

from dataclasses import dataclass, replace

import numpy as np

from skboot._estimators.unsupported import mark_unsupported, refusal
from skboot._inference.components import Components
from skboot._inference.evidence import Evidence
from skboot._inference.result import BootstrapResult
from skboot._inference.traits import Rule, Traits
from skboot._inference.values import Values
from skboot._models.full_fit import FullFit
from skboot._models.statistic import UserStatistic
from skboot._run.report import Wording, describe_missing
from skboot._run.resample import Run
from skboot._sklearn.classes import Classes
from skboot._sklearn.losses import GAUSSIAN, distribution_of
from skboot._sklearn.penalties import selects_features
from skboot._storage.state import stored_as
from skboot._support.types import Array
from skboot.exceptions import NoInferenceError

_PENALISED = "The model is penalised: the intervals are for the penalised coefficients."
_SELECTING = (
    "The model selects features: the intervals show stability, and are no tests of an effect."
)


@stored_as("outcome")
@dataclass(frozen=True, eq=False)
class Outcome:
    """The results of a fit."""

    #: The result for the coefficients or feature importances, or else why there is none.
    terms: BootstrapResult | None
    refusal: str | None
    #: The result for the user's statistic.
    statistic: BootstrapResult | None
    features: list[str]
    linear: bool
    has_intercept: bool
    #: The share of replicates in which each term is not zero.
    selected: Array | None

    def term_result(self) -> BootstrapResult:
        """Return the result for the terms, or raise the reason why there is none."""
        if self.terms is None:
            raise NoInferenceError(self.refusal)
        return self.terms

    def selection_frequency(self) -> Array:
        """Return the flat selection frequencies, or raise as `term_result` does."""
        if self.terms is None or self.selected is None:
            raise NoInferenceError(self.refusal)
        return self.selected

    def split(self, flat: Array) -> tuple[Array, Array]:
        """Separate intercepts (zero, if the model has none) and slopes, along the last axis."""
        table = flat.reshape(*flat.shape[:-1], -1, len(self.features) + self.has_intercept)
        if self.has_intercept:
            return table[..., 0], table[..., 1:]
        return np.zeros(table.shape[:-1]), table


def conclude(full: FullFit, statistic: UserStatistic | None, run: Run) -> tuple[Outcome, list[str]]:
    """Build the results, and the sentences to warn with."""
    terms = full.terms
    reason = refusal(full, run)
    evidence, explained = mark_unsupported(full, statistic, run)
    names = np.array(
        [*terms.names, *(statistic.components.names if statistic else ())], dtype=object
    )
    columns = terms.reported if reason is None else terms.reported[:0]
    extra = np.arange(len(terms.names), len(names))
    shown = np.append(columns, extra)
    explained = [(mask[shown], text) for mask, text in explained]
    notes = describe_missing(
        evidence.take(shown), names[shown].tolist(), run.batch, _wording(full), explained
    )

    raw = run.batch.values
    selected = ((raw != 0) & ~np.isnan(raw)).mean(axis=0)[columns] if terms.attribute else None
    of_terms = of_statistic = None
    if reason is None:
        own = evidence.take(columns)
        traits, remarks = _describe_terms(full, own, selected)
        of_terms = BootstrapResult(
            run.described(own, traits),
            Components(columns.shape, tuple(names[columns])),
            replace(run.provenance, notes=(*notes, *remarks)),
        )
    if statistic is not None:
        of_statistic = BootstrapResult(
            run.described(_settled(evidence.take(extra)), Traits(Rule.MODEL)),
            statistic.components,
            replace(run.provenance, notes=tuple(notes)),
        )
    outcome = Outcome(
        of_terms, reason, of_statistic, terms.features, terms.linear, terms.has_intercept, selected
    )
    return outcome, notes


def _wording(full: FullFit) -> Wording:
    draws = full.draws
    # A wild scheme keeps every row, but only a model of the mean on independent units can use it.
    suits_wild = distribution_of(full.fit.parts.final) == GAUSSIAN and draws.blocks is None
    wild = "wild-cluster" if full.options.scheme.grouped else "wild"
    offered = suits_wild and draws.selects_rows and draws.units.strata is None
    return Wording(
        unknown=(
            "{} cannot be identified, because columns are constant or collinear. Drop a redundant "
            "column (one dummy of each set), or use result_.contrast."
        ),
        infinite=(
            "{} diverged in {n} of {count} replicates, whose outcomes are separated; add a penalty."
        ),
        lost=(
            "{} had no value in {n} of {count} replicates, which lost a rare level, a class or "
            f"rank. Merge rare levels{f', or use scheme={wild!r}' if offered else ''}."
        ),
    )


def _describe_terms(
    full: FullFit, evidence: Evidence, selected: Array | None
) -> tuple[Traits, list[str]]:
    """Say what is known of the terms, and what a summary is to remark on them."""
    terms = full.terms
    if not terms.linear:
        signed = (evidence.resampled.raw < 0).any()
        return Traits(Rule.IMPORTANCE, bounds=(-np.inf if signed else 0.0, np.inf)), []
    remarks = [_PENALISED] if terms.penalised else []
    traits = Traits(Rule.COEFFICIENTS, null=0.0)
    if selects_features(full.fit.parts):
        remarks.append(_SELECTING)
        traits = Traits(Rule.SELECTION, null=0.0, selection_frequency=selected)
    return traits, remarks + _modelled_class(terms.classes)


def _settled(evidence: Evidence) -> Evidence:
    """Drop the null directions of a statistic wherever the replicates' are mere rounding."""
    resampled = evidence.resampled.settled()
    observed = Values(evidence.observed.raw)
    direction = evidence.observed.null_direction
    if direction is not None and resampled.null_direction is not None:
        observed = Values.of(observed.raw, direction * resampled.null_direction.any(axis=0))
    return replace(evidence, observed=observed, resampled=resampled)


def _modelled_class(classes: Classes | None) -> list[str]:
    """Say which of two classes the coefficients speak of, unless it is 1 or True."""
    labels = [] if classes is None else classes.labels.tolist()
    if len(labels) != 2 or labels[1] == 1:
        return []
    return [f"Positive coefficients favour the class {labels[1]!r} over {labels[0]!r}."]
