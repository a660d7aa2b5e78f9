"""Checking that a model can be refitted, and making the copy from which it is."""

from sklearn.base import clone
from sklearn.ensemble import StackingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, RidgeCV

from skboot._sklearn.losses import is_ranker
from skboot._sklearn.structure import Steps, is_built_in, nested
from skboot._sklearn.weights import accept_weights
from skboot._support.types import Estimator


def private_copy(estimator: Estimator) -> Estimator:
    """Return an unfitted copy that accepts weights, and does not write to its input."""
    model = clone(estimator)
    _spell_out_defaults(model)
    _check_refittable(Steps.of(model))
    for step in filter(is_built_in, nested(model)):
        for name in {"copy", "copy_X", "copy_x"} & set(vars(step)):
            setattr(step, name, True)
    accept_weights(model)
    return model


def _spell_out_defaults(model: Estimator) -> None:
    """Set the inner estimators that would otherwise be made inside ``fit``, out of reach."""
    for target in Steps.of(model).targets:
        target.regressor = LinearRegression() if target.regressor is None else target.regressor
    for step in list(nested(model)):
        if isinstance(step, StackingRegressor) and step.final_estimator is None:
            step.final_estimator = RidgeCV()


def _check_refittable(parts: Steps) -> None:
    if isinstance(parts.final, FrozenEstimator):
        raise ValueError(
            "A FrozenEstimator ignores refitting, so every standard error would be 0. Pass "
            "the unfrozen estimator; to score a fixed model, use bootstrap_metric."
        )
    if not all(search.refit for search in parts.searches):
        raise ValueError("A search with refit=False leaves no fitted model. Set refit=True.")
    if not is_built_in(parts.final) and is_ranker(parts.final):
        raise ValueError(
            f"{type(parts.final).__name__} ranks rows within queries, which resampling its rows "
            "would scramble. Fit it inside a statistic, and resample whole queries: "
            "bootstrap(frame, statistic, scheme=Cluster(relabel=True), groups=frame['query'])."
        )
