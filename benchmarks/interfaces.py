"""The time of every public entry point: small, usual, and ten times as large in each direction."""

import subprocess
import sys
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import skboot
from benchmarks.models import wrap
from benchmarks.report import print_table
from benchmarks.timing import peak_megabytes, seconds, show
from skboot import bootstrap, bootstrap_metric, functionals, inspection

USUAL = {"rows": 6000, "columns": 12, "groups": 45, "classes": 4}
SMALL = {"rows": 250, "columns": 3, "groups": 9, "classes": 3}
SETTINGS = {"n_jobs": 2, "random_state": 0}


def calls(rows, columns, groups, classes):
    """Yield each call's name, what else than rows it grows with, and what prepares it."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    y = X.x0.to_numpy() + rng.normal(size=rows)
    group, year = rng.integers(groups, size=rows), rng.integers(12, size=rows)
    labels = (rows * classes - 1 - np.argsort(np.argsort(y)) * classes) // rows
    said = np.where(rng.random(rows) < 0.7, labels, rng.integers(classes, size=rows))
    chances, weights = rng.dirichlet(np.ones(classes), rows), rng.uniform(1, 9, rows)
    score, counts, ols = 1 / (1 + np.exp(-X.x0)), rng.integers(1, 500, rows), LinearRegression()
    survey = {"scheme": "cluster", "groups": rng.integers(2, size=rows), "strata": group}
    model = cache(lambda: wrap(ols).fit(X, y))
    clustered = cache(lambda: wrap(ols, scheme="wild-cluster").fit(X, y, groups=group))

    def fit(estimator, X, y, scheme="pairs", **given):
        return lambda: lambda: wrap(estimator, scheme=scheme).fit(X, y, **given).conf_int()

    def run(function, *data, **given):
        return lambda: lambda: function(*data, **given, **SETTINGS).conf_int()

    def ask(fitted, question):
        return lambda: partial(question, fitted())

    for scheme in ("pairs", "wild", "residual", "block", "bayesian", "subsample"):
        yield f"`fit`, {scheme}", "columns", fit(ols, X, y, scheme)
    for scheme in ("cluster", "wild-cluster"):
        yield f"`fit`, {scheme}", "columns groups", fit(ols, X, y, scheme, groups=group)
        yield (
            f"`fit`, {scheme} in two ways",
            "columns groups",
            fit(ols, X, y, scheme, groups=(group, year)),
        )
        within = skboot.FixedEffectsRegression(["g", "t"]), X.assign(g=group, t=year), y
        yield f"`fit`, {scheme}, fixed effects", "columns groups", fit(*within, scheme, groups="g")
    yield "`fit`, a survey", "columns groups", fit(ols, X, y, sample_weight=weights, **survey)
    yield "`fit`, frequencies", "columns", fit(ols, X, y, frequencies=counts)
    yield "`fit`, two classes", "columns", fit(LogisticRegression(), X, y > 0)
    yield "`fit`, several classes", "classes", fit(LogisticRegression(), X, labels)
    questions = {
        "`summary`": lambda m: str(m.summary()),
        "`conf_int`, simultaneous": lambda m: m.conf_int(simultaneous=True),
        "`p_values`, stepdown": lambda m: m.p_values(adjust="stepdown"),
        "`wald_test`": lambda m: m.result_.wald_test([1, 2, 3]),
        "`map`": lambda m: m.result_.map(lambda t: t["x0"] / t["x1"]).conf_int(),
        "`pairwise`, to a reference": lambda m: m.result_.pairwise("x0").conf_int(),
        "`predict_conf_int`": lambda m: m.predict_conf_int(X),
        "`predict_interval`": lambda m: m.predict_interval(X),
        "`marginal_effects`": lambda m: inspection.marginal_effects(m, X).conf_int(),
        "`partial_dependence`": lambda m: inspection.partial_dependence(m, X, "x0").conf_int(),
        "`permutation_importance`": lambda m: inspection.permutation_importance(m, X, y).conf_int(),
    }
    for name, question in questions.items():
        yield name, "columns", ask(model, question)
    logistic = cache(lambda: wrap(LogisticRegression()).fit(X, y > 0))
    yield "`partial_dependence`, logistic", "", ask(logistic, questions["`partial_dependence`"])
    yield "`summary`, restricted", "columns groups", ask(clustered, questions["`summary`"])
    yield (
        "`predict_conf_int`, restricted, 50 rows",
        "columns groups",
        ask(clustered, lambda m: m.predict_conf_int(X[:50])),
    )
    yield "`bootstrap`, means", "columns", run(bootstrap, X, np.mean)
    yield "`bootstrap`, medians", "columns", run(bootstrap, X, np.median)
    yield "`bootstrap`, an ECDF", "", run(bootstrap, y, functionals.ecdf(np.linspace(-2, 2, 50)))
    yield "`bootstrap`, a mean in strata", "groups", run(bootstrap, y, np.mean, strata=group)
    yield (
        "`bootstrap`, counted in strata",
        "groups",
        run(bootstrap, y, np.mean, strata=group, frequencies=counts),
    )
    yield (
        "`bootstrap`, a survey's mean",
        "groups",
        run(bootstrap, y, np.mean, sample_weight=weights * (y > 0), **survey),
    )
    yield (
        "`bootstrap`, a survey's median",
        "groups",
        run(bootstrap, y, np.median, sample_weight=weights, **survey),
    )
    yield "`bootstrap`, a lambda", "", run(bootstrap, y, lambda v: v.mean())
    yield (
        "`bootstrap_metric`, F1 of each class",
        "classes",
        run(bootstrap_metric, partial(metrics.f1_score, average=None), labels, said),
    )
    yield (
        "`bootstrap_metric`, AUC of classes",
        "classes",
        run(bootstrap_metric, partial(metrics.roc_auc_score, multi_class="ovr"), labels, chances),
    )
    yield (
        "`bootstrap_metric`, R² by subgroup",
        "groups",
        run(bootstrap_metric, metrics.r2_score, y, X.x0, by=group),
    )
    yield (
        "`bootstrap_metric`, AUC by subgroup",
        "groups",
        run(bootstrap_metric, metrics.roc_auc_score, y > 0, score, by=group),
    )
    yield "`bootstrap_score`", "columns", run(skboot.bootstrap_score, ols.fit(X, y), X, y)
    yield "`bootstrap_curve`", "", run(skboot.bootstrap_curve, "roc", y > 0, score)
    yield "`bootstrap_validate`", "columns", run(skboot.bootstrap_validate, ols, X, y)
    yield "`BootstrapSplit`", "", lambda: lambda: list(skboot.BootstrapSplit().split(X))


def interfaces():
    sizes = {"small": SMALL, "usual": USUAL} | {
        key: USUAL | {key: 10 * USUAL[key]} for key in USUAL
    }

    def rows():
        for cases in zip(*(calls(**size) for size in sizes.values()), strict=True):
            name, grows, _ = cases[0]
            wanted = {"small", "usual", "rows", *grows.split()}
            works = {
                key: case[2]() for key, case in zip(sizes, cases, strict=True) if key in wanted
            }
            times = [show(seconds(works[key], 0.1)) if key in works else "" for key in sizes]
            yield [name, *times, f"{peak_megabytes(works['rows']):.0f}"]
        for module in ("sklearn.linear_model", "skboot"):
            command = partial(
                subprocess.run, [sys.executable, "-c", f"import {module}"], check=True
            )
            yield [f"`import {module}`", show(seconds(command, 3)), *[""] * len(sizes)]

    header = ["Call", "Small", "Usual", *(f"{key.title()} x 10" for key in USUAL), "Peak MB"]
    print_table("Entry points", header, rows())
