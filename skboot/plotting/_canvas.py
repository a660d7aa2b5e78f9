"""What the displays share."""

from typing import Any

from skboot._text import shorten


def subplots(*shape: int, **settings: Any) -> Any:
    """Return the axes of a new figure."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("Plots need matplotlib, from skboot's 'plot' extra.") from error
    return plt.subplots(*shape, layout="constrained", **settings)[1]


def literal(name: str) -> str:
    """Prepare a user's name for a label, where dollar signs would start mathematics."""
    return shorten(name).replace("$", r"\$")
