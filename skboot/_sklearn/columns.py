"""What each column means after a model's preprocessing, so that fits can be compared.

A column is ``scale * quantity + shift``, and the quantity has a key. Scalers change scale and
shift, selectors drop columns, and imputers keep the keys. Any other step makes new keys from a
fingerprint of its input and its fitted state: they match between two fits only if the step did
the same in both.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from pickle import PicklingError
from typing import Any, NamedTuple
from uuid import uuid4

import joblib
import numpy as np
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator
from sklearn.pipeline import FeatureUnion, Pipeline

from skboot._sklearn.structure import is_selector
from skboot._support.compat import BaseImputer, input_positions
from skboot._support.types import Array, Estimator

SCALERS = (pre.StandardScaler, pre.MinMaxScaler, pre.MaxAbsScaler, pre.RobustScaler)
#: Steps whose outputs mean what their names say, whatever values they have learned.
_BY_NAME = (BaseImputer, MissingIndicator, pre.TargetEncoder, TfidfTransformer)
_BY_TOKEN = (CountVectorizer, DictVectorizer)


class Key(NamedTuple):
    """A quantity."""

    #: The fingerprint of the last step that built it; empty for the input.
    source: str
    label: Hashable


@dataclass(frozen=True, eq=False)
class Columns:
    """Columns in order. If their number is not known yet, one key stands for them all."""

    keys: list[Key]
    scale: Array
    shift: Array
    sized: bool = True

    @classmethod
    def plain(cls, keys: list[Key], sized: bool = True) -> "Columns":
        """Make columns that are their quantities."""
        return cls(keys, np.ones(len(keys)), np.zeros(len(keys)), sized)

    @classmethod
    def join(cls, parts: list["Columns"]) -> "Columns":
        """Put columns side by side."""
        keys = [key for part in parts for key in part.keys]
        return cls(keys, np.hstack([p.scale for p in parts]), np.hstack([p.shift for p in parts]))

    def take(self, positions: Sequence[int] | Array) -> "Columns":
        """Select columns."""
        keys = [self.keys[j] for j in positions]
        return Columns(keys, self.scale[positions], self.shift[positions])

    def affine(self, scale: Any, shift: Any) -> "Columns":
        """Multiply and add."""
        return replace(self, scale=self.scale * scale, shift=self.shift * scale + shift)

    def within(self, branch: str) -> "Columns":
        """Mark the columns as those of one branch, since several may take the same."""
        return replace(self, keys=[Key(source, (branch, label)) for source, label in self.keys])


@dataclass
class Trace:
    """Follows the columns through fitted steps."""

    #: A factor for every scaler's output, to find out which columns they reach.
    stretch: float = 1.0
    #: What a selector left out.
    dropped: set[Key] = field(default_factory=set)
    #: The fingerprints of steps whose output a ColumnTransformer divides, and may thin out.
    divided: set[str] = field(default_factory=set)
    #: The name of the step behind each fingerprint.
    sources: dict[str, str] = field(default_factory=lambda: {"": "the input"})

    def follow(self, steps: Sequence[Estimator], width: int, names: Any = None) -> Columns:
        """Describe the `width` columns that come out of `steps`, under `names` if they have any."""
        return self._sized(
            self._chain(steps, Columns.plain([Key("", "")], sized=False)), width, names
        )

    def _sized(self, columns: Columns, width: int, names: Any = None) -> Columns:
        """Give columns their number. A step that put out others has done something else."""
        if columns.sized:
            return columns
        source, label = columns.keys[0]
        if source:
            step = self.sources[source]
            source = f"{source} {width} {[] if names is None else list(names)}"
            self.sources[source] = step
        return Columns.plain([Key(source, (label, j)) for j in range(width)])

    def _chain(self, steps: Sequence[Estimator], columns: Columns) -> Columns:
        for step in steps:
            columns = self._step(step, columns)
        return columns

    def _step(self, step: Estimator, columns: Columns) -> Columns:
        if isinstance(step, str | None) or (
            type(step) is pre.FunctionTransformer and not step.func
        ):
            return columns
        if isinstance(step, Pipeline):
            return self._chain([inner for _, inner in step.steps], columns)
        if isinstance(step, FeatureUnion):
            return self._union(step, columns)
        if isinstance(step, _BY_TOKEN):
            source, label = columns.keys[0]
            return Columns.plain(
                [Key(source, (label, name)) for name in step.get_feature_names_out()]
            )
        if not isinstance(step, FrozenEstimator) and hasattr(step, "n_features_in_"):
            columns = self._sized(
                columns, step.n_features_in_, getattr(step, "feature_names_in_", None)
            )
            if type(step) in SCALERS:
                return columns.affine(*scaler_map(step)).affine(self.stretch, 0)
            if isinstance(step, SelectorMixin):
                return self._select(step, columns)
            if isinstance(step, ColumnTransformer):
                return self._branches(step, columns)
            if (
                type(step) is pre.Normalizer
                and (columns.scale == 1).all()
                and not columns.shift.any()
            ):
                return columns
            if isinstance(step, _BY_NAME):
                return _by_name(step, columns)
        return self._built(step, _state(step), columns)

    def _built(self, step: Estimator, state: Any, columns: Columns) -> Columns:
        name = type(step).__name__
        try:
            source = joblib.hash([name, state, repr(columns.keys), columns.scale, columns.shift])
        except (PicklingError, TypeError, AttributeError):
            source = uuid4().hex
        self.sources[source] = name
        return Columns.plain([Key(source, "")], sized=False)

    def _select(self, step: Estimator, columns: Columns) -> Columns:
        kept = step.get_support()
        if is_selector(step):
            self.dropped.update(columns.take(np.flatnonzero(~kept)).keys)
        return columns.take(np.flatnonzero(kept))

    def _branches(self, step: Estimator, columns: Columns) -> Columns:
        parts = []
        self.divided.update(key.source for key in columns.keys)
        for name, inner, _ in step.transformers_:
            span = step.output_indices_[name]
            if width := span.stop - span.start:
                given = columns.take(input_positions(step, name)).within(name)
                part = self._sized(self._step(inner, given), width)
                parts.append(part.affine((step.transformer_weights or {}).get(name, 1), 0))
        return Columns.join(parts)

    def _union(self, step: Estimator, columns: Columns) -> Columns:
        parts = []
        for name, inner in step.transformer_list:
            if inner != "drop":
                part = self._step(inner, columns.within(name))
                if not part.sized and (names := names_after([inner], None)) is not None:
                    part = self._sized(part, len(names))
                parts.append(part.affine((step.transformer_weights or {}).get(name, 1), 0))
        joined = Columns.join(parts)
        return joined if all(part.sized for part in parts) else self._built(step, None, joined)


def scaler_map(scaler: Estimator) -> tuple[Any, Any]:
    """Return the factor and the offset that a fitted scaler applies."""
    if isinstance(scaler, pre.MinMaxScaler):
        return scaler.scale_, scaler.min_
    factor = 1.0 if scaler.scale_ is None else 1 / scaler.scale_
    centre = (
        scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    )
    return factor, 0.0 if centre is None else -centre * factor


def names_after(steps: Sequence[Estimator], names: Array | None) -> Array | None:
    """Return the feature names that come out of `steps`, if they give any."""
    for step in steps:
        try:
            names = step.get_feature_names_out(getattr(step, "feature_names_in_", names))
        except (AttributeError, ValueError):
            names = None
    return names


def _by_name(step: Estimator, columns: Columns) -> Columns:
    inputs = getattr(step, "feature_names_in_", [f"x{j}" for j in range(step.n_features_in_)])
    position = {name: j for j, name in enumerate(inputs)}
    outputs = step.get_feature_names_out()
    same = columns.take(np.array([position.get(name, 0) for name in outputs], dtype=int))
    new = np.array([name not in position for name in outputs], dtype=bool)
    keys = [
        Key("", (columns.keys[0], name)) if is_new else key
        for key, name, is_new in zip(same.keys, outputs, new, strict=True)
    ]
    new |= isinstance(step, pre.TargetEncoder)  # its output is in the units of y
    return Columns(keys, np.where(new, 1.0, same.scale), np.where(new, 0.0, same.shift))


def _state(step: Estimator) -> dict[str, Any]:
    """Return the attributes that can differ between fits and change the output."""
    return {
        name: value
        for name, value in ({} if isinstance(step, FrozenEstimator) else vars(step)).items()
        if name != "random_state" and (name.strip("_") != name or not callable(value))
    }
