"""The run of any statistic that comes without a model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skboot._inference.components import Components
from skboot._inference.derive import side_by_side
from skboot._inference.result import BootstrapResult
from skboot._inference.traits import Traits
from skboot._run.options import Options
from skboot._run.report import Wording, describe_failures, describe_missing, report
from skboot._run.resample import resample
from skboot._solvers.base import Solver
from skboot._solvers.batch import Batch
from skboot._support.text import listing
from skboot._support.types import Array
from skboot._support.warnings import record
from skboot.schemes._base import SchemeInput, without_model
from skboot.schemes._draws import Draws
from skboot.schemes._units import Units

_WORDING = Wording(
    unknown="{} has no value on the data.",
    infinite="{} was infinite in {n} of {count} replicates; check for division by zero.",
    lost=(
        "{} had no value in {n} of {count} replicates, which counts against the interval. If they "
        "lost a rare class or level, it has too few rows for one: merge it, or add data."
    ),
)


def check_has_value(solvers: list[Solver], components: Components) -> None:
    """Raise if no component has a value on the data."""
    if not any(np.isfinite(solver.observed.known()).any() for solver in solvers):
        raise ValueError(
            f"{listing(components.names, 3)} has no finite value on the data. Check for a division "
            "by zero, and for NaN: drop those rows, or use a statistic that skips them."
        )


def draws_without_model(options: Options, units: Units, series: Callable[[], Array]) -> Draws:
    """Ask the scheme for its draws, and refuse one that needs a model."""
    draws = options.draw(SchemeInput(units, series, without_model(options.scheme)))
    if draws.replaces_responses:
        without_model(options.scheme)()
    return draws


def run_statistic(
    solvers: list[Solver],
    components: Components,
    traits: Traits,
    draws: Draws,
    options: Options,
    on_data: list[Warning],
    order: Array | None = None,
) -> BootstrapResult:
    """Solve the same draws with each solver, and put all their components in this `order`.

    `on_data` are the warnings that were raised as they were set up.
    """
    with record() as caught:
        runs = [resample(solver, draws, options) for solver in solvers]
    evidence = side_by_side([run.evidence for run in runs])
    run = replace(runs[0], evidence=evidence if order is None else evidence.take(order))
    events = Batch(run.batch.values)
    for each in runs:
        events.count_events_of(each.batch)
    notes = describe_failures(events)
    notes += describe_missing(run.evidence, components.names, events, _WORDING)
    report(notes, on_data + caught, events)
    provenance = replace(run.provenance, notes=notes)
    return BootstrapResult(run.described(run.evidence, traits), components, provenance)
