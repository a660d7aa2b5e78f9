"""The populations of the coverage study. Each function draws one sample, with the true value."""

import numpy as np
from scipy import signal, special, stats
from sklearn.linear_model import LogisticRegression

UNPENALISED_LOGISTIC = LogisticRegression(
    **{"alpha": 0} if hasattr(LogisticRegression(), "alpha") else {"C": np.inf}
)


def regression(rng, kind, n):
    """Draw two features; the first has slope 1."""
    X = rng.lognormal(size=(n, 2)) if kind.startswith("leverage") else rng.normal(size=(n, 2))
    noise = rng.exponential(size=n) - 1 if kind == "skewed" else rng.normal(size=n)
    if kind in ("heteroskedastic", "skewed"):
        noise *= 0.5 + abs(X[:, 0])
    if kind == "leverage, heteroskedastic":
        noise *= X[:, 0]
    return X, X[:, 0] + noise, 1.0


def clustered(rng, kind, n_groups):
    """Draw a regressor that is constant within groups, of 20 rows each or of 4 to 60."""
    growth = np.exp(3 * np.arange(n_groups) / n_groups) if kind == "uneven" else np.ones(n_groups)
    groups = np.repeat(np.arange(n_groups), np.round(20 * growth / growth.mean()).astype(int))
    X = np.c_[rng.normal(size=n_groups)[groups], rng.normal(size=len(groups))]
    noise = 0.6 * rng.normal(size=n_groups)[groups] + 0.8 * rng.normal(size=len(groups))
    return X, X[:, 0] + noise, groups, 1.0


def generalised(rng, kind, n):
    """Draw two features; the first has slope 0.5 on the link's scale."""
    X = rng.normal(size=(n, 2))
    eta = 0.5 * X[:, 0] + 0.3
    if kind == "logistic":
        return X, rng.binomial(1, special.expit(eta)), 0.5
    spread = rng.gamma(1.5, 1 / 1.5, n) if kind == "overdispersed" else 1
    return X, rng.poisson(np.exp(eta + 0.5) * spread), 0.5


def plain(rng, kind, n):
    """Draw the samples of a statistic, from "<statistic>, <normal or log-normal>"."""
    statistic, law = kind.split(", ")
    a, b = rng.normal(size=(2, n))
    b = 0.6 * a + 0.8 * b
    if law == "normal":
        x, y = 5 + a, 4 + b
        truths = {"mean": 5, "std": 1, "correlation": 0.6, "ratio": 1.25, "median": 5}
    else:
        s = 1.0 if statistic in ("mean", "median") else 0.6
        x, y, law = np.exp(s * a), np.exp(s * b), stats.lognorm(s)
        correlation = np.expm1(0.6 * s**2) / np.expm1(s**2)
        truths = {
            "mean": law.mean(),
            "std": law.std(),
            "correlation": correlation,
            "ratio": 1,
            "median": 1,
        }
    return (x, y) if statistic in ("correlation", "ratio") else (x,), truths[statistic]


def tied(rng, kind, n):
    """Draw a proportion's 0s and 1s, or counts."""
    if kind == "counts":
        return (rng.poisson(1.0, n),), 1.0
    return (rng.binomial(1, float(kind), n),), float(kind)


def autoregressive(rng, phi, n):
    return signal.lfilter([1], [1, -phi], rng.normal(size=n + 100))[100:]


def skewed(rng, statistic, law, n):
    """Draw a sample of a skewed or heavy-tailed law, with its "std" or "variance"."""
    law = {"log-normal": stats.lognorm(1), "exponential": stats.expon(), "t5": stats.t(5)}[law]
    return (law.rvs(n, random_state=rng),), law.std() if statistic == "std" else law.var()


def clustered_glm(rng, kind, sizes, n_groups):
    """Draw outcomes that depend on one another within groups, and whose marginal slope is 0.5."""
    X, y, groups, _ = clustered(rng, sizes, n_groups)
    level = special.ndtr(y - X[:, 0])
    eta = 0.5 * X[:, 0] + 0.3
    y = level < special.expit(eta) if kind == "logistic" else stats.poisson.ppf(level, np.exp(eta))
    return X, y, groups, 0.5
