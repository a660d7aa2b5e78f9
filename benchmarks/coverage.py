"""How often 95% intervals cover the truth: ``python -m benchmarks.coverage [study ...]``.

Every method sees the same seeded samples. A table gives the mean absolute gap between 95% and the
coverage over the study's cells, the worst cell, and the median width beside the first method's.
Where that is "true width", it is the symmetric interval that covers exactly.
"""

import argparse
import warnings
from contextlib import suppress
from importlib import import_module
from itertools import product

import numpy as np
import statsmodels.api as sm
from joblib import Parallel, delayed
from scipy import stats
from sklearn.linear_model import PoissonRegressor

from benchmarks import designs, effects, evaluation, panels
from benchmarks.report import print_setting, print_table
from skboot import BootstrapClassifier, BootstrapRegressor, bootstrap, functionals
from skboot.exceptions import SeparationError
from skboot.schemes import Block

B = 999
METHODS = [
    "auto",
    "pivotal",
    "percentile",
    "bca",
    "expanded-bca",
    "t",
    "studentized",
    "symmetric",
    "restricted",
]


def by_method(result, index=()):
    """Return the limits under each method that the fit supports."""
    limits = {}
    for method in METHODS:
        with suppress(ValueError):
            limits[method] = result.conf_int(method=method)[index]
    return limits


def fit(rng, X, y, estimator=None, groups=None, wrapper=BootstrapRegressor, **settings):
    settings = {"n_resamples": B, "keep_estimators": False, "random_state": rng} | settings
    return wrapper(estimator, **settings).fit(X, y, groups=groups).result_


def least_squares(scheme):
    def cell(rng, kind, n):
        X, y, truth = designs.regression(rng, kind, n)
        hc3 = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3").conf_int()[1]
        return truth, {"statsmodels HC3": hc3} | by_method(
            fit(rng, X, y, scheme=scheme).contrast(1)
        )

    return cell


def clusters(scheme):
    def cell(rng, kind, n_groups):
        X, y, groups, truth = designs.clustered(rng, kind, n_groups)
        X1 = sm.add_constant(X)
        cr1 = sm.OLS(y, X1).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
        deleted = [np.linalg.lstsq(X1[groups != g], y[groups != g])[0][1] for g in range(n_groups)]
        cr3 = np.sqrt((1 - 1 / n_groups) * np.sum((deleted - cr1.params[1]) ** 2))
        closed = {"CR3 with t": stats.t(n_groups - 1, cr1.params[1], cr3).interval(0.95)}
        closed["statsmodels CR1 with t"] = cr1.conf_int()[1]
        return truth, closed | by_method(fit(rng, X, y, groups=groups, scheme=scheme).contrast(1))

    return cell


def glm(rng, kind, n):
    X, y, truth = designs.generalised(rng, kind, n)
    model, wrapper = GLMS.get(kind, GLMS["poisson"])
    family = sm.families.Binomial() if kind == "logistic" else sm.families.Poisson()
    result = fit(rng, X, y, model, wrapper=wrapper).contrast(1)
    normal = stats.norm.ppf([0.025, 0.975])
    closed = {"HC3": result.estimate + result._evidence.estimate_se * normal}
    closed["statsmodels Wald"] = sm.GLM(y, sm.add_constant(X), family).fit().conf_int()[1]
    return truth, closed | by_method(result)


VECTORIZED = {
    "mean": lambda x, axis: x.mean(axis),
    "median": lambda x, axis: np.median(x, axis),
    "std": lambda x, axis: x.std(axis),
    "variance": lambda x, axis: x.var(axis),
    "ratio": lambda x, y, axis: x.mean(axis) / y.mean(axis),
    "correlation": lambda x, y, axis: (stats.zscore(x, axis) * stats.zscore(y, axis)).mean(axis),
}


