"""FixedEffectsRegression, alone and wrapped, against the same model in dummies."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import regress
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skboot import FixedEffectsRegression
from skboot._models.fitter import Fitter
from skboot.exceptions import BootstrapWarning, NoInferenceError
from skboot.schemes import WildCluster

SETS = ["state", "year"]


def panel(rng, n_states=14, n_years=9, kept=0.85):
    frame = pd.DataFrame(np.indices((n_states, n_years)).reshape(2, -1).T, columns=SETS)
    frame = frame[rng.random(len(frame)) < kept].reset_index(drop=True)
    frame["a"] = rng.normal(size=len(frame)) + frame.state / 5
    frame["b"] = rng.normal(size=len(frame)) + frame.year / 5
    y = frame.a - frame.b + np.sin(frame.state) + frame.year / 3 + rng.normal(size=len(frame))
    return frame, y.to_numpy()


def dummies(frame, sets=SETS):
    return pd.get_dummies(frame, columns=sets, drop_first=True, dtype=float)


@pytest.fixture(params=[60, 0], ids=["as columns", "swept"])
def most_levels(request, monkeypatch):
    monkeypatch.setattr("skboot._linalg.within._MOST_LEVELS", request.param)
    return request.param


@parametrize_with_checks([FixedEffectsRegression()])
@pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")
def test_conventions(estimator, check):
    check(estimator)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.lists(st.sampled_from([1, 3, 40, 90]), min_size=1, max_size=3))
def test_slopes_and_predictions_equal_those_of_dummies(seed, sizes):
    rng = np.random.default_rng(seed)
    sets = [f"set{k}" for k in range(len(sizes))]
    frame = pd.DataFrame(
        {name: rng.integers(size, size=400) for name, size in zip(sets, sizes, strict=True)}
    )
    frame["a"], frame["b"] = 1e6 + rng.normal(size=400), rng.normal(size=400) / 1e4
    y, weights = rng.normal(size=400) + frame.set0, rng.uniform(0.1, 3, 400)
    model = FixedEffectsRegression(sets).fit(frame, y, weights)
    X = sm.add_constant(dummies(frame.assign(a=frame.a - 1e6, b=frame.b * 1e4), sets))
    root = np.sqrt(weights)
    coef = np.linalg.lstsq(X * root[:, None], y * root)[0]
    assert_allclose(model.coef_ / [1, 1e4], coef[1:3], atol=1e-8)
    assert_allclose(model.predict(frame), X @ coef, atol=1e-7)


def test_any_container_and_label(rng):
    frame, y = panel(rng)
    expected = FixedEffectsRegression(SETS).fit(frame, y).predict(frame)
    named = frame.assign(state="s" + frame.state.astype(str)).set_axis(frame.index[::-1])
    dated = named.assign(year=pd.to_datetime(named.year, unit="D"))
    tables = [
        (named.astype({"year": "category", "a": "Float64"}), SETS),
        (dated, SETS),
        (pl.DataFrame(named.to_dict("list")), SETS),
        (frame.to_numpy(), [0, 1]),
        (named.to_numpy().tolist(), [0, -3]),
    ]
    for X, absorb in tables:
        model = pickle.loads(pickle.dumps(FixedEffectsRegression(absorb).fit(X, y)))
        assert_allclose(model.predict(X), expected)
        assert regress(model, scheme="wild").fit(X, y).coef_se_.shape == (2,)


def test_singletons_change_nothing_and_a_new_level_is_average(rng):
    frame, y = panel(rng)
    model = FixedEffectsRegression(SETS).fit(frame, y)
    more = pd.concat([frame, frame[:1].assign(state=99)])
    assert_allclose(FixedEffectsRegression(SETS).fit(more, np.append(y, 50)).coef_, model.coef_)
    assert_allclose(model.predict(frame.assign(state=-1, year=-1)).mean(), y.mean())


def test_an_absorbed_regressor_is_named(rng):
    frame, y = panel(rng)
    X = frame.assign(area=np.sqrt(frame.state) + frame.year / 7)
    with pytest.warns(BootstrapWarning, match="'area' cannot be identified: the fixed effects"):
        alone = FixedEffectsRegression(SETS).fit(X, y)
    assert_allclose(alone.coef_, [*FixedEffectsRegression(SETS).fit(frame, y).coef_, np.nan])
    for scheme in ("cluster", "wild-cluster"):
        model = regress(FixedEffectsRegression(SETS), scheme=scheme)
        expected = model.fit(frame, y, groups="state").conf_int()
        with pytest.warns(BootstrapWarning, match="'area' cannot be identified: the fixed effects"):
            model.fit(X, y, groups="state")
        assert_allclose(model.conf_int(), [*expected, [np.nan] * 2], rtol=1e-5)


@pytest.mark.parametrize(
    "scheme", ["pairs", "cluster", "wild", "wild-cluster", "residual", "parametric", "bayesian"]
)
@pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")
def test_replicates_equal_those_of_dummies_and_of_refits(rng, monkeypatch, scheme):
    frame, y = panel(rng)
    given = {"sample_weight": rng.uniform(0.5, 2, len(y))}
    given["groups"] = frame.state if "cluster" in scheme else None
    model = regress(FixedEffectsRegression(SETS), scheme=scheme, solver="refit")
    refits = model.fit(frame, y, **given).coef_replicates_
    expected = regress(LinearRegression(), scheme=scheme).fit(dummies(frame), y, **given)
    monkeypatch.setattr(Fitter, "refit", None)
    model.set_params(solver="batched").fit(frame, y, **given)
    assert model.result_.names == ["a", "b"]
    assert_allclose(model.coef_replicates_, refits, atol=1e-8)
    assert_allclose(model.coef_replicates_, expected.coef_replicates_[:, :2], atol=1e-8)
    if "wild" in scheme:
        assert_allclose(model.conf_int(), expected.conf_int()[:2], rtol=1e-5)


@pytest.mark.parametrize("scheme", ["pairs", "cluster"])
def test_many_levels_in_two_sets_equal_refits(rng, scheme):
    frame = pd.DataFrame(rng.integers(100, size=(900, 2)), columns=SETS)
    frame["a"] = rng.normal(size=900) + frame.year / 50
    y, groups = frame.a + rng.normal(size=900), "state" if scheme == "cluster" else None
    batched, refit = (
        regress(FixedEffectsRegression(SETS), scheme=scheme, solver=solver, n_resamples=9)
        .fit(frame, y, groups=groups)
        .coef_replicates_
        for solver in ("batched", "refit")
    )
    assert_allclose(batched, refit, atol=1e-8)


@pytest.mark.parametrize("form", ["raw", "hc3"])
@pytest.mark.parametrize("sets", [["year"], SETS])
@pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")
def test_the_restricted_test_with_crossing_effects(rng, most_levels, form, sets):
    frame, y = panel(rng, kept=0.85 if len(sets) == 1 or form == "raw" else 1)
    X = frame[[*sets, "a", "b"]]
    scheme = WildCluster(residuals=form)
    ours, expected = (
        regress(model, scheme=scheme, n_resamples=199).fit(table, y, groups=frame.state).result_
        for model, table in [(FixedEffectsRegression(sets), X), (None, dummies(X, sets))]
    )
    assert ours.summary().method == "restricted"
    assert_allclose(ours.conf_int(), expected.select(["a", "b"]).conf_int(), rtol=1e-5)
    ours = pickle.loads(pickle.dumps(ours))
    assert_allclose(
        ours.contrast("a", "b").conf_int(), expected.contrast("a", "b").conf_int(), rtol=1e-5
    )
    assert ours.wald_test(["a", "b"]).pvalue < 0.01


@pytest.mark.parametrize("scheme", ["cluster", "wild-cluster"])
def test_one_treated_group_has_no_interval(rng, most_levels, scheme):
    frame, y = panel(rng, kept=1)
    frame["treated"] = (frame.state == 3) & (frame.year > 4)
    with pytest.warns(BootstrapWarning, match="'treated'"):
        model = regress(FixedEffectsRegression(SETS), scheme=scheme).fit(frame, y, groups="state")
    assert np.isfinite(model.conf_int()).all(axis=1).tolist() == [True, True, False]


def test_pipelines_statistics_and_cross_validation(rng):
    frame, y = panel(rng)
    plain = regress(FixedEffectsRegression(SETS), scheme="cluster").fit(frame, y, groups="state")
    scaler = make_column_transformer(
        (StandardScaler(), ["a"]), remainder="passthrough", verbose_feature_names_out=False
    )
    steps = make_pipeline(scaler.set_output(transform="pandas"), FixedEffectsRegression(SETS))
    for solver in ("batched", "refit"):
        scaled = regress(steps, scheme="cluster", solver=solver).fit(frame, y, groups="state")
        assert scaled.result_.names == ["a", "b"]
        assert_allclose(scaled.coef_replicates_ / [frame.a.std(ddof=0), 1], plain.coef_replicates_)
    found = cross_validate(plain, frame, y, params={"groups": "state"}, return_estimator=True)
    assert all(model.summary().n_groups < 14 for model in found["estimator"])
    with pytest.raises(NoInferenceError, match="absorbed effects"):
        plain.predict_conf_int(frame)
    expected = plain.result_.contrast("a", "b").conf_int()
    plain.set_params(statistic=lambda model: model.coef_[0] - model.coef_[1])
    assert_allclose(plain.fit(frame, y, groups="state").result_.conf_int(), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "absorb", "message"),
    [
        ({}, "firm", "no column of X"),
        ({}, ["state", "year", "a", "b"], "no regressor"),
        ({"year": None}, SETS, "'year' has missing labels"),
        ({"a": "text"}, SETS, "Encode or absorb"),
    ],
)
def test_bad_input(rng, change, absorb, message):
    frame, y = panel(rng)
    with pytest.raises(ValueError, match=message):
        FixedEffectsRegression(absorb).fit(frame.assign(**change), y)


@pytest.mark.parametrize("groups", ["state", SETS, None])
def test_one_treated_unit_among_unbalanced_swept_effects(rng, monkeypatch, groups):
    monkeypatch.setattr("skboot._linalg.within._MOST_LEVELS", 0)
    frame, y = panel(rng, 30, 20, kept=0.5)
    frame["treated"] = (frame.state == 3) & (frame.year > 9) if groups else frame.index == 40
    model = regress(FixedEffectsRegression(SETS), scheme="wild-cluster" if groups else "wild")
    with pytest.warns(BootstrapWarning, match="'treated' cannot be given"):
        model.fit(frame, y, groups=groups)
    assert np.isfinite(model.conf_int()).all(axis=1).tolist() == [True, True, False]


def test_groups_show_no_noise_of_the_effects(rng):
    def statistic(model):
        return {"gap": model.effects_["state"][3] - model.effects_["state"][0], "a": model.coef_[0]}

    model = regress(FixedEffectsRegression(SETS), scheme="wild-cluster", statistic=statistic)
    with pytest.warns(BootstrapWarning, match="'gap' cannot be given"):
        model.fit(*panel(rng), groups="state")
    assert np.isfinite(model.result_.conf_int()).all(axis=1).tolist() == [False, True]


def test_levels_of_another_type(rng):
    frame, y = panel(rng)
    ns, us = (
        frame.assign(year=pd.to_datetime(frame.year, unit="D").dt.as_unit(u)) for u in ("ns", "us")
    )
    model = FixedEffectsRegression(SETS).fit(ns, y)
    assert_allclose(model.predict(us), model.predict(ns))
    with pytest.raises(ValueError, match="one type"):
        model.predict(ns.astype({"state": str}))


@pytest.mark.parametrize("scheme", ["pairs", "wild", "cluster", "wild-cluster"])
def test_every_regressor_absorbed(rng, most_levels, scheme):
    frame, y = panel(rng)
    X = frame[SETS].assign(area=np.sqrt(frame.state))
    with pytest.raises(ValueError, match="'area' cannot be identified: the fixed effects"):
        regress(FixedEffectsRegression(SETS), scheme=scheme).fit(
            X, y, groups="state" if "cluster" in scheme else None
        )
