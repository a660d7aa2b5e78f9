"""Recognising pipelines whose final estimator sees the same columns in every replicate."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from skboot._data.tables import as_design, has_missing, take
from skboot._data.training import TrainingData
from skboot._linalg.imputation import Imputation
from skboot._linalg.matrices import dense, is_small
from skboot._models.alignment import columns_of_terms
from skboot._models.fitter import Fit
from skboot._objectives.base import NotBatchableError
from skboot._sklearn.columns import SCALERS, Trace
from skboot._sklearn.imputers import fills_a_centre, fills_reach_the_end, imputed_cells
from skboot._sklearn.structure import Steps, has_fixed_columns, nested
from skboot._support.checks import changed_parameters
from skboot._support.compat import has_callbacks
from skboot._support.types import Array, Estimator, Matrix, Table
from skboot._support.warnings import record

#: The steps that a resample leaves alone or only rescales, with the parameters that are known not
#: to change that. Any other parameter has to be at its default.
_FIXED_STEPS = {
    Pipeline: "steps memory verbose",
    ColumnTransformer: (
        "transformers remainder sparse_threshold n_jobs transformer_weights verbose "
        "verbose_feature_names_out force_int_remainder_cols"
    ),
    FeatureUnion: "transformer_list n_jobs transformer_weights verbose verbose_feature_names_out",
    pre.FunctionTransformer: (
        "func inverse_func validate accept_sparse check_inverse feature_names_out kw_args "
        "inv_kw_args"
    ),
    pre.PolynomialFeatures: "degree interaction_only include_bias order",
    pre.SplineTransformer: "n_knots degree knots extrapolation include_bias order sparse_output",
    pre.Normalizer: "norm",
    pre.Binarizer: "threshold",
    pre.OneHotEncoder: (
        "categories drop sparse_output dtype handle_unknown min_frequency max_categories "
        "feature_name_combiner"
    ),
    pre.OrdinalEncoder: (
        "categories dtype handle_unknown unknown_value encoded_missing_value min_frequency "
        "max_categories"
    ),
    pre.StandardScaler: "with_mean with_std",
    pre.MinMaxScaler: "feature_range",
    pre.MaxAbsScaler: "",
    pre.RobustScaler: "with_centering with_scaling quantile_range unit_variance",
    SimpleImputer: "missing_values strategy fill_value keep_empty_features add_indicator",
}


@dataclass(frozen=True, eq=False)
class RowCheck:
    """Tells whether a resample's design is the same rows of the full fit's.

    A user's function may look across rows, as in ``X.fillna(X.mean())``. No sample of resamples
    would prove that it does not, so each one is checked.
    """

    parts: Steps
    X: Table
    design: Matrix

    def __call__(self, rows: Array) -> bool:
        """Check one resample."""
        with record():
            try:
                alone = as_design(self.parts.transform(take(self.X, rows)))
            except Exception:  # the refit will report it
                return False
        among = self.design[rows]
        if alone.shape != among.shape:
            return False
        return bool(
            np.all(dense(abs(alone - among).max(axis=0)) <= 1e-12 * dense(abs(among).max(axis=0)))
        )


def check_fixed(full: Fit, data: TrainingData, imputes: bool) -> RowCheck | None:
    """Raise unless the design is fixed but for scaling, and for filled gaps if it `imputes`.

    Return any check that is left to do.
    """
    parts = full.parts
    if parts.searches or parts.targets or data.params or data.row_params:
        raise NotBatchableError("searches, target transformers and fit parameters need refitting")
    if has_callbacks(full.model):
        raise NotBatchableError("a callback has to see each fit")
    steps = list(nested([*parts.front, *parts.samplers]))
    indicators = [getattr(step, "indicator_", None) for step in steps]  # an imputer's own
    for step in (step for step in steps if step not in indicators):
        followed = imputes and fills_a_centre(step)
        if type(step) not in _FIXED_STEPS or not (followed or _is_idle(step, steps, data)):
            raise NotBatchableError(f"{type(step).__name__} learns from each resample")
        if unknown := changed_parameters(step) - set(_FIXED_STEPS[type(step)].split()):
            raise NotBatchableError(f"{type(step).__name__} sets {', '.join(sorted(unknown))}")
    if not any(map(_may_look_across_rows, steps)):
        return None
    if full.objective.absorbs:
        raise NotBatchableError("a FunctionTransformer comes before fixed effects")
    check = RowCheck(parts, data.X, full.design.X)
    # Where either half fails, so would nearly every resample.
    if not all(map(check, np.array_split(np.arange(len(data.y)), 2))):
        raise NotBatchableError("a FunctionTransformer looks at more than one row at a time")
    return check


def find_imputation(full: Fit, data: TrainingData) -> Imputation | None:
    """Describe the cells that a mean or median imputer fills, if a solver can follow them."""
    front = full.parts.front
    steps = list(nested(front))
    imputers = [s for s in steps if fills_a_centre(s) and not _is_idle(s, steps, data)]
    X = full.design.X
    if len({step.strategy for step in imputers}) != 1 or not fills_reach_the_end(front):
        return None
    if full.parts.samplers or full.parts.targets or full.objective.absorbs:
        return None
    if sparse.issparse(X) and not is_small(X):
        return None
    cells = imputed_cells(full.model, data.X)
    return Imputation(dense(X), cells, by_median=imputers[0].strategy == "median")


def standardised_columns(full: Fit, weighted: bool, steps_are_read: bool) -> Array:
    """Check that refitted scalers change no more than a penalty, and mark their columns."""
    parts = full.parts
    width = full.design.X.shape[1]
    steps = list(nested(parts.front))
    scalers = [step for step in steps if type(step) in SCALERS]
    if not scalers:
        return np.zeros(width, dtype=bool)
    if steps_are_read:
        raise NotBatchableError("a statistic may read each replicate's own scaler")
    _check_scalers(scalers, full, weighted)

    plain, stretched = Trace(), Trace(stretch=2.0)
    scales = [columns_of_terms(full, trace, width).scale for trace in (plain, stretched)]
    # Whole polynomials span the same functions at any scale, so only a penalty sees the scaler.
    all_degrees = all(isinstance(getattr(step, "degree", 1), Integral) for step in steps)
    harmless = all_degrees and not full.objective.regularisation
    for source in stretched.sources.keys() - plain.sources.keys():
        whole = (
            stretched.sources[source] == "PolynomialFeatures" and source not in stretched.divided
        )
        if not (whole and harmless):
            raise NotBatchableError("a step builds columns from the output of a scaler")
    return scales[0] != scales[1]


def _check_scalers(scalers: list[Estimator], full: Fit, weighted: bool) -> None:
    if not full.design.fit_intercept and not full.objective.absorbs:
        raise NotBatchableError("a scaler changes a model that has no intercept")
    if not full.objective.regularisation:
        return
    if not all(type(s) is pre.StandardScaler and s.with_std for s in scalers):
        raise NotBatchableError("before a penalty, only StandardScaler has a batched form")
    on_top = all(any(scaler is step for step in full.parts.front) for scaler in scalers)
    if weighted and (not on_top or get_config()["enable_metadata_routing"]):
        raise NotBatchableError("the weights may not reach every scaler")


def _is_idle(step: Estimator, steps: list[Estimator], data: TrainingData) -> bool:
    """Rule out columns that are chosen by their values, and knots or fills taken from them."""
    if type(step) is ColumnTransformer:
        return has_fixed_columns(step)
    if type(step) is pre.SplineTransformer:
        return not isinstance(step.knots, str)
    if type(step) is not SimpleImputer:
        return True
    # After a scaler, a constant stands for another value in each resample.
    earlier = steps[: next(i for i, other in enumerate(steps) if other is step)]
    scaled = any(type(other) in SCALERS for other in earlier)
    if step.add_indicator:
        return False
    if step.strategy == "constant" and step.keep_empty_features and not scaled:
        return True
    may_make_gaps = any(
        getattr(other, "func", None) or type(other) is pre.OrdinalEncoder for other in steps
    )
    looks_for_nan = isinstance(step.missing_values, float) and np.isnan(step.missing_values)
    return looks_for_nan and not may_make_gaps and not has_missing(data.X)


def _may_look_across_rows(step: Estimator) -> bool:
    function = getattr(step, "func", None)
    return function is not None and not (isinstance(function, np.ufunc) and not function.signature)
