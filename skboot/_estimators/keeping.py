"""What is kept of the replicates, for the uncertainty of predictions."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from skboot._data.tables import take
from skboot._estimators.plan import Plan
from skboot._estimators.unsupported import blind_spot
from skboot._inference.allowances import equal_trials
from skboot._inference.evidence import Centring, Evidence, Provenance
from skboot._inference.traits import Rule
from skboot._inference.values import Values
from skboot._linalg.matrices import chunks
from skboot._models.full_fit import FullFit
from skboot._prediction.bands import Bands
from skboot._prediction.intervals import MOST_ROWS, NewObservations
from skboot._prediction.linear_predictor import LinearPredictor
from skboot._prediction.predictors import LinearFits, ModelFits
from skboot._run.resample import Run
from skboot._sklearn.losses import has_positive_mean
from skboot._solvers.batch import Batch
from skboot._storage.state import stored_as
from skboot._support.types import Array, Table
from skboot._support.warnings import muted
from skboot.schemes._draws import Draws
from skboot.schemes._streams import Purpose


@stored_as("kept fits")
@dataclass(frozen=True, eq=False)
class KeptFits:
    """What the uncertainty of predictions needs."""

    bands: Bands | None = None
    new_observations: NewObservations | None = None
    #: Why there are no bands, if there are none.
    refusal: str | None = None
    #: Format 1 has none.
    provenance: Provenance | None = None


NOT_KEPT = KeptFits(refusal="the replicates' models were not kept. Fit with keep_estimators=True")


def keep_fits(full: FullFit, plan: Plan, run: Run, terms: Evidence) -> KeptFits:
    """Gather the replicates' coefficients if the plan has a link, and otherwise their clones."""
    if full.fit.objective.absorbs:
        return KeptFits(refusal="resamples do not show that of absorbed effects. Use dummies")
    model = full.fit.model
    methods = ["predict_proba", "decision_function"] if is_classifier(model) else ["predict"]
    method = next((name for name in methods if hasattr(model, name)), None)
    if method is None:
        return KeptFits(refusal="the classifier has neither predict_proba nor decision_function")
    try:
        with muted(Warning):
            keeper = _Keeper(full, plan, run, method)
            bands = keeper.bands(terms)
            new = keeper.new_observations(bands) if method == "predict" else None
            return KeptFits(bands, new, provenance=run.provenance)
    except ValueError as error:  # the rest of the fit is still of use
        return KeptFits(refusal=f"the model fails on a part of its own training rows ({error})")


