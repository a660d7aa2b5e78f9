"""What a message recommends works when it is tried."""

import re
import warnings

import numpy as np
import pytest
from helpers import SCHEMES, classify, groups_for, regress
from sklearn.linear_model import LinearRegression, PoissonRegressor, QuantileRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC

from skboot import bootstrap
from skboot.exceptions import BootstrapWarning


def recommended(call):
    """Return the schemes that the call's error, or its warning, says to use."""
    try:
        call()
    except (ValueError, BootstrapWarning) as error:
        return re.findall(r"(?:[Uu]se scheme=| or scheme=| or )'([a-z-]+)'", str(error))
    return []


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        PoissonRegressor(),
        QuantileRegressor(),
        KNeighborsRegressor(),
        LinearSVC(),
    ],
)
def test_a_recommended_scheme_takes_the_same_input(linear, scheme, model):
    X = np.c_[linear[0], np.arange(60) % 30 == 0]
    wrap, y = (
        (classify, linear[1] > 3) if isinstance(model, LinearSVC) else (regress, abs(linear[1]))
    )

    def fit(name):
        return wrap(model, scheme=name, n_resamples=19).fit(X, y, groups=groups_for(scheme, 60))

    for name in recommended(lambda: fit(scheme)):
        with warnings.catch_warnings(action="ignore"):
            assert fit(name).scheme == name


@pytest.mark.parametrize("scheme", ["residual", "wild", "wild-cluster", "parametric", "bayesian"])
def test_the_same_for_a_statistic(linear, scheme):
    def run(name):
        return bootstrap(linear[1], lambda v: v.mean(), scheme=name, groups=groups_for(scheme, 60))

    (name,) = recommended(lambda: run(scheme))
    assert run(name).standard_error > 0


@pytest.mark.parametrize("alpha", [0.05, 0.01, 0.003])
def test_a_recommended_number_of_replicates_is_enough(linear, alpha):
    with pytest.raises(ValueError, match="too few") as caught:
        bootstrap(linear[1], np.mean, n_resamples=9).conf_int(alpha, method="percentile")
    count = int(re.search(r"n_resamples to (\d+)", str(caught.value))[1])
    limits = bootstrap(linear[1], np.mean, n_resamples=count).conf_int(alpha, method="percentile")
    assert np.isfinite(limits).all()
