"""Names and tables as text."""

from collections.abc import Iterable

_MAX_NAME = 40


def align(rows: list[list[str]]) -> list[str]:
    """Lay out a table, with the first column on the left and the others on the right."""
    first, *rest = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, rest)]) for name, *cells in rows]


def shorten(name: str) -> str:
    """Fit a name on part of a line."""
    name = " ".join(name.splitlines())
    half = _MAX_NAME // 2
    return name if len(name) <= _MAX_NAME else f"{name[: half - 3]}...{name[-half:]}"


def listing(names: Iterable[str], most: int = 6) -> str:
    """Join names for a message."""
    quoted = [repr(str(name)) for name in names]
    shown = ", ".join(quoted[:most])
    return shown if len(quoted) <= most else f"{shown} and {len(quoted) - most} more"
