"""Terms of which the replicates say nothing, and why."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from skboot._inference.evidence import Evidence
from skboot._inference.jackknife import Jackknife
from skboot._linalg.matrices import generic
from skboot._models.full_fit import FullFit
from skboot._models.statistic import ModelStatistic, ReplicateModel
from skboot._run.resample import Run
from skboot._support.types import Array
from skboot.schemes._base import Scheme, row_scheme_for


def blind_spot(full: FullFit) -> Array | None:
    """Return the direction in which wild draws have no noise, of the terms' shape.

    That is where one row or group determines the fit alone, and so has no residual.
    """
    wild = full.wild_fit
    if wild is None or not wild.leverage.blind_spot.any():
        return None
    sizes = generic(full.terms.shape[0]) * (full.fit.design.Y.std() or 1.0)
    return np.outer(sizes, wild.leverage.blind_spot)


def refusal(full: FullFit, run: Run) -> str | None:
    """Say why no term has any inference, or return None."""
    terms = full.terms
    if terms.attribute is None:
        return (
            f"{type(full.fit.parts.final).__name__} has neither coef_ nor feature_importances_. "
            "Pass statistic= to say what to describe, or use predict_conf_int."
        )
    incomparable = _incomparable(run)
    if _slopes(full, incomparable).all():
        return f"The terms cannot be compared between replicates: {_freeze(full, incomparable)}"
    return None


def mark_unsupported(
    full: FullFit, statistic: ModelStatistic | None, run: Run
) -> tuple[Evidence, list[tuple[Array, str]]]:
    """Take their values from the terms of which the replicates say nothing.

    Also returns a mask of the terms for each cause, with what to say of them.
    """
    evidence = run.evidence
    resampled = evidence.resampled
    scheme = full.options.scheme
    explained = []
    rests_on_one = (
        f"{{}} cannot be given an interval: the estimate rests on a single "
        f"{'group' if scheme.grouped else 'row'}, whose noise the data do not show. Merge or drop "
        "that level."
    )
    if (incomparable := _incomparable(run)).any():
        resampled = replace(resampled, raw=np.where(incomparable, np.nan, resampled.raw))
        text = "{} cannot be compared between replicates: " + _freeze(full, incomparable)
        explained.append((incomparable, text))
    if (direction := blind_spot(full)) is not None:
        step = direction.ravel()
        if statistic is not None:
            moved = statistic(ReplicateModel(deepcopy(full.fit.model), direction)).null_direction
            assert moved is not None
            step = np.append(step, moved)
        before = resampled.null_direction
        resampled = replace(
            resampled,
            null_direction=step + (np.zeros_like(resampled.raw) if before is None else before),
        )
        explained.append(((step != 0) & ~np.isnan(evidence.estimate), rests_on_one))
    if run.draws.reweights and full.terms.linear:
        alone = _unmoved_by_weights(evidence, len(full.terms.names), scheme)
        resampled = replace(resampled, raw=np.where(alone, np.nan, resampled.raw))
        explained.append((alone, rests_on_one))
    return _without_rounding(full, replace(evidence, resampled=resampled)), explained


def _without_rounding(full: FullFit, evidence: Evidence) -> Evidence:
    """Make exactly zero the coefficients that are rounding error in every fit.

    The intercept of demeaned data is one, and would otherwise pass for a finding.
    """
    objective = full.fit.objective
    if not objective.has_sandwich or objective.link != "identity":
        return evidence
    design = objective.design
    size_of_y = np.sqrt(design.weights @ design.Y**2)
    rounding = 1e-13 * np.outer(size_of_y, np.linalg.norm(objective.basis.to_coef, axis=1)).ravel()
    zero = np.zeros(len(evidence.estimate), dtype=bool)
    terms = np.flatnonzero(np.abs(evidence.estimate[: len(rounding)]) < rounding)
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


def _incomparable(run: Run) -> Array:
    marks = run.batch.incomparable
    return np.zeros(run.batch.values.shape[1], dtype=bool) if marks is None else marks.any(axis=0)


def _slopes(full: FullFit, flat: Array) -> Array:
    return flat[: len(full.terms.names)].reshape(full.terms.shape)[:, 1:]


def _freeze(full: FullFit, incomparable: Array) -> str:
    builders = full.terms.aligner.builders(_slopes(full, incomparable).any(axis=0))
    return (
        f"what {', '.join(builders) or 'the preprocessing'} puts out means something else in each "
        "resample. Fit that step and any before it once, and freeze them with "
        "sklearn.frozen.FrozenEstimator. Predictions are not affected."
    )


def _unmoved_by_weights(evidence: Evidence, n_terms: int, scheme: Scheme) -> Array:
    """Find what rests on one row, or raise if the whole model nearly does.

    No weight changes the fit to a row that is fitted exactly.
    """
    se = evidence.moments()[1]
    by_deletion = Jackknife.of(evidence).error()
    moves = (by_deletion > evidence.ties()) & (by_deletion < np.inf)
    moves[n_terms:] = False
    if moves.any() and np.median(se[moves] / by_deletion[moves]) < 0.4:
        raise ValueError(
            f"The model fits its rows almost exactly, so the weights of scheme={scheme.name!r} "
            "hardly change it, and its errors would be far too small. Use "
            f"scheme={row_scheme_for(scheme)!r}."
        )
    return np.isinf(by_deletion) & ~np.isnan(evidence.estimate)
