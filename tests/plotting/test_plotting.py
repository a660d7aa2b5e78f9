"""The displays draw what the results say."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import classify, regress
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from skboot import bootstrap
from skboot.inspection import marginal_effects, partial_dependence
from skboot.plotting import CoefficientDisplay, PredictionBandDisplay, ReplicateDisplay

NAMES = [r"$\nonsense$", "cost in $", "a" * 80]


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()  # raises if a name were read as mathematics
    plt.close("all")


@pytest.fixture
def data(linear):
    return pd.DataFrame(linear[0], columns=NAMES), linear[1]


def test_replicates(data):
    model = regress().fit(*data)
    display = model.result_.plot()
    assert len(display.ax_) == 4
    drawn = [line.get_xdata()[0] for line in display.ax_[1].lines]
    assert_allclose(drawn, [model.coef_[0], *model.conf_int()[0]])
    assert sum(bar.get_height() for bar in display.ax_[1].patches) == 59
    ax = plt.subplots()[1]
    assert ReplicateDisplay.from_estimator(model, [NAMES[1]], ax=ax).ax_ is ax


def test_many_and_constant_replicates(rng):
    X = np.c_[np.ones(20), rng.normal(size=(20, 59))]
    display = bootstrap(X, np.mean, n_resamples=99).plot()
    assert len(display.ax_) == 12
    assert "12 of 60" in display.figure_.get_suptitle()


def test_coefficients(data):
    model = regress().fit(*data)
    display = CoefficientDisplay.from_estimator(model, transform=np.exp)
    segments = np.array(display.ax_.collections[0].get_segments())
    assert_allclose(segments[..., 0], np.exp(model.conf_int()))
    assert display.null == 1
    assert display.figure_ is display.ax_.figure


def test_infinite_limits_become_arrows():
    limits = np.array([[-np.inf, np.inf], [np.nan, np.nan], [0, 2]])
    ax = CoefficientDisplay(list("abc"), np.array([1, np.nan, 1]), limits).plot().ax_
    assert [len(line.get_xdata()) for line in ax.lines if line.get_marker() in "<>"] == [1, 1]


def test_bands(data, binary):
    X, y = data
    model = regress().fit(X, y)
    adjusted = PredictionBandDisplay.from_estimator(model, X, y, feature=NAMES[0])
    assert_allclose(
        adjusted.confidence, partial_dependence(model, X, 0, grid=adjusted.x).conf_int()
    )
    assert adjusted.interval is None
    X = X.assign(**dict.fromkeys(NAMES[1:], 1.0))
    display = PredictionBandDisplay.from_estimator(model, X, y, feature=NAMES[0])
    rows = X.sort_values(NAMES[0])
    assert_allclose(display.confidence, model.predict_conf_int(rows))
    assert_allclose(display.interval, model.predict_interval(rows))
    assert len(display.ax_.collections) == 2
    display = PredictionBandDisplay.from_estimator(classify().fit(*binary), *binary)
    assert len(display.ax_.collections) == 1


def test_a_feature_called_intercept_is_shown(linear):
    X = pd.DataFrame(linear[0], columns=["intercept", "b", "c"])
    for estimator in (None, LinearRegression(fit_intercept=False)):
        display = CoefficientDisplay.from_estimator(regress(estimator).fit(X, linear[1]))
        assert display.names == list(X)


def test_an_infinite_band_fills_the_plot():
    limits = np.array([[0, 2], [-np.inf, np.inf], [2, 4]])
    ax = PredictionBandDisplay(np.arange(3), np.arange(1, 4), limits).plot().ax_
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert heights.min() < 0
    assert heights.max() > 4


def test_the_y_axis_takes_the_name_of_the_response(linear):
    X, y = linear[0][:, :1], linear[1]
    display = PredictionBandDisplay.from_estimator(regress().fit(X, y), X, pd.Series(y, name="kg"))
    assert display.ax_.get_ylabel() == "kg"


def test_a_large_model_stays_readable(rng):
    X = rng.normal(size=(400, 120))
    model = regress().fit(X, 3 * X[:, 77] + rng.normal(size=400))
    display = CoefficientDisplay.from_estimator(model, simultaneous=True)
    assert len(display.names) == 30
    assert display.names[0] == "x77"
    assert "30 largest of 120" in display.label
    assert_allclose(display.limits[0], model.conf_int(simultaneous=True)[77])
    assert CoefficientDisplay.from_estimator(model, terms=["intercept", "x3"]).names == [
        "intercept",
        "x3",
    ]


def test_effects_and_dependence(data):
    X, y = data
    X = X.assign(**{NAMES[1]: X[NAMES[1]] > 0})
    model = classify().fit(X, y > y.mean())
    ratios = CoefficientDisplay.from_result(marginal_effects(model, X, scale="ratio"))
    assert (ratios.null, ratios.log) == (1, True)
    for name in NAMES[:2]:
        curve = partial_dependence(model, X, name, reference=0)
        assert_allclose(curve.plot(simultaneous=True).lines_[0].get_ydata(), curve.estimate)
