"""A fitted wrapper, with the rows on which it is inspected."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import is_classifier

from skboot._data.features import Feature
from skboot._data.tables import as_floats, in_double_precision, missing
from skboot._estimators.base import BaseBootstrap
from skboot._inference.components import Components
from skboot._inference.evidence import Evidence, Provenance
from skboot._inference.result import BootstrapResult
from skboot._prediction.bands import Bands
from skboot._sklearn.inputs import encoded_levels, is_dropped
from skboot._support.compat import check_sample_weight, num_samples
from skboot._support.types import Array, Estimator, Table

_MOST_LEVELS = 100


@dataclass(frozen=True, eq=False)
class Subject:
    """What every inspection starts from."""

    model: Estimator
    bands: Bands
    X: Table
    #: Each row's share of an average.
    shares: Array
    provenance: Provenance

    @classmethod
    def check(cls, wrapper: Estimator, X: Table, sample_weight: Table) -> "Subject":
        """Validate the arguments."""
        if not isinstance(wrapper, BaseBootstrap):
            raise TypeError(
                "model must be a fitted BootstrapRegressor or BootstrapClassifier; got "
                f"{type(wrapper).__name__}. Wrap the whole pipeline, and fit it."
            )
        bands, X = wrapper._bands_and_rows(X)
        if wrapper.__sklearn_tags__().input_tags.pairwise:
            raise ValueError(
                "The columns of a precomputed kernel are no features. Use a named kernel."
            )
        n = num_samples(X)
        weights = np.ones(n)
        if sample_weight is not None:
            weights = check_sample_weight(
                as_floats(sample_weight), weights, ensure_non_negative=True
            )
        if not weights.sum() > 0:
            raise ValueError("X has no rows with any weight to average over.")
        provenance = wrapper._kept.provenance or Provenance(
            getattr(wrapper.scheme, "name", wrapper.scheme)
        )
        return cls(
            wrapper.estimator_, bands, in_double_precision(X), weights / weights.sum(), provenance
        )

    @property
    def outputs(self) -> slice:
        """Which of a prediction's columns are outcomes."""
        return slice(1, 2) if self.gives_probabilities and self.bands.shape == (2,) else slice(None)

    @property
    def gives_probabilities(self) -> bool:
        """Whether the predictions are those of classes."""
        return self.bands.bounds == (0.0, 1.0)

    @property
    def output_names(self) -> list[str]:
        """Name the outcomes; a single one has an empty name."""
        size = len(range(int(np.prod(self.bands.shape)))[self.outputs])
        if size == 1:
            return [""]
        labelled = is_classifier(self.model) and size == len(self.model.classes_)
        return [str(c) for c in self.model.classes_] if labelled else [f"y{k}" for k in range(size)]

    def features(self, keys: object) -> list[Feature]:
        """Find the columns; by default, all that the model uses."""
        found = Feature.each(self.X, keys)
        return [f for f in found if keys is not None or not is_dropped(self.model, f)]

    def levels(self, feature: Feature) -> list[object] | None:
        """Return a category's levels in order, and None for a number."""
        levels = encoded_levels(self.model, feature)
        if levels is None and feature.values.dtype != object:
            return None
        if levels is None:
            seen = set(feature.values[~missing(feature.values)].tolist())
            levels = [
                level for level in feature.categories or sorted(seen, key=str) if level in seen
            ]
        elif feature.categories is not None:
            levels = [level for level in feature.categories if level in levels]
        if len(levels) > _MOST_LEVELS:
            raise ValueError(
                f"{feature.name!r} has {len(levels)} levels, and the limit is {_MOST_LEVELS}. Name "
                "the other features, or pass some of its levels as the grid of partial_dependence."
            )
        return levels

    def result(
        self, evidence: Evidence, components: Components, notes: list[str]
    ) -> BootstrapResult:
        """Wrap up some evidence."""
        return BootstrapResult(evidence, components, replace(self.provenance, notes=tuple(notes)))
