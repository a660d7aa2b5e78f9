"""The result of every bootstrap in skboot."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skboot._inference import derive
from skboot._inference.auto import report_extremes
from skboot._inference.components import Components, Named, Numbers, Terms, name_of
from skboot._inference.evidence import Evidence, Provenance
from skboot._inference.inference import Inference
from skboot._inference.joint import WaldTest, wald
from skboot._inference.pairs import pair_up
from skboot._inference.summary import Summary
from skboot._inference.tabulate import tabulate
from skboot._storage.state import Stored
from skboot._support.public import public
from skboot._support.types import Array, Value


@public("skboot")
class BootstrapResult(Stored):
    """An estimate and its bootstrap replicates, from which intervals and tests follow.

    :func:`~skboot.bootstrap` returns one, and a fitted model holds one as ``result_``.

    A replicate that has no value for a component holds NaN there. It is left out of that
    component's standard error, and counts as an extreme against its intervals.

    Examples
    --------
    >>> import numpy as np
    >>> from skboot import bootstrap
    >>> x = [3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487]
    >>> result = bootstrap(x, np.median, random_state=0)
    >>> float(result.estimate), result.replicates.shape
    (88.0, (1999,))
    >>> result.conf_int().shape
    (2,)
    """

    def __init__(self, evidence: Evidence, components: Components, provenance: Provenance):
        self._evidence = evidence
        self._components = components
        self._provenance = provenance

    @property
    def names(self) -> list[str]:
        """The name of each component, in the order of ``estimate.ravel()``."""
        return list(self._components.names)

    @property
    def estimate(self) -> Array:
        """The statistic on the full data; NaN where the data do not identify it."""
        return self._shaped(self._evidence.estimate.copy())

    @property
    def replicates(self) -> Array:
        """The statistic on each resample, of shape ``(n_resamples, *estimate.shape)``."""
        return self._evidence.replicates.reshape(-1, *self._components.shape).copy()

    @property
    def standard_error(self) -> Array:
        """The replicates' standard deviation, with divisor B - 1."""
        return self._shaped(self._evidence.moments()[1])

    @property
    def bias(self) -> Array:
        """The replicates' mean less the estimate."""
        return self._shaped(self._evidence.moments()[0])

    @property
    def covariance(self) -> Array:
        """The replicates' covariance, of shape ``(len(names), len(names))``."""
        return self._evidence.covariance()

    @property
    def n_failed(self) -> int:
        """The number of replicates that lack a finite value which other replicates have."""
        finite = np.isfinite(self._evidence.replicates)
        return int((~finite[:, finite.any(axis=0)]).any(axis=1).sum())

    @property
    def entropy(self) -> int | None:
        """The ``random_state`` that makes the same draws again, even if none was set.

        None for a result that skboot 0.1 stored.
        """
        return self._provenance.entropy

    def conf_int(
        self,
        alpha: float = 0.05,
        *,
        method: str = "auto",
        alternative: str = "two-sided",
        simultaneous: bool = False,
    ) -> Array:
        """Return confidence limits.

        Parameters
        ----------
        alpha : float, default=0.05
            The error rate: 0.05 gives a 95% interval.
        method : str, default="auto"
            "normal", "t", "jackknife-t", "pivotal" (or "basic"), "percentile", "bca",
            "expanded-bca", "expanded-percentile", "studentized", "symmetric" or "restricted".
            "auto" takes the best-covering one that the fit supports; the summary names it.
        alternative : {"two-sided", "less", "greater"}, default="two-sided"
            "less" gives an upper limit alone, and "greater" a lower one.
        simultaneous : bool, default=False
            Whether the intervals are to cover all components together.

        Returns
        -------
        ndarray of shape ``(*estimate.shape, 2)``
        """
        inference = self._inference(method, alternative)
        limits = inference.conf_int(alpha, inference.family() if simultaneous else None)
        return limits.reshape(*self._components.shape, 2)

    def p_values(
        self,
        null: Numbers = None,
        *,
        method: str = "auto",
        alternative: str = "two-sided",
        adjust: str | None = None,
    ) -> Array:
        """Test each component. `null` lies outside the 1 - alpha interval exactly if p <= alpha.

        Parameters
        ----------
        null : float, array-like or dict, optional
            The values to test, broadcast to the estimate's shape. A dict or Series goes by name.
            None is 1 for a ratio, and otherwise 0.
        method, alternative : str
            As in :meth:`conf_int`.
        adjust : {None, "stepdown", "holm", "fdr"}, default=None
            "stepdown" (Romano and Wolf) and "holm" control the family-wise error rate; the first
            gains power from correlation. "fdr" is Benjamini and Hochberg's false discovery rate.

        Returns
        -------
        ndarray of the estimate's shape
            NaN for a component that has no interval.
        """
        nulls = self._nulls(null)
        return self._shaped(self._inference(method, alternative).p_values(nulls, adjust))

    def summary(
        self,
        alpha: float = 0.05,
        *,
        method: str = "auto",
        null: Numbers = None,
        transform: Callable[[Array], Array] | None = None,
        terms: Terms = None,
    ) -> Summary:
        """Tabulate the estimates, with their limits and, if there is a null, p-values.

        Parameters
        ----------
        alpha, method
            As in :meth:`conf_int`.
        null : float, array-like or dict, optional
            The values to test. None is the natural null: 0 for coefficients, differences and
            correlations, and 1 for ratios. Anything else has none, and shows no p-values.
        transform : callable, optional
            A monotone function for the estimates and limits, such as ``np.exp`` for odds ratios.
            The standard error and bias are then those of the transformed replicates, and the
            p-values stay as they were.
        terms : list of str or int, optional
            The rows to show, as in :meth:`select`. The notes are then about these alone.

        Returns
        -------
        Summary
        """
        if terms is not None:
            return self.select(terms).summary(alpha, method=method, null=null, transform=transform)
        evidence = self._evidence
        natural = evidence.traits.null
        if null is None and evidence.traits.selection_frequency is None:
            null = natural
        rest = np.nan if natural is None else natural
        nulls = None if null is None else self._components.nulls(null, rest)
        inference = self._inference(method, "two-sided")
        table = tabulate(evidence, inference, self.names, self._provenance, alpha, nulls, transform)
        return replace(table, axes=self._components.axes or None)

    def map(self, function: Callable[[Array], Value]) -> "BootstrapResult":
        """Return the result for a function of the estimate.

        It is calibrated as its first-order expansion would be, if that were a component.

        Parameters
        ----------
        function : callable
            Takes an array shaped like `estimate`, which can also be indexed by name, as in
            ``t["a"] / t["b"]``; returns a scalar, array, Series or dict.

        Returns
        -------
        BootstrapResult
        """
        positions = {name: i for i, name in enumerate(self.names)}

        def named(row: Array) -> Array:
            if not self._components.shape:
                return row[0]
            array = self._shaped(row.copy()).view(Named)
            array.positions = positions
            return array

        first = function(named(self._evidence.observed.raw[0]))
        components = Components.of(first, name_of(function))

        def flat(row: Array) -> Array:
            try:
                value = function(named(row))
            except (ArithmeticError, ValueError):  # outside the function's domain
                return np.full(len(components.names), np.nan)
            return components.flatten(value)

        with np.errstate(all="ignore"):
            return self._derived(derive.apply(self._evidence, flat), components)

    def select(self, terms: str | int | Iterable[str | int]) -> "BootstrapResult":
        """Return the result for some components, as for a simultaneous interval of those alone.

        Parameters
        ----------
        terms : iterable of str or int
            Names, positions or a boolean mask.

        Returns
        -------
        BootstrapResult
        """
        columns = self._components.positions(terms)
        return self._take(columns, columns.shape)

    def contrast(
        self, first: str | int | ArrayLike, second: str | int | None = None
    ) -> "BootstrapResult":
        """Return the result for a difference, or for any linear combinations.

        A combination that the data identify is right even if its terms alone are not.

        Parameters
        ----------
        first : str, int, array-like or dict
            A component's name or position. Alone, it may be a vector with one weight for each
            of `names`, a matrix with one such vector a row, or weights by name.
        second : str or int, optional
            The component to subtract.

        Returns
        -------
        BootstrapResult
        """
        own = self._components
        if second is not None:
            i, j = own.positions([first, second])
            components = Components((), (f"{own.names[i]} - {own.names[j]}",))
            return self._derived(derive.differences(self._evidence, np.array([[i, j]])), components)
        if isinstance(first, str | int | np.integer):
            return self._take(own.positions([first]), ())
        given = own.weights(first)
        components = Components.of(given[..., 0], "contrast")
        return self._derived(derive.combine(self._evidence, np.atleast_2d(given)), components)

    def pairwise(
        self, reference: str | int | None = None, *, across: str | None = None
    ) -> "BootstrapResult":
        """Return the result for the differences between components, named as in ``"a - b"``.

        Parameters
        ----------
        reference : str or int, optional
            The component to subtract from each of the others. By default, all pairs are taken.
            In a report it may be a model or a subgroup, which then implies `across`.
        across : {"model", "metric", "class", "subgroup"}, optional
            In a report, compare only the components that differ in this alone.

        Returns
        -------
        BootstrapResult
        """
        pairs, components = pair_up(self._components, reference, across)
        return self._derived(derive.differences(self._evidence, pairs), components)

    def wald_test(self, terms: Numbers, null: Numbers = None) -> WaldTest:
        """Test that several components, or linear combinations, all equal `null`.

        Parameters
        ----------
        terms : sequence of str or int, or array-like of shape (n_restrictions, len(names)), or dict
            Names or positions; or weights, as a matrix, a vector of floats or by name.
        null : float or array-like, optional
            As in :meth:`p_values`.

        Returns
        -------
        WaldTest
            With ``statistic``, ``pvalue`` and ``df``.
        """
        given = np.asarray(terms)
        by_name = isinstance(terms, Mapping) or (hasattr(terms, "keys") and _named_weights(terms))
        if by_name or given.ndim == 2 or given.dtype.kind == "f":
            tested = self.contrast(terms)
        else:
            tested = self.select(terms)
            repeats = len(set(tested.names)) < len(tested.names)
            signed = given.dtype.kind == "i" and given.size == len(self.names) and given.min() < 0
            if repeats or signed:
                raise ValueError(
                    f"{terms!r} reads as weights rather than as distinct terms. Pass weights as a "
                    "matrix, [[...]], and terms by name."
                )
        nulls = tested._nulls(null)
        inference = Inference(tested._evidence, "auto", "two-sided")
        test = wald(inference.working, inference.on_working_scale(nulls))
        if len(nulls) > 1:
            return test
        return test._replace(pvalue=float(inference.p_values(nulls)[0]))  # it is that very test

    def plot(self, terms: Sequence[str | int] | None = None, **settings: Any) -> Any:
        """Plot the replicates' distributions, with estimates and limits. Needs matplotlib.

        Parameters
        ----------
        terms : sequence of str or int, optional
            The components to show; by default the first twelve.
        **settings
            Passed to :meth:`skboot.plotting.ReplicateDisplay.from_result`.

        Returns
        -------
        skboot.plotting.ReplicateDisplay
        """
        from skboot.plotting import ReplicateDisplay

        return ReplicateDisplay.from_result(self, terms, **settings)

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=12):
            return (
                f"BootstrapResult(estimate={np.asarray(self.estimate)!s}, "
                f"standard_error={np.asarray(self.standard_error)!s}, "
                f"n_resamples={self._evidence.count})"
            )

    def _repr_html_(self) -> str | None:
        try:
            return self.summary()._repr_html_()
        except ValueError:  # a notebook then shows the plain repr
            return None

    def _shaped(self, flat: Array) -> Array:
        return flat.reshape(self._components.shape)[()]

    def _nulls(self, null: Numbers) -> Array:
        traits = self._evidence.traits
        if null is None and traits.importances:
            raise ValueError(
                "A feature importance is above 0 even for pure noise, so a test of 0 says nothing. "
                "Pass null=, or test a difference of importances with contrast."
            )
        natural = traits.null or 0.0
        return self._components.nulls(natural if null is None else null, natural)

    def _inference(self, method: str, alternative: str) -> Inference:
        refused: Array | bool = False
        if method in ("auto", "bca", "expanded-bca"):
            refused = report_extremes(self._evidence, self.names, refuse=method == "auto")
        return Inference(self._evidence, method, alternative, refused)

    def _take(self, columns: Array, shape: tuple[int, ...]) -> "BootstrapResult":
        components = self._components.take(columns, shape)
        provenance = self._provenance.about(components.names)
        return BootstrapResult(self._evidence.take(columns), components, provenance)

    def _with_note(self, note: str) -> "BootstrapResult":
        provenance = replace(self._provenance, notes=[*self._provenance.notes, note])
        return BootstrapResult(self._evidence, self._components, provenance)

    def _derived(self, evidence: Evidence, components: Components) -> "BootstrapResult":
        return BootstrapResult(evidence, components, self._provenance)


def _named_weights(series: Numbers) -> bool:
    """Tell a Series of weights from one that lists terms, or masks them."""
    return np.asarray(series).dtype.kind in "if" and list(series.keys()) != list(range(len(series)))