def statistic(rng, name, data):
    """Try a functional, the same statistic as an unknown callable, and SciPy's default."""
    settings = {"paired": True, "n_resamples": B, "random_state": rng}
    limits = by_method(bootstrap(data, getattr(functionals, name), **settings))
    limits["auto, any callable"] = bootstrap(data, VECTORIZED[name], **settings).conf_int()
    limits["SciPy BCa"] = stats.bootstrap(data, VECTORIZED[name], **settings).confidence_interval
    return {"percentile": limits.pop("percentile")} | limits


def plain(rng, kind, n):
    data, truth = designs.plain(rng, kind, n)
    return truth, statistic(rng, kind.split(",")[0], data)


def tied(rng, kind, n):
    data, truth = designs.tied(rng, kind, n)
    settings = {"n_resamples": B, "random_state": rng}
    limits = by_method(bootstrap(data, np.mean, **settings))
    limits["SciPy BCa"] = stats.bootstrap(data, np.mean, **settings).confidence_interval
    return truth, {"percentile": limits.pop("percentile")} | limits


def serial(rng, kind, phi, n):
    x, noise = (designs.autoregressive(rng, phi, n) for _ in range(2))
    if kind == "slope":
        design, result = sm.add_constant(x), fit(rng, x[:, None], noise, scheme="block").contrast(1)
    else:
        scheme = Block(kind=kind.split(", ")[1])
        design, result = (
            np.ones(n),
            bootstrap(noise, np.mean, scheme=scheme, n_resamples=B, random_state=rng),
        )
    hac = sm.OLS(noise, design).fit(cov_type="HAC", cov_kwds={"maxlags": None}).conf_int()[-1]
    return 0.0, {"statsmodels Newey-West": hac} | by_method(result)


def simultaneous(rng, kind, n):
    if kind == "ecdf":
        grid = np.linspace(-2.5, 2.5, 41)
        truth = stats.norm.cdf(grid)
        result = bootstrap(
            rng.normal(size=n), functionals.ecdf(grid), n_resamples=B, random_state=rng
        )
    else:
        X = rng.normal(size=(n, 5)) + rng.normal(size=(n, 1))
        truth, result = (
            np.zeros(6),
            fit(rng, X, rng.normal(size=n) * (0.5 + abs(X[:, 0]) / 2), scheme=kind),
        )
    bonferroni = result.conf_int(0.05 / len(truth), method="normal")
    return truth, {"Bonferroni normal": bonferroni, "auto": result.conf_int(simultaneous=True)}


def joint_tests(rng, scheme, n):
    """Count a test that does not reject as an interval that covers."""
    X = rng.normal(size=(n, 3))
    y = rng.normal(size=n) * (0.5 + abs(X[:, 0]))
    result = fit(rng, X, y, scheme=scheme)
    p_values = {
        "statsmodels HC3 Wald": sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3").f_pvalue,
        "wald_test": result.wald_test([1, 2, 3]).pvalue,
        "stepdown": result.p_values(adjust="stepdown").min(),
    }
    return 0.5, {name: np.array([0, 1]) + (p <= 0.05) for name, p in p_values.items()}


def ways_of_asking(rng, scheme, question):
    """Ask one question in every way, on 30 rows of log-normal leverage or 8 uneven groups."""
    groups = None
    if "cluster" in scheme:
        X, y, groups, _ = designs.clustered(rng, "uneven", 8)
    else:
        X, y, _ = designs.regression(rng, "leverage, heteroskedastic", 30)
    settings = {"scheme": scheme, "n_resamples": B, "random_state": int(rng.integers(2**31))}

    def model(X, **more):
        return BootstrapRegressor(**settings, **more).fit(X, y, groups=groups)

    def statistic(function):
        return model(X, statistic=lambda m: function(np.r_[m.intercept_, m.coef_])).result_

    result = (fitted := model(X)).result_
    if question == "ratio":  # its coefficient is its expansion about the truth
        return 0.5, {
            "coefficient": result.contrast([0, 0.5, -0.25]).conf_int(),
            "map": result.map(lambda t: t[1] / (2 + t[2])).conf_int(),
            "statistic": statistic(lambda t: t[1] / (2 + t[2])).conf_int(),
        }
    point = np.array([2.0, 1.0])
    limits = {
        "coefficient": model(X - point).result_.conf_int()[0],
        "contrast": result.contrast([1, *point]).conf_int(),
        "map": result.map(lambda t: t[0] + t[1:] @ point).conf_int(),
        "statistic": statistic(lambda t: t[0] + t[1:] @ point).conf_int(),
        "band": fitted.predict_conf_int([point])[0],
    }
    return 2.0, limits


