"""Evidence for functions of the components, calibrated as the components are.

A linear combination gets the calibration that it would have as a coefficient. Any other function is
expanded to first order, and takes the calibration of that combination.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from skboot._inference.allowances import OfDifference
from skboot._inference.evidence import TAIL, Evidence, Linearisation
from skboot._inference.few import ENOUGH
from skboot._inference.traits import Rule, Traits
from skboot._inference.values import Values, centre, root_mean_square
from skboot._support.types import Array

#: Maps a flat row of components to a flat row of new ones.
Function = Callable[[Array], Array]

#: How far, in multiples of the last replicate that is used, a function is followed.
_RAY = np.r_[np.geomspace(1, 3, 24), 4, 6, 10, 100, 1e4]
_MOST_DERIVATIVES = 4_000_000


def combine(evidence: Evidence, weights: Array) -> Evidence:
    """Return the evidence for the linear combinations in the rows of `weights`."""
    if evidence.linearisation is None:
        combined = _linear(evidence, weights, np.zeros(len(weights)))
    else:
        values = _combined_values(evidence, weights, np.zeros(len(weights)))
        combined = _expanded(evidence, values, weights, None)
    differences = np.allclose(weights.sum(axis=1), 0)
    null = 0.0 if differences or evidence.traits.null == 0 else None
    return replace(combined, traits=replace(combined.traits, null=null))


def differences(evidence: Evidence, pairs: Array) -> Evidence:
    """Return the evidence for the first component of each pair less the second."""
    picks = pairs[..., None] == np.arange(len(evidence.estimate))
    combined = combine(evidence, picks[:, 0].astype(float) - picks[:, 1])
    traits = combined.traits
    low, high = (np.broadcast_to(end, len(evidence.estimate)) for end in evidence.traits.bounds)
    first, second = pairs.T
    allowances = list(traits.allowances)
    if not allowances and evidence.traits.null != 0:  # coefficients have calibrated their own
        known = evidence.replicates
        reached = np.array([evidence.estimate, np.fmin.reduce(known), np.fmax.reduce(known)]).T
        allowances += [
            OfDifference(own.take(first), own.take(second), reached[first], reached[second])
            for own in evidence.traits.allowances
        ]
    bounds = low[first] - high[second], high[first] - low[second]
    firm = evidence.traits.firm_bounds
    if (roughness := evidence.traits.roughness) is not None:
        traits = replace(traits, roughness=roughness[first] + roughness[second])
    return replace(
        combined, traits=replace(traits, bounds=bounds, firm_bounds=firm, allowances=allowances)
    )


def side_by_side(parts: list[Evidence]) -> Evidence:
    """Join the components of runs on the same draws. Their contrasts are not studentized."""
    if len(parts) == 1:
        return parts[0]

    def joined(arrays: Iterable[Array | float | None], rows: tuple[int, ...] = ()) -> Array:
        pairs = zip(arrays, parts, strict=True)
        return np.hstack(
            [
                np.broadcast_to(np.nan if a is None else a, (*rows, len(p.estimate)))
                for a, p in pairs
            ]
        )

    first = parts[0]
    studentized = any(part.estimate_se is not None for part in parts)
    two_ways = first.two_ways
    if two_ways is not None:
        each = [part.two_ways for part in parts if part.two_ways]
        drawn = Values(np.hstack([own.drawn.known() for own in each]))
        of_cells = Values(np.hstack([own.of_cells.known() for own in each]))
        two_ways = replace(two_ways, drawn=drawn, of_cells=of_cells)
    deleted = [part.jackknife.known() for part in parts if part.jackknife]
    return Evidence(
        Values(joined(part.estimate for part in parts)[None]),
        Values(np.hstack([part.resampled.known() for part in parts])),
        Values(np.hstack(deleted)) if deleted else None,
        first.jackknife_strata,
        joined(part.estimate_se for part in parts) if studentized else None,
        joined((part.replicate_se for part in parts), (first.count,)) if studentized else None,
        df=joined(part.df for part in parts),
        traits=Traits(bounds=(joined(part.traits.bounds[0] for part in parts), np.inf)),
        two_ways=two_ways,
    )


def apply(evidence: Evidence, function: Function) -> Evidence:
    """Return the evidence for a function of each row of components."""
    rule = evidence.traits.rule
    # Without an expansion, a function of coefficients is a statistic like any other.
    plain = Rule.STATISTIC if rule in (Rule.COEFFICIENTS, Rule.JACKKNIFED) else rule
    traits = replace(evidence.traits.mixed(), rule=plain)
    df = float(np.median(evidence.df))
    values = evidence.converted(lambda values: values.apply(function), df, traits)
    return with_expansion(evidence, values, function)


def with_expansion(evidence: Evidence, values: Evidence, function: Function) -> Evidence:
    """Calibrate `values`, which are a `function` of the components of `evidence`, or nearly so."""
    n_in = len(evidence.estimate)
    if n_in > evidence.count * 2 or n_in * len(values.estimate) > _MOST_DERIVATIVES:
        return values
    return _expanded(evidence, values, _derivatives(evidence, function), function)


def with_derivatives(evidence: Evidence, values: Evidence, derivatives: Array) -> Evidence:
    """Do as `with_expansion` does, given the function's derivatives and not the function."""
    return _expanded(evidence, values, derivatives, None)


