"""The bootstrap of any statistic."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from skboot._data.group_ids import IdColumn, find_id_columns
from skboot._data.samples import Samples
from skboot._data.sampling import Sampling, arguments
from skboot._inference.components import Components, name_of
from skboot._inference.result import BootstrapResult
from skboot._inference.traits import Traits
from skboot._run.options import Options
from skboot._run.statistic import check_has_value, draws_without_model, run_statistic
from skboot._solvers.base import Solver
from skboot._solvers.caller import needs_weights
from skboot._solvers.statistic import StatisticSolver, weights_are_repeats
from skboot._support.checks import check_option
from skboot._support.text import listing
from skboot._support.types import Array, Seed, Table, Value
from skboot._support.warnings import record, warn
from skboot.exceptions import BootstrapWarning
from skboot.functionals._base import Functional
from skboot.functionals._numpy import of_numpy
from skboot.schemes._base import Scheme, units_for
from skboot.schemes._draws import Draws
from skboot.schemes._pairs import Pairs
from skboot.schemes._units import Units


def bootstrap(
    data: Table,
    statistic: Callable[..., Value],
    *,
    paired: bool | None = None,
    scheme: str | Scheme = "pairs",
    groups: Table = None,
    strata: Table = None,
    sample_weight: Table = None,
    frequencies: Table = None,
    n_resamples: int = 1999,
    studentize: bool | str = "auto",
    se: Callable[..., Value] | None = None,
    vectorized: bool | None = None,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> BootstrapResult:
    """Bootstrap any statistic of one, paired or independent samples.

    Parameters
    ----------
    data : array-like, data frame, or a tuple of them
        Rows are the observations. Frames reach the statistic as frames, with a fresh index unless
        it needs the groups' ids from it. A list of a few long arrays is read as a tuple.
    statistic : callable
        Takes one argument for each sample, and returns a scalar, array, Series or dict. Those of
        :mod:`skboot.functionals`, and NumPy's mean, median, var and std, are batched.
    paired : bool, optional
        Whether several samples share their rows, or are independent. Required for several.
    scheme : str or Scheme, default="pairs"
        "pairs", "cluster", "block", "bayesian" or "subsample", or such an object from
        :mod:`skboot.schemes`.
    groups, strata : array-like or str, optional
        Each row's group, for the cluster scheme, and its stratum. Two columns of groups cluster the
        rows in two ways. These and the next two may name columns of the (first) frame. For
        independent samples, give one name, or a tuple with an array for each.
    sample_weight : array-like or str, optional
        Survey weights. A statistic of your own gets them as ``weights`` or ``sample_weight``.
        With `strata`, rows of weight 0 lie outside a subpopulation, and stay in the design.
    frequencies : array-like or str, optional
        How many observations each row stands for. A statistic that treats weights as repeated rows
        may get them as weights, and any other gets the rows repeated.
    n_resamples : int, default=1999
    studentize : bool or "auto", default="auto"
        Whether each replicate gets its own standard error: from `se`, from the jackknife for a
        smooth functional, or else from 50 nested resamples. "auto" uses `se` if it is given, and
        the jackknife in small samples, which can take five times the calls of `statistic`.
    se : callable, optional
        Takes the same arguments as `statistic`, and returns its standard error.
    vectorized : bool, optional
        Whether the statistic takes ``axis``, as in SciPy; by default, read from its signature.
        It then gets arrays with the observations along ``axis=-1``.
    bounds : pair of floats or arrays, optional
        The range of the statistic, such as ``(0, 1)``, with None for an open end. The limits of
        every method stay inside it.
    n_jobs : int, optional
        The number of workers, as in joblib. It does not change the result.
    random_state : int, RandomState or Generator, optional
    verbose : bool, default=False
        Whether to show a progress bar. Needs tqdm.

    Returns
    -------
    BootstrapResult

    Examples
    --------
    >>> import numpy as np
    >>> from skboot import bootstrap
    >>> hours = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
    >>> result = bootstrap(hours, np.mean, random_state=0)
    >>> low, high = result.conf_int()
    >>> bool(low < result.estimate < high)
    True
    """
    options = Options.check(scheme, n_resamples, studentize, n_jobs, random_state, verbose)
    if se is not None and options.studentize == "auto":
        options = replace(options, studentize=True)
    columns = arguments(sample_weight, groups, strata, frequencies)
    samples = Samples.check(data, paired, counted=frequencies is not None)
    samples.check_index(**columns)
    functional = _as_functional(statistic, samples)
    batched = functional is not None and functional.is_batched and se is None
    callables = [] if batched else [own for own in (statistic, se) if own is not None]
    as_counts = batched or (
        frequencies is not None
        and all(weights_are_repeats(own, samples, vectorized) for own in callables)
    )
    samples, parts, units = _sampled(samples, columns, callables, as_counts, options.scheme)
    kept_ids: list[IdColumn] = []
    with record() as caught:
        if functional is not None and se is None:
            solver, components = functional.prepare(samples)
        else:
            called, kept_ids = _calling(samples, statistic, se, vectorized, units, parts, options)
            solver, components = called, called.components
    known = _unknown if functional is None else partial(functional.traits, samples)
    check_has_value([solver], components)
    ends = None if bounds is None else _checked_bounds(bounds, solver, components)
    with record() as later:
        draws = draws_without_model(options, units, partial(_series, solver, samples))
    traits = known(draws) if ends is None else _within(known(draws), *ends)
    if type(options.scheme) is Pairs and options.studentize is not True and units.whole is None:
        draws = solver.quickest(draws, options.streams)
    result = run_statistic([solver], components, traits, draws, options, caught + later)
    return _remark_on_ids(result, kept_ids)


def _sampled(
    samples: Samples,
    columns: dict[str, Table],
    callables: list[Callable[..., Value]],
    as_counts: bool,
    scheme: Scheme,
) -> tuple[Samples, list[Sampling], Units]:
    """Return the rows to work on, how each independent sample was sampled, and what to draw."""
    plain = type(scheme) is Pairs and all(given is None for given in columns.values())
    samples, parts = samples.sampled(columns, as_counts and scheme._draws_counts, merge=plain)
    sampling = parts[0] if samples.paired else Sampling.of_independent(parts)
    weights = sampling.total_weights
    repeated = weights is None and columns["frequencies"] is not None
    if repeated and any(map(needs_weights, callables)):
        weights = np.ones(sampling.n_rows)
    samples = replace(samples, weights=weights, frequencies=sampling.frequencies)
    return samples, parts, units_for(scheme, sampling)


def _series(solver: Solver, samples: Samples) -> Array:
    own = solver.series()
    return samples.series() if own is None else own


def _checked_bounds(
    bounds: tuple[ArrayLike | None, ArrayLike | None], solver: Solver, components: Components
) -> tuple[Array, Array]:
    try:
        low, high = bounds
        low = components.nulls(-np.inf if low is None else low, -np.inf)
        high = components.nulls(np.inf if high is None else high, np.inf)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"bounds must be (low, high), each a number or of shape {components.shape}; "
            f"got {bounds!r}."
        ) from error
    estimate = solver.observed.known()[0]
    rounding = 1e-12 * np.abs(estimate)
    if not (low < high).all() or ((estimate < low - rounding) | (estimate > high + rounding)).any():
        raise ValueError(f"bounds={bounds!r} is no range that holds the estimate, {estimate}.")
    return low, high


def _within(traits: Traits, low: Array, high: Array) -> Traits:
    bounds = np.maximum(low, traits.bounds[0]), np.minimum(high, traits.bounds[1])
    return replace(traits, bounds=bounds, firm_bounds=True)


def _unknown(draws: Draws) -> Traits:
    return Traits(arbitrary=True)


def _as_functional(statistic: object, samples: Samples) -> Functional | None:
    if isinstance(statistic, Functional):
        return statistic
    if not callable(statistic):
        raise TypeError(f"statistic must be callable; got {statistic!r:.100}.")
    functional = of_numpy(statistic)
    if functional is not None and len(samples.tables) > 1:
        raise ValueError(
            f"np.{name_of(statistic)} takes one sample. For two, write a function of both, or use "
            "skboot.functionals.mean_difference, difference_of or ratio_of."
        )
    return functional


def _calling(
    samples: Samples,
    statistic: Callable[..., Value],
    se: Callable[..., Value] | None,
    vectorized: bool | None,
    units: Units,
    parts: list[Sampling],
    options: Options,
) -> tuple[StatisticSolver, list[IdColumn]]:
    """Return the solver that calls a user's function, and the id columns that it has to keep."""
    make_solver = partial(StatisticSolver, statistic=statistic, se=se, vectorized=vectorized)
    if units.codes is None:
        return make_solver(samples), []
    relabel = getattr(options.scheme, "relabel", "auto")
    check_option("relabel", relabel, ["auto", True, False])
    candidates: list[IdColumn] = []
    for way, (name, own) in enumerate({"groups": units, "other_groups": units.other_way}.items()):
        if own is not None:
            passed = [part.labels.get(name) for part in parts] * len(samples.tables)
            found = find_id_columns(samples, own.of_rows, passed, way)
            candidates += [
                c for c in found if c.name not in {other.name for other in candidates} or not way
            ]
    solver = None
    if any(column.in_index for column in candidates):
        # Repeated labels upset pandas' alignment, so the index is kept only if it is needed.
        with record(), suppress(Exception):
            indexed = make_solver(replace(samples, keeps_index=True))
            solver = indexed if indexed.needs_index() else None
    if solver is None:
        solver = make_solver(samples)
        candidates = [column for column in candidates if not column.in_index]
    if not relabel:
        return solver, []
    safe = solver.safe_ids(candidates)
    solver.id_columns = [c for c in candidates if c in safe or (relabel is True and c.declared)]
    return solver, [column for column in candidates if column not in solver.id_columns]


def _remark_on_ids(result: BootstrapResult, kept: list[IdColumn]) -> BootstrapResult:
    """Say that copies of a group share ids, and warn if that seems to have merged them."""
    merged = bool(kept) and bool(result._evidence.biased().any())
    names = [column.name for column in kept if column.declared or merged]
    if not names:
        return result
    remark = (
        f"The statistic reads the labels in {listing(names)}, so the copies of a group keep one id "
        "there, and grouping by it would merge them. If it does group by them, filter or look up "
        "beforehand, into a column of its own; or, if only their order matters, use "
        "Cluster(relabel=True)."
    )
    if merged:
        warn(BootstrapWarning(f"{remark} The replicates lie far from the estimate, as if it does."))
    return result._with_note(remark)
