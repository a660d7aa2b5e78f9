"""Calibrating a run whose leading values are a linear model's coefficients."""

from dataclasses import replace

import numpy as np

from skboot._calibration.influence import Influence
from skboot._calibration.linear import LinearCalibrator
from skboot._calibration.redraw import Redraw
from skboot._calibration.studentizers import (
    CrossedStudentizer,
    GramStudentizer,
    SandwichStudentizer,
    Studentizer,
    WildStudentizer,
)
from skboot._inference.auto import worth_studentizing
from skboot._inference.calibration import Source
from skboot._inference.evidence import Evidence
from skboot._linalg.leverage import Leverage
from skboot._run.options import Options
from skboot._solvers.base import LinearFit
from skboot._solvers.batch import Batch
from skboot._support.types import Array
from skboot.schemes._draws import Draws
from skboot.schemes._units import Units

#: Groups up to which the restricted test is found where effects or other groups cross them.
_MOST_CROSSED = 400


def calibrate_linear(
    evidence: Evidence,
    fit: LinearFit,
    draws: Draws,
    batch: Batch,
    deletions: Draws,
    options: Options,
    wild_leverage: Leverage | None,
) -> Evidence:
    """Return the coefficients' evidence, with all that calibrates them and their contrasts."""
    basis = fit.basis
    units = draws.independent_units
    n_outputs = fit.y.shape[1]
    calibrator = LinearCalibrator(
        basis.to_coef, n_outputs, None, float(max(units.size - basis.n_parameters, 1))
    )
    if not draws.pools_noise:
        calibrator = replace(
            calibrator, influence=Influence.of(basis, units, deletions.lacking, False)
        )
    comparable = batch.incomparable is None or not batch.incomparable.any()
    if (
        comparable
        and _is_possible(fit, draws, wild_leverage)
        and _is_wanted(calibrator, fit, draws, options)
    ):
        moves = np.nan_to_num(batch.values[:, : calibrator.size]) - evidence.observed.raw
        studentizer = _studentizer(
            fit, draws, moves.reshape(draws.count, n_outputs, -1), wild_leverage
        )
        calibrator = replace(calibrator, studentizer=studentizer)
        if not draws.pools_noise:
            calibrator = replace(
                calibrator,
                influence=Influence.of(basis, units, deletions.lacking, True),
                redraw=Redraw.of(draws, options.scheme, options.streams, options.n_resamples),
            )
    calibration = calibrator.of_coefficients(evidence.influence(), draws, options.n_jobs)
    if calibrator.redraw is None:
        calibrator = replace(calibrator, studentizer=None)
    source = Source(calibrator, np.arange(calibrator.size))
    return replace(evidence.calibrated(calibration), source=source)


def _is_possible(fit: LinearFit, draws: Draws, leverage: Leverage | None) -> bool:
    """Tell whether there is a formula for each replicate's standard error."""
    units = draws.independent_units
    if not draws.replaces_responses:
        return draws.can_nest and (units.codes is not None or not fit.absorbs)
    if units.frequencies is not None:
        return False
    if leverage is None or leverage.basis is not fit.basis:
        return not fit.absorbs and units.other_way is None
    if not _is_crossed(fit, units):
        return True
    # The largest matrices have a row for each cell, and a column for each group or effect.
    n_cells = units.count if units.other_way is None else units.cells.count
    n_effects = sum(fit.basis.effects.sizes) if fit.basis.effects else 0
    return units.count <= _MOST_CROSSED and n_cells * (3 * units.count + n_effects) <= 2**24


def _is_crossed(fit: LinearFit, units: Units) -> bool:
    effects = fit.basis.effects
    return units.other_way is not None or (effects is not None and effects.cross(units.codes))


def _is_wanted(
    calibrator: LinearCalibrator, fit: LinearFit, draws: Draws, options: Options
) -> bool:
    if not options.studentize:
        return False
    if options.studentize != "auto":
        return True
    if calibrator.influence is None:  # then the t interval is close to exact
        return False
    units = draws.independent_units
    basis = fit.basis
    cost = draws.units.count * basis.rank**2 * calibrator.n_outputs
    if units.codes is not None and not draws.wild:
        cost += 10 * units.count * basis.rank**3  # a solve for each deleted group or block
    # The mean prediction stands in for the intercept, which depends on the origin of X.
    at_centre = basis.project(basis.weights[:, None]).T[: not fit.absorbs]
    df = calibrator.influence.df(np.vstack([at_centre, basis.to_coef[1:]]))
    return worth_studentizing(units.size, units.small_strata, df, cost)


def _studentizer(
    fit: LinearFit, draws: Draws, moves: Array, leverage: Leverage | None
) -> Studentizer:
    """Choose the formula. `moves` are the replicates' coefficients less the full fit's."""
    basis = fit.basis
    codes = draws.units.codes
    restricted = leverage is not None and leverage.basis is basis
    if restricted and _is_crossed(fit, draws.units):
        other = draws.units.other_way
        return CrossedStudentizer(
            basis.rows(slice(None)),
            basis.weights,
            fit.residuals,
            draws.units.of_rows,
            len(fit.y),
            None if other is None else other.codes,
            basis.effects.levels if basis.effects else [],
        )
    by_grams = (
        fit.family is None and draws.selects_rows and draws.independent_units.codes is not None
    )
    if codes is not None and (restricted or by_grams):
        rows, residuals, codes = (leverage or Leverage(basis, codes)).compressed(fit.residuals)
        weights = np.ones(len(rows))
    else:
        rows, residuals, weights = basis.rows(slice(None)), fit.residuals, basis.weights
    if restricted:
        return WildStudentizer(rows, weights, residuals, codes, draws.units.n_rows)
    if by_grams:
        return GramStudentizer(rows, weights, residuals, codes, basis.penalty)
    # Coefficients go to the basis as the responses do that would give them.
    to_basis = np.vstack([weights @ rows, fit.X.T @ (weights[:, None] * rows)])
    to_basis[1:] += basis.ridge * basis.to_coef[1:]
    wild = draws.wild and (draws.wild.fitted, draws.wild.residuals)
    steps = moves @ to_basis
    return SandwichStudentizer(
        rows, weights, residuals, codes, basis.penalty, steps, fit.y, fit.eta, fit.family, wild
    )