class _Keeper:
    def __init__(self, full: FullFit, plan: Plan, run: Run, method: str):
        self.full = full
        self.link = plan.link
        self.imputation = plan.imputation
        self.run = run
        self.method = method
        self.data = data = full.data
        self.model = full.fit.model
        self.stored = full.terms.stored(full.fit, data.pairwise)
        first = data.features(np.arange(2), np.arange(len(data.y)))
        self.shape = np.shape(getattr(self.model, method)(first))[1:]
        self.deletions = self._fits(run.deletions, run.deletion_draws)

    def bands(self, evidence: Evidence) -> Bands:
        run = self.run
        terms = self.full.terms
        observed = run.evidence.observed
        blind = blind_spot(self.full)
        two_ways = run.evidence.two_ways
        linear = self.method == "predict" and terms.linear and not self._positive
        # A tree or a neighbour varies as much on many rows as on few.
        rescaled = run.draws.fraction == 1 or terms.linear
        on_data = Batch(observed.raw, null_direction=observed.null_direction, fits=[self.stored])
        return Bands(
            full=self._fits(on_data, run.draws.identity()),
            replicates=self._fits(run.batch, run.draws),
            jackknife=self.deletions if run.evidence.jackknife else None,
            jackknife_strata=run.evidence.jackknife_strata,
            blind=None if blind is None else replace(self.stored, null_direction=blind),
            centring=run.centring if rescaled else replace(run.centring, rescale=1.0),
            shape=self.shape,
            rule=run.rule(Rule.COEFFICIENTS if linear else Rule.IRREGULAR),
            df=self._df_at_the_centre(),
            df_by_row=linear and not run.draws.pools_noise,
            bounds=self._bounds,
            linear=self._linear_predictor(evidence),
            cells=None if run.cells is None else self._fits(run.cells[1], run.cells[0]),
            excess=None if two_ways is None else two_ways.excess,
        )

    def new_observations(self, bands: Bands) -> NewObservations | None:
        """Learn the errors on new rows from the jackknife, whose fits each left some out."""
        rows, X = self._some_rows()
        terms = self.full.terms
        fits = self.deletions
        of_mean = bands
        shrink = 1.0
        if terms.linear:
            # The jackknife's spread is stable where resamples are nearly singular. It overstates
            # a standard error as much as a training row understates it.
            shrink = np.sqrt(max(1 - terms.shape[1] / (self.run.provenance.n_rows or 1), 0.25))
            spread = Centring(shrink * (len(fits) - 1) / np.sqrt(len(fits)), recentre=True)
            bands = replace(
                bands, replicates=fits, centring=spread, blind=None, linear=None, cells=None
            )
        without = self.run.deletion_draws.lacking[rows]
        errors = self.data.y[rows].reshape(len(rows), -1) - fits.own_rows(X, without)
        found = NewObservations.fit(self.stored, bands, X, errors, shrink)
        return found and replace(found, of_mean=of_mean)

    def _linear_predictor(self, coefficients: Evidence) -> LinearPredictor | None:
        """Describe the predictions as a link of contrasts, if they are that."""
        fit = self.full.fit
        incomparable = self.run.batch.incomparable
        if self.full.linear is None or (incomparable is not None and incomparable.any()):
            return None
        if fit.parts.targets or self.method == "decision_function":
            return None
        return LinearPredictor(
            coefficients, self.full.terms.shape[0], fit.objective.link, self.model
        )

    def _df_at_the_centre(self) -> float:
        """Count the units behind the mean prediction, which no origin of X can change."""
        draws = self.run.draws
        units = draws.independent_units
        if draws.pools_noise and self.full.terms.linear:
            return float(np.max(self.run.evidence.df))
        weights = np.ones(units.n_rows) if self.data.weights is None else self.data.weights
        return min(float(equal_trials(units.sum(weights), units.frequencies)), units.df)

    @property
    def _positive(self) -> bool:
        parts = self.full.fit.parts
        return self.method == "predict" and has_positive_mean(parts.final) and not parts.targets

    @property
    def _bounds(self) -> tuple[float, float]:
        if self.method == "predict_proba":
            return 0.0, 1.0
        return 0.0 if self._positive else -np.inf, np.inf

    def _some_rows(self) -> tuple[Array, Table]:
        """Choose training rows, and return them as they would be passed for prediction."""
        data = self.data
        n = len(data.y)
        rng = self.full.options.streams.generator(Purpose.FOLDS, 1)
        rows = np.arange(n) if n <= MOST_ROWS else np.sort(rng.choice(n, MOST_ROWS, replace=False))
        if data.sampling and (counts := data.sampling.frequencies) is not None:
            rows = np.sort(rng.choice(n, MOST_ROWS, p=counts / counts.sum()))
        X = take(data.X, rows)
        if data.pairwise:
            X = X @ sparse.eye_array(data.n_passed, format="csr")[data.origin]
        return rows, X

    def _fits(self, batch: Batch, draws: Draws) -> LinearFits | ModelFits:
        if self.link is None:
            classes = getattr(self.model, "classes_", None)
            return ModelFits(batch.fits, self.method, prod(self.shape), classes)
        terms = self.full.terms
        values = Values.of(batch.values, batch.null_direction)
        return LinearFits(
            values.take(np.arange(len(terms.names))),
            terms.shape[0],
            self.link,
            self.model,
            self._shifts(draws),
        )

    def _shifts(self, draws: Draws) -> Array | None:
        """Return how far each replicate's imputer lies from the full fit's, in every column."""
        if self.imputation is None:
            return None
        n, p = self.imputation.X.shape
        batches = (range(draws.count)[part] for part in chunks(draws.count, n))
        counts = (draws.units.spread(draws.unit_weights(batch)) for batch in batches)
        return np.nan_to_num(np.vstack([self.imputation.shifts(c, np.arange(p)) for c in counts]))
