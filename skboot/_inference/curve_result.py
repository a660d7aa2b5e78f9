"""A result whose components are the points of one or more curves."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skboot._inference import derive
from skboot._inference.components import Components
from skboot._inference.evidence import Evidence
from skboot._inference.pairs import pair_up
from skboot._inference.result import BootstrapResult
from skboot._support.public import public
from skboot._support.types import Array


@public("skboot")
class CurveResult(BootstrapResult):
    """A curve with its replicates: a :class:`BootstrapResult` with one value for each grid point.

    ``conf_int()`` is the pointwise band, and ``conf_int(simultaneous=True)`` covers all points
    together. For a dict of models, `estimate` has one row a model.

    Attributes
    ----------
    grid : ndarray of shape (n_points,)
    kind : str
        What the curve is, such as "roc" or "partial-dependence".
    models : list of str
        The name of each row of `estimate`; empty for a single curve.
    """

    def __init__(
        self,
        result: BootstrapResult,
        kind: str,
        grid: Array,
        models: list[str],
        differences: bool = False,
        labels: tuple[str, str] | None = None,
    ):
        super().__init__(result._evidence, result._components, result._provenance)
        self.kind = kind
        self.grid = grid
        self.models = models
        self._differences = differences
        #: What the two axes are called, where the kind does not say.
        self._labels = labels

    def contrast(
        self, first: str | int | ArrayLike, second: str | int | None = None
    ) -> BootstrapResult:
        """Return one model's curve or the difference of two, or else do as for any result.

        Parameters
        ----------
        first, second : str
            Names of models. Anything else is as in :meth:`BootstrapResult.contrast`.

        Returns
        -------
        CurveResult or BootstrapResult
        """
        if (
            not isinstance(first, str)
            or first not in self.models
            or second not in (None, *self.models)
        ):
            return super().contrast(first, second)
        columns = [self._columns(str(name)) for name in (first, second) if name is not None]
        if second is None:
            one = self._derived(self._evidence.take(columns[0]), points(self.grid, []))
            return CurveResult(one, self.kind, self.grid, [], self._differences, self._labels)
        evidence = derive.differences(self._evidence, np.column_stack(columns))
        return self._of_differences(evidence, [])

    def pairwise(
        self, reference: str | int | None = None, *, across: str | None = None
    ) -> BootstrapResult:
        """Return the curves of the differences between models.

        Parameters
        ----------
        reference : str or int, optional
            The model to subtract from each of the others. By default, all pairs are taken.
        across : str, optional
            As in :meth:`BootstrapResult.pairwise`, which a single curve follows too.

        Returns
        -------
        CurveResult or BootstrapResult
        """
        if not self.models or across not in (None, "model"):
            return super().pairwise(reference, across=across)
        pairs, names = pair_up(Components((len(self.models),), tuple(self.models)), reference, None)
        columns = [np.column_stack([self._columns(self.models[i]) for i in pair]) for pair in pairs]
        evidence = derive.differences(self._evidence, np.vstack(columns))
        return self._of_differences(evidence, list(names.names))

    def plot(self, *args: Any, **settings: Any) -> Any:
        """Draw each curve with its band. Needs matplotlib.

        Parameters
        ----------
        *args, **settings
            Passed to :meth:`skboot.plotting.CurveDisplay.from_result`.

        Returns
        -------
        skboot.plotting.CurveDisplay
        """
        from skboot.plotting import CurveDisplay

        return CurveDisplay.from_result(self, *args, **settings)

    def _of_differences(self, evidence: Evidence, models: list[str]) -> "CurveResult":
        labels = self._labels and (self._labels[0], f"Difference in {self._labels[1].lower()}")
        result = self._derived(evidence, points(self.grid, models))
        return CurveResult(result, self.kind, self.grid, models, True, labels)

    def _columns(self, model: str) -> Array:
        return self.models.index(model) * len(self.grid) + np.arange(len(self.grid))


def points(grid: Array, models: list[str]) -> Components:
    """Name the points of each model's curve, with as many digits as tell them apart."""
    levels = grid.dtype == object
    spellings = (
        [str(point) if levels else f"{point:.{digits}g}" for point in grid] for digits in (4, 8, 17)
    )
    names = next(own for own in spellings if len(set(own)) == len(set(grid)))
    if not models:
        return Components.crossed({"grid": names})
    axes = {"model": [model for model in models for _ in grid], "grid": names * len(models)}
    return Components.crossed(axes, (len(models), len(grid)))
