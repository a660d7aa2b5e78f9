"""Warnings and errors of skboot."""

__all__ = ["BootstrapWarning", "NoInferenceError", "SeparationError"]


class BootstrapWarning(UserWarning):
    """Some terms or replicates have no value, or the bootstrap does not hold for them."""


class SeparationError(ValueError):
    """The model's likelihood has no maximum on the full data."""


class NoInferenceError(ValueError, AttributeError):
    """The fit holds no replicates of what was asked for.

    Like scikit-learn's ``NotFittedError`` it is also an ``AttributeError``, so ``hasattr`` works.
    """
