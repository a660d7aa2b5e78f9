"""The bootstrap of any statistic."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from skboot import functionals
from skboot._data.group_ids import IdColumn, find_id_columns
from skboot._data.samples import Samples
from skboot._inference.components import Components, name_of
from skboot._inference.result import BootstrapResult
from skboot._inference.traits import Traits
from skboot._run.options import Options
from skboot._run.report import Wording, describe_failures, describe_missing, report
from skboot._run.resample import resample
from skboot._solvers.base import Solver
from skboot._solvers.statistic import StatisticSolver
from skboot._support.checks import check_option
from skboot._support.text import listing
from skboot._support.types import Array, Seed, Table, Value
from skboot._support.warnings import record, warn
from skboot.exceptions import BootstrapWarning
from skboot.functionals._base import Functional
from skboot.schemes._base import Scheme, SchemeInput, units_for, without_model
from skboot.schemes._draws import Draws
from skboot.schemes._units import Units

_NUMPY = (
    (np.mean, functionals.mean),
    (np.median, functionals.median),
    (np.var, functionals.variance),
    (np.std, functionals.std),
)
_WORDING = Wording(
    unknown="{} has no value on the data.",
    infinite="{} was infinite in {n} of {count} replicates; check for division by zero.",
    lost=(
        "{} had no value in {n} of {count} replicates, which counts against the interval. If they "
        "lost a rare class or level, it has too few rows for one: merge it, or add data."
    ),
)


def bootstrap(
    data: Table,
    statistic: Callable[..., Value],
    *,
    paired: bool | None = None,
    scheme: str | Scheme = "pairs",
    groups: Table = None,
    strata: Table = None,
    n_resamples: int = 1999,
    studentize: bool | str = "auto",
    se: Callable[..., Value] | None = None,
    vectorized: bool | None = None,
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
    groups, strata : array-like, optional
        Each row's group, for the cluster scheme, and its stratum. For independent samples, a
        tuple with an array for each.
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
    samples = Samples.check(data, paired)
    samples.check_index(groups=groups, strata=strata)
    codes = samples.labels(groups, "groups"), samples.strata(strata)
    units = units_for(options.scheme, samples.n_rows, *codes)
    if strata is None:
        units = replace(units, stratified=False)
    functional = _as_functional(statistic, samples)
    kept_ids: list[IdColumn] = []
    with record() as caught:
        if functional is not None and se is None:
            solver, components = functional.prepare(samples)
        else:
            called, kept_ids = _calling(samples, statistic, se, vectorized, units, groups, options)
            solver, components = called, called.components
    known = _unknown if functional is None else partial(functional.traits, samples.tables)
    result = run_statistic(solver, components, known, units, samples.series, options, caught)
    return _remark_on_ids(result, kept_ids)


def run_statistic(
    solver: Solver,
    components: Components,
    traits: Callable[[Draws], Traits],
    units: Units,
    series: Callable[[], Array],
    options: Options,
    on_data: list[Warning],
) -> BootstrapResult:
    """Bootstrap the statistic of a solver, which raised the warnings `on_data` as it was set up."""
    if not np.isfinite(solver.observed.known()).any():
        raise ValueError(
            f"{listing(components.names, 3)} has no finite value on the data. Check for a division "
            "by zero, and for NaN: drop those rows, or use a statistic that skips them."
        )

    def best_series() -> Array:
        own = solver.series()
        return series() if own is None else own

    with record() as caught:
        draws = options.draw(SchemeInput(units, best_series, without_model(options.scheme)))
        if draws.replaces_responses:
            without_model(options.scheme)()
        run = resample(solver, draws, options)
    notes = describe_failures(run.batch)
    notes += describe_missing(run.evidence, components.names, run.batch, _WORDING)
    report(notes, on_data + caught, run.batch)
    provenance = replace(run.provenance, notes=tuple(notes))
    return BootstrapResult(run.described(run.evidence, traits(draws)), components, provenance)


def _unknown(draws: Draws) -> Traits:
    return Traits(arbitrary=True)


def _as_functional(statistic: object, samples: Samples) -> Functional | None:
    if isinstance(statistic, Functional):
        return statistic
    if not callable(statistic):
        raise TypeError(f"statistic must be callable; got {statistic!r:.100}.")
    functional = next((known for function, known in _NUMPY if statistic is function), None)
    if functional is not None and len(samples.tables) > 1:
        raise ValueError(
            f"np.{name_of(statistic)} takes one sample. For two, write a function of both, or use "
            "skboot.functionals.mean_difference."
        )
    return functional


def _calling(
    samples: Samples,
    statistic: Callable[..., Value],
    se: Callable[..., Value] | None,
    vectorized: bool | None,
    units: Units,
    groups: Table,
    options: Options,
) -> tuple[StatisticSolver, list[IdColumn]]:
    """Return the solver that calls a user's function, and the id columns that it has to keep."""
    make_solver = partial(StatisticSolver, statistic=statistic, se=se, vectorized=vectorized)
    if units.codes is None:
        return make_solver(samples), []
    relabel = getattr(options.scheme, "relabel", "auto")
    check_option("relabel", relabel, ["auto", True, False])
    passed = [groups] * len(samples.tables) if samples.paired else groups
    candidates = find_id_columns(samples, units.codes, passed)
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
