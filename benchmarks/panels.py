"""Speed with fixed effects, two ways of clustering and counted rows; coverage of the first two."""

from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from benchmarks.models import simulate, wrap
from benchmarks.report import print_table
from benchmarks.timing import peak_megabytes, seconds, show
from skboot import BootstrapRegressor, FixedEffectsRegression, bootstrap


def fitted(model, X, y, scheme, count, **given):
    wrapper = wrap(model, scheme=scheme, n_resamples=count)
    return lambda: wrapper.fit(X, y, **given).conf_int()


def with_effects(X, y, **sets):
    frame = pd.DataFrame(X).add_prefix("x").assign(**sets)
    return FixedEffectsRegression(list(sets)), frame, y + sum(np.sin(own) for own in sets.values())


def workloads():
    """Yield a name, the work, the same without its difficulty, and the target for their ratio."""
    rng, ols = np.random.default_rng(0), LinearRegression()
    (X, y), rows = simulate(10_000, 10), np.arange(10_000)
    restricted = partial(fitted, scheme="wild-cluster", count=9999, groups=rows % 50)
    plain = restricted(ols, X, y)
    layouts = {
        "nested in the groups": {"unit": rows % 200},
        "crossing the groups": {"unit": rng.integers(200, size=10_000)},
        "180 nested and 20 years": {
            "unit": rows % 50 * 4 + rows // 50 % 4 * (rows % 50 > 6),
            "year": rows // 500,
        },
    }
    for name, sets in layouts.items():
        work = restricted(*with_effects(X, y, **sets))
        yield f"Restricted test, 50 groups; 200 effects, {name}", work, plain, 1.5
    work = restricted(ols, X, y, groups=np.c_[rows % 50, rows // 500])
    yield "Restricted test, two ways, 50 x 20 groups", work, plain, 4

    (X, y), rows = simulate(70_000, 10), np.arange(70_000)
    layouts = {
        "3,980 + 20": {"firm": rows % 3980, "year": rows // 3500},
        "3,000 + 1,000": {"firm": rows % 3000, "year": rng.integers(1000, size=70_000)},
    }
    for name, sets in layouts.items():
        for scheme in ("wild-cluster", "wild", "cluster", "pairs"):
            groups = sets["firm"] if "cluster" in scheme else None
            run = partial(fitted, scheme=scheme, count=1999, groups=groups)
            yield f"{name} effects, {scheme}", run(*with_effects(X, y, **sets)), run(ols, X, y), 10


def speed():
    def rows():
        for name, work, plain, target in workloads():
            time, without = seconds(work), seconds(plain)
            ratio = f"{time / without:.1f}x"
            marked = ratio if time <= target * without else f"**{ratio}**"
            yield [
                name,
                show(time),
                show(without),
                f"{marked} ({target})",
                f"{peak_megabytes(work):.0f}",
            ]

    header = ["Workload", "Time", "Without effects, or one way", "Over that (target)", "Peak MB"]
    print_table("Panels and counts", header, chain(rows(), counted()))


def one_fit():
    """Yield rows for the table of peers: a fit with no bootstrap, whose slopes have to agree."""
    rng = np.random.default_rng(0)

    def pyfixest(model, frame, y, weights):
        from pyfixest import feols

        formula = f"y ~ {' + '.join(frame.columns[:10])} | {' + '.join(model.absorb)}"
        peer = partial(feols, formula, frame.assign(y=y, w=weights), weights="w")
        np.testing.assert_allclose(model.coef_, peer().coef(), atol=1e-10)
        return seconds(peer)

    for sizes in [(3980, 20), (3000, 1000)]:
        sets = {f"set{k}": rng.integers(size, size=70_000) for k, size in enumerate(sizes)}
        model, *data = *with_effects(*simulate(70_000, 10), **sets), rng.uniform(0.5, 2, 70_000)
        name = f"One fit with {sizes[0]:,} + {sizes[1]:,} effects, 70,000 x 10"
        yield (
            name,
            1,
            seconds(partial(model.fit, *data)),
            {"pyfixest": partial(pyfixest, model, *data)},
        )


def counted():
    rng = np.random.default_rng(0)
    for n in (4, 100, 1000):
        X, y = np.c_[np.arange(n) // 2 % 2, np.arange(n) // 4 / n][:, : n // 4], np.arange(n) % 2
        counts = rng.multinomial(10**9, rng.dirichlet(np.full(n, 5)))
        mean = partial(bootstrap, X.sum(axis=1) + y, np.mean, frequencies=counts, n_jobs=2)
        works = {"Mean": lambda mean=mean: mean().conf_int()}
        works["Logistic"] = fitted(LogisticRegression(), X, y, "pairs", 1999, frequencies=counts)
        for name, work in works.items():
            time = seconds(work)
            text = show(time) if time <= 0.05 else f"**{show(time)}**"
            label = f"{name} of 10⁹ observations in {n:,} rows"
            yield [label, f"{text} (50 ms)", "", "", f"{peak_megabytes(work):.0f}"]


#: The shares of a variable's variance that belong to its firm and to its year.
DEPENDENCE = {
    "none": (0, 0),
    "firms": (0.3, 0),
    "years": (0, 0.3),
    "weak": (0.05, 0.05),
    "both": (0.3, 0.3),
}


def two_ways(rng, estimate, dependence, shape):
    """Simulate a cell of the coverage study, with two rows for each firm and year."""
    groups = np.indices((*shape, 2)).reshape(3, -1)[:2].T
    shares = np.array(DEPENDENCE[dependence])

    def noise():
        shared = [rng.normal(size=n)[own] for n, own in zip(shape, groups.T, strict=True)]
        return np.sqrt(shares) @ shared + np.sqrt(1 - shares.sum()) * rng.normal(size=len(groups))

    X, e = np.c_[noise(), noise()], noise()
    settings = {"scheme": "cluster", "n_resamples": 999, "random_state": rng}
    if estimate == "mean":
        result = bootstrap(0.3 + e, np.mean, groups=groups, **settings)
        return 0.3, {"true width": result.estimate, "auto": result.conf_int()}
    y, model = 0.3 * X[:, 0] + e, None
    if estimate == "Poisson":
        y, model = rng.poisson(np.exp(0.3 * X[:, 0] + e / 2)), PoissonRegressor(alpha=0)
    if "absorbed" in estimate:
        X, model = np.c_[X, groups], FixedEffectsRegression([2, 3])
        y = 0.3 * X[:, 0] + e + X[:, 0] * (noise() - noise()) / 2 * (dependence != "none")
    settings["scheme"] = "wild-cluster" if "wild" in estimate else "cluster"
    wrapper = BootstrapRegressor(model, keep_estimators=False, **settings).fit(X, y, groups=groups)
    return 0.3, {"true width": wrapper.coef_[0], "auto": wrapper.conf_int()[0]}


def differences(rng, scheme, n_states, n_treated):
    """Simulate a difference-in-differences over 12 years, with persistent and unequal noise."""
    state, year = np.indices((n_states, 12)).reshape(2, -1)
    treated = (state < n_treated) & (year >= rng.integers(4, 9, n_states)[state])
    noise = rng.normal(size=(n_states, 12)).cumsum(axis=1) * rng.uniform(0.5, 1.5, (n_states, 1))
    X = np.c_[state, year, treated]
    settings = {"scheme": scheme, "n_resamples": 999, "random_state": rng}
    model = BootstrapRegressor(FixedEffectsRegression([0, 1]), **settings)
    model.fit(X, treated + noise.ravel(), groups=state)
    return 1, {"true width": model.coef_[0], "auto": model.conf_int()[0]}
