"""The table that users read and publish."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from html import escape

import numpy as np

from skboot._inference.few import MANY, extra_width
from skboot._storage.state import Stored
from skboot._support.public import public
from skboot._support.text import align, shorten_all
from skboot._support.types import Array, Table

_MAX_ROWS = 40


@public("skboot")
@dataclass(frozen=True, eq=False, repr=False)
class Summary(Stored):
    """Estimates with their standard errors, limits and p-values. It prints as text and HTML.

    Attributes
    ----------
    names : list of str
        One name a row.
    columns : dict of str to ndarray
        ``estimate``, ``se``, ``bias``, ``lower``, ``upper`` and ``p_value``; for a model that
        selects features, also ``selection_frequency``. A p-value is NaN where nothing was tested.
    monte_carlo_error : ndarray
        The standard deviation of each row's limits from one seed to another.
    scheme, method : str
    n_resamples : int
    alpha : float
    notes : list of str
        Anything unsolved, one sentence each.
    smallest_p : float
        The least p-value that the method can give.
    shows_p_values : bool
        False if there is no null to test. The printed table then has no such column.
    null : ndarray, optional
        The value that each row was tested against.
    n_rows, n_groups : int, optional
        The size of the data.
    axes : dict of str to list of str, optional
        In a report, each row's model, metric, class or subgroup.
    """

    names: list[str]
    columns: dict[str, Array]
    monte_carlo_error: Array
    scheme: str
    method: str
    n_resamples: int
    alpha: float
    notes: list[str]
    smallest_p: float = 0.0
    shows_p_values: bool = True
    null: Array | None = None
    n_rows: int | None = None
    n_groups: int | None = None
    axes: dict[str, list[str]] | None = None

    def to_pandas(self) -> Table:
        """Return the whole table at full precision, indexed by name.

        A report on several axes also has a column for each, to pivot by.

        Returns
        -------
        pandas.DataFrame
        """
        import pandas as pd

        axes = self.axes if self.axes and len(self.axes) > 1 else {}
        return pd.DataFrame(axes | self.columns, index=self.names)

    def __repr__(self) -> str:
        rows = self._rows()
        names = shorten_all([name for name, *_ in rows], parts=len(self.axes or [None]))
        lines = align([[name, *row[1:]] for name, row in zip(names, rows, strict=True)])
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
        run = f"Scheme: {self.scheme}, {self.n_resamples} replicates"
        if self.n_rows is not None:
            run += f"; {self.n_rows} rows"
        if self.n_groups is not None:
            run += f" in {self.n_groups} groups"
        intervals = f"Intervals: {100 * (1 - self.alpha):g}% {self.method}"
        if self.null is not None and self.null.any():
            values = self.null[:1] if (self.null == self.null[0]).all() else self.null
            listed = ", ".join(f"{value:g}" for value in values[:12])
            intervals += f"; tests against a null of {listed}{', ...' * (len(values) > 12)}"
        return [run, intervals]

    def _footer(self) -> list[str]:
        notes = list(self.notes)
        with np.errstate(invalid="ignore", divide="ignore"):
            share = self.monte_carlo_error / (self.columns["upper"] - self.columns["lower"])
        if (share := share[np.isfinite(share) & (share > 0)]).size:
            notes.append(self._monte_carlo_note(float(np.median(share))))
        if len(self.names) > _MAX_ROWS:
            notes.append(f"{len(self.names)} rows in all; to_pandas() has every one.")
        return notes

    def _monte_carlo_note(self, share: float) -> str:
        note = f"Another seed would move a limit by about {share:.1%} of the interval's width."
        if 4 * self.n_resamples > MANY:
            return note
        extra = extra_width(self.n_resamples, self.alpha)
        narrower = f", and the intervals about {1 - 1 / (1 + extra):.0%} narrower" * (extra > 0.005)
        steadier = share * np.sqrt(self.n_resamples / MANY)
        return (
            f"{note} More replicates (n_resamples={MANY}) would make that {steadier:.1%}{narrower}."
        )

    def _rows(self) -> list[list[str]]:
        keys = ["estimate", "se", "bias", "lower", "upper"]
        last = self._last_columns()
        n = len(self.names)
        half = _MAX_ROWS // 2 - 5

        def row(i: int) -> list[str]:
            numbers = np.array([self.columns[key][i] for key in keys])
            return [self.names[i], *_format(numbers), *(cell(i) for cell in last.values())]

        header = ["", *keys, *last]
        if n <= _MAX_ROWS:
            return [header, *map(row, range(n))]
        return [
            header,
            *map(row, range(half)),
            ["..."] * len(header),
            *map(row, range(n - half, n)),
        ]

    def _last_columns(self) -> dict[str, Callable[[int], str]]:
        cells: dict[str, Callable[[int], str]] = {}
        if self.shows_p_values and not np.isnan(self.columns["p_value"]).all():
            cells["p_value"] = lambda i: self._p_value(self.columns["p_value"][i])
        if (shares := self.columns.get("selection_frequency")) is not None:
            cells["selected"] = lambda i: f"{shares[i]:.0%}"
        return cells

    def _p_value(self, p: float) -> str:
        floor = max(np.ceil(1000 * self.smallest_p - 1e-9) / 1000, 0.001)
        if np.isnan(p):
            return ""
        return f"<={floor:.3f}" if p <= floor else f"{p:.3f}"


def stacked(tables: list[Summary]) -> Summary:
    """Join the rows of tables that come from the same draws."""
    first = tables[0]
    return replace(
        first,
        names=[name for table in tables for name in table.names],
        columns={key: np.hstack([table.columns[key] for table in tables]) for key in first.columns},
        monte_carlo_error=np.hstack([table.monte_carlo_error for table in tables]),
        method=", ".join(dict.fromkeys(table.method for table in tables)),
        notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
        null=None,
    )


def _format(numbers: Array) -> list[str]:
    """Print a row to three digits of its standard error; Monte Carlo error swamps any more."""
    se = numbers[1]
    finite = np.abs(numbers[np.isfinite(numbers)])
    if not 0 < se < np.inf or se < 1e-12 * finite.max():
        return [f"{number:.4g}" for number in numbers]
    estimate, lower, upper = numbers[[0, 3, 4]]
    if 0 < 10 * lower < upper and 3 * estimate < upper:  # as for odds ratios, no one scale suits
        return [f"{number:.3g}" for number in numbers]
    decimals = 2 - int(np.floor(np.log10(se)))
    if not -6 <= decimals <= 7:
        digits = np.clip(int(np.log10(finite.max() / se)) + 2, 2, 12)
        return [f"{number:.{digits}e}" for number in numbers]
    return [f"{round(number, decimals) + 0.0:.{max(decimals, 0)}f}" for number in numbers.tolist()]
