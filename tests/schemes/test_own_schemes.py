"""Schemes written outside the package, from public names alone."""

import pickle

import numpy as np
import pytest
from helpers import classify, regress
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.metrics import matthews_corrcoef, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from skboot import BootstrapSplit, bootstrap, bootstrap_metric, bootstrap_validate
from skboot.exceptions import BootstrapWarning
from skboot.schemes import MultiplierDraws, NoiseDraws, ResponseDraws, RowDraws, Scheme, WeightDraws


class Rows(Scheme):
    def draw(self, data, count, streams):
        n = data.units.count

        def ids(rng, size):
            return rng.integers(n, size=(size, n))

        return RowDraws(data.units, count, streams.pages(ids, n), self.name, redraw=ids)


class Poisson(Scheme):
    def draw(self, data, count, streams):
        n = data.units.count
        pages = streams.pages(lambda rng, size: rng.poisson(1, (size, n)), n)
        return WeightDraws(data.units, count, pages, self.name)


class GroupedPoisson(Poisson):
    grouped = True


class Uniform(Scheme):
    def draw(self, data, count, streams):
        n = data.units.count
        pilot = data.pilot()
        pages = streams.pages(lambda rng, size: rng.uniform(-(3**0.5), 3**0.5, (size, n)), n)
        residuals = pilot.residuals("hc2")
        return MultiplierDraws(data.units, count, pages, self.name, pilot.fitted, residuals, "hc2")


class Laplace(Scheme):
    def __init__(self, whole=False):
        self.whole = whole

    def draw(self, data, count, streams):
        pilot = data.pilot()
        scale = np.sqrt(pilot.dispersion()[0, 0] / 2)
        centre = pilot.fitted if self.whole else 0

        def drawn(rng, size):
            return centre + rng.laplace(0, scale, (size, *pilot.fitted.shape))

        pages = streams.pages(drawn, pilot.fitted.size)
        if self.whole:
            return ResponseDraws(data.units, count, pages, self.name)
        return NoiseDraws(data.units, count, pages, self.name, pilot.fitted)


class Fixed(Scheme):
    def __init__(self, kind=RowDraws, row=None):
        self.kind = kind
        self.row = row

    def draw(self, data, count, streams):
        pages = streams.pages(lambda rng, size: np.tile(self.row, (size, 1)), len(self.row))
        return self.kind(data.units, count, pages, self.name)


EVERY_KIND = [Rows(), Poisson(), GroupedPoisson(), Uniform(), Laplace(), Laplace(whole=True)]


def groups_of(scheme, n):
    return np.arange(n) // 2 if scheme.grouped else None


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso(0.05)])
@pytest.mark.parametrize("scheme", EVERY_KIND, ids=repr)
def test_both_solvers_agree(linear, scheme, model):
    X, y = linear
    batched, refit = (
        regress(model, scheme=scheme, solver=solver).fit(X, y, groups=groups_of(scheme, 60))
        for solver in ("batched", "refit")
    )
    assert_allclose(batched.coef_replicates_, refit.coef_replicates_, atol=1e-7)
    assert_allclose(batched.conf_int(), refit.conf_int(), atol=1e-6)
    assert_allclose(batched.coef_se_, regress().fit(X, y).coef_se_, rtol=0.5)
    assert_allclose(pickle.loads(pickle.dumps(batched)).conf_int(), batched.conf_int())


@pytest.mark.parametrize("scheme", EVERY_KIND[:3], ids=repr)
def test_statistics_metrics_and_classifiers(binary, scheme):
    X, y = binary
    settings = {"scheme": scheme, "groups": groups_of(scheme, 150), "random_state": 0}
    fast = bootstrap(X[:, 0], np.mean, **settings)
    slow = bootstrap(X[:, 0], lambda x, weights=None: np.average(x, weights=weights), **settings)
    assert_allclose(fast.replicates, slow.replicates, atol=1e-12)
    assert fast.standard_error == pytest.approx(X[:, 0].std() / 150**0.5, rel=0.15)
    for metric, said in [(roc_auc_score, X[:, 0]), (matthews_corrcoef, X[:, 0] > 0)]:
        low, high = bootstrap_metric(metric, y, said, n_resamples=59, **settings).conf_int()
        assert low < metric(y, said) < high
    model = classify(scheme=scheme, n_jobs=2).fit(X, y, groups=settings["groups"])
    assert type(scheme).__name__ in model.summary().scheme


def test_validation_and_splits(linear):
    own, usual = (
        bootstrap_validate(Ridge(), *linear, scheme=scheme, random_state=0)
        for scheme in (Rows(), "pairs")
    )
    assert own.oob == pytest.approx(usual.oob, abs=0.03)
    train, test = next(BootstrapSplit(scheme=Rows()).split(linear[0]))
    assert set(train) ^ set(test) == set(range(60))
    for scheme in (Poisson(), Uniform()):
        with pytest.raises(ValueError, match="out-of-bag"):
            bootstrap_validate(Ridge(), *linear, scheme=scheme)
        with pytest.raises(ValueError, match="out-of-bag"):
            next(BootstrapSplit(scheme=scheme).split(linear[0]))


def test_they_get_every_guard(linear, binary):
    X, y = linear
    with pytest.raises(
        ValueError, match="SelectKBest would ignore the weights of scheme='Poisson'"
    ):
        regress(make_pipeline(SelectKBest(f_regression, k=1), Ridge()), scheme=Poisson()).fit(X, y)
    with pytest.raises(ValueError, match="does not take sample_weight"):
        regress(KNeighborsRegressor(), scheme=Poisson()).fit(X, y)
    with pytest.raises(ValueError, match="takes weights="):
        bootstrap(y, lambda v: v.mean(), scheme=Poisson())
    with pytest.raises(ValueError, match="predicts classes"):
        classify(scheme=Uniform()).fit(*binary)
    with pytest.raises(ValueError, match="from a fitted model"):
        bootstrap(y, np.mean, scheme=Uniform())
    with pytest.raises(ValueError, match="strata"):
        bootstrap(y, np.mean, scheme=Rows(), strata=np.arange(60) % 2)
    with pytest.raises(ValueError, match="would ignore groups"):
        bootstrap(y, np.mean, scheme=Rows(), groups=np.arange(60) % 9)
    for scheme in (Uniform(), Poisson()):
        with pytest.warns(BootstrapWarning, match="rests on a single row"):
            regress(scheme=scheme).fit(np.c_[X, np.arange(60) == 0], y)


def test_many_copies_of_a_row_are_counted(rng):
    x = rng.normal(size=(400, 4))
    rows = np.r_[np.zeros(300, int), np.arange(100)]
    result = bootstrap(x, np.mean, scheme=Fixed(RowDraws, rows), n_resamples=2)
    assert_allclose(result.replicates[0], x[rows].mean(axis=0))


@pytest.mark.parametrize(
    ("kind", "row"),
    [(RowDraws, [0, 9]), (RowDraws, [0.0, 1.0]), (WeightDraws, [1, 1]), (WeightDraws, [-1] * 9)],
)
def test_a_page_of_the_wrong_kind_is_refused(kind, row):
    with pytest.raises(ValueError, match="drew a page of shape.*Pages hold"):
        bootstrap(np.arange(9.0), np.mean, scheme=Fixed(kind, row))
