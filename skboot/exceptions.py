"""Warnings and errors of skboot."""

__all__ = ["BootstrapWarning", "NoInferenceError", "SeparationError"]


class BootstrapWarning(UserWarning):
    """Some terms, or some replicates, have no value."""


class SeparationError(ValueError):
    """The model's likelihood has no maximum on the full data."""


class NoInferenceError(ValueError, AttributeError):
    """The fit holds no replicates of what was asked for.

    Like scikit-learn's ``NotFittedError`` it is also an ``AttributeError``, so ``hasattr`` works.
    """
