"""The interval for the score that a fitted model will have on new data.

The estimate is the score of held-out predictions, pooled over the folds and averaged over the
repeats. Resampling the rows shows its noise as a test set's. That misses a part: each row also
trains the models that predict the others, and the fitted model's own score varies with it. That
part is what makes one split differ from the next, so it is read from the repeats.
"""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from skboot._data.tables import take
from skboot._evaluation.report import Cell, solver_of, traits_of, with_signs
from skboot._evaluation.rows import Rows
from skboot._evaluation.scorers import Scorer
from skboot._evaluation.scores import MetricScore, Score, ScorerScore
from skboot._evaluation.stand_ins import HeldOut
from skboot._inference.allowances import Allowance, Rescaled
from skboot._inference.components import Components
from skboot._inference.few import MANY
from skboot._inference.result import BootstrapResult
from skboot._inference.traits import Traits
from skboot._inference.values import Values
from skboot._run.options import Options
from skboot._run.statistic import run_statistic
from skboot._support.types import Array, Estimator, Table

#: Resamples of the held-out predictions, for a metric that has to be called.
_FEWER = 199


def held_out_scores(
    scorer: Scorer, model: Estimator, repeats: list[dict[str, Array]], X: Table, rows: Rows
) -> list[Score]:
    """Return a model's score in each repeat."""
    if scorer.metric is None:
        return [
            ScorerScore(scorer.function, partial(HeldOut, model, own), X, rows) for own in repeats
        ]
    tables = (
        scorer.predictions(HeldOut(model, own), take(X, rows.kept), rows.y) for own in repeats
    )
    return [MetricScore(scorer.metric, table, rows, scorer.sign) for table in tables]


def future_score(
    models: dict[str, list[Score]], n_folds: int, of_labels: bool, rows: Rows, options: Options
) -> BootstrapResult:
    """Return the result for one scorer of each model, and then of each difference of two.

    `of_labels` says whether it reads predicted classes, and not numbers.
    """
    everyone = np.arange(len(rows.y))
    cells = [Cell(score, everyone) for scores in models.values() for score in scores]
    pairs = list(combinations(range(len(models)), 2))
    names = list(models)
    names += [f"{names[i]} - {names[j]}" for i, j in pairs]
    first, second = np.array(pairs, dtype=np.intp).reshape(-1, 2).T

    def by_repeat(values: Array) -> Array:
        table = values.reshape(*values.shape[:-1], len(models), -1)
        return np.concatenate([table, table[..., first, :] - table[..., second, :]], axis=-2)

    forms = [cell.score.form(everyone) for cell in cells]
    solver = solver_of(cells, forms, rows, lambda values: by_repeat(values).mean(axis=-1))
    each = solver_of(cells, forms, rows).observed.raw[0]
    options = replace(options, n_resamples=_FEWER if solver.opaque else MANY, verbose=False)
    options = replace(options, studentize=False if solver.opaque else "auto")
    predictions = [cell.score.predictions for cell in cells]
    known = [table for table in predictions if table is not None]
    draws = rows.draws(options, known if len(known) == len(cells) else None)
    leading = cells[:: len(cells) // len(models)]
    traits = traits_of(leading, solver.observed.raw[0, : len(models)], draws)
    traits = _with_differences(traits, first, second)
    result = run_statistic(
        [solver], Components((len(names),), tuple(names)), traits, draws, options, []
    )

    evidence = result._evidence
    factor = _inflation(by_repeat(each), evidence.moments()[1], n_folds, of_labels)
    spread = evidence.estimate + factor * (evidence.replicates - evidence.estimate)
    wider = replace(evidence, resampled=Values(spread), source=None)
    return with_signs(
        result._derived(wider, result._components), np.full(len(names), cells[0].score.sign)
    )


def _inflation(repeats: Array, se: Array, n_folds: int, of_labels: bool) -> Array:
    """Return the factor for the test set's standard error, given each repeat's score.

    The variance between splits counts twice: in the estimate, and in the fitted model's own luck.
    A split also drops the effect on each other of one pair of rows in `n_folds`, so that variance
    is this share of all such effects', which can at most double the test set's. A predicted label
    moves in jumps, and shows nearly all of them at any split.
    """
    if repeats.shape[1] < 2:
        return np.ones(len(se))
    with np.errstate(invalid="ignore", divide="ignore"):
        between = np.nan_to_num(repeats.var(axis=1, ddof=1) / se**2, posinf=0)
    of_pairs = 0 if of_labels else np.tanh(between * n_folds**2 / (n_folds - 1))
    return np.sqrt(1 + 2 * between + of_pairs)


def _with_differences(traits: Traits, first: Array, second: Array) -> Traits:
    """Extend the models' traits to the differences, of which only the range is known."""
    low, high = (np.asarray(end) for end in traits.bounds)
    bounds = np.append(low, low[first] - high[second]), np.append(high, high[first] - low[second])
    own = np.arange(len(low) + len(first)) < len(low)
    extended = traits.take(np.append(np.arange(len(low)), first))
    # An allowance does not concern a component whose factor is NaN.
    allowances: list[Allowance] = [
        Rescaled(each, np.where(own, 1.0, np.nan), np.zeros(len(own)))
        for each in extended.allowances
    ]
    return replace(extended, bounds=bounds, null=None, allowances=allowances)