def _linear(evidence: Evidence, weights: Array, offset: Array) -> Evidence:
    if ((weights != 0).sum(axis=1) == 1).all():
        return rescale(evidence.take(np.abs(weights).argmax(axis=1)), weights.sum(axis=1), offset)
    combined = _combined_values(evidence, weights, offset)
    if evidence.source is None:
        return combined
    source = evidence.source.combine(weights)
    calibration = source.calibrator.calibrate(source.in_full(), combined.influence())
    return replace(combined.calibrated(calibration), source=source)


def _combined_values(evidence: Evidence, weights: Array, offset: Array) -> Evidence:
    df = np.broadcast_to(evidence.df, len(evidence.estimate))
    # Until more is known, a combination is known no better than the least known of its terms.
    df = np.where(weights, df, df.max()).min(axis=1)
    return evidence.converted(
        lambda values: values.combine(weights).rescaled(1.0, offset), df, evidence.traits.mixed()
    )


def rescale(evidence: Evidence, factor: Array, offset: Array) -> Evidence:
    """Return the evidence for multiples of the components, which keep all that is known of them."""
    traits = evidence.traits.rescaled(factor, offset)
    rescaled = evidence.converted(
        lambda values: values.rescaled(factor, offset), evidence.df, traits
    )
    return replace(
        rescaled,
        estimate_se=None if evidence.estimate_se is None else evidence.estimate_se * abs(factor),
        replicate_se=None if evidence.replicate_se is None else evidence.replicate_se * abs(factor),
        null_imposed=evidence.null_imposed and evidence.null_imposed.signed(np.sign(factor)),
        source=evidence.source and evidence.source.combine(np.diag(factor)),
    )


def _expanded(
    evidence: Evidence, values: Evidence, derivatives: Array, function: Function | None
) -> Evidence:
    """Attach to `values` their expansion in the components of `evidence`.

    Without a `function`, they are known to be linear in those.
    """
    smooth = np.isfinite(derivatives).all(axis=1) & derivatives.any(axis=1)
    if not smooth.any():
        return values
    # Any weights will do for the others, whose expansion is not used.
    derivatives = np.where(smooth[:, None], derivatives, derivatives[smooth.argmax()])
    point = np.nan_to_num(values.observed.raw[0])
    offset = point - derivatives @ np.nan_to_num(evidence.observed.raw[0])
    straight = _is_straight_beyond(evidence, derivatives, function) if function else np.array(True)
    if straight.all() and _is_multiple(evidence, values, derivatives, offset, smooth):
        return _multiple(evidence, derivatives, offset)
    base, usable = _linear_base(evidence)
    smooth &= ~(derivatives[:, ~usable] != 0).any(axis=1)
    expansion = _linear(base, derivatives, offset)
    linear = smooth & straight & agree(expansion, values)
    if linear.all():
        return expansion
    if evidence.traits.rule is Rule.IRREGULAR:  # percentiles follow any function as they are
        return values
    curved = smooth & ~linear
    ray = _ray(evidence, expansion, values, derivatives, function, curved) if function else ()
    return replace(values, linearisation=_linearisation(values, expansion, smooth, *ray))


