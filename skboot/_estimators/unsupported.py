"""Terms of which the replicates say nothing, and why."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from skboot._inference.evidence import Evidence
from skboot._inference.jackknife import Jackknife
from skboot._inference.values import Values, change
from skboot._linalg.matrices import generic
from skboot._models.full_fit import FullFit
from skboot._models.pilot import LeastSquaresPilot
from skboot._models.statistic import ModelStatistic, ReplicateModel
from skboot._run.resample import Run
from skboot._sklearn.structure import Steps
from skboot._support.types import Array
from skboot.schemes._base import Scheme, row_scheme_for

#: Masks of components, each with what to say of them; ``{}`` stands for their names.
Explained = list[tuple[Array, str]]


_ON_EFFECTS = (
    "{} cannot be given an interval: it depends on the absorbed effects, whose noise whole groups "
    "do not show. Make it a function of coef_ alone."
)


def blind_spot(full: FullFit) -> Array | None:
    """Return the direction in which wild draws have no noise, of the terms' shape.

    That is where one row or group determines the fit alone, and so has no residual.
    """
    pilot = full.pilot
    if (
        full.draws.wild is None
        or not isinstance(pilot, LeastSquaresPilot)
        or not pilot.blind_spot.any()
    ):
        return None
    sizes = generic(full.terms.shape[0]) * (full.fit.design.Y.std() or 1.0)
    return np.outer(sizes, pilot.blind_spot)


def refusal(full: FullFit, run: Run) -> str | None:
    """Say why no term has any inference, or return None."""
    terms = full.terms
    if terms.attribute is None:
        return (
            f"{type(full.fit.parts.final).__name__} has neither coef_ nor feature_importances_. "
            "Pass statistic= to say what to describe, or use predict_conf_int."
        )
    incomparable = _incomparable(full, run)
    if _slopes(full, incomparable).all():
        return f"The terms cannot be compared between replicates: {_freeze(full, incomparable)}"
    return None


def mark_unsupported(full: FullFit, run: Run) -> tuple[Evidence, Explained]:
    """Take their values from the terms of which the replicates say nothing."""
    evidence = run.evidence
    explained = []
    if (incomparable := _incomparable(full, run)).any():
        evidence = _without(evidence, incomparable)
        text = "{} cannot be compared between replicates: " + _freeze(full, incomparable)
        explained.append((incomparable, text))
    if (direction := blind_spot(full)) is not None:
        evidence = _left_open(evidence, direction.ravel())
        explained.append(_rests_on_one(full, evidence, direction.ravel() != 0))
    if run.draws.keeps_every_row and full.terms.linear:
        alone = _unmoved_by_weights(run.evidence, full.options.scheme)
        evidence = _without(evidence, alone)
        explained.append(_rests_on_one(full, evidence, alone))
    return _without_rounding(full, evidence), explained


def mark_statistic(
    full: FullFit, statistic: ModelStatistic, evidence: Evidence
) -> tuple[Evidence, Explained]:
    """Do the same for the components of a statistic of the model."""
    alone = np.zeros(len(evidence.estimate), dtype=bool)
    if (direction := blind_spot(full)) is not None:
        moved = statistic(ReplicateModel(deepcopy(full.fit.model), direction)).null_direction
        assert moved is not None
        evidence = _left_open(evidence, moved)
        alone = moved != 0
    elif full.draws.keeps_every_row and full.terms.linear:
        alone = np.isinf(Jackknife.of(evidence).error())
        evidence = _without(evidence, alone)
    rows_are_fixed = not statistic.reads_data or full.draws.replaces_responses
    on_effects = np.zeros_like(alone)
    if full.fit.objective.absorbs and full.options.scheme.grouped and rows_are_fixed:
        on_effects = _reads_effects(full, statistic)
        evidence = _without(evidence, on_effects)
    # A null direction that is mere rounding in the replicates is so in the estimate too.
    resampled = evidence.resampled.settled()
    observed = Values(evidence.observed.raw)
    direction = evidence.observed.null_direction
    if direction is not None and resampled.null_direction is not None:
        observed = Values.of(observed.raw, direction * resampled.null_direction.any(axis=0))
    evidence = replace(evidence, observed=observed, resampled=resampled)
    return evidence, [
        _rests_on_one(full, evidence, alone & np.isnan(evidence.replicates).all(axis=0)),
        (on_effects, _ON_EFFECTS),
    ]


def _reads_effects(full: FullFit, statistic: ModelStatistic) -> Array:
    """Find the components that change with the absorbed effects."""
    model = deepcopy(full.fit.model)
    final = Steps.of(model).final
    size = full.fit.design.Y.std() or 1.0
    final.constant_ += size
    for effects in final.effects_.values():
        for level, shift in zip(list(effects), generic(len(effects)), strict=True):
            effects[level] += size * shift
    return (
        change(statistic.observed.values, statistic(ReplicateModel(model, np.zeros(1))).values) != 0
    )


def _without(evidence: Evidence, columns: Array) -> Evidence:
    raw = np.where(columns, np.nan, evidence.resampled.raw)
    return replace(evidence, resampled=replace(evidence.resampled, raw=raw))


def _left_open(evidence: Evidence, direction: Array) -> Evidence:
    """Add a direction to those along which each replicate is not identified."""
    resampled = evidence.resampled
    before = (
        np.zeros_like(resampled.raw)
        if resampled.null_direction is None
        else resampled.null_direction
    )
    return replace(evidence, resampled=replace(resampled, null_direction=before + direction))


def _rests_on_one(full: FullFit, evidence: Evidence, columns: Array) -> tuple[Array, str]:
    unit = "group" if full.options.scheme.grouped else "row"
    return columns & ~np.isnan(evidence.estimate), (
        f"{{}} cannot be given an interval: the estimate rests on a single {unit}, whose noise the "
        "data do not show. Drop that unit, or the column that singles it out."
    )


def _without_rounding(full: FullFit, evidence: Evidence) -> Evidence:
    """Make exactly zero the coefficients that are rounding error in every fit.

    The intercept of demeaned data is one, and would otherwise pass for a finding.
    """
    fit = full.linear
    if fit is None or fit.family is not None:
        return evidence
    size_of_y = np.sqrt(fit.basis.weights @ fit.y**2)
    rounding = 1e-13 * np.outer(size_of_y, np.linalg.norm(fit.basis.to_coef, axis=1)).ravel()
    zero = np.zeros(len(evidence.estimate), dtype=bool)
    terms = np.flatnonzero(np.abs(evidence.estimate) < rounding)
    zero[terms] = (np.abs(evidence.resampled.raw[:, terms]) < rounding[terms]).all(axis=0)
    if not zero.any():
        return evidence
    return replace(
        evidence,
        observed=replace(evidence.observed, raw=np.where(zero, 0.0, evidence.observed.raw)),
        resampled=replace(evidence.resampled, raw=np.where(zero, 0.0, evidence.resampled.raw)),
        estimate_se=None
        if evidence.estimate_se is None
        else np.where(zero, 0.0, evidence.estimate_se),
    )


def _incomparable(full: FullFit, run: Run) -> Array:
    marks = run.batch.incomparable
    n_terms = len(full.terms.names)
    return np.zeros(n_terms, dtype=bool) if marks is None else marks[:, :n_terms].any(axis=0)


def _slopes(full: FullFit, flat: Array) -> Array:
    return flat.reshape(full.terms.shape)[:, 1:]


def _freeze(full: FullFit, incomparable: Array) -> str:
    builders = full.terms.aligner.builders(_slopes(full, incomparable).any(axis=0))
    return (
        f"what {', '.join(builders) or 'the preprocessing'} puts out means something else in each "
        "resample. Fit that step and any before it once, and freeze them with "
        "sklearn.frozen.FrozenEstimator. Predictions are not affected."
    )


def _unmoved_by_weights(evidence: Evidence, scheme: Scheme) -> Array:
    """Find what rests on one row, or raise if the whole model nearly does.

    No weight changes the fit to a row that is fitted exactly.
    """
    se = evidence.moments()[1]
    by_deletion = Jackknife.of(evidence).error()
    moves = (by_deletion > evidence.ties()) & (by_deletion < np.inf)
    # Few replicates can lie close together by chance.
    by_chance = np.sqrt(chdtri(evidence.count - 1, 1 - 1e-5) / (evidence.count - 1))
    if moves.any() and np.median(se[moves] / by_deletion[moves]) < min(0.4, 0.7 * by_chance):
        raise ValueError(
            f"The model fits its rows almost exactly, so the weights of scheme={scheme.name!r} "
            "hardly change it, and its errors would be far too small. Use "
            f"scheme={row_scheme_for(scheme)!r}."
        )
    return np.isinf(by_deletion) & ~np.isnan(evidence.estimate)
