"""What several test modules share."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from skboot import BootstrapClassifier, BootstrapRegressor, bootstrap

ROW_SCHEMES = ["pairs", "cluster", "block", "bayesian", "subsample"]
SCHEMES = [*ROW_SCHEMES, "residual", "wild", "wild-cluster", "parametric"]


def regress(estimator=None, **settings):
    return BootstrapRegressor(estimator, **{"n_resamples": 59, "random_state": 0} | settings)


def classify(estimator=None, **settings):
    return BootstrapClassifier(estimator, **{"n_resamples": 59, "random_state": 0} | settings)


def groups_for(scheme, n):
    return np.arange(n) // 4 if "cluster" in scheme else None


def logistic(strength=0.0, **params):
    """Build a LogisticRegression in the spelling of the installed scikit-learn."""
    if "alpha" in LogisticRegression().get_params():
        return LogisticRegression(alpha=strength, **params)
    return LogisticRegression(C=1 / strength if strength else np.inf, **params)


def drawn_rows(n, n_resamples=59, **settings):
    """Return the rows of each resample that the seed 0 gives, to refit by hand."""
    seen = []

    def spy(rows):
        seen.append(rows)
        return rows.mean()

    bootstrap(np.arange(n), spy, n_resamples=n_resamples, random_state=0, **settings)
    return seen[-n_resamples:]