def _is_straight_beyond(evidence: Evidence, derivatives: Array, function: Function) -> Array:
    """Find the values that are linear far from the replicates, as an absolute value is not."""
    point = evidence.observed.raw[0]
    moves = 30 * np.nan_to_num(evidence.resampled.raw[:4] - point, posinf=0, neginf=0)
    moves = np.vstack([moves, -moves])
    origin = function(point)
    gaps = [function(point + move) - origin for move in moves] - moves @ derivatives.T
    tolerance = 1e-4 * abs(moves) @ abs(derivatives).T + 1e-9 * abs(origin)
    return ((abs(gaps) <= tolerance) | np.isnan(origin)).all(axis=0)


def _is_multiple(
    evidence: Evidence, values: Evidence, derivatives: Array, offset: Array, smooth: Array
) -> bool:
    """Tell whether each value is one component in other units, and so has that one's curve."""
    curved = evidence.linearisation is not None or evidence.traits.log_scale
    if not curved or not smooth.all() or ((derivatives != 0).sum(axis=1) > 1).any():
        return False
    keeps_scale = (derivatives >= 0).all() and np.allclose(
        offset, 0, atol=1e-12 * abs(values.estimate).max()
    )
    same = agree(_combined_values(evidence, derivatives, offset), values).all()
    return bool(same and (evidence.linearisation is not None or keeps_scale))


def _multiple(evidence: Evidence, derivatives: Array, offset: Array) -> Evidence:
    taken = evidence.take(np.abs(derivatives).argmax(axis=1))
    factor = derivatives.sum(axis=1)
    if (inner := taken.linearisation) is None:
        return rescale(taken, factor, np.zeros_like(offset))

    def ray(points: Array | None) -> Array | None:
        if points is None:
            return None
        moved = points * factor[:, None, None] + offset[:, None, None]
        return np.where(factor[:, None, None] > 0, moved, moved[:, ::-1])

    expansion = rescale(inner.evidence, factor, offset)
    own = Linearisation(expansion, inner.smooth, ray(inner.ray), ray(inner.ray_values))
    return replace(rescale(taken, factor, offset), linearisation=own)


def _linear_base(evidence: Evidence) -> tuple[Evidence, Array]:
    """Return calibrated evidence that equals `evidence` to first order, and where it does."""
    if evidence.linearisation is not None:
        return evidence.linearisation.evidence, evidence.linearisation.smooth
    everywhere = np.ones(len(evidence.estimate), dtype=bool)
    if not evidence.traits.log_scale:
        return evidence, everywhere
    ratio = evidence.estimate
    return rescale(evidence.on_log_scale(), ratio, ratio * (1 - np.log(ratio))), everywhere


