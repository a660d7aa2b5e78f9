"""The bootstrap of any statistic."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skboot import functionals
from skboot._data.samples import Samples
from skboot._data.tables import column_names
from skboot._inference.allowances import Unseen
from skboot._inference.components import Components, name_of
from skboot._inference.evidence import Context, Evidence
from skboot._inference.result import BootstrapResult
from skboot._run.options import Options
from skboot._run.report import describe_missing, report
from skboot._run.resample import Run, resample
from skboot._solvers.base import Solver
from skboot._solvers.functional import MomentSolver, WeightedSolver
from skboot._solvers.least_squares import LeastSquaresSolver
from skboot._solvers.statistic import StatisticSolver
from skboot._support.types import Seed
from skboot._support.warnings import record
from skboot.functionals._base import Functional, Moments, Traits, Weighted, as_matrix
from skboot.schemes import Scheme
from skboot.schemes._base import SchemeInput

_NUMPY = (
    (np.mean, functionals.mean),
    (np.median, functionals.median),
    (np.var, functionals.variance),
    (np.std, functionals.std),
)


def bootstrap(
    data: Any,
    statistic: Callable[..., Any],
    *,
    paired: bool | None = None,
    scheme: str | Scheme = "pairs",
    groups: Any = None,
    strata: Any = None,
    n_resamples: int = 1999,
    studentize: bool | str = "auto",
    se: Callable[..., Any] | None = None,
    vectorized: bool | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> BootstrapResult:
    """Bootstrap any statistic of one, paired or independent samples.

    Parameters
    ----------
    data : array-like, data frame, or a tuple of them
        Rows are the observations. Frames reach the statistic as frames, with a fresh index.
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
        the jackknife in small samples.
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
    return bootstrap_samples(
        Samples.check(data, paired), statistic, groups, strata, options, se, vectorized
    )


def bootstrap_samples(
    samples: Samples,
    statistic: Callable[..., Any],
    groups: Any,
    strata: Any,
    options: Options,
    se: Callable[..., Any] | None = None,
    vectorized: bool | None = None,
    traits: Traits | None = None,
) -> BootstrapResult:
    """Bootstrap a statistic, given checked samples and options."""
    labels = samples.labels(groups, "groups"), samples.strata(strata)
    units = options.scheme.units(samples.n_rows, *labels)
    functional = _as_functional(statistic, samples)
    if se is not None and options.studentize == "auto":
        options = replace(options, studentize=True)
    with record() as caught:
        solver, components = _solver(samples, statistic, None if se else functional, se, vectorized)
        _check_has_a_value(solver, statistic)
        series = solver.fit.scores if isinstance(solver, LeastSquaresSolver) else samples.series
        run = resample(solver, SchemeInput(units, series), options)

    notes = describe_missing(run.evidence, components.names, run.batch, of_model=False)
    report(notes, caught, run.batch.warnings, run.draws.count)
    traits = traits or (functional.traits(samples.tables) if functional else Traits(arbitrary=True))
    context = Context(run.draws.label, run.kind(traits.kind), tuple(notes), traits.arbitrary)
    return BootstrapResult(_with_traits(run, traits), components, context)


def _check_has_a_value(solver: Solver, statistic: Any) -> None:
    if not np.isfinite(solver.point.known()).any():
        raise ValueError(
            f"{name_of(statistic)} has no finite value on the data. Check for a division by "
            "zero, and for NaN: drop those rows, or use a statistic that skips them."
        )


def _with_traits(run: Run, traits: Traits) -> Evidence:
    pieces = run.draws.blocks or run.draws.units
    unseen = None
    if traits.trials is not None:
        unseen = Unseen.of_rates(pieces.sum(traits.trials))
    # Rescaled subsamples do reach beyond the data.
    if traits.levels is not None and run.draws.fraction == 1:
        unseen = Unseen(np.full(len(traits.levels), pieces.n_rows), traits.levels)
    return replace(run.evidence, bounds=traits.bounds, unseen=unseen)


def _as_functional(statistic: Any, samples: Samples) -> Functional | None:
    if isinstance(statistic, Functional):
        if statistic.needs_pairs and not samples.paired:
            raise ValueError(f"{name_of(statistic)} needs paired=True.")
        return statistic
    if not callable(statistic):
        raise TypeError(f"statistic must be callable; got {statistic!r:.100}.")
    for function, functional in _NUMPY:
        if statistic is function and len(samples.tables) > 1:
            raise ValueError(
                f"np.{function.__name__} takes one sample. For two, write a function of both, or "
                "use skboot.functionals.mean_difference."
            )
        if statistic is function:
            return functional
    return None


def _solver(
    samples: Samples,
    statistic: Any,
    functional: Functional | None,
    se: Any,
    vectorized: bool | None,
) -> tuple[Solver, Components]:
    if functional is None:
        solver = StatisticSolver(samples, statistic, se, vectorized)
        return solver, solver.components
    arrays = functional.check(samples.tables)
    components = functional.components(arrays, column_names(samples.tables[0]))
    matrices = [as_matrix(array) for array in arrays]
    if isinstance(functional, Moments):
        return MomentSolver(functional, matrices, samples.spans), components
    if isinstance(functional, Weighted):
        return WeightedSolver(functional, matrices), components
    return LeastSquaresSolver(functionals.least_squares.fit(*matrices)), components
