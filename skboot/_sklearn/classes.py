"""The rows of a linear classifier's coefficients, by class."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.svm import SVC, NuSVC

from skboot._support.types import Array, Estimator


@dataclass(frozen=True, eq=False)
class Classes:
    """The full fit's classes, and how its coefficients stand for them."""

    labels: Array
    softmax: bool
    one_vs_one: bool

    @classmethod
    def of(cls, final: Estimator) -> "Classes | None":
        """Describe a fitted classifier; None for any other estimator."""
        if not hasattr(final, "classes_"):
            return None
        softmax = isinstance(final, LogisticRegression | LogisticRegressionCV)
        return cls(final.classes_, softmax, isinstance(final, SVC | NuSVC))

    def row_names(self) -> list[str]:
        """Name the rows of a model with three classes or more."""
        if self.one_vs_one:
            return [f"{a} vs {b}" for a, b in combinations(self.labels, 2)]
        return [str(label) for label in self.labels]

    def place(self, seen: Array, stack: Array, n_rows: int) -> tuple[Array, Array]:
        """Put the rows of a fit that has `seen` fewer classes among the full fit's `n_rows`.

        `stack` has shape (k, its rows, n_terms). Also returns which rows are left without a value.
        """
        placed = np.zeros((len(stack), n_rows, stack.shape[2]))
        present = np.isin(self.labels, seen)
        if len(seen) < 2:
            return placed, np.ones(n_rows, dtype=bool)
        if self.one_vs_one:
            present = np.array([a and b for a, b in combinations(present, 2)])
            stack = -stack if len(seen) == 2 else stack  # scikit-learn flips a lone pair
        elif len(seen) == 2:  # a binary model has one row, for the second class
            stack = np.concatenate([-stack, stack], axis=1) / (2 if self.softmax else 1)
        placed[:, present] = stack
        return placed, ~present
