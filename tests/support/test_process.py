"""A run leaves the process as it found it, and survives what users' code does."""

import threading
import warnings

import numpy as np
import pytest
from helpers import regress
from joblib import parallel_config
from sklearn.model_selection import cross_validate
from threadpoolctl import threadpool_info, threadpool_limits

from skboot import bootstrap
from skboot.exceptions import BootstrapWarning


def test_overlapping_fits(linear):
    def state():
        threads = [pool["num_threads"] for pool in threadpool_info()]
        return threads, warnings.showwarning, warnings._showwarnmsg

    with threadpool_limits(2), parallel_config("threading"):
        before = state()
        cross_validate(regress(), *linear, n_jobs=2, cv=12)
        assert state() == before


def test_filters_hold_in_other_threads_and_come_back():
    outcomes = []

    def elsewhere():
        try:
            warnings.warn("unrelated", FutureWarning, stacklevel=1)
        except FutureWarning:
            outcomes.append("raised")

    def statistic(x):
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
        return x.mean()

    before = list(warnings.filters)
    bootstrap(np.arange(4.0), statistic, n_resamples=3)
    assert outcomes == ["raised"] * 8
    assert warnings.filters == before


def test_a_statistic_may_record_its_own_warnings():
    def count(x):
        with warnings.catch_warnings(record=True) as caught:
            warnings.warn("mine", stacklevel=1)
        return len(caught)

    assert (bootstrap(np.arange(4.0), count, n_resamples=3).replicates == 1).all()


def test_a_reused_output_array(rng):
    out = np.zeros(1)
    x = rng.normal(size=20)
    reused, fresh = (
        bootstrap(x, f, n_resamples=9, random_state=0)
        for f in (lambda v: np.mean(v[None], axis=1, out=out), np.mean)
    )
    np.testing.assert_allclose(reused.replicates[:, 0], fresh.replicates)


def test_an_error_that_does_not_unpickle_is_still_counted():
    class Awkward(Exception):
        def __init__(self, a, b):
            super().__init__(f"{a} {b}")

    def statistic(x):
        if x[0] > 15:
            raise Awkward("too", "large")
        return x.mean()

    with pytest.warns(BootstrapWarning, match="Awkward: too large"):
        counts = {
            bootstrap(np.arange(20), statistic, n_resamples=50, n_jobs=j, random_state=0).n_failed
            for j in (1, 2)
        }
    assert len(counts) == 1


def test_shared_memory_may_be_required(linear):
    with parallel_config(require="sharedmem"):
        shared = regress(solver="refit", n_jobs=2).fit(*linear)
    np.testing.assert_allclose(shared.coef_replicates_, regress().fit(*linear).coef_replicates_)
