"""Coverage of marginal effects, partial dependence and permutation importance."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy import special
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from benchmarks.designs import UNPENALISED_LOGISTIC
from benchmarks.models import wrap
from benchmarks.report import print_table
from skboot.inspection import marginal_effects, partial_dependence, permutation_importance

GRID = np.linspace(-1.5, 1.5, 7)


def _eta(X):
    return 0.5 * X[:, 0] + 0.6 * X[:, 1] - 0.3 * X[:, 2]


#: Each model, with the true mean and a draw of y from it.
KINDS = {
    "logistic": (
        UNPENALISED_LOGISTIC,
        lambda X: special.expit(_eta(X)),
        lambda rng, m: rng.random(len(m)) < m,
    ),
    "Poisson": (
        PoissonRegressor(alpha=0),
        lambda X: np.exp(_eta(X)),
        lambda rng, m: rng.poisson(m),
    ),
    "quadratic": (
        make_pipeline(PolynomialFeatures(include_bias=False), LinearRegression()),
        lambda X: 1 + _eta(X) + 0.3 * X[:, 0] * (X[:, 0] + X[:, 2]),
        lambda rng, m: m + (0.5 + abs(m) / 3) * rng.normal(size=len(m)),
    ),
}


def one_sample(kind, n, seed):
    """Return whether each interval covers. The truth is the true function's, on the same rows."""
    rng = np.random.default_rng([n, seed])
    model, mean, draw = KINDS[kind]
    X, new = (
        np.c_[rng.normal(size=n), rng.random(n) < 0.5, rng.normal(size=(n, 2))] for _ in range(2)
    )

    def at(j, values):
        changed = X.copy()
        changed[:, j] = values
        return mean(changed).mean()

    def covers(result, truth, **settings):
        low, high = result.conf_int(**settings).T
        return (low <= truth) & (truth <= high)

    with warnings.catch_warnings(action="ignore"):
        fitted = wrap(model, n_resamples=499, n_jobs=1, random_state=seed).fit(
            X, draw(rng, mean(X))
        )
    slope = (at(0, X[:, 0] + 1e-5) - at(0, X[:, 0] - 1e-5)) / 2e-5
    curve = partial_dependence(fitted, X, 0, grid=GRID)
    heights = [at(0, value) for value in GRID]
    scoring = "neg_log_loss" if kind == "logistic" else None
    useless = permutation_importance(
        fitted, new, draw(rng, mean(new)), scoring=scoring, features=3, random_state=seed
    )
    return [
        *covers(marginal_effects(fitted, X, [0, 1]), [slope, at(1, 1) - at(1, 0)]),
        *covers(marginal_effects(fitted, X, 1, scale="ratio"), at(1, 1) / at(1, 0)),
        covers(curve, heights).mean(),
        covers(curve, heights, simultaneous=True).all(),
        *covers(useless, 0),
    ]


def effects(n_samples):
    rows = []
    for kind in KINDS:
        for n in (100, 400):
            found = Parallel(-1)(delayed(one_sample)(kind, n, s) for s in range(n_samples))
            rows.append([kind, n, *100 * np.mean(found, axis=0)])
    gap = np.abs(np.array([row[2:-1] for row in rows]) - 95).mean()
    header = [
        "Model",
        "Rows",
        "Slope",
        "Difference",
        "Ratio",
        "Dependence",
        "Simultaneous",
        "Useless feature",
    ]
    cells = [[*row[:2], *(f"{share:.1f}" for share in row[2:])] for row in rows]
    print_table(f"Effects: mean gap {gap:.1f} without the last column", header, cells)
