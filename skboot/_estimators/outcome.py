"""From a run to the results that a fitted model keeps."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from skboot._estimators.unsupported import mark_statistic, mark_unsupported, refusal
from skboot._inference.components import Components
from skboot._inference.derive import with_expansion
from skboot._inference.evidence import Evidence, Remark
from skboot._inference.result import BootstrapResult
from skboot._inference.traits import Rule, Traits
from skboot._models.full_fit import FullFit
from skboot._models.statistic import ReplicateModel, UserStatistic
from skboot._panels.regression import ABSORBED
from skboot._run.report import Wording, describe_failures, describe_missing
from skboot._run.resample import Run
from skboot._sklearn.classes import Classes
from skboot._sklearn.coefficients import set_coefficients
from skboot._sklearn.losses import GAUSSIAN, distribution_of
from skboot._sklearn.penalties import selects_features
from skboot._sklearn.structure import Steps
from skboot._storage.state import stored_as
from skboot._support.text import listing
from skboot._support.types import Array
from skboot._support.warnings import muted
from skboot.exceptions import NoInferenceError

_PENALISED = "The model is penalised: the intervals are for the penalised coefficients."
_ALSO_A_FEATURE = (
    "{} describes the sampling, and is a feature of the model too. If it should not be one, drop "
    "it from X and pass its values, or make it an index level."
)
_ROWS_OF_A_PANEL = (
    "The rows were taken to be independent. In a panel, use scheme='wild-cluster' with its units "
    "as groups, which allows for their rows being alike, and is narrower where they have few."
)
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


def conclude(
    full: FullFit, statistic: UserStatistic | None, run: Run, named: list[str]
) -> tuple[Outcome, Evidence, list[str | Remark]]:
    """Build the results. Also returns the evidence of all terms, and the sentences to warn with.

    `named` are the columns of X that were also passed as groups, weights or the like.
    """
    terms = full.terms
    reason = refusal(full, run)
    columns = terms.reported if reason is None else terms.reported[:0]
    names = tuple(terms.names[j] for j in columns)
    raw = run.batch.values[:, : len(terms.names)]
    selected = ((raw != 0) & ~np.isnan(raw)).mean(axis=0)
    evidence, explained = mark_unsupported(full, run)
    traits, remarks = _describe_terms(full, evidence, selected)
    if doubled := [name for name in named if name in terms.features]:
        remarks.append(_ALSO_A_FEATURE.format(listing(doubled)))
    evidence = run.described(evidence, traits)
    reported = evidence.take(columns)
    explained = [(mask[columns], text) for mask, text in explained]
    notes = describe_failures(run.batch)
    notes += describe_missing(reported, names, run.batch, _wording(full), explained)

    of_statistic = None
    if statistic is not None and run.of_statistic is not None:
        own, explained = mark_statistic(full, statistic, run.of_statistic)
        notes += describe_missing(
            own, statistic.components.names, run.batch, _wording(full), explained
        )
        own = _calibrated(full, statistic, run, own, evidence)
        of_statistic = BootstrapResult(
            own, statistic.components, replace(run.provenance, notes=list(notes))
        )
    of_terms = None
    if reason is None:
        provenance = replace(run.provenance, notes=[*notes, *remarks])
        of_terms = BootstrapResult(reported, Components(columns.shape, names), provenance)
    outcome = Outcome(
        of_terms,
        reason,
        of_statistic,
        terms.features,
        terms.linear,
        terms.has_intercept,
        selected[columns] if terms.attribute else None,
    )
    return outcome, evidence, notes


def _calibrated(
    full: FullFit, statistic: UserStatistic, run: Run, own: Evidence, terms: Evidence
) -> Evidence:
    """Give a statistic of a linear model the calibration of its expansion in the coefficients."""
    rule = Rule.IRREGULAR if own.estimate_se is None else Rule.COEFFICIENTS
    own = run.described(own, Traits(rule, arbitrary=statistic.reads_data))
    if full.linear is None:
        return own
    model = deepcopy(full.fit.model)
    final = Steps.of(model).final

    def of_coefficients(flat: Array) -> Array:
        set_coefficients(final, flat.reshape(full.terms.shape))
        try:
            return statistic(ReplicateModel(model, np.zeros(1))).values
        except (ArithmeticError, ValueError):  # outside the statistic's domain
            return np.full(len(own.estimate), np.nan)

    with muted(Warning), np.errstate(all="ignore"):
        if statistic.reads_data and not run.draws.replaces_responses:
            # What varies with the rows themselves is a plain statistic of them.
            first = run.batch.values[:5]
            n_terms = len(full.terms.names)
            fixed_rows = [of_coefficients(np.nan_to_num(row[:n_terms])) for row in first]
            if not np.allclose(fixed_rows, first[:, n_terms:], rtol=1e-6, atol=0, equal_nan=True):
                plain = Rule.STATISTIC if run.draws.can_nest else rule
                return run.described(own, Traits(plain, arbitrary=True))
        return with_expansion(terms, own, of_coefficients)


def _wording(full: FullFit) -> Wording:
    draws = full.draws
    # A wild scheme keeps every row, but only a model of the mean on independent units can use it.
    suits_wild = distribution_of(full.fit.parts.final) == GAUSSIAN and draws.blocks is None
    wild = "wild-cluster" if full.options.scheme.grouped else "wild"
    offered = suits_wild and draws.selects_rows and draws.units.strata is None
    return Wording(
        unknown=ABSORBED
        if full.fit.objective.absorbs
        else (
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


def _describe_terms(full: FullFit, evidence: Evidence, selected: Array) -> tuple[Traits, list[str]]:
    """Say what is known of the terms, and what a summary is to remark on them."""
    terms = full.terms
    if not terms.linear:
        signed = (evidence.resampled.raw < 0).any()
        return Traits(Rule.IRREGULAR, (-np.inf if signed else 0.0, np.inf), importances=True), []
    remarks = [_PENALISED] if terms.penalised else []
    if full.fit.objective.absorbs and full.draws.independent_units.codes is None:
        remarks.append(_ROWS_OF_A_PANEL)
    traits = Traits(Rule.COEFFICIENTS, null=0.0)
    if selects_features(full.fit.parts):
        remarks.append(_SELECTING)
        traits = Traits(Rule.IRREGULAR, null=0.0, selection_frequency=selected)
    return traits, remarks + _modelled_class(terms.classes)


def _modelled_class(classes: Classes | None) -> list[str]:
    """Say which of two classes the coefficients speak of, unless it is 1 or True."""
    labels = [] if classes is None else classes.labels.tolist()
    if len(labels) != 2 or labels[1] == 1:
        return []
    return [f"Positive coefficients favour the class {labels[1]!r} over {labels[0]!r}."]
