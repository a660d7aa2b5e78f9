"""Giving a class its public address."""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)


def public(module: str) -> Callable[[Class], Class]:
    """Make pickles and reprs name the documented `module`, so that the source is free to move."""

    def decorate(cls: Class) -> Class:
        cls.__module__ = module
        return cls

    return decorate
