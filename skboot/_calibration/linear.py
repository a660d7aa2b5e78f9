"""The calibration of a linear model's coefficients, and of any combination of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from skboot._calibration.influence import Influence
from skboot._calibration.redraw import Redraw
from skboot._calibration.studentizers import Question, Studentizer
from skboot._inference.calibration import Calibration
from skboot._storage.state import stored_as
from skboot._support.types import Array
from skboot.schemes._draws import Draws


@stored_as("linear calibrator")
@dataclass(frozen=True, eq=False)
class LinearCalibrator:
    """Treats each linear combination as the coefficient that it is in other coordinates."""

    #: Maps the basis' coordinates to intercept and slopes.
    to_coef: Array
    n_outputs: int
    #: Or else the degrees of freedom of everything, where all rows share one model of the noise.
    influence: Influence | None
    pooled_df: float | None = None
    studentizer: Studentizer | None = None
    redraw: Redraw | None = None

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.n_outputs * len(self.to_coef)

    def of_coefficients(
        self, influence: Array | None, draws: Draws, n_jobs: int | None
    ) -> Calibration:
        """Calibrate the coefficients themselves, given the run's own draws."""
        found = Calibration()
        if self.studentizer is not None:
            found = self.studentizer.calibrate(
                Question(self.to_coef, np.eye(self.n_outputs)), draws, n_jobs
            )
        return self._with_df(found, np.tile(self.to_coef, (self.n_outputs, 1)), influence)

    def calibrate(self, weights: Array, influence: Array | None) -> Calibration:
        """Calibrate the rows of `weights`, given how each deletion changes them."""
        directions, mixtures = self._factor(weights)
        found = Calibration()
        if self.studentizer is not None and (draws := self.redraw and self.redraw.draws):
            parts = [
                (rows, self.studentizer.calibrate(question, draws, None))
                for rows, question in _questions(directions, mixtures)
            ]
            found = _in_order(parts, len(weights)) if parts else found
        return self._with_df(found, directions, influence)

    def df(self, weights: Array) -> Array:
        """Return the degrees of freedom alone."""
        return self._df(self._factor(weights)[0])

    def joint_test(
        self, weights: Array, gap: Array, deviations: Array
    ) -> tuple[float, Array] | None:
        """Return the studentized Wald statistic and each replicate's, for terms of one output."""
        questions = list(_questions(*self._factor(weights)))
        if self.studentizer is None or not (draws := self.redraw and self.redraw.draws):
            return None
        if len(questions) != 1 or len(questions[0][0]) < len(weights):
            return None
        return self.studentizer.joint_test(questions[0][1], draws, gap, deviations)

    def _df(self, directions: Array) -> Array:
        if self.influence is None:
            return np.full(len(directions), self.pooled_df)
        return self.influence.df(directions)

    def _with_df(
        self, found: Calibration, directions: Array, influence: Array | None
    ) -> Calibration:
        df = self._df(directions)
        allowances = self.influence.dominant(directions, df, influence) if self.influence else ()
        return found._replace(df=df, allowances=allowances)

    def _factor(self, weights: Array) -> tuple[Array, Array]:
        """Write each combination as a direction times a mixture of outputs; NaN if it is none."""
        by_output = weights.reshape(len(weights), self.n_outputs, -1)
        if self.n_outputs == 1:
            return weights @ self.to_coef, np.ones((len(weights), 1))
        terms = by_output[np.arange(len(weights)), (by_output != 0).any(axis=2).argmax(axis=1)]
        squares = np.vecdot(terms, terms)[:, None]
        mixtures = np.vecdot(by_output, terms[:, None]) / np.where(squares > 0, squares, 1)
        rest = np.abs(by_output - mixtures[..., None] * terms[:, None]).max(axis=(1, 2))
        mixtures[rest > 1e-9 * np.abs(terms).max(axis=1)] = np.nan
        return terms @ self.to_coef, mixtures.round(9)


def _questions(directions: Array, mixtures: Array) -> Iterator[tuple[Array, Question]]:
    """Yield the combinations that share a mixture, as their positions and one question."""
    for mixture in np.unique(mixtures[~np.isnan(mixtures).any(axis=1)], axis=0):
        rows = np.flatnonzero((mixtures == mixture).all(axis=1))
        yield rows, Question(directions[rows], mixture[:, None])


def _in_order(parts: list[tuple[Array, Calibration]], size: int) -> Calibration:
    """Put the answers to some questions in their places, with NaN in any that are left."""

    def placed(arrays: list[Array | None], axis: int) -> Array:
        joined = np.concatenate([array for array in arrays if array is not None], axis=axis)
        whole = np.full((size, *np.moveaxis(joined, axis, 0).shape[1:]), np.nan)
        whole[np.concatenate([rows for rows, _ in parts])] = np.moveaxis(joined, axis, 0)
        return np.ascontiguousarray(np.moveaxis(whole, 0, axis))

    found = [calibration for _, calibration in parts]
    if len(parts[0][0]) == size:
        return found[0]
    test = found[0].null_imposed
    if test is not None:
        polynomials = [each.null_imposed.polynomials for each in found if each.null_imposed]
        test = replace(test, polynomials=placed([*polynomials], 1))
    estimate_se = placed([each.estimate_se for each in found], 0)
    return Calibration(None, estimate_se, placed([each.replicate_se for each in found], 1), test)
