"""The bootstrap of any statistic."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from skboot import functionals
from skboot._data import as_table, column_names, encode_labels, numeric_columns
from skboot._functional import Functional, Moments, Weighted, as_matrix
from skboot._report import describe_missing, report
from skboot._run import Options, resample
from skboot._typing import Array, Seed, Table
from skboot._warnings import record
from skboot.inference.components import Components, name_of
from skboot.inference.evidence import Context
from skboot.inference.result import BootstrapResult
from skboot.schemes import Scheme
from skboot.schemes._base import Sample
from skboot.solvers.base import Solver
from skboot.solvers.functional import MomentSolver, WeightedSolver
from skboot.solvers.least_squares import LeastSquaresSolver
from skboot.solvers.statistic import Samples, StatisticSolver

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
        as_samples(data, paired), statistic, groups, strata, options, se, vectorized
    )


def bootstrap_samples(
    samples: Samples,
    statistic: Callable[..., Any],
    groups: Any,
    strata: Any,
    options: Options,
    se: Callable[..., Any] | None = None,
    vectorized: bool | None = None,
    bounds: tuple[float, float] | None = None,
) -> BootstrapResult:
    """Bootstrap a statistic, given checked samples and options."""
    n_rows = samples.spans[-1].stop
    units = options.scheme.units(
        n_rows, _labels(samples, groups, "groups"), _strata(samples, strata)
    )
    functional = _as_functional(statistic, samples)
    if se is not None and options.studentize == "auto":
        options = replace(options, studentize=True)
    with record() as caught:
        solver, components = _solver(samples, statistic, None if se else functional, se, vectorized)
        if not np.isfinite(solver.point.known()).any():
            raise ValueError(
                f"{name_of(statistic)} has no finite value on the data. Check for a division by "
                "zero, and for NaN: drop those rows, or use a statistic that skips them."
            )
        run = resample(solver, Sample(units, lambda: _series(samples, solver)), options)

    evidence = replace(run.evidence, bounds=bounds or (functional or Functional).bounds)
    notes = describe_missing(evidence, components.names, run.batch, of_model=False)
    report(notes, caught, run.batch.warnings, run.draws.count)
    kind = run.kind((functional or Functional).kind)
    arbitrary = kind == "quantile" or (functional is None and bounds is None)
    return BootstrapResult(
        evidence, components, Context(run.draws.label, kind, tuple(notes), arbitrary)
    )


def as_samples(data: Any, paired: bool | None) -> Samples:
    """Check the samples' shapes."""
    several = isinstance(data, tuple) and not all(map(np.isscalar, data))
    tables = tuple(map(as_table, data if several else [data]))
    if not all(table.shape for table in tables):
        raise ValueError("Each sample must be an array or frame whose rows are the observations.")
    if len(tables) > 1 and paired is None:
        raise ValueError(
            "Say how the samples are related: paired=True if their rows belong together (as "
            "labels and scores do), or paired=False if they are independent."
        )
    samples = Samples(tables, bool(paired) or len(tables) == 1)
    if samples.paired and len(set(samples.sizes)) > 1:
        raise ValueError(f"Paired samples must have one length; got {samples.sizes}.")
    if min(samples.sizes) < 2:
        raise ValueError(
            f"The bootstrap needs 2 or more rows in a sample; got {min(samples.sizes)}."
        )
    return samples


def _labels(samples: Samples, labels: Any, name: str) -> Array | None:
    """Encode labels. Those of independent samples are never the same group or stratum."""
    if labels is None or samples.paired:
        return encode_labels(labels, name, samples.sizes[0])
    if not isinstance(labels, tuple | list) or len(labels) != len(samples.tables):
        raise ValueError(f"For independent samples, {name} must be a tuple with an array for each.")
    codes: list[Array] = []
    for part, size in zip(labels, samples.sizes, strict=True):
        own = encode_labels(np.zeros(size) if part is None else part, name, size)
        assert own is not None
        codes.append(own + (codes[-1].max() + 1 if codes else 0))
    return np.concatenate(codes)


def _strata(samples: Samples, strata: Any) -> Array | None:
    if strata is None and not samples.paired:
        return np.repeat(np.arange(len(samples.sizes)), samples.sizes)
    return _labels(samples, strata, "strata")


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


def _series(samples: Samples, solver: Solver) -> Array:
    """Return the columns from which a block length is chosen."""
    if isinstance(solver, LeastSquaresSolver):
        return solver.fit.scores()
    columns: list[Table] = [numeric_columns(table) for table in samples.tables]
    series = np.full((samples.spans[-1].stop, sum(part.shape[1] for part in columns)), np.nan)
    start = 0
    for part, span in zip(columns, samples.spans, strict=True):
        series[span, start : start + part.shape[1]] = part
        start += part.shape[1]
    return series
