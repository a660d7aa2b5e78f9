"""Least squares as a plain statistic."""

from dataclasses import dataclass

from skboot._data.samples import Samples
from skboot._inference.components import Components
from skboot._inference.traits import Rule, Traits
from skboot._linalg.least_squares import LeastSquares
from skboot._solvers.least_squares import LeastSquaresSolver
from skboot._support.types import Array
from skboot.functionals._base import Functional
from skboot.functionals._forms import Form
from skboot.schemes._draws import Draws


class _LeastSquares(Functional):
    """The intercept and slopes of y on the columns of X: ``least_squares(X, y)``."""

    n_samples = 2
    needs_pairs = True

    def traits(self, samples: Samples, draws: Draws) -> Traits:
        return Traits(Rule.COEFFICIENTS, null=0.0)

    def shape(self, *samples: Array) -> tuple[int, ...]:
        X, y = samples
        return (*y.shape[1:], 1 + X[0].size)

    def components(self, samples: list[Array], columns: list[str] | None) -> Components:
        shape = self.shape(*samples)
        if len(shape) > 1:
            return super().components(samples, None)
        features = columns or [f"x{j}" for j in range(shape[0])]
        return Components(shape, ("intercept", *features)[: shape[0]])

    def bind(self, *samples: Array) -> Form:
        X, y = samples
        return _Regression(X, y)


@dataclass(frozen=True, eq=False)
class _Regression(Form):
    X: Array
    y: Array

    def on_data(self) -> Array:
        return self.solver([]).observed.known()[0]

    def solver(self, spans: list[slice], weights: Array | None = None) -> LeastSquaresSolver:
        return LeastSquaresSolver(LeastSquares.solve(self.X, self.y, weights, fit_intercept=True))


least_squares = _LeastSquares("least_squares")
