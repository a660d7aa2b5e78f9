"""Standing in for an estimator's ``fit``, however deep it lies in a composite.

scikit-learn has no way to act where a nested step meets its data. Wrapping the step would change
the model's structure and parameter names. So the step gets instance attributes that shadow ``fit``
and follow it through ``clone``. They remove themselves when called: fitted models are plain.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import update_wrapper
from typing import Any

from sklearn.base import clone

from skboot._support.types import Estimator

#: Called with the estimator, the method that it stands in for, and that method's arguments.
Action = Callable[..., Any]


class _StandIn:
    def __init__(self, estimator: Estimator, method: str, action: Action):
        # scikit-learn reads the signature to see whether sample_weight is accepted.
        update_wrapper(self, getattr(type(estimator), method), assigned=["__name__"], updated=[])
        self.estimator = estimator
        self.method = method
        self.action = action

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
        stand_in(twin, self.action, self.method)
        return twin


def stand_in(estimator: Estimator, action: Action, method: str = "fit") -> None:
    """Send the next call of `method`, on the estimator or any clone of it, to `action`."""
    double = _StandIn(estimator, method, action)
    estimator.__dict__.update({method: double, "__sklearn_clone__": double.clone})


def release(estimator: Estimator) -> None:
    """Undo `stand_in`, if it is in force."""
    state = getattr(estimator, "__dict__", {})
    double = getattr(state.get("__sklearn_clone__"), "__self__", None)
    if isinstance(double, _StandIn):
        del state[double.method], state["__sklearn_clone__"]


@contextmanager
def settings(estimator: Estimator, **values: Any) -> Iterator[None]:
    """Change parameters for the length of one fit."""
    before = {name: getattr(estimator, name) for name in values}
    estimator.__dict__.update(values)
    try:
        yield
    finally:
        estimator.__dict__.update(before)
