"""How time and memory grow."""

import numpy as np
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
)

from benchmarks.models import B, simulate, wrap
from benchmarks.report import print_table
from benchmarks.timing import peak_megabytes, seconds, show
from skboot import FixedEffectsRegression


def growth():
    def row(model, scheme, n, count):
        X, y = simulate(n, 10, model)
        limit = 3 * X.nbytes / 1e6 + 300
        if isinstance(model, FixedEffectsRegression):
            X = np.c_[np.arange(n) // 20, np.arange(n) % 20, X]
        wrapper = wrap(model, scheme=scheme, n_resamples=count)
        time = seconds(lambda: wrapper.fit(X, y).conf_int(), 0.2, most=2)
        peak = peak_megabytes(lambda: wrapper.fit(X, y))
        memory = f"{peak:.0f} ({limit:.0f})" if peak <= limit else f"**{peak:.0f}** ({limit:.0f})"
        name = f"{type(model).__name__}, {scheme}"
        return [name, f"{n:,}", count, show(time), f"{1e9 * time / n / count:.1f}", memory]

    fits = [
        (LinearRegression(), "pairs"),
        (LinearRegression(), "wild"),
        (LogisticRegression(), "pairs"),
        (FixedEffectsRegression([0, 1]), "wild"),
    ]
    sizes = [(10_000, B), (100_000, B), (100_000, 2 * B + 1), (1_000_000, 499)]
    header = ["Model, 10 columns", "Rows", "Replicates", "Time", "ns a row and replicate"]
    print_table("Growth", [*header, "Peak MB (limit)"], (row(*f, *s) for f in fits for s in sizes))
