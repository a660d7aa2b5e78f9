"""Standing in for an estimator's ``fit``, however deep it lies in a composite.

scikit-learn has no way to act where a nested step meets its data. Wrapping the step would change
the model's structure and parameter names. So the step gets instance attributes that shadow ``fit``
and follow it through ``clone``. They remove themselves when called: fitted models are plain.
"""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any

from sklearn.base import clone

from skboot._typing import Estimator

#: Called with the estimator, the method that it stands in for, and that method's arguments.
Action = Callable[..., Any]


class _StandIn:
    def __init__(self, estimator: Estimator, method: str, action: Action):
        # scikit-learn reads the signature to see whether sample_weight is accepted.
        update_wrapper(self, getattr(type(estimator), method), assigned=["__name__"], updated=[])
        self.estimator, self.method, self.action = estimator, method, action

    def __call__(self, X: Any, y: Any = None, *args: Any, **params: Any) -> Any:
        release(self.estimator)
        if args:
            params["sample_weight"] = args[0]
        return self.action(self.estimator, getattr(self.estimator, self.method), X, y, **params)

    def __reduce__(self) -> tuple[Any, ...]:
        return _StandIn, (self.estimator, self.method, self.action)

    def clone(self) -> Estimator:
        estimator = self.estimator
        own_clone = getattr(type(estimator), "__sklearn_clone__", None)
        if own_clone is None:
            twin = type(estimator)(**clone(estimator.get_params(deep=False), safe=False))
        else:
            twin = own_clone(estimator)
        intercept(twin, self.action, self.method)
        return twin


def intercept(estimator: Estimator, action: Action, method: str = "fit") -> None:
    """Send the next call of `method`, on the estimator or any clone of it, to `action`."""
    stand_in = _StandIn(estimator, method, action)
    estimator.__dict__.update({method: stand_in, "__sklearn_clone__": stand_in.clone})


def release(estimator: Estimator) -> None:
    """Undo `intercept`, if it is in force."""
    state = getattr(estimator, "__dict__", {})
    stand_in = getattr(state.get("__sklearn_clone__"), "__self__", None)
    if isinstance(stand_in, _StandIn):
        del state[stand_in.method], state["__sklearn_clone__"]