def persistent(rng, kind, phi, n):
    x, noise = (designs.autoregressive(rng, phi, n) for _ in range(2))
    settings = {"scheme": "block", "n_resamples": B, "random_state": rng}
    if kind == "slope":
        result = fit(rng, x[:, None], noise, scheme="block").contrast(1)
    else:
        result = bootstrap(noise, np.mean if kind == "mean" else VECTORIZED["mean"], **settings)
    return 0.0, {"true width": result.estimate, "auto": result.conf_int()}


def own_function(rng, statistic, law, n):
    """Compare a functional with the same statistic as an unknown callable."""
    data, truth = designs.skewed(rng, statistic, law, n)
    settings = {"paired": True, "n_resamples": B, "random_state": int(rng.integers(2**31))}
    functions = {"functional": getattr(functionals, statistic), "lambda": VECTORIZED[statistic]}
    return truth, {name: bootstrap(data, f, **settings).conf_int() for name, f in functions.items()}


def glm_clusters(rng, kind, sizes, n_groups):
    X, y, groups, truth = designs.clustered_glm(rng, kind, sizes, n_groups)
    model, wrapper = GLMS[kind]
    result = fit(rng, X, y, model, groups, wrapper, scheme="cluster").contrast(1)
    return truth, {"true width": result.estimate} | by_method(result)


def small_strata(rng, kind, n_strata):
    """Draw strata of 2 to 5 units, with their own means and spreads."""
    design = np.random.default_rng(n_strata)
    sizes = np.full(n_strata, 2) if kind == "mean of pairs" else design.integers(2, 6, n_strata)
    sizes = np.maximum(sizes, 3) if kind == "mean of 3 to 5" else sizes
    strata = np.repeat(np.arange(n_strata), sizes)
    level, spread = design.normal(size=n_strata)[strata], design.uniform(0.5, 1.5, n_strata)[strata]
    x, noise = rng.normal(size=(2, len(strata)))
    y = level + spread * noise
    settings = {"n_resamples": B, "random_state": rng}
    if kind == "slope":
        result = (
            BootstrapRegressor(**settings).fit(x[:, None], y, strata=strata).result_.contrast(1)
        )
        return 0.0, {"true width": result.estimate} | by_method(result)
    result = bootstrap(y, np.mean, strata=strata, **settings)
    return level.mean(), {"true width": result.estimate} | by_method(result)


def few_replicates(rng, kind, count):
    """Ask for one default interval, or band, from `count` replicates."""
    settings = {"n_resamples": count, "random_state": rng}
    name, n = kind.rsplit(" ", 1)
    if name in ("pairs", "wild", "bayesian", "subsample", "band", "simultaneous", "ratio"):
        X, y, truth = designs.regression(rng, "heteroskedastic", int(n))
        scheme = "pairs" if name in ("band", "simultaneous", "ratio") else name
        model = BootstrapRegressor(scheme=scheme, **settings).fit(X, y)
        result = model.result_.contrast(1)
        if name == "band":
            return 2.0, {"auto": model.predict_conf_int([[2.0, 1.0]])[0]}
        if name == "simultaneous":
            return np.array([1.0, 0.0]), {"auto": model.conf_int(simultaneous=True)}
        if name == "ratio":
            truth, result = 0.5, model.result_.map(lambda t: t[1] / (2 + t[2]))
    elif name == "wild-cluster":
        X, y, groups, truth = designs.clustered(rng, "even", int(n))
        result = fit(rng, X, y, groups=groups, scheme=name, n_resamples=count).contrast(1)
    elif name == "logistic":
        X, y, truth = designs.generalised(rng, name, int(n))
        model, wrapper = GLMS[name]
        result = fit(rng, X, y, model, wrapper=wrapper, n_resamples=count).contrast(1)
    else:
        data, truth = designs.plain(rng, name.removeprefix("own "), int(n))
        key = name.removeprefix("own ").split(",")[0]
        function = VECTORIZED[key] if name.startswith("own") else getattr(functionals, key)
        result = bootstrap(data, function, paired=True, **settings)
    return truth, {"auto": result.conf_int()}


