"""Keeping the full fit's categories in every replicate."""

from collections.abc import Callable
from typing import Any

from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from skboot._sklearn.structure import nested
from skboot._support.types import Estimator, Table

ENCODERS = (OneHotEncoder, OrdinalEncoder)
_TAG = "_skboot_step"


def fit_and_tag(step: int, encoder: Estimator, fit: Callable[..., Any], *args: Table) -> Estimator:
    """Fit an encoder of the full fit, and mark it with its place in the model."""
    setattr(encoder, _TAG, step)
    return fit(*args)


def collect(model: Estimator, unfitted: Estimator) -> dict[int, Estimator]:
    """Find the marked encoders of a fitted model, and remove the marks."""
    if not any(isinstance(step, ENCODERS) for step in nested(unfitted)):
        return {}  # which spares a walk through every tree of a forest
    marked = [step for step in nested(model) if _TAG in getattr(step, "__dict__", ())]
    marked.sort(key=lambda encoder: sum(map(len, encoder.categories_)))
    return {vars(encoder).pop(_TAG): encoder for encoder in marked if _TAG in vars(encoder)}


def fit_and_adopt(
    full: Estimator | None, encoder: Estimator, fit: Callable[..., Any], *args: Table
) -> Estimator:
    """Fit a replicate's encoder, then give it the full fit's state if that covers its levels."""
    fit(*args)
    if full is not None and _covers(full, encoder):
        encoder.__dict__.update(vars(full))
    return encoder


def _covers(full: Estimator, encoder: Estimator) -> bool:
    def identity(step: Estimator) -> str:
        names = list(getattr(step, "feature_names_in_", []))
        return repr([step.get_params(), step.n_features_in_, names])

    return identity(full) == identity(encoder) and all(
        {str(level) for level in seen} <= {str(level) for level in known}
        for seen, known in zip(encoder.categories_, full.categories_, strict=True)
    )
