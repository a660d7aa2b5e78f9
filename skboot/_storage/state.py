"""What a pickle of a public object holds: a versioned, plain state.

That is arrays, numbers, text, lists, dicts and the user's own estimators. An internal object is
written as a dict of its fields, under a tag that belongs to the format and not to the source. So a
class may move or change its name freely. To change a tag or a field, raise `FORMAT` and migrate.
"""

from collections.abc import Callable
from dataclasses import fields
from enum import Enum
from typing import Any, TypeVar

from skboot._storage import format1

FORMAT = 2
_VERSION = "skboot_format"
_TAG = format1.TAG
_CLASSES: dict[str, Any] = {}
_TAGS: dict[type, str] = {}

Class = TypeVar("Class", bound=type)


def stored_as(tag: str) -> Callable[[Class], Class]:
    """Let a dataclass or an enumeration be stored, under `tag`."""

    def register(cls: Class) -> Class:
        _CLASSES[tag] = cls
        _TAGS[cls] = tag
        return cls

    return register


class Stored:
    """Mixin that pickles a public object's attributes in the stored format."""

    def __getstate__(self) -> dict[str, Any]:
        return {_VERSION: FORMAT} | {name: _pack(value) for name, value in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.get(_VERSION, 1)
        if version > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {version} by a newer skboot, "
                f"and this one reads formats up to {FORMAT}. Upgrade skboot to open it."
            )
        if version == 1:
            state = format1.upgrade(state)
        vars(self).update({name: _unpack(state[name]) for name in state if name != _VERSION})


def _pack(value: Any) -> Any:
    if type(value) is list:
        return [_pack(item) for item in value]
    tag = _TAGS.get(type(value))
    if tag is None:
        return value
    if isinstance(value, Enum):
        return {_TAG: tag, "value": value.value}
    return {_TAG: tag} | {field.name: _pack(getattr(value, field.name)) for field in fields(value)}


def _unpack(value: Any) -> Any:
    if type(value) is list:
        return [_unpack(item) for item in value]
    if type(value) is not dict or _TAG not in value:
        return value
    return _CLASSES[value[_TAG]](**{name: _unpack(value[name]) for name in value if name != _TAG})
