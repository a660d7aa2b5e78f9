"""Names and tables as text."""

from collections import Counter
from collections.abc import Iterable
from unicodedata import combining, east_asian_width

_MAX_NAME = 40


def align(rows: list[list[str]]) -> list[str]:
    """Lay out a table, with the first column on the left and the others on the right."""
    first, *rest = (max(map(_width, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([name + " " * (first - _width(name)), *map(str.rjust, cells, rest)])
        for name, *cells in rows
    ]


def _width(text: str) -> int:
    """Count a terminal's cells: two for a wide character, and none for an accent."""
    return sum(1 + (east_asian_width(c) in "WF") for c in text if not combining(c))


def shorten(name: str, parts: int = 1) -> str:
    """Fit a name, which may join several `parts`, on part of a line."""
    name = _one_line(name)
    half = _MAX_NAME * (parts + 1) // 4
    return name if len(name) <= 2 * half else f"{name[: half - 3]}...{name[-half:]}"


def shorten_all(names: list[str], parts: int = 1) -> list[str]:
    """Shorten names, except those that could then not be told apart."""
    short = [shorten(name, parts) for name in names]
    counts = Counter(short)
    return [
        own if counts[own] == 1 else _one_line(name) for name, own in zip(names, short, strict=True)
    ]


def _one_line(name: str) -> str:
    return " ".join(name.splitlines()).replace("\t", " ")


def listing(names: Iterable[str], most: int = 6) -> str:
    """Join names for a message."""
    quoted = [repr(str(name)) for name in names]
    shown = ", ".join(quoted[:most])
    return shown if len(quoted) <= most else f"{shown} and {len(quoted) - most} more"
