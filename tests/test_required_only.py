"""The main uses, with no optional package. CI also runs this where none is installed."""

import sys

import numpy as np
import pytest
from helpers import classify, regress
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

from skboot import bootstrap, bootstrap_metric, bootstrap_validate
from skboot.__main__ import main


def test_the_example(capsys):
    main()
    printed = capsys.readouterr().out
    assert "batched solver" in printed
    assert any(line.split()[:2] == ["bmi", "5.603"] for line in printed.splitlines())


def test_every_entry_point(linear, binary):
    X, y = linear
    for model in (Ridge(), DecisionTreeRegressor()):
        fitted = regress(model).fit(X, y)
        assert "x2" in fitted.summary()._repr_html_()
        assert (np.diff(fitted.predict_interval(X)) > 0).all()
    assert classify().fit(*binary).conf_int()[0, 0, 0] > 0
    assert bootstrap(y, np.median).estimate == np.median(y)
    assert bootstrap_metric(r2_score, y, X[:, 0]).estimate == pytest.approx(r2_score(y, X[:, 0]))
    scores = bootstrap_validate(Ridge(), X, y, random_state=0)
    assert scores.oob < scores.corrected < scores.apparent


def test_a_missing_package_names_its_extra(linear, monkeypatch):
    for module in ("matplotlib", "matplotlib.pyplot", "tqdm", "tqdm.auto"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match="'plot' extra"):
        regress().fit(*linear).result_.plot()
    with pytest.raises(ImportError, match="'progress' extra"):
        regress(verbose=True).fit(*linear)
