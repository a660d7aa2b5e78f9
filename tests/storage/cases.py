"""Every kind of stored object, and what is to be read from it.

``format1.pickle`` holds them as skboot 0.1 (commit f5d16d1) stored them, with its answers. To make
it again, run this file from its folder with that release on the path.
"""

import pickle
import warnings
from pathlib import Path

import numpy as np
import sklearn.linear_model
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import accuracy_score

import skboot
from skboot import functionals, schemes

FORMAT_1 = Path(__file__).with_name("format1.pickle")
rng = np.random.default_rng(0)
X = np.c_[rng.normal(size=(48, 2)), np.arange(48) < 3]
y = X[:, 0] + rng.normal(size=48) * np.exp(X[:, 1])
groups = np.arange(48) // 8


class Stump(RegressorMixin, BaseEstimator):
    """A model with importances and no coefficients."""

    def fit(self, X, y):
        self.means_ = np.array([y[X[:, 0] <= 0].mean(), y[X[:, 0] > 0].mean()])
        self.feature_importances_ = abs(X.T @ y) / abs(X.T @ y).sum()
        return self

    def predict(self, X):
        return self.means_[1 * (X[:, 0] > 0)]


class Shares(ClassifierMixin, BaseEstimator):
    """A model with neither."""

    def fit(self, X, y):
        self.classes_, counts = np.unique(y, return_counts=True)
        self.shares_ = counts / len(y)
        return self

    def predict_proba(self, X):
        return np.tile(self.shares_, (len(X), 1))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def at_one(model):
    return {"one": model.predict(np.ones((1, 3)))[0]}


def build():
    seeded = {"n_resamples": 79, "random_state": 0}

    def regress(model=None, data=(X, y), **settings):
        return skboot.BootstrapRegressor(model, **seeded | settings).fit(*data)

    def classify(model=None):
        return skboot.BootstrapClassifier(model, **seeded).fit(X, y > 0)

    wild = regress(scheme=schemes.Wild("mammen"))
    by_group = (X[:, :2], y, None, groups)
    return {
        "pairs": regress(),
        "wild": wild,
        "enumerated": regress(scheme=schemes.WildCluster("rademacher", "raw"), data=by_group),
        "blind": regress(scheme="wild", data=(np.c_[X[:, :2], np.arange(48) == 0], y)),
        "cluster": regress(scheme=schemes.Cluster(), data=by_group),
        "block": regress(scheme=schemes.Block(4)),
        "bayesian": regress(scheme=schemes.Bayesian()),
        "subsample": regress(scheme=schemes.Subsample(30)),
        "residual": regress(scheme=schemes.Residual(), data=(X, np.c_[y, y**2])),
        "lasso": regress(Lasso(0.2), scheme=schemes.Pairs()),
        "poisson": regress(PoissonRegressor(), (X, abs(y).round()), scheme=schemes.Parametric()),
        "statistic": regress(statistic=at_one),
        "clones": regress(Stump()),
        "not kept": regress(Stump(), keep_estimators=False),
        "logistic": classify(),
        "no terms": classify(Shares()),
        "unfitted": skboot.BootstrapRegressor(n_resamples=7),
        "mean": skboot.bootstrap(y, np.mean, **seeded),
        "quantiles": skboot.bootstrap(y, functionals.quantile([0.5, 0.95]), **seeded),
        "ratio": skboot.bootstrap((y + 1, y + 2), functionals.ratio, paired=True, **seeded),
        "labelled": skboot.bootstrap(y, lambda v: {"a": v.std(), "b": v.mean()}, **seeded),
        "perfect": skboot.bootstrap_metric(accuracy_score, y > 0, y > 0, **seeded),
        "contrast": wild.result_.contrast(1, 2),
        "summary": wild.summary(),
        "wald": wild.result_.wald_test([1, 2]),
        "validation": skboot.bootstrap_validate(LinearRegression(), X, y, scoring=["r2"], **seeded),
        "split": skboot.BootstrapSplit(2, random_state=0),
    }


def answers(thing):
    """Ask an object all that the releases answer alike. A refusal is an answer too."""
    new = X[:5, : getattr(thing, "n_features_in_", 3)]
    result = getattr(thing, "result_", thing)
    questions = {
        "estimate": lambda: result.estimate,
        "replicates": lambda: result.replicates,
        "covariance": lambda: result.covariance,
        "names": lambda: result.names,
        "notes": lambda: result.summary(method="pivotal").notes[:1],
        **{
            method: lambda method=method: result.conf_int(0.1, method=method)
            for method in ("percentile", "bca", "studentized", "restricted", "expanded-percentile")
        },
        "coef_se_": lambda: thing.coef_se_,
        "selection_frequency_": lambda: thing.selection_frequency_,
        "predict": lambda: thing.predict(new),
        "predict_replicates": lambda: thing.predict_replicates(new),
        "predict_conf_int": lambda: thing.predict_conf_int(new, method="percentile"),
        "predict_interval": lambda: thing.predict_interval(new),
        "scheme": lambda: repr(thing.scheme),
        "table": lambda: list(thing.columns.values()),
        "pvalue": lambda: thing.pvalue,
        "validation": lambda: [thing.corrected["r2"], *thing.oob_scores["r2"]],
        "splits": lambda: [train for train, _ in thing.split(X)],
    }
    found = {}
    for name, ask in questions.items():
        try:
            answer = ask()
            found[name] = np.asarray(list(answer.values()) if isinstance(answer, dict) else answer)
        except (AttributeError, ValueError):
            found[name] = np.asarray("refused")
    return found


def fitted(name, attributes):
    """Make one of the installed scikit-learn's linear models from its fitted attributes."""
    model = getattr(sklearn.linear_model, name)()
    if attributes:
        model.fit(X, y > 0)  # for its private attributes, which differ between versions
    vars(model).update(attributes)
    return model


class VersionFreePickler(pickle.Pickler):
    def reducer_override(self, obj):
        if type(obj) not in (LinearRegression, Lasso, LogisticRegression, PoissonRegressor):
            return NotImplemented
        return fitted, (type(obj).__name__, {k: v for k, v in vars(obj).items() if k.endswith("_")})


def write_format_1():
    with warnings.catch_warnings(action="ignore"), FORMAT_1.open("wb") as file:
        things = build()
        VersionFreePickler(file).dump(
            {name: (each, answers(each)) for name, each in things.items()}
        )


if __name__ == "__main__":
    import cases  # so that the pickle names this module, and not __main__

    cases.write_format_1()
