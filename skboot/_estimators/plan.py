"""How a fit's replicates are to be solved, and what of them is to be kept."""

from collections.abc import Callable
from dataclasses import dataclass

from skboot._estimators.size import choose_count
from skboot._linalg.imputation import Imputation
from skboot._models.full_fit import FullFit
from skboot._models.solver import ModelSolver
from skboot._models.statistic import UserStatistic
from skboot._objectives.base import Link, NotBatchableError
from skboot._support.checks import check_option
from skboot._support.types import Value


@dataclass(frozen=True, eq=False)
class Plan:
    """The choices that follow from the full fit and the wrapper's settings."""

    solver: ModelSolver
    statistic: UserStatistic | None
    #: The link, if predictions need only the coefficients. Otherwise they need fitted clones.
    link: Link | None
    #: With it, what else they need if an imputer fills gaps.
    imputation: Imputation | None

    @classmethod
    def make(
        cls,
        full: FullFit,
        wish: str,
        function: Callable[..., Value] | None,
        keep: bool,
        automatic: bool,
    ) -> "Plan":
        """Choose the solver that `wish` leads to, and settle the number of replicates."""
        check_option("solver", wish, ["auto", "batched", "refit"])
        statistic = None
        if function is not None:
            statistic = UserStatistic(function, full)
        try:
            batched = full.batched(is_read=statistic is not None)
        except NotBatchableError as reason:
            if wish == "batched":
                raise ValueError(
                    f"solver='batched' cannot be used: {reason}. Use 'auto'."
                ) from None
            batched = None
        link = full.link(fixed_design=batched is not None)
        keep_fits = keep and link is None
        solver = ModelSolver(
            full, None if wish == "refit" else batched, statistic, keep_fits=keep_fits
        )
        size = solver.observed.raw.size
        full.resize(choose_count(full, automatic, batched is not None, size, keep_fits))
        return cls(solver, statistic, link, batched.imputation if batched else None)
