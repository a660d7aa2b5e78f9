"""Two-way clustering, against Cameron, Gelbach and Miller's formula and a test done by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import regress
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_absolute_error
from sklearn.tree import DecisionTreeRegressor

from skboot import FixedEffectsRegression, bootstrap, bootstrap_metric, bootstrap_validate
from skboot.inspection import marginal_effects, partial_dependence
from skboot.schemes import WildCluster

WAYS = ["firm", "year"]


def crossed(rng, n_firms=60, n_years=30, strength=0.3):
    frame = pd.DataFrame(np.indices((n_firms, n_years)).reshape(2, -1).T, columns=WAYS)

    def noise():
        shared = rng.normal(size=n_firms)[frame.firm] + rng.normal(size=n_years)[frame.year]
        return strength * shared + rng.normal(size=len(frame))

    frame["a"], frame["b"] = noise(), noise()
    frame["y"] = frame.a + noise()
    return frame


def formula(y, X, frame):
    return sm.OLS(y, X).fit(cov_type="cluster", cov_kwds={"groups": frame[WAYS].to_numpy()})


@pytest.mark.parametrize("scheme", ["cluster", "wild-cluster"])
def test_errors_and_contrasts_agree_with_the_formula(rng, scheme):
    frame = crossed(rng, strength=0.6)
    expected = formula(frame.y, sm.add_constant(frame[["a", "b"]]), frame)
    model = regress(scheme=scheme, n_resamples=3999)
    result = model.fit(frame[["a", "b"]], frame.y, groups=frame[WAYS]).result_
    assert "30 x 60 groups" in result.summary().scheme
    assert_allclose(result.standard_error, expected.bse, rtol=0.1)
    assert_allclose(
        result.contrast("a", "b").standard_error, expected.t_test("a - b").sd.item(), 0.1
    )
    at_zero = model.predict(frame[["a", "b"]][:1] * 0, return_std=True)[1]
    assert_allclose(at_zero, result.standard_error[0])


@pytest.mark.parametrize("strength", [0.15, 1])
def test_statistics_and_metrics_count_the_cells_once(rng, strength):
    frame = crossed(rng, strength=strength)
    expected = formula(frame.y.abs(), np.ones(len(frame)), frame).bse.item()
    expected = max(expected, frame.y.abs().sem())  # never less than for independent cells
    given = {"scheme": "cluster", "groups": frame[WAYS], "random_state": 0}
    mean = bootstrap(frame.y.abs(), np.mean, **given)
    assert_allclose(mean.standard_error, expected, rtol=0.12)
    assert_allclose(
        bootstrap_metric(mean_absolute_error, frame.y, 0 * frame.y, **given).replicates,
        mean.replicates,
    )


def test_the_copies_of_both_kinds_of_group_get_ids(rng):
    frame = crossed(rng, 8, 6)
    seen = []

    def spy(rows):
        seen.append((rows.firm.nunique(), rows.year.nunique(), len(rows[WAYS].drop_duplicates())))
        return rows.groupby("firm").y.mean().std()

    bootstrap(frame, spy, scheme="cluster", groups=WAYS, n_resamples=20, random_state=0)
    assert seen.count((8, 6, 48)) >= 20


@pytest.mark.parametrize("scheme", ["cluster", "wild-cluster"])
@pytest.mark.parametrize("model", [None, FixedEffectsRegression("firm")])
def test_both_solvers_agree(rng, scheme, model):
    frame = crossed(rng, 14, 9)
    X = frame[["a", "b", "firm"] if model else ["a", "b"]]
    batched, refit = (
        regress(model, scheme=scheme, solver=solver).fit(X, frame.y, groups=frame[WAYS])
        for solver in ("batched", "refit")
    )
    assert_allclose(batched.coef_replicates_, refit.coef_replicates_, atol=1e-7)


@pytest.mark.parametrize("absorbs", [False, True])
def test_the_restricted_test_equals_one_by_hand(rng, monkeypatch, absorbs):
    monkeypatch.setattr("skboot._linalg.within._MOST_LEVELS", 0)
    frame = crossed(rng, 9, 7).sample(100, replace=True, random_state=0)
    frame["y"] += rng.normal(size=100)
    others = pd.get_dummies(frame.firm, dtype=float) if absorbs else np.ones(100)
    X = np.column_stack([frame.a, frame.b, others])
    ways = [frame.year, frame.firm, 10 * frame.firm + frame.year]

    def t(y, null):
        row = np.linalg.pinv(X)[0]
        scores = pd.Series(row * (y - X @ np.linalg.lstsq(X, y)[0]), frame.index)
        sums = [scores.groupby(way.to_numpy()).sum() for way in ways]
        first, second, cells = (own @ own * len(own) / (len(own) - 1) for own in sums)
        return (row @ y - null) / np.sqrt(max(first + second - cells, first, second))

    model = regress(
        FixedEffectsRegression("firm") if absorbs else None,
        scheme=WildCluster("rademacher", "raw"),
        n_resamples=128,
    )
    model.fit(frame[["a", "b", "firm"][: 2 + absorbs]], frame.y, groups=frame[WAYS])
    y = frame.y.to_numpy()
    signs = 1 - 2 * (np.arange(128)[:, None] >> frame.year.to_numpy() & 1)
    for null in (0.6, 0.9, 1.3):
        residuals = y - null * X[:, 0]
        residuals -= X[:, 1:] @ np.linalg.lstsq(X[:, 1:], residuals)[0]
        drawn = [abs(t(y + (v - 1) * residuals, null)) for v in signs]
        expected = np.mean(drawn >= abs(t(y, null)) * (1 - 1e-9))
        assert model.p_values(null, method="restricted")[0] == pytest.approx(expected)
    result = pickle.loads(pickle.dumps(model)).result_
    assert_allclose(result.contrast({"a": -2}).conf_int(), -2 * model.conf_int()[0, ::-1])
    assert np.isfinite(result.contrast("a", "b").conf_int(method="restricted")).all()


def test_every_spelling_of_two_columns_and_nesting(rng):
    frame = crossed(rng, 12, 8)
    X = frame.set_index(WAYS)[["a", "b"]]

    def replicates(groups):
        return regress(scheme="cluster").fit(X, frame.y.to_numpy(), groups=groups).coef_replicates_

    columns = frame[WAYS]
    for groups in (X.index, columns, columns.to_numpy(), (frame.year, frame.firm.astype(str))):
        assert_array_equal(replicates(groups), replicates(WAYS))
    assert_array_equal(replicates(np.c_[frame.firm, frame.firm // 2]), replicates(frame.firm // 2))
    assert_array_equal(replicates(np.c_[frame.index, frame.firm]), replicates("firm"))


def test_refusals(rng):
    frame = crossed(rng, 12, 8)
    X, y, groups = frame[["a"]], frame.y, frame[WAYS]
    model = regress(scheme="cluster")
    with pytest.raises(ValueError, match="3 columns"):
        model.fit(X, y, groups=groups.assign(third=frame.index % 5))
    with pytest.raises(ValueError, match="missing labels"):
        model.fit(X, y, groups=groups.mask(groups == 3))
    with pytest.raises(ValueError, match="within strata"):
        model.fit(X, y, groups=groups, strata=frame.firm % 2)
    with pytest.raises(ValueError, match="'firm' is no column of the data: the columns are 'a'"):
        model.fit(X, y, groups="firm")
    with pytest.raises(ValueError, match="least squares only"):
        regress(DecisionTreeRegressor(), scheme="wild-cluster").fit(X, y, groups=groups)
    with pytest.raises(ValueError, match="future data"):
        bootstrap_validate(DecisionTreeRegressor(), X, y, scheme="cluster", groups=groups)
    remarked = model.fit(frame[["a", "firm"]], y, groups="firm").summary()
    assert "'firm' describes the sampling" in remarked.notes[0]


def test_a_number_has_one_error_however_it_is_asked_for(rng):
    frame = crossed(rng, 30, 10, strength=0)
    Z = np.c_[frame.y, frame.a, rng.normal(size=(300, 60))]
    given = {"scheme": "cluster", "groups": frame[WAYS], "random_state": 0}
    many = bootstrap(Z, np.mean, **given)
    assert_allclose(many.standard_error[0], bootstrap(Z[:, 0], np.mean, **given).standard_error)
    alone = bootstrap(Z[:, 0] - Z[:, 1], np.mean, **given)
    assert_allclose(many.contrast(0, 1).replicates, alone.replicates, atol=1e-12)
    assert_allclose(many.map(lambda t: t[0] - t[1]).replicates, alone.replicates, atol=1e-12)
    tests = [many.wald_test(np.pad(w, [(0, 0), (0, 60)])) for w in (np.eye(2), [[1, 9.0], [1, 8]])]
    assert_allclose(tests[0].statistic, tests[1].statistic)


@pytest.mark.parametrize("scheme", ["cluster", "wild-cluster"])
@pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")
def test_dummies_for_both_ways_equal_absorbed_effects(rng, scheme):
    frame = crossed(rng, 14, 9)
    X = frame[["a", *WAYS]]
    dummies = pd.get_dummies(X, columns=WAYS, drop_first=True, dtype=float)
    absorbed = regress(FixedEffectsRegression(WAYS), scheme=scheme).fit(X, frame.y, groups=WAYS)
    plain = regress(scheme=scheme).fit(dummies, frame.y, groups=frame[WAYS])
    assert_allclose(absorbed.coef_replicates_[:, 0], plain.coef_replicates_[:, 0], atol=1e-7)


def test_predictions_and_effects_of_any_model_are_scaled_too(rng):
    frame = crossed(rng, 20, 12)
    X, given = frame[["a"]], {"scheme": "cluster", "n_resamples": 99}
    tree = regress(DecisionTreeRegressor(min_samples_leaf=10**4), **given)
    tree.fit(X, frame.y, groups=frame[WAYS])
    mean = bootstrap(frame.y, np.mean, groups=frame[WAYS], random_state=0, **given)
    assert_allclose(tree.predict_replicates(X[:1])[:, 0], mean.replicates)
    assert_allclose(partial_dependence(tree, X, "a", grid=[0.0]).replicates[:, 0], mean.replicates)
    line = regress(**given).fit(X, frame.y, groups=frame[WAYS])
    assert_allclose(marginal_effects(line, X).conf_int(), line.conf_int(), rtol=1e-5)
