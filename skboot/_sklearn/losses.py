"""What a model's loss says of the distribution of y."""

from typing import NamedTuple

from sklearn import linear_model as lm
from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.multioutput import MultiOutputRegressor, RegressorChain

from skboot._sklearn.structure import is_built_in, nested
from skboot._support.types import Estimator


class Distribution(NamedTuple):
    """The family that a model implies, if any, and what sets it apart from a Gaussian."""

    family: str | None
    trait: str = ""


GAUSSIAN = Distribution("gaussian")
_FOLLOWS_MEAN = "models a variance that follows the mean"
_POISSON = Distribution("poisson", _FOLLOWS_MEAN)
_GAMMA = Distribution("gamma", _FOLLOWS_MEAN)
_TWEEDIE = Distribution(None, _FOLLOWS_MEAN)
_QUANTILE = Distribution(None, "estimates a quantile, not the mean")
#: Losses as scikit-learn, XGBoost, LightGBM and CatBoost spell them, without a prefix like "reg:".
_SPELLINGS = {
    GAUSSIAN: (
        *("squared_error", "squarederror", "linear", "regression", "regression_l2", "l2", "mse"),
        *("mean_squared_error", "rmse", "l2_root", "root_mean_squared_error", "multirmse"),
        *(
            "huber",
            "pseudohubererror",
            "fair",
            "ls",
            "least_squares",
            "squared",
            "gaussian",
            "mean",
        ),
    ),
    _POISSON: ("poisson",),
    _GAMMA: ("gamma",),
    _TWEEDIE: ("tweedie",),
    _QUANTILE: (
        *("quantile", "quantileerror", "median", "absolute_error", "absoluteerror"),
        *("regression_l1", "l1", "mae", "mean_absolute_error", "mape"),
    ),
}
_BY_NAME = {name: kind for kind, names in _SPELLINGS.items() for name in names}
#: Regressors that predict what the models within them do.
_WRAPPERS = (MultiOutputRegressor, RegressorChain, BaggingRegressor, VotingRegressor)
_RANKING = ("rank:", "lambdarank", "rank_xendcg", "xendcg", "yetirank", "pairlogit")


def distribution_of(model: Estimator) -> Distribution:
    """Describe the distribution that a final estimator implies."""
    if is_classifier(model):
        if hasattr(model, "predict_proba") and getattr(model, "class_weight", None) is None:
            return Distribution("categorical", "predicts classes")
        return Distribution(None, "has no class probabilities of the data to draw from")
    if isinstance(model, lm.TweedieRegressor):
        if model.power == 0 and model.link == "log":
            return Distribution(None, "has a log link")
        return {0: GAUSSIAN, 1: _POISSON, 2: _GAMMA}.get(model.power, _TWEEDIE)
    for kind, implied in [
        (lm.PoissonRegressor, _POISSON),
        (lm.GammaRegressor, _GAMMA),
        (lm.QuantileRegressor, _QUANTILE),
    ]:
        if isinstance(model, kind):
            return implied
    if isinstance(model, _WRAPPERS):
        members = nested(model.get_params(deep=False))
        others = (distribution_of(member) for member in members if is_regressor(member))
        other = next((each for each in others if each != GAUSSIAN), None)
        return (
            GAUSSIAN if other is None else Distribution(None, f"holds a model that {other.trait}")
        )
    loss = _loss_of(model)
    if loss is None:
        return GAUSSIAN
    words = loss.lower().split(":") if isinstance(loss, str) else []
    # scikit-learn's other losses are symmetric about the mean. Nothing is known of anyone else's.
    other = GAUSSIAN if is_built_in(model) else Distribution(None, f"has the loss {loss!r:.60}")
    return next((_BY_NAME[word] for word in words if word in _BY_NAME), other)


def has_positive_mean(model: Estimator) -> bool:
    """Tell whether a regressor models a mean that cannot be negative."""
    negative_power = (
        getattr(model, "power", 0) < 0 if isinstance(model, lm.TweedieRegressor) else False
    )
    return distribution_of(model).trait == _FOLLOWS_MEAN and not negative_power


def is_ranker(model: Estimator) -> bool:
    """Tell whether a model learns from the order of rows within queries."""
    named = type(model).__name__.endswith("Ranker")
    return named or str(_loss_of(model)).lower().startswith(_RANKING)


def _loss_of(model: Estimator) -> object:
    if isinstance(model, DummyRegressor):
        return model.strategy
    if isinstance(criterion := getattr(model, "criterion", None), str) and not hasattr(
        model, "loss"
    ):
        return criterion if criterion in _BY_NAME else None  # a tree's, or else "aic" and the like
    settings = model.get_params(deep=False)
    keys = ("loss", "objective", "objective_type", "loss_function", "application", "app")
    return next((settings[key] for key in keys if settings.get(key) is not None), None)
