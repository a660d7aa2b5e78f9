"""Getting sample weights to the steps of a model, with metadata routing on or off."""

from sklearn import get_config
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skboot._sklearn.structure import Steps, nested
from skboot._support.compat import BaseSearchCV, unset_weight_requests
from skboot._support.types import Estimator


def accept_weights(model: Estimator) -> None:
    """Under routing, make each step that has no say on ``sample_weight`` yet request it."""
    if not get_config()["enable_metadata_routing"]:
        return
    for step in nested(model):
        for method in unset_weight_requests(step):
            getattr(step, f"set_{method}_request")(sample_weight=True)


def wants_weights(step: Estimator) -> bool:
    """Tell whether a step that takes ``sample_weight`` has not declined it under routing."""
    if not get_config()["enable_metadata_routing"]:
        return True
    step = clone(step)
    accept_weights(step)
    return bool(get_routing_for_object(step).consumes("fit", ["sample_weight"]))


def weight_parameters(model: Estimator, remedy: str = "Leave the weights out.") -> list[str]:
    """Name the fit parameters that carry the weights to every step that takes them."""
    final = Steps.of(model).final
    if get_config()["enable_metadata_routing"]:
        wanted = get_routing_for_object(model).consumes("fit", ["sample_weight"])
        names = ["sample_weight"] if wanted and _takes_weights(final) else []
    else:
        names = _names(model) if _takes_weights(final) else []
    if not names:
        raise ValueError(f"{type(final).__name__} does not take sample_weight. {remedy}")
    return names


def _takes_weights(step: Estimator) -> bool:
    if has_fit_parameter(step, "sample_weight"):
        return True
    if isinstance(step, FeatureUnion):  # without routing, it gives them to every branch
        branches = [inner for _, inner in step.transformer_list if not isinstance(inner, str)]
        return all(has_fit_parameter(inner, "sample_weight") for inner in branches)
    # Ensembles such as StackingRegressor pass them on through **fit_params.
    members = [member for member in nested(step) if member is not step]
    return has_fit_parameter(step, "fit_params") and any(map(_takes_weights, members))


def _names(model: Estimator) -> list[str]:
    if isinstance(model, Pipeline):
        steps = [(name, step) for name, step in model.steps if not isinstance(step, str | None)]
        return [f"{name}__{key}" for name, step in steps for key in _names(step)]
    if isinstance(model, BaseSearchCV | RFE):
        return _names(model.estimator)
    if isinstance(model, TransformedTargetRegressor):
        return _names(model.regressor)
    return ["sample_weight"] if _takes_weights(model) else []


def check_reweightable(model: Estimator, scheme: str, other: str) -> None:
    """Raise if a step that learns from y would not notice a scheme's weights."""
    parts = Steps.of(model)
    weight_parameters(model, f"Use scheme={other!r}, since scheme={scheme!r} draws weights.")
    deaf = [step for step in parts.supervised if not _takes_weights(step)]
    if not get_config()["enable_metadata_routing"]:
        deaf += [s for s in parts.searches if _names(s) != ["sample_weight"]]
    elif not get_routing_for_object(parts.final).consumes("fit", ["sample_weight"]):
        deaf.append(parts.final)
    if deaf:
        raise ValueError(
            f"{type(deaf[0]).__name__} would ignore the weights of scheme={scheme!r}, and make "
            f"the same choices in every replicate. Use scheme={other!r}."
        )
