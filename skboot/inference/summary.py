"""The table that users read and publish."""

import textwrap
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from skboot._text import align, shorten
from skboot._typing import Array

_MAX_ROWS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Estimates with their standard errors, limits and p-values. It prints as text and HTML.

    Attributes
    ----------
    names : list of str
        One name a row.
    columns : dict of str to ndarray
        ``estimate``, ``se``, ``bias``, ``lower``, ``upper`` and ``p_value``; for a model that
        selects features, also ``selection_frequency``, and its p-values are NaN.
    monte_carlo_error : ndarray
        The standard deviation of each row's limits from one seed to another.
    scheme, method : str
    n_resamples : int
    alpha : float
    notes : list of str
        Anything doubtful, one sentence each.
    """

    names: list[str]
    columns: dict[str, Array]
    monte_carlo_error: Array
    scheme: str
    method: str
    n_resamples: int
    alpha: float
    notes: list[str]
    #: The smallest p-value that the replicates can give.
    smallest_p: float = 0.0

    def to_pandas(self) -> Any:
        """Return the whole table at full precision, indexed by name.

        Returns
        -------
        pandas.DataFrame
        """
        import pandas as pd

        return pd.DataFrame(self.columns, index=self.names)

    def __repr__(self) -> str:
        lines = align([[shorten(name), *cells] for name, *cells in self._rows()])
        notes = [textwrap.fill(note, 88, subsequent_indent="  ") for note in self._footer()]
        return "\n".join([*self._heading(), "", *lines, "", *notes]).rstrip()

    def _repr_html_(self) -> str:
        def tags(tag: str, texts: list[str]) -> str:
            return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

        header, *rows = self._rows()
        body = "".join(f"<tr>{tags('th', row[:1])}{tags('td', row[1:])}</tr>" for row in rows)
        return (
            f"<div><p>{'<br>'.join(map(escape, self._heading()))}</p>"
            '<table style="text-align: right; font-variant-numeric: tabular-nums">'
            f"<thead><tr>{tags('th', header)}</tr></thead><tbody>{body}</tbody></table>"
            f"{tags('p', self._footer())}</div>"
        )

    def _heading(self) -> list[str]:
        return [
            f"Scheme: {self.scheme}, {self.n_resamples} replicates",
            f"Intervals: {100 * (1 - self.alpha):g}% {self.method}",
        ]

    def _footer(self) -> list[str]:
        notes = list(self.notes)
        with np.errstate(invalid="ignore", divide="ignore"):
            share = self.monte_carlo_error / (self.columns["upper"] - self.columns["lower"])
        if (share := share[np.isfinite(share) & (share > 0)]).size:
            notes.append(
                f"Another seed would move a limit by about {np.median(share):.1%} of the "
                "interval's width."
            )
        if len(self.names) > _MAX_ROWS:
            notes.append(f"{len(self.names)} rows in all; to_pandas() has every one.")
        return notes

    def _rows(self) -> list[list[str]]:
        last = "selection_frequency" if "selection_frequency" in self.columns else "p_value"
        keys = ["estimate", "se", "bias", "lower", "upper"]

        def row(i: int) -> list[str]:
            numbers = np.array([self.columns[key][i] for key in keys])
            share = self.columns[last][i]
            final = self._p_value(share) if last == "p_value" else f"{share:.0%}"
            return [self.names[i], *_format(numbers), final.replace("nan%", "")]

        n, half = len(self.names), _MAX_ROWS // 2 - 5
        header = ["", *keys, last.replace("selection_frequency", "selected")]
        if n <= _MAX_ROWS:
            return [header, *map(row, range(n))]
        return [header, *map(row, range(half)), ["..."] * 7, *map(row, range(n - half, n))]

    def _p_value(self, p: float) -> str:
        floor = max(np.ceil(1000 * self.smallest_p - 1e-9) / 1000, 0.001)
        return f"<={floor:.3f}" if p <= floor else f"{p:.3f}"


def _format(numbers: Array) -> list[str]:
    """Print a row to three digits of its standard error; Monte Carlo error swamps any more."""
    se, finite = numbers[1], np.abs(numbers[np.isfinite(numbers)])
    if not 0 < se < np.inf or se < 1e-12 * finite.max():
        return [f"{number:.4g}" for number in numbers]
    decimals = 2 - int(np.floor(np.log10(se)))
    if not -6 <= decimals <= 7:
        digits = np.clip(int(np.log10(finite.max() / se)) + 2, 2, 12)
        return [f"{number:.{digits}e}" for number in numbers]
    return [f"{round(number, decimals) + 0.0:.{max(decimals, 0)}f}" for number in numbers.tolist()]
