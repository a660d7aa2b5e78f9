"""Squared error whose penalty is chosen in each replicate: RidgeCV, LassoCV and ElasticNetCV.

The splits are those that a refit gets, which keep the copies of a row, or a group, on one side.
"""

from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn import linear_model as lm

from skboot._linalg.active_set import fit_elastic_net
from skboot._linalg.gram import Grams
from skboot._linalg.matrices import dense, is_small
from skboot._linalg.paths import Quadratics, leave_one_out, path_errors
from skboot._linalg.standardised import Standardised
from skboot._objectives.base import NotBatchableError, Objective, Regularisation, Resampling
from skboot._sklearn.coefficients import get_coefficients, set_coefficients
from skboot._solvers.linear import Kernel, LinearSolver, Solutions
from skboot._support.types import Array, Estimator
from skboot.schemes._draws import Draws

_MOST_COLUMNS = 60
_MOST_SPLITS = 50


class Tuned(Objective):
    """One fit is scikit-learn's own. Its penalty here only says of which kind it is."""

    known = True
    squared = True
    learns_more = True
    tunes = True
    parameters = frozenset(
        {"alphas", "n_alphas", "eps", "l1_ratio", "fit_intercept", "cv", "scoring", "gcv_mode"}
        | {"precompute", "max_iter", "tol", "copy_X", "verbose", "n_jobs"}
        | {"random_state", "selection"}
    )

    @classmethod
    def read(cls, estimator: Estimator) -> Regularisation | None:
        """Return the kind of penalty of an estimator that minimises this loss."""
        if type(estimator) is lm.RidgeCV:
            return Regularisation(l2=1.0)
        return Regularisation(l1=1.0) if type(estimator) in (lm.LassoCV, lm.ElasticNetCV) else None

    def fit(self, own_fit: Callable[[], object], like: Estimator = None) -> None:
        """Fit the estimator, and settle a lasso that has several optima as `Lasso` is settled."""
        super().fit(own_fit)
        if not self.tight_settings():
            return
        design = self.design
        estimator = design.estimator
        strength = np.full(design.X.shape[1], estimator.alpha_)
        l1 = strength * getattr(estimator, "l1_ratio_", 1.0)
        shares = design.weights / design.weights.sum()
        start = estimator.coef_[None]
        if l1.all():
            exact = fit_elastic_net(
                design.X, design.Y, shares, design.fit_intercept, l1, strength - l1, start
            )
            if exact is not None:
                set_coefficients(estimator, exact)

    def tight_settings(self) -> dict[str, object]:
        """Return settings under which the path is accurate enough to tell its penalties apart."""
        if not self.regularisation.l1 or not self._small:
            return {}
        return {"tol": 1e-10, "max_iter": max(self.design.estimator.max_iter, 100_000)}

    def batched(self, resampling: Resampling) -> LinearSolver:
        """Return the solver for whole batches."""
        design = self.design
        estimator = design.estimator
        if not self._small or design.Y.shape[1] > 1:
            raise NotBatchableError(
                f"a tuned penalty is batched for one output and up to {_MOST_COLUMNS} columns, "
                "with twice as many rows"
            )
        by_rows = self.regularisation.l2 > 0 and estimator.cv is None
        by_rows &= resampling.draws.units.codes is None
        scorings = (None,) if by_rows else (None, "r2", "neg_mean_squared_error")
        if getattr(estimator, "scoring", None) not in scorings:
            raise NotBatchableError("RidgeCV has a scoring of its own")
        grid = _Grid.of(estimator)
        if grid.alphas is not None and not grid.alphas.all():
            raise NotBatchableError("one of the alphas is 0")
        return (_LeaveOneOut if by_rows else _Folds)(self, resampling, grid)

    batched_with_imputer = batched

    @property
    def _small(self) -> bool:
        X = self.design.X
        narrow = X.shape[1] <= min(_MOST_COLUMNS, X.shape[0] // 2)
        return narrow and (is_small(X) or not sparse.issparse(X))


class _Grid(NamedTuple):
    """The penalties to choose from, in the order in which the first best one wins."""

    l1_ratios: Array
    #: None where each replicate has its own, which are then these shares of its largest.
    alphas: Array | None
    shares: Array

    @classmethod
    def of(cls, fitted: Estimator) -> "_Grid":
        if type(fitted) is lm.RidgeCV:
            return cls(np.zeros(1), np.ravel(fitted.alphas).astype(float), np.empty(0))
        ratios = np.atleast_1d(getattr(fitted, "l1_ratio", 1.0))
        given = not isinstance(fitted.alphas, Integral | str | None)
        shares = np.geomspace(1, fitted.eps, fitted.alphas_.shape[-1])
        return cls(ratios, fitted.alphas_ if given else None, shares)


class _Replicates(NamedTuple):
    """A batch's data. Each array has one replicate a row."""

    weights: Array
    y: Array
    maps: Array
    #: The products of the replicate's [1, X, y], and each column's penalties at a strength of 1.
    products: Array
    l1: Array
    l2: Array


class _TunedSolver(LinearSolver):
    """Chooses each replicate's penalty, and solves under it."""

    def __init__(self, objective: Tuned, resampling: Resampling, grid: _Grid):
        design = objective.design
        coef = get_coefficients(design.estimator)
        assert resampling.penalty is not None
        super().__init__(coef, np.zeros_like(coef), resampling.penalty)
        self.grid = grid
        self.is_ridge = objective.regularisation.l2 > 0
        self.fit_intercept = design.fit_intercept
        self.weights = design.weights
        self.columns = Standardised(dense(design.X), resampling.penalty, resampling.imputation)
        self.offset = design.Y.mean() * design.fit_intercept
        self.y = design.Y[:, 0] - self.offset

    def kernel(self, draws: Draws) -> Kernel:
        """Return the function that solves a batch."""
        rows = self.columns.rows
        grams = Grams(np.column_stack([rows, self.y]))

        def solve(batch: range) -> Solutions:
            counts = draws.units.spread(draws.unit_weights(batch))
            maps, strength, lost = self.columns.of_replicates(counts, draws.fraction)
            weights = counts * (self.weights / draws.fraction)
            products = grams(weights)
            y = self.y[None]
            if (responses := draws.responses(batch)) is not None:
                y = responses[..., 0] - self.offset
                products[:, -1, :-1] = products[:, :-1, -1] = (weights * y) @ rows
            scale = self.columns.scale
            own = _mapped(products, maps)
            data = _Replicates(weights, y, maps, own, strength.l1 / scale, strength.l2 / scale**2)
            fits = Quadratics.of(own, self.fit_intercept)
            alpha, ratio, failed = self._choose(draws, batch, data, fits)
            slopes, unsolved = fits.solve(alpha * ratio * data.l1, alpha * (1 - ratio) * data.l2)
            intercepts = self.offset + fits.means[:, -1] - np.vecdot(fits.means[:, :-1], slopes)
            coef = np.column_stack([intercepts, slopes]) @ self.columns.to_coef.T
            return Solutions(coef[:, None], np.zeros(1), unsolved | failed | lost, strength)

        n, width = rows.shape
        return Kernel(solve, 24 * n + self._n_problems * 100 * width**2, 100 * n * width**2)

    _n_problems = 1

    def _choose(
        self, draws: Draws, batch: range, data: _Replicates, fits: Quadratics
    ) -> tuple[Array, Array, Array]:
        """Return the penalty on the mean loss and its L1 share, as columns, and who has none."""
        raise NotImplementedError


class _LeaveOneOut(_TunedSolver):
    """RidgeCV's default, in which a row leaves together with its copies."""

    def _choose(
        self, draws: Draws, batch: range, data: _Replicates, fits: Quadratics
    ) -> tuple[Array, Array, Array]:
        alphas = self.grid.alphas
        assert alphas is not None
        first = int(not self.fit_intercept)
        l2 = np.pad(data.l2, [(0, 0), (1, 0)])[:, first:]
        products = data.products[:, first:, first:]
        try:
            with np.errstate(all="ignore"):
                errors = leave_one_out(
                    self.columns.rows,
                    data.y,
                    data.weights,
                    data.maps[..., first:],
                    products,
                    alphas,
                    l2,
                )
        except np.linalg.LinAlgError:  # collinear columns, and a penalty lost in their rounding
            errors = np.full((len(batch), len(alphas)), np.nan)
        best = alphas[errors.argmin(axis=1), None]
        return best / data.products[:, 0, :1], np.zeros(1), ~np.isfinite(errors).all(axis=1)


class _Folds(_TunedSolver):
    """Any splitter, as a problem for each split of each replicate."""

    def __init__(self, objective: Tuned, resampling: Resampling, grid: _Grid):
        super().__init__(objective, resampling, grid)
        assert resampling.splits is not None
        self.splits = resampling.splits
        self._n_problems = len(self.splits(np.arange(len(self.y)), self.y + self.offset, 0))
        if self._n_problems > _MOST_SPLITS:
            raise NotBatchableError(f"it has over {_MOST_SPLITS} splits")
        estimator = objective.design.estimator
        default = "neg_mean_squared_error" if estimator.cv is None else "r2"
        self.by_r2 = self.is_ridge and (estimator.scoring or default) == "r2"

    @np.errstate(all="ignore")
    def _choose(
        self, draws: Draws, batch: range, data: _Replicates, fits: Quadratics
    ) -> tuple[Array, Array, Array]:
        owner, train, test = self._products(draws, batch, data)
        # Ridge's penalty stands beside the summed loss, and the lasso's beside the mean.
        per_fold = train[:, 0, :1] if self.is_ridge else 1.0
        folds = Quadratics.of(train, self.fit_intercept)
        forms = folds.errors(test)
        if self.by_r2:
            total, y, squares = test[:, 0, 0], test[:, 0, -1], test[:, -1, -1]
            variance = squares / total - (y / total) ** 2
            forms /= np.where(variance > 1e-12 * squares / total, variance, np.nan)[:, None, None]
        largest = np.abs(fits.moment / data.l1).max(axis=1, keepdims=True)
        grids = []
        errors = []
        for ratio in self.grid.l1_ratios:
            given = self.grid.alphas
            alphas = largest / ratio * self.grid.shares if given is None else given + 0 * largest
            l1 = ratio * data.l1[owner]
            l2 = (1 - ratio) * data.l2[owner]
            errors.append(np.zeros(alphas.shape))
            np.add.at(
                errors[-1], owner, path_errors(folds, forms, alphas[owner] / per_fold, l1, l2)
            )
            grids.append(alphas)
        table = np.hstack(errors)
        best = table.argmin(axis=1)[:, None]
        alpha = np.take_along_axis(np.hstack(grids), best, axis=1)
        failed = ~np.isfinite(table).all(axis=1) | ~np.isin(np.arange(len(batch)), owner)
        failed |= ~(alpha[:, 0] > 0)
        alpha = np.where(failed[:, None], 1, alpha) / (
            data.products[:, 0, :1] if self.is_ridge else 1
        )
        return alpha, self.grid.l1_ratios[best // grids[0].shape[1]], failed

    def _products(
        self, draws: Draws, batch: range, data: _Replicates
    ) -> tuple[Array, Array, Array]:
        """Return each split's replicate, and the products of its training and its test rows."""
        owners = []
        products = []
        responses = np.broadcast_to(data.y, data.weights.shape)
        for i, resample in enumerate(draws.resamples(batch)):
            rows = np.flatnonzero(data.weights[i]) if resample.rows is None else resample.rows
            weights = self.weights / draws.fraction if draws.selects_rows else data.weights[i]
            y = responses[i, rows]
            try:
                splits = self.splits(rows, y + self.offset, (batch[i] + 1) * draws.random)
            except ValueError:  # the refit will report it
                continue
            table = np.column_stack([self.columns.rows.take(rows, axis=0), y])
            table *= np.sqrt(weights[rows, None])
            whole = table.T @ table
            for train, test in splits:
                held = _gram(table, test)
                rest = len(train) + len(test) == len(rows)
                products.append((whole - held if rest else _gram(table, train), held))
                owners.append(i)
        owner = np.array(owners, dtype=np.intp)
        width = self.columns.rows.shape[1] + 1
        stacked = np.reshape(products, (len(owner), 2, width, width))
        maps = data.maps[owner]
        return owner, _mapped(stacked[:, 0], maps), _mapped(stacked[:, 1], maps)


def _gram(table: Array, rows: Array) -> Array:
    part = table.take(rows, axis=0)
    return part.T @ part


def _mapped(products: Array, maps: Array) -> Array:
    """Turn the products of the shared columns and y into those of each replicate's own and y."""
    if maps.shape[1] == maps.shape[2]:
        return products
    maps = np.pad(maps, [(0, 0), (0, 1), (0, 1)])
    maps[:, -1, -1] = 1
    return maps.mT @ products @ maps
