"""Several models, metrics and subgroups, as named components on shared draws."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from skboot._data.samples import Samples
from skboot._evaluation.rows import Rows
from skboot._evaluation.scores import Score
from skboot._inference.allowances import Allowance, PerfectScore, Rescaled
from skboot._inference.components import Components
from skboot._inference.derive import rescale
from skboot._inference.result import BootstrapResult
from skboot._inference.traits import Traits
from skboot._run.options import Options
from skboot._run.statistic import check_has_value, run_statistic
from skboot._solvers.base import Solver
from skboot._solvers.statistic import StatisticSolver
from skboot._support.types import Array
from skboot._support.warnings import record
from skboot.functionals._forms import Combine, OfSums, OfWeights, WeightedForm
from skboot.schemes._draws import Draws


class Cell(NamedTuple):
    """A score in one subgroup."""

    score: Score
    members: Array

    @property
    def size(self) -> int:
        """The number of its components."""
        return len(self.score.entries.names)


def report(
    scores: dict[tuple[str, str], Score],
    rows: Rows,
    options: Options,
    named: str,
    on_data: list[Warning],
) -> BootstrapResult:
    """Bootstrap the `scores`, by model and metric, in each subgroup.

    If nothing varies, the axis `named` names the one component.
    """
    cells = [
        Cell(score, members) for score in scores.values() for members in rows.subgroups.values()
    ]
    components, by_name = _name(scores, list(rows.subgroups), named)
    with record() as caught, np.errstate(invalid="ignore", divide="ignore"):
        solvers, positions = solvers_of(cells, rows)
        check_has_value(solvers, components)
        predictions = [
            score.predictions for score in scores.values() if score.predictions is not None
        ]
        distinct = list({id(table): table for table in predictions}.values())
        draws = rows.draws(options, distinct if len(predictions) == len(scores) else None)
    estimate = np.hstack([solver.observed.raw[0] for solver in solvers])[positions]
    traits = traits_of(cells, estimate, draws).take(by_name)
    result = run_statistic(
        solvers, components, traits, draws, options, on_data + caught, positions[by_name]
    )
    return with_signs(
        result, np.repeat([c.score.sign for c in cells], [c.size for c in cells])[by_name]
    )


def with_signs(result: BootstrapResult, signs: Array) -> BootstrapResult:
    """Negate the losses that a scorer reports as scores."""
    if (signs > 0).all():
        return result
    return result._derived(
        rescale(result._evidence, signs, np.zeros(len(signs))), result._components
    )


def solvers_of(cells: list[Cell], rows: Rows) -> tuple[list[Solver], Array]:
    """Return a solver for each kind of form, and where the cells' components lie among theirs."""
    forms = [cell.score.form(cell.members) for cell in cells]
    starts = np.cumsum([0, *(cell.size for cell in cells)])
    solvers = []
    order: list[int] = []
    for kind in (OfSums, OfWeights, type(None)):
        if chosen := [i for i, form in enumerate(forms) if isinstance(form, kind)]:
            solvers.append(solver_of([cells[i] for i in chosen], [forms[i] for i in chosen], rows))
            order += [k for i in chosen for k in range(starts[i], starts[i + 1])]
    return solvers, np.argsort(order)


def solver_of(
    cells: list[Cell], forms: list[WeightedForm | None], rows: Rows, then: Combine | None = None
) -> Solver:
    """Return the solver of cells whose forms are of one kind, or of a function `then` of them."""
    first, *others = forms
    if first is not None and all(type(form) is type(first) for form in others):
        form = first.beside(others) if others else first  # type: ignore[arg-type]
        return (form.then(then) if then else form).solver([slice(0, len(rows.y))])
    calls = [_calling(cell, rows, alone=len(cells) == 1) for cell in cells]

    def statistic(drawn: Array, weights: Array | None = None) -> Array:
        values = np.concatenate([call(drawn, weights) for call in calls])
        return then(values) if then else values

    solver = StatisticSolver(Samples((np.arange(len(rows.y)),), paired=True), statistic)
    if not all(cell.score.takes_weights for cell in cells):
        solver.statistic.weight_keyword = None
    return solver


def _calling(cell: Cell, rows: Rows, alone: bool) -> Callable[[Array, Array | None], Array]:
    score = cell.score.call(cell.members)
    inside = np.zeros(len(rows.y), dtype=bool)
    inside[cell.members] = True

    def call(drawn: Array, weights: Array | None) -> Array:
        own = inside[drawn]
        if rows.weights is not None:
            weights = rows.weights[drawn] * (1 if weights is None else weights)
        try:
            if own.any():
                return cell.score.entries.flatten(
                    score(drawn[own], None if weights is None else weights[own])
                )
        except (ValueError, ArithmeticError):
            if alone:  # otherwise the other cells keep their values
                raise
        return np.full(cell.size, np.nan)

    return call


def traits_of(cells: list[Cell], estimate: Array, draws: Draws) -> Traits:
    """Describe the cells' components, as far as their metrics are known."""
    sizes = [cell.size for cell in cells]
    known = [cell.score.knowledge for cell in cells]
    low, high = np.repeat([each.bounds for each in known], sizes, axis=0).T
    pairs = zip(cells, np.split(estimate, np.cumsum(sizes)[:-1]), strict=True)
    trials = np.concatenate(
        [c.score.trials(c.members, own, draws.independent_units) for c, own in pairs]
    )
    perfect: list[Allowance] = []
    if not np.isnan(trials).all():
        # A perfect score is 1, or 100 in percent.
        scale = np.where(np.abs(estimate - 100) < 1e-10, 100.0, 1.0)
        perfect = [Rescaled(PerfectScore(trials), scale, np.zeros(len(scale)))]
    nulls = {each.null for each in known}
    return Traits(
        bounds=(low, high),
        null=nulls.pop() if len(nulls) == 1 else None,
        arbitrary=np.repeat([each.arbitrary for each in known], sizes),
        allowances=perfect,
    )


def _name(
    scores: dict[tuple[str, str], Score], subgroups: list[str], named: str
) -> tuple[Components, Array]:
    """Name the components, and return the positions in the cells' order of those in the names'."""
    levels = []
    order: list[int] = []
    several_metrics = len({metric for _, metric in scores}) > 1
    for (model, metric), score in scores.items():
        entries = score.entries
        start = len(order)
        for (k, entry), (g, subgroup) in product(enumerate(entries.names), enumerate(subgroups)):
            order.append(start + g * len(entries.names) + k)
            if entries.labelled:  # a dict of scores
                levels.append(
                    (model, f"{metric}, {entry}" if several_metrics else entry, "", subgroup)
                )
            elif entry.startswith("[") and score.labels is None:  # only an index
                levels.append((model, metric + entry, "", subgroup))
            else:
                levels.append((model, metric, entry, subgroup))
    every = dict(
        zip(
            ("model", "metric", "class", "subgroup"),
            map(list, zip(*levels, strict=True)),
            strict=True,
        )
    )
    axes = {axis: own for axis, own in every.items() if len(set(own)) > 1} or {named: every[named]}
    alone = len(scores) == 1 and subgroups == [""] and named == "metric"
    components = Components.crossed(axes, entries.shape if alone else None)
    return components, np.array(order)