def _linearisation(
    values: Evidence, expansion: Evidence, smooth: Array, *ray: Array
) -> Linearisation:
    """Join an expansion with the components' own values where they are not `smooth`."""
    if smooth.all():
        return Linearisation(expansion, smooth, *ray)

    def joined(linear: Values, own: Values) -> Values:
        return Values(np.where(smooth, linear.known(), own.known()))

    se = expansion.estimate_se
    expansion = replace(
        expansion,
        observed=joined(expansion.observed, values.observed),
        resampled=joined(expansion.resampled, values.resampled),
        jackknife=expansion.jackknife
        and values.jackknife
        and joined(expansion.jackknife, values.jackknife),
        estimate_se=None if se is None else np.where(smooth, se, np.nan),
        df=np.where(smooth, expansion.df, values.df),
        traits=expansion.traits.mixed(),
    )
    if expansion.two_ways and values.two_ways:
        two_ways = replace(
            expansion.two_ways,
            drawn=joined(expansion.two_ways.drawn, values.two_ways.drawn),
            of_cells=joined(expansion.two_ways.of_cells, values.two_ways.of_cells),
        )
        expansion = replace(expansion, two_ways=two_ways)
    return Linearisation(expansion, smooth, *ray)


def agree(first: Evidence, second: Evidence) -> Array:
    """Find the components whose replicates are the same but for rounding."""
    one = first.replicates
    other = second.replicates
    tolerance = 1e-7 * np.abs(centre(one)[1]).max(axis=0) + 1e-12 * np.abs(
        np.nan_to_num(first.estimate)
    )
    with np.errstate(invalid="ignore"):
        close = np.abs(one - other) <= tolerance
    return (close | ~(np.isfinite(one) | np.isfinite(other))).all(axis=0)


def _derivatives(evidence: Evidence, function: Function) -> Array:
    """Differentiate at the estimate, by steps that are small beside the replicates' spread."""
    point = evidence.observed.raw[0]
    steps = 1e-3 * np.median(np.abs(centre(evidence.resampled.raw)[1]), axis=0)
    # What never varies can still have an allowance, as a perfect score has.
    steps = np.maximum(steps, 1e-9 * np.abs(point)) + 1e-9 * ((steps == 0) & (point == 0))
    columns = []
    for j, step in enumerate(steps):
        above = point.copy()
        below = point.copy()
        above[j] += step
        below[j] -= step
        change = function(above) - function(below)
        columns.append(np.where(change == 0, 0.0, change / (above[j] - below[j])))
    return np.column_stack(columns) * np.isfinite(point)


def _ray(
    evidence: Evidence,
    expansion: Evidence,
    own: Evidence,
    derivatives: Array,
    function: Function,
    curved: Array,
) -> tuple[Array, ...]:
    """Follow each function beyond the replicates, as its limits may lie there in a small sample.

    The path is that along which the components move, on average, with the expansion.
    """
    if curved.sum() * 2 * len(_RAY) > 3 * max(evidence.count, 1000):
        return ()
    point = evidence.observed.raw[0]
    origin = expansion.observed.raw[0]
    moves = np.nan_to_num(expansion.replicates - origin, posinf=0, neginf=0)
    order = moves.argsort(axis=0)
    # A function of the expansion alone is known at every replicate. Any other scatters about its
    # curve, and most in the tails, so its ray starts at the last well-determined rank.
    in_order = np.take_along_axis(own.replicates, order, axis=0)
    scatters = (np.diff(in_order, axis=0) < -own.ties()).any(axis=0)
    rank = np.where(scatters, int(TAIL * evidence.count), 0)
    points = np.take_along_axis(moves, np.take_along_axis(order, np.array([rank, -1 - rank]), 0), 0)
    if evidence.count < ENOUGH:  # they may all lie on one side, so start short of the limits
        points = 0.7 * np.outer(stdtrit(evidence.count, [TAIL, 1 - TAIL]), root_mean_square(moves))
    points = points.T[..., None] * _RAY
    values = points + origin[:, None, None]
    paths = np.nan_to_num(evidence.resampled.raw - point, posinf=0, neginf=0).T @ moves
    for k in np.flatnonzero(curved):
        path = paths[:, k] / (derivatives[k] @ paths[:, k])
        values[k] = [[function(point + far * path)[k] for far in side] for side in points[k]]
    return points + origin[:, None, None], values
