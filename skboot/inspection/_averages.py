"""The evidence for functions of averaged predictions, as effects and partial dependence are.

They get the calibration that a band has. For a linear model or a GLM, it comes from their
expansion in the coefficients.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skboot._inference import derive
from skboot._inference.evidence import Evidence
from skboot._inference.few import ENOUGH
from skboot._inference.jackknife import Jackknife
from skboot._inference.traits import Rule, Traits
from skboot._inference.two_way import TwoWays
from skboot._inference.values import Values
from skboot._prediction.linear_predictor import LinearPredictor
from skboot._support.types import Array
from skboot.inspection._query import Query
from skboot.inspection._subject import Subject
from skboot.inspection._sums import Sums


def evidence_of(
    subject: Subject, queries: list[Query], function: Callable[[Array], Array], traits: Traits
) -> Evidence:
    """Return the evidence for a `function` of the sums, of shape (n_fits, n_sums, n_outputs)."""
    bands = subject.bands
    fits = [each for each in (bands.full, bands.replicates, bands.jackknife, bands.cells) if each]
    sums = Sums(subject, fits)
    full, replicates, *others = np.split(
        sums(queries), np.cumsum([len(each) for each in fits])[:-1]
    )

    def flat(sums: Array) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            return function(sums).reshape(len(sums), -1)

    values = Evidence(
        Values(flat(full)),
        Values(flat(bands.centring(full, replicates))),
        Values(flat(others[0])) if bands.jackknife else None,
        bands.jackknife_strata,
        df=bands.df,
        traits=replace(traits, rule=bands.rule),
    )
    if bands.cells and bands.excess:
        values = values.in_two_ways(
            TwoWays(values.resampled, Values(flat(others[-1])), bands.excess)
        )
    if bands.df_by_row and values.jackknife:
        values = replace(values, df=Jackknife.of(values).df(bands.df))
    if bands.linear is None:
        return values
    return _calibrated(bands.linear, values, _chain(flat, full, sums.gradients(queries)))


def _chain(flat: Callable[[Array], Array], sums: Array, gradients: Array) -> Array:
    """Differentiate the function by the coefficients, given the `gradients` of the flat sums."""
    steps = 1e-6 * np.where(sums == 0, 1, np.nan_to_num(np.abs(sums), nan=1)).ravel()
    moves = np.diag(steps).reshape(-1, *sums.shape[1:])
    base = np.nan_to_num(sums)
    slopes = (flat(base + moves) - flat(base - moves)).T / (2 * steps)
    derivatives = slopes @ gradients
    # A term that cancels, as the intercept does in a difference, has no part in the calibration.
    return derivatives * (np.abs(derivatives) > 1e-7 * np.abs(slopes) @ np.abs(gradients))


def _calibrated(predictor: LinearPredictor, values: Evidence, derivatives: Array) -> Evidence:
    coefficients = predictor.coefficients
    weights = np.nan_to_num(derivatives)
    expansion = coefficients.resampled.combine(weights).known()
    # Coefficients that diverge or are lost can still leave an average of predictions its value.
    apart = (~np.isfinite(expansion) & np.isfinite(values.replicates)).any(axis=0)
    if predictor.link != "identity" and coefficients.traits.rule is Rule.COEFFICIENTS:
        # A resample inflates a GLM's coefficients together, which an average over rows undoes. So
        # unless it follows one contrast, it is calibrated by that one's degrees of freedom alone.
        in_order = np.take_along_axis(values.replicates, expansion.argsort(axis=0), axis=0)
        scatters = (np.diff(in_order, axis=0) < -1e3 * values.ties()).any(axis=0)
        apart |= scatters
        df = np.broadcast_to(values.df, len(weights)).copy()
        df[scatters] = predictor.df_of(weights[scatters]) if scatters.any() else 0
        rule = Rule.CURVE if apart.any() else values.traits.rule
        values = replace(values, df=df, traits=replace(values.traits, rule=rule))
    found = derive.with_derivatives(
        coefficients, values, np.where(apart[:, None], np.nan, derivatives)
    )
    if found.linearisation is not None and found.count < ENOUGH:
        linear = found.linearisation.evidence
        if not derive.agree(linear, values).all():  # so few replicates cannot trace a curve
            return replace(values, df=linear.df)
    own = values.traits
    return replace(found, traits=replace(found.traits, bounds=own.bounds, null=own.null))
