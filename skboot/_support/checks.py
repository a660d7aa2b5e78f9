"""Checks of settings."""

from collections.abc import Collection
from functools import cache
from inspect import signature
from numbers import Integral, Real

from skboot._support.types import Estimator


def check_option(name: str, value: object, options: Collection[object]) -> None:
    """Raise unless `value` is one of `options`."""
    if value not in list(options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def changed_parameters(estimator: Estimator) -> set[str]:
    """Name the parameters that the user has set to something other than their default."""
    defaults = _defaults(type(estimator))  # type: ignore[arg-type]
    return {name for name in defaults if not is_default(getattr(estimator, name), defaults[name])}


def is_default(value: object, default: object) -> bool:
    """Compare a setting with its default. Arrays and other objects are never one."""
    plain = isinstance(value, str | Real | tuple) and isinstance(default, str | Real | tuple)
    return value is default or (plain and bool(value == default))


@cache
def _defaults(kind: type) -> dict[str, object]:
    return {name: parameter.default for name, parameter in signature(kind).parameters.items()}


def check_count(name: str, value: object, least: int = 1) -> int:
    """Return a setting that has to be a whole number of `least` or more."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of {least} or more; got {value!r}.")
    return int(value)
