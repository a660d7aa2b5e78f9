"""Calibrating a run of any other statistic."""

from dataclasses import replace

import numpy as np

from skboot._calibration.covariances import CovarianceCalibrator
from skboot._inference.auto import worth_studentizing
from skboot._inference.calibration import Source
from skboot._inference.evidence import Evidence
from skboot._inference.values import centre, spread
from skboot._run.options import Options
from skboot._solvers.base import Solver
from skboot._solvers.batch import Batch
from skboot._support.types import Array
from skboot.schemes._draws import Draws

#: Resamples of each replicate, where nothing else gives its standard error.
NESTED_SIZE = 50


def wants_own_se(solver: Solver, draws: Draws, df: Array, options: Options) -> bool:
    """Tell whether the solver is to compute standard errors along with the replicates."""
    return solver.has_se and is_wanted(draws, df, options)


def with_own_se(evidence: Evidence, solver: Solver, draws: Draws, batch: Batch) -> Evidence:
    """Add the solver's own standard errors: the jackknife's, or the user's ``se``."""
    on_data = solver.task(draws.identity(), with_se=True).compute(range(1))
    if on_data.se is None:
        raise on_data.failures.most_common()[0][0]
    assert batch.se is not None
    source = None
    if on_data.covariance is not None and batch.covariance is not None:
        calibrator = CovarianceCalibrator(on_data.covariance[0], batch.covariance)
        source = Source(calibrator, np.arange(calibrator.size))
    return replace(evidence, estimate_se=on_data.se[0], replicate_se=batch.se, source=source)


def with_nested_se(evidence: Evidence, solver: Solver, draws: Draws, options: Options) -> Evidence:
    """Add the spread of each replicate's own resamples."""
    nested = draws.nested(NESTED_SIZE, options.streams)
    assert nested is not None
    task = solver.values_only().task(nested)
    inner = options.run(task, nested.count, progress=True, stage="nested").as_values().known()
    inner = inner[:, : len(evidence.estimate)].reshape(draws.count, NESTED_SIZE, -1)
    replicate_se = spread(*centre(inner.swapaxes(0, 1))[1:]) * draws.rescale
    return replace(evidence, estimate_se=evidence.moments()[1], replicate_se=replicate_se)


def is_wanted(draws: Draws, df: Array, options: Options) -> bool:
    """Tell whether the replicates can be studentized, and are to be."""
    if not options.studentize or not draws.can_nest:
        return False
    units = draws.independent_units
    cost = 100 * draws.units.count * len(df)
    return options.studentize != "auto" or worth_studentizing(
        units.size, units.small_strata, df, cost
    )
