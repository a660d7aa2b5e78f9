"""What several test modules share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression

from skboot import BootstrapClassifier, BootstrapRegressor, bootstrap
from skboot._models.fitter import Fitter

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


def compare(model, X, y, weights=None, scheme="pairs", most_refits=0, **settings):
    """Fit with both solvers, and check that the batched one did nearly all of its own work."""
    wrapper = (classify if is_classifier(model) else regress)(
        model, scheme=scheme, n_resamples=39, **settings
    )
    data, refits, fit = (X, y, weights, groups_for(scheme, len(y))), [], Fitter.refit
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Fitter, "refit", lambda *args: refits.append(1) or fit(*args))
        batched = clone(wrapper).fit(*data)
    assert batched.solver_ == "batched"
    assert len(refits) <= most_refits
    refit = wrapper.set_params(solver="refit").fit(*data)
    assert_allclose(batched.result_.replicates, refit.result_.replicates, rtol=1e-6, atol=1e-7)
    assert_allclose(
        batched.result_.conf_int(0.1), refit.result_.conf_int(0.1), rtol=1e-5, atol=1e-6
    )
    assert_allclose(
        batched.predict_replicates(X), refit.predict_replicates(X), rtol=1e-6, atol=1e-6
    )
    return batched


def wrapped(metric):
    """Hide a metric in a function that skboot cannot recognise."""
    return lambda y, said, sample_weight=None: metric(y, said, sample_weight=sample_weight)
