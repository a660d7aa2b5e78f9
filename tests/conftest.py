import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def linear(rng):
    """Sixty heteroskedastic rows with slopes 1, -2 and 0."""
    X = rng.normal(size=(60, 3))
    return X, 3 + X @ [1.0, -2.0, 0.0] + rng.normal(size=60) * (0.5 + abs(X[:, 0]))


@pytest.fixture
def binary(rng):
    X = rng.normal(size=(150, 2))
    return X, (X @ [1.0, -0.5] + rng.logistic(size=150) > 0).astype(int)


class Case(dict):
    """One case of the reference answers, with its data."""

    def __getattr__(self, key):
        import pandas as pd

        column = self[key]
        return None if column is None else pd.read_csv(REFERENCE / self["data"])[column]

    def check(self, key, actual, n_resamples=None):
        """Compare within Monte Carlo error, or to 1e-7 for a deterministic answer."""
        expected = np.reshape(self["expected"][key], np.shape(actual))
        if key not in (self["mc_se"] or {}):
            np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-12)
            return
        mc_se = np.reshape(self["mc_se"][key], np.shape(actual))
        tolerance = 4.5 * mc_se * np.sqrt(1 + self["n_resamples"] / n_resamples)
        assert np.all(abs(actual - expected) <= tolerance), (key, actual, expected, tolerance)


@pytest.fixture(scope="session")
def reference():
    if not REFERENCE.exists():
        pytest.skip("the reference answers are not beside this checkout")
    return {case["id"]: Case(case) for case in json.loads((REFERENCE / "cases.json").read_text())}