GLMS = {
    "logistic": (designs.UNPENALISED_LOGISTIC, BootstrapClassifier),
    "poisson": (PoissonRegressor(alpha=0), BootstrapRegressor),
}
ROWS = ["normal", "heteroskedastic", "skewed", "leverage", "leverage, heteroskedastic"]
LAWS = ["normal", "log-normal"]
SMOOTH = [f"{s}, {law}" for s in ("mean", "std", "correlation", "ratio") for law in LAWS]
SERIAL = ["mean, circular", "mean, stationary", "slope"]
FEW = [
    *("pairs 40", "pairs 300", "wild 40", "wild-cluster 12", "logistic 150", "bayesian 100"),
    *("band 100", "simultaneous 300", "ratio 100", "mean, normal 20", "mean, log-normal 200"),
    *("median, normal 100", "own correlation, normal 50"),
]


def indirect_effect(x, m, y, axis):
    """Multiply the slope of m on x by that of y on m, given x."""
    x, m, y = (v - v.mean(axis, keepdims=True) for v in (x, m, y))
    first = (x * m).sum(axis) / (x * x).sum(axis)
    rest = m - np.expand_dims(first, axis) * x
    return first * (rest * y).sum(axis) / (rest * rest).sum(axis)


def mediation(rng, slopes):
    x, noise, more = rng.normal(size=(3, 100))
    m = slopes[0] * x + noise
    data = x, m, slopes[1] * m + more
    result = bootstrap(data, indirect_effect, paired=True, n_resamples=B, random_state=rng)
    return np.prod(slopes), {"true width": result.estimate} | by_method(result)


STUDIES = {
    "pairs": (least_squares("pairs"), [ROWS, [25, 100]]),
    "wild": (least_squares("wild"), [ROWS, [25, 100]]),
    "pairs-large": (least_squares("pairs"), [ROWS, [300]]),
    "wild-cluster": (clusters("wild-cluster"), [["even", "uneven"], [6, 12, 30]]),
    "cluster": (clusters("cluster"), [["even", "uneven"], [6, 12, 30]]),
    "glm": (glm, [["logistic", "poisson", "overdispersed"], [50, 150]]),
    "plain": (plain, [SMOOTH, [15, 50]]),
    "median": (plain, [[f"median, {law}" for law in LAWS], [15, 50]]),
    "tied": (tied, [["0.1", "0.3", "0.5", "counts"], [30, 100]]),
    "block": (serial, [SERIAL, [0.3, 0.7], [100, 400]]),
    "persistent": (persistent, [["mean", "slope"], [0, 0.5, 0.8, 0.9, 0.95], [80, 200, 600]]),
    "persistent-lambda": (persistent, [["lambda"], [0, 0.5, 0.9], [80, 600]]),
    "ways": (ways_of_asking, [["pairs", "wild", "cluster", "wild-cluster"], ["prediction"]]),
    "ways-ratio": (ways_of_asking, [["pairs", "wild", "cluster", "wild-cluster"], ["ratio"]]),
    "own-function": (
        own_function,
        [["std", "variance"], ["log-normal", "exponential", "t5"], [15, 50]],
    ),
    "glm-clusters": (glm_clusters, [list(GLMS), ["even", "uneven"], [8, 15, 30]]),
    "strata": (
        small_strata,
        [["mean", "mean of pairs", "mean of 3 to 5", "slope"], [3, 6, 12, 30]],
    ),
    **{
        f"two-ways-{name}": (
            panels.two_ways,
            [[name], list(panels.DEPENDENCE), [(10, 10), (30, 10), (50, 20)]],
        )
        for name in ("wild", "least-squares", "Poisson", "mean", "absorbed-wild")
    },
    "differences": (panels.differences, [["wild-cluster", "cluster"], [15, 50], [4, 8]]),
    "mediation": (mediation, [[(0, 0.39), (0.14, 0.14), (0.14, 0.39), (0.39, 0.39)]]),
    "few": (few_replicates, [FEW, [2, 3, 5, 10, 20, 35, 50]]),
    "simultaneous": (simultaneous, [["pairs", "wild", "ecdf"], [50, 300]]),
    "joint-tests": (joint_tests, [["pairs", "wild"], [30, 100, 300]]),
}


