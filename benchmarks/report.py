"""Printing what the studies find."""

import os
import platform
from importlib.metadata import version


def print_table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_setting():
    names = ("numpy", "scipy", "scikit-learn", "joblib")
    versions = ", ".join(f"{name} {version(name)}" for name in names)
    machine = f"{os.cpu_count()} cores, {platform.machine()}"
    print(f"{machine}, Python {platform.python_version()}, {versions}")


def marked(ratio, target, digits=None):
    """Write a ratio, in bold if it misses its target."""
    text = f"{ratio:.{int(ratio < 20) if digits is None else digits}f}x"
    return text if ratio >= target else f"**{text}**"
