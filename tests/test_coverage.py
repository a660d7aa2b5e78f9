"""A small, seeded part of the coverage study, on cells where simpler intervals fail."""

import numpy as np
import pytest

from benchmarks import coverage

N_SAMPLES = 250


@pytest.mark.parametrize(
    ("study", "cell"),
    [
        ("pairs", ("heteroskedastic", 25)),
        ("wild", ("leverage, heteroskedastic", 100)),
        ("wild-cluster", ("uneven", 6)),
        ("plain", ("std, normal", 15)),
        ("block", ("mean, circular", 0.7, 100)),
    ],
)
def test_auto_covers(monkeypatch, study, cell):
    monkeypatch.setattr(coverage, "B", 399)
    monkeypatch.setattr(coverage, "METHODS", ["auto", "pivotal", "percentile"])
    found = coverage.simulate(coverage.STUDIES[study][0], cell, N_SAMPLES)
    error = 100 * np.sqrt(0.95 * 0.05 / N_SAMPLES)
    assert found["auto"][0] == pytest.approx(94, abs=3 * error)
    assert found["auto"][0] > found["pivotal"][0] + 2
