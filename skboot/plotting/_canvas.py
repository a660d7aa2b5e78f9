"""What the displays share."""

from typing import Any

import numpy as np

from skboot._support.text import shorten_all
from skboot._support.types import Array


def subplots(*shape: int, **settings: Any) -> Any:
    """Return the axes of a new figure."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("Plots need matplotlib, from skboot's 'plot' extra.") from error
    return plt.subplots(*shape, layout="constrained", **settings)[1]


def escaped(text: str) -> str:
    """Keep a user's text as text in a label, where dollar signs would start mathematics."""
    return text.replace("$", r"\$")


def literal(names: list[str]) -> list[str]:
    """Shorten and escape a user's names for labels."""
    return [escaped(name) for name in shorten_all(names)]


def edges(*arrays: Any) -> Array:
    """Return the two places, just beyond all finite values, at which to draw infinite ones."""
    known = np.concatenate([np.ravel(array) for array in arrays])
    known = known[np.isfinite(known)]
    margin = 0.06 * (np.ptp(known) or 1)
    return np.array([known.min() - margin, known.max() + margin])


def plain_log_axis(ax: Any) -> None:
    """Make the x axis logarithmic, with ticks such as 0.5, 1 and 2."""
    from matplotlib.ticker import LogLocator, NullFormatter

    ax.set_xscale("log")
    decades = np.ptp(np.log10(ax.get_xlim()))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 4 else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
