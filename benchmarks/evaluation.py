"""Coverage of validated scores and of curves' bands."""

import warnings
from itertools import product
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from scipy import special
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

from benchmarks.report import print_table
from skboot import bootstrap_curve, bootstrap_validate
from skboot._evaluation.held_out import deal_folds
from skboot._evaluation.scorers import Scorer

MODELS = {
    "least squares": (LinearRegression(), ["neg_mean_squared_error", "r2"]),
    "logistic": (LogisticRegression(), ["accuracy", "roc_auc", "neg_log_loss"]),
    "neighbours": (KNeighborsRegressor(), ["neg_mean_absolute_error"]),
    "tree": (DecisionTreeClassifier(min_samples_leaf=5), ["accuracy"]),
    "difference": (
        {"a": LinearRegression(), "b": KNeighborsRegressor(10)},
        ["neg_mean_squared_error"],
    ),
}
SIZES = [(80, 4), (80, 20), (400, 10), (400, 100)]


def population(rng, n, p, classes):
    X = rng.normal(size=(n, p))
    signal = X[:, :4].sum(axis=1) * 0.75
    return X, rng.random(n) < special.expit(signal) if classes else signal + rng.normal(size=n)


def one_validation(name, n, p, seed):
    """Return, for each score, the estimate and its limits less the truth."""
    rng = np.random.default_rng([n, p, seed])
    given, scoring = MODELS[name]
    models = list(given.values()) if name == "difference" else [given]
    X, y = population(rng, n, p, is_classifier(models[0]))
    new = population(rng, 10_000, p, is_classifier(models[0]))
    # The interval is that of the default 200 resamples, whose own fits it does not use.
    usual = patch("skboot._evaluation.validate.deal_folds", lambda full, _: deal_folds(full, 200))
    with warnings.catch_warnings(action="ignore"), usual:
        found = bootstrap_validate(given, X, y, scoring=scoring, n_resamples=2, random_state=seed)
    limits = found.conf_int()
    fitted = [clone(model).fit(X, y) for model in models]
    rows = []
    for score in scoring:
        truth, *other = (Scorer.of(score, model).function(model, *new) for model in fitted)
        key = "a - b" if other else score
        rows.append(np.array([found.cross_validated[key], *limits[key]]) - (truth - sum(other)))
    return rows


def validated(n_samples):
    rows = []
    for (name, (_, scoring)), (n, p) in product(MODELS.items(), SIZES):
        if p > 20 and name not in ("least squares", "logistic"):
            continue
        count = n_samples // (4 if p > 20 else 2)
        found = Parallel(-1)(delayed(one_validation)(name, n, p, s) for s in range(count))
        for score, (error, low, high) in zip(scoring, np.transpose(found, (1, 2, 0)), strict=True):
            width = np.median(high - low) / (2 * np.quantile(abs(error), 0.95))
            rows.append(
                [name, score, f"{n} x {p}", count, 100 * np.mean((low <= 0) & (high >= 0)), width]
            )
    coverage, widths = np.array([row[-2:] for row in rows]).T
    cells = [[*row[:-2], f"{row[-2]:.1f}", f"{row[-1]:.2f}"] for row in rows]
    title = (
        f"Validated scores: mean gap {abs(coverage - 95).mean():.1f}, lowest {coverage.min():.1f}, "
        f"median width {np.median(widths):.2f}, widest {widths.max():.2f}"
    )
    print_table(
        title, ["Model", "Score", "Size", "Samples", "Coverage", "Width over the true one"], cells
    )


def true_curve(kind, grid, shift, prevalence):
    """Scores are normal, with the positives' mean at `shift`."""
    if kind == "roc":
        return special.ndtr(shift + special.ndtri(grid))
    if kind == "calibration":
        return grid
    false = special.ndtr(special.ndtri(grid) - shift)
    return prevalence * grid / (prevalence * grid + (1 - prevalence) * false)


def one_curve(kind, n, shift, prevalence, seed):
    """Return whether each point is covered, whether all are together, and a difference's points."""
    rng = np.random.default_rng([n, seed])
    y = rng.random(n) < prevalence
    y[:2] = True, False
    noise = rng.normal(size=(2, n))
    scores = shift * y + [noise[0], 0.6 * noise[0] + 0.8 * noise[1]]
    proba = special.expit(shift * scores - shift**2 / 2 + special.logit(prevalence))
    both = bootstrap_curve(kind, y, dict(zip("ab", proba, strict=True)), random_state=seed)
    result = both.contrast("a")
    truth = true_curve(kind, both.grid, shift, prevalence)
    # At its ends the ROC curve is known, and a bin may be empty for one model.
    inner = (both.grid > 0) & (both.grid < 1) & ~np.isnan(both.estimate).any(axis=0)

    def covers(limits, truth):
        return ((limits[:, 0] <= truth + 1e-12) & (truth - 1e-12 <= limits[:, 1]))[inner]

    band = result.conf_int()
    joint = covers(result.conf_int(simultaneous=True), truth).all()
    return covers(band, truth).mean(), joint, covers(both.contrast("a", "b").conf_int(), 0).mean()


def curves(n_samples):
    rows = []
    for kind, n, (shift, prevalence) in product(
        ("roc", "precision-recall", "calibration"), (150, 1000), [(1, 0.5), (2, 0.2)]
    ):
        count = n_samples // 2
        found = Parallel(-1)(
            delayed(one_curve)(kind, n, shift, prevalence, s) for s in range(count)
        )
        auc = special.ndtr(shift / np.sqrt(2))
        rows.append(
            [kind, n, f"{auc:.2f}", prevalence, *(f"{c:.1f}" for c in 100 * np.mean(found, axis=0))]
        )
    header = ["Curve", "Rows", "AUC", "Prevalence", "Pointwise", "Simultaneous", "Difference"]
    print_table(f"95% bands of curves, {count} samples", header, rows)