def simulate(cell, settings, n_samples, seed=0):
    """Return each method's coverage in percent, and its median width."""
    outcomes = {}
    for i in range(n_samples):
        with warnings.catch_warnings(action="ignore"), suppress(SeparationError):
            truth, methods = cell(np.random.default_rng([seed, i]), *settings)
            for method, limits in methods.items():
                if method == "true width":  # then these are the estimate
                    outcomes.setdefault(method, []).append((0.95, 2 * abs(limits - truth)))
                    continue
                low, high = np.transpose(limits)
                covers = np.all((low <= truth) & (truth <= high))
                outcomes.setdefault(method, []).append((covers, np.mean(high - low)))
    return {
        method: (
            100 * np.mean([c for c, _ in rows]),
            np.nanquantile(
                [w for _, w in rows], 0.95 if method == "true width" else 0.5, method="lower"
            ),
        )
        for method, rows in outcomes.items()
        if len(rows) > 0.95 * n_samples
    }


def report(name, n_samples, by_cell):
    cell, factors = STUDIES[name]
    cells = list(product(*factors))
    found = Parallel(-1)(delayed(simulate)(cell, c, n_samples, i) for i, c in enumerate(cells))
    methods = [method for method in found[0] if all(method in each for each in found)]
    coverage, width = np.transpose([[each[m] for m in methods] for each in found])
    ratio = width / width[0]
    rows = [
        [
            m,
            f"{abs(c - 95).mean():.1f}",
            f"{c[abs(c - 95).argmax()]:.1f}",
            f"{np.median(r):.2f}",
            f"{r.max():.2f}",
        ]
        for m, c, r in zip(methods, coverage, ratio, strict=True)
    ]
    print_table(name, ["Method", "Mean gap", "Worst cell", "Median width", "Widest cell"], rows)
    if by_cell:
        rows = [
            [c, *(f"{a:.1f} ({b:.2f})" for a, b in zip(own, r, strict=True))]
            for c, own, r in zip(cells, coverage.T, ratio.T, strict=True)
        ]
        print_table(f"{name}: coverage (width)", ["Cell", *methods], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*STUDIES, "bands", "few_bands", "new_observations", "validated", "curves", "effects"]
    parser.add_argument("studies", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--samples", type=int, default=1000, help="samples in each cell")
    parser.add_argument("--cells", action="store_true", help="also print every cell")
    arguments = parser.parse_args()
    print_setting()
    error = 100 * np.sqrt(0.95 * 0.05 / arguments.samples)
    print(f"Monte Carlo error of a cell: {error:.2f}; a perfect method's gap: {0.8 * error:.2f}")
    for study in arguments.studies:
        if study in STUDIES:
            report(study, arguments.samples, arguments.cells)
        elif study == "effects":
            effects.effects(arguments.samples)
        elif study in ("validated", "curves"):
            getattr(evaluation, study)(arguments.samples)
        else:  # imported here, since these need MAPIE and the R data sets
            getattr(import_module("benchmarks.predictions"), study)(arguments.samples)
