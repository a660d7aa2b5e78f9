"""Answering queries for every fit, by matrix products where there is a design."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skboot._data.tables import as_design, copy, take
from skboot._inference.values import Values
from skboot._linalg.matrices import chunks, dense, scale_rows, with_ones
from skboot._prediction.predictors import LinearFits, ModelFits
from skboot._sklearn.structure import Steps
from skboot._support.types import Array, Matrix, Table
from skboot.inspection._query import Query
from skboot.inspection._subject import Subject

#: Predictions that are held at once, and that stay in the cache.
_CELLS = 2**22
_CACHED = 2**16


class Sums:
    """Evaluates queries for several sets of fits, of which the first is the full fit."""

    def __init__(self, subject: Subject, fits: list[LinearFits | ModelFits]):
        self.subject = subject
        self.fits = fits
        self.count = sum(map(len, fits))
        linear = [each for each in fits if isinstance(each, LinearFits)]
        plain = all(not f.refitted and f.coefficients.null_direction is None for f in linear)
        #: All fits as one, if a design and its link give every prediction.
        self.linear = None
        if (
            linear
            and plain
            and subject.bands.blind is None
            and (linear[0].n_outputs == 1 or linear[0].link == "identity")
        ):
            self.linear = replace(
                linear[0],
                coefficients=Values(np.vstack([each.coefficients.raw for each in linear])),
            )

    def __call__(self, queries: list[Query]) -> Array:
        """Return the sums of all queries side by side, of shape (n_fits, n_sums, n_outputs)."""
        if self.linear is None:
            return np.hstack([self._by_predicting(query) for query in queries])
        if self.linear.link == "identity":
            designs = np.vstack([self._design_sums(query, None) for query in queries])
            return (self.linear.rows() @ designs.T).reshape(self.count, -1, len(designs)).mT
        slopes = iter(self._slopes([query for query in queries if query.tiny]).T)
        sums = [next(slopes)[:, None] if q.tiny else self._through_link(q) for q in queries]
        return np.hstack(sums)[..., None]

    def gradients(self, queries: list[Query]) -> Array:
        """Differentiate the full fit's flat sums by its coefficients."""
        predictor = self.subject.bands.linear
        assert predictor is not None
        coef = np.nan_to_num(predictor.coefficients.observed.raw[0])
        curved = (
            None
            if predictor.link == "identity"
            else lambda design: _rate(predictor.link, design @ coef)
        )
        rows = np.vstack([self._design_sums(query, curved) for query in queries])
        return np.einsum("sj,km->skmj", rows, np.eye(predictor.n_outputs)).reshape(-1, len(coef))

    def _design(self, X: Table) -> Matrix:
        return with_ones(as_design(Steps.of(self.subject.model).transform(X)))

    def _design_sums(self, query: Query, factor: Callable[[Matrix], Array] | None) -> Array:
        """Add up the rows of the design, each times any `factor`."""

        def terms(X: Table) -> Matrix:
            design = self._design(X)
            return design if factor is None else scale_rows(design, factor(design))

        parts = query.parts(_CELLS // self.subject.X.shape[1] // 4 + 1)
        return sum(
            dense(w.T @ (terms(X) if before is None else terms(X) - terms(before)))
            for X, before, w in parts
        )  # type: ignore[return-value]

    def _through_link(self, query: Query) -> Array:
        assert self.linear is not None
        coef = self.linear.rows()
        total = np.zeros((self.count, query.weights.shape[1]))
        for X, before, own in query.parts(_CACHED // 4):
            for table, weights in [(X, dense(own))] + [(before, -dense(own))] * (
                before is not None
            ):
                design = self._design(table)
                for rows in chunks(len(weights), self.count, 2 * _CACHED):
                    used = weights[rows].any(axis=0)
                    means = _mean(self.linear.link, design[rows] @ coef.T)
                    total[:, used] += means.T @ weights[rows][:, used]
        return total

    def _slopes(self, queries: list[Query]) -> Array:
        """All share the link's derivative at each row, so together they cost one prediction."""
        assert self.linear is not None
        coef = self.linear.rows()
        slopes = np.zeros((self.count, len(queries)))
        X = self.subject.X
        for block in chunks(X.shape[0] * bool(queries), coef.shape[1] * len(queries), _CELLS):
            design = self._design(take(X, np.arange(X.shape[0])[block]))
            changes = []
            for query in queries:
                assert query.before is not None
                ends = (
                    query.feature.set_in(query.rows[block], own[block], False)
                    for own in (query.values, query.before)
                )
                after, before = map(self._design, ends)
                changes.append(dense(scale_rows(after - before, dense(query.weights[block])[:, 0])))
            columns = [np.flatnonzero(change.any(axis=0)) for change in changes]
            moving = np.hstack(
                [change[:, own] for change, own in zip(changes, columns, strict=True)]
            )
            totals = np.zeros((self.count, moving.shape[1]))
            for rows in chunks(len(moving), self.count, 2 * _CACHED):
                totals += _rate(self.linear.link, design[rows] @ coef.T).T @ moving[rows]
            owner = np.repeat(np.eye(len(queries)), list(map(len, columns)), axis=0)
            slopes += (totals * coef[:, np.concatenate(columns)]) @ owner
        return slopes

    def _by_predicting(self, query: Query) -> Array:
        """For a few rows without a prediction, as of a lost level, the full fit's stands in."""
        totals = missed = np.zeros(1)
        for X, before, weights in query.parts(_CELLS // 128):
            said = self._predict(self.fits[0], X, before)
            sums = []
            gaps = []
            blind = self.subject.bands.blind
            for fits in self.fits:
                for some in chunks(len(fits), said.size, _CELLS):
                    own = self._predict(fits.take(some), X, before)
                    lacking = np.isnan(own)
                    if blind is not None and fits is self.subject.bands.replicates:
                        lacking[:, blind.unidentified(X)] = True
                    np.copyto(own, np.nan_to_num(said), where=lacking)
                    sums.append(_weighted(own, weights))
                    gaps.append(_weighted(lacking, abs(weights)) if lacking.any() else 0 * sums[-1])
            totals = totals + np.concatenate(sums)
            missed = missed + np.concatenate(gaps)
        whole = dense(abs(query.weights).sum(axis=0)).reshape(-1, 1)
        # The estimate itself has nothing to stand in for it.
        allowed = np.where(np.arange(self.count) == 0, 0, 0.3)[:, None, None]
        return np.where(missed > allowed * whole, np.nan, totals)

    def _predict(self, fits: LinearFits | ModelFits, X: Table, before: Table | None) -> Array:
        said = fits(copy(X))[..., self.subject.outputs]
        return said if before is None else said - fits(copy(before))[..., self.subject.outputs]


def _weighted(values: Array, weights: Matrix) -> Array:
    """Add up values of shape (n_fits, n_rows, n_outputs) under each column of weights."""
    flat = weights.T @ values.swapaxes(0, 1).reshape(values.shape[1], -1).astype(float)
    return flat.reshape(-1, len(values), values.shape[2]).swapaxes(0, 1)


@np.errstate(over="ignore")
def _mean(link: str, eta: Array) -> Array:
    """Apply the inverse link, in place."""
    if link == "log":
        return np.exp(eta, out=eta)
    np.exp(np.negative(eta, out=eta), out=eta)
    eta += 1
    return np.reciprocal(eta, out=eta)


def _rate(link: str, eta: Array) -> Array:
    """Return its derivative."""
    mean = _mean(link, eta)
    return mean if link == "log" else np.multiply(mean, 1 - mean, out=mean)
