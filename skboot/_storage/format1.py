"""Opening format 1, the pickles of skboot 0.1.

They name the classes of that release by the modules in which they lay. Those modules are kept as
names alone. In them, a public class is today's, and an internal one is a bare holder of
attributes, which `upgrade` rewrites as a record of format 2.
"""

import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

#: The key under which a stored dict names its kind.
TAG = "skboot_record"
State = dict[str, Any]

_MODULES = {
    "estimators": [],
    "estimators.classifier": ["BootstrapClassifier"],
    "estimators.outcome": ["Outcome"],
    "estimators.regressor": ["BootstrapRegressor"],
    "evaluation": [],
    "evaluation.split": ["BootstrapSplit"],
    "evaluation.validation": ["Validation"],
    "inference": [],
    "inference.components": ["Components"],
    "inference.evidence": ["Centring", "Context", "Evidence"],
    "inference.joint": ["WaldTest"],
    "inference.restricted": ["NullImposed"],
    "inference.result": ["BootstrapResult"],
    "inference.summary": ["Summary"],
    "inference.unseen": ["Unseen"],
    "inference.values": ["Values"],
    "prediction": [],
    "prediction.bands": ["Bands"],
    "prediction.intervals": ["NewObservations"],
    "prediction.noise": ["Factor", "Noise"],
    "prediction.predictors": ["Kept", "LinearFits", "ModelFits"],
    "schemes._responses": ["Parametric", "Residual", "Wild", "WildCluster"],
    "schemes._rows": ["Bayesian", "Cluster", "Pairs", "Subsample"],
}
#: The tag of each class whose fields carry over as they are.
_UNCHANGED = {
    "Centring": "centring",
    "Components": "components",
    "Factor": "noise factor",
    "LinearFits": "linear fits",
    "ModelFits": "model fits",
    "NewObservations": "new observations",
    "Noise": "noise",
    "NullImposed": "null imposed",
}
#: The rules of ``method="auto"`` that have been merged into others.
_RULES = {
    "quantile": "statistic",
    "function": "coefficients",
    "serial": "coefficients",
    "distribution": "irregular",
    "selection": "irregular",
    "model": "irregular",
    "reweighted": "jackknifed",
}


class _Holder:
    """The attributes of an internal object of format 1."""


def install(public: Mapping[str, object]) -> None:
    """Let pickle find the old modules, given today's public objects by name."""
    for path, names in _MODULES.items():
        module = ModuleType(f"skboot.{path}")
        for name in names:
            setattr(module, name, public.get(name) or type(name, (_Holder,), {}))
        sys.modules[module.__name__] = module


def upgrade(state: State) -> State:
    """Rewrite the attributes of any public object."""
    if "_context" in state:
        return _result(state)
    upgraded = {name: _convert(value) for name, value in state.items()}
    if "keep_estimators" in state:
        upgraded |= {"warm_start": False, "max_time": None}
    if "_outcome" in state:
        upgraded["n_resamples_"] = _count(state)
        upgraded |= _fitted_model(upgraded.pop("_bands"), upgraded.pop("_new_observations"))
    return upgraded


def _convert(value: Any) -> Any:
    if type(value) is list:
        return [_convert(item) for item in value]
    if not isinstance(value, _Holder):
        return value
    name = type(value).__name__
    old = {key: _convert(field) for key, field in vars(value).items()}
    return {TAG: _UNCHANGED[name], **old} if name in _UNCHANGED else _CHANGED[name](old)


def _result(state: State) -> State:
    old = state["_evidence"]
    context = state["_context"]
    components = state["_components"]
    importances = context.kind == "selection" and old.bounds[0] == 0
    studentized_model = context.kind == "model" and old.errors is not None
    traits = {
        TAG: "traits",
        "rule": _rule("serial" if studentized_model else context.kind),
        "importances": importances,
        "one_scale": context.kind == "distribution",
        "bounds": old.bounds,
        "null": _null(context.kind, components.names, old.bounds),
        "arbitrary": context.arbitrary,
        "allowances": [] if old.unseen is None else [_convert(old.unseen)],
        "selection_frequency": context.selected,
    }
    evidence = {
        TAG: "evidence",
        "observed": _convert(old.point),
        "resampled": _convert(old.draws),
        "jackknife": _convert(old.jackknife),
        "jackknife_strata": old.jackknife_strata,
        "estimate_se": old.error,
        "replicate_se": old.errors,
        "null_imposed": _convert(old.null_imposed),
        "df": old.df,
        "traits": traits,
    }
    provenance = {TAG: "provenance", "scheme": context.scheme, "notes": context.notes}
    return {"_evidence": evidence, "_components": _convert(components), "_provenance": provenance}


def _null(kind: str, names: tuple[str, ...], bounds: tuple[float, float]) -> float | None:
    """Recover the natural null, which format 1 did not store, where the result gives it away."""
    if names == ("ratio",):
        return 1.0
    of_a_model = kind in ("coefficients", "selection", "reweighted") and bounds[0] == -np.inf
    correlation = tuple(bounds) == (-1.0, 1.0)
    has_intercept = any(name.endswith("intercept") for name in names)
    return 0.0 if of_a_model or correlation or has_intercept or "mean_difference" in names else None


def _fitted_model(bands: State | str, new_observations: State | None) -> State:
    refused = isinstance(bands, str)
    kept = {
        TAG: "kept fits",
        "bands": None if refused else bands,
        "new_observations": new_observations,
        "refusal": bands if refused else None,
    }
    return {"_kept": kept}


def _count(state: State) -> int:
    """Count the replicates, which are fewer than was asked if they are all the sign vectors."""
    outcome = state["_outcome"]
    for result in (outcome.statistic, outcome.terms):
        if hasattr(result, "replicates"):
            return len(result.replicates)
    fits = getattr(getattr(state["_bands"], "replicates", None), "fits", None)
    return state["n_resamples"] if fits is None else len(fits)


def _rule(kind: str) -> State:
    return {TAG: "rule", "value": _RULES.get(kind, kind)}


def _outcome(old: State) -> State:
    refused = isinstance(old["terms"], str)
    return {
        TAG: "outcome",
        "terms": None if refused else old["terms"],
        "refusal": old["terms"] if refused else None,
        "statistic": old["statistic"],
        "features": old["features"],
        "linear": old["linear"],
        "has_intercept": old["has_intercept"],
        "selected": old["selected"],
    }


def _bands(old: State) -> State:
    rule = _rule(old.pop("kind"))
    return {TAG: "bands", "rule": rule, **old}


def _unseen(old: State) -> State:
    if old["levels"] is None:
        return {TAG: "perfect score", "trials": old["trials"]}
    return {TAG: "far quantile", **old}


def _with_null_direction(tag: str) -> Callable[[State], State]:
    def rename(old: State) -> State:
        old["null_direction"] = old.pop("slack")
        return {TAG: tag, **old}

    return rename


_CHANGED: dict[str, Callable[[State], State]] = {
    "Bands": _bands,
    "Kept": _with_null_direction("stored fit"),
    "Outcome": _outcome,
    "Unseen": _unseen,
    "Values": _with_null_direction("values"),
}
