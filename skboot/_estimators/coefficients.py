"""A fitted model's results, in the shapes of its coefficients."""

from collections.abc import Callable

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skboot._estimators.outcome import Outcome
from skboot._inference.components import Numbers, Terms
from skboot._inference.result import BootstrapResult
from skboot._inference.summary import Summary
from skboot._sklearn.structure import Steps
from skboot._support.types import Array, Estimator
from skboot.exceptions import NoInferenceError


class CoefficientInference:
    """The attributes and methods that read the results of ``fit``."""

    estimator_: Estimator
    _outcome: Outcome

    @property
    def result_(self) -> BootstrapResult:
        """The result for `statistic`; by default for the intercept and coefficients, flat."""
        check_is_fitted(self)
        return self._outcome.statistic or self._outcome.term_result()

    @property
    def coef_(self) -> Array:
        """The coefficients of the fit to all the data."""
        return self._final.coef_

    @property
    def intercept_(self) -> Array:
        """The intercept of the fit to all the data."""
        return self._final.intercept_

    @property
    def feature_importances_(self) -> Array:
        """The feature importances of the fit to all the data; `result_` has their uncertainty."""
        return self._final.feature_importances_

    @property
    def coef_names_(self) -> Array:
        """The feature names as the final step sees them."""
        check_is_fitted(self)
        return np.array(self._outcome.features, dtype=object)

    @property
    def coef_se_(self) -> Array:
        """The standard errors of `coef_`."""
        return self._slopes(self._coefficients().standard_error)

    @property
    def intercept_se_(self) -> Array:
        """The standard error of `intercept_`."""
        return self._intercepts(self._coefficients().standard_error)

    @property
    def coef_replicates_(self) -> Array:
        """Each replicate's coefficients; NaN where it has no value for a term."""
        return self._slopes(self._coefficients().replicates)

    @property
    def intercept_replicates_(self) -> Array:
        """Each replicate's intercept."""
        return self._intercepts(self._coefficients().replicates)

    @property
    def selection_frequency_(self) -> Array:
        """The share of replicates in which each coefficient, or importance, is not zero."""
        check_is_fitted(self)
        shares = self._outcome.selection_frequency()
        return self._slopes(shares) if self._outcome.linear else shares

    def conf_int(
        self,
        alpha: float = 0.05,
        *,
        method: str = "auto",
        alternative: str = "two-sided",
        simultaneous: bool = False,
    ) -> Array:
        """Return confidence limits for the coefficients or, if there are none, for `result_`.

        Parameters
        ----------
        alpha, method, alternative, simultaneous
            As in :meth:`BootstrapResult.conf_int`. The intercept is in `result_`, not here.

        Returns
        -------
        ndarray of shape ``(*coef_.shape, 2)``
        """
        return self._main().conf_int(
            alpha, method=method, alternative=alternative, simultaneous=simultaneous
        )

    def p_values(
        self,
        null: Numbers = None,
        *,
        method: str = "auto",
        alternative: str = "two-sided",
        adjust: str | None = None,
    ) -> Array:
        """Test each coefficient or, if there are none, each component of `result_`.

        Parameters
        ----------
        null, method, alternative, adjust
            As in :meth:`BootstrapResult.p_values`.

        Returns
        -------
        ndarray of shape ``coef_.shape``
        """
        return self._main().p_values(null, method=method, alternative=alternative, adjust=adjust)

    def summary(
        self,
        alpha: float = 0.05,
        *,
        method: str = "auto",
        null: Numbers = None,
        transform: Callable[[Array], Array] | None = None,
        terms: Terms = None,
    ) -> Summary:
        """Tabulate `result_`: the intercept and coefficients, or else `statistic`.

        Parameters
        ----------
        alpha, method, null, transform, terms
            As in :meth:`BootstrapResult.summary`. ``transform=np.exp`` gives odds ratios.

        Returns
        -------
        Summary
        """
        return self.result_.summary(
            alpha, method=method, null=null, transform=transform, terms=terms
        )

    @property
    def _final(self) -> Estimator:
        check_is_fitted(self)
        return Steps.of(self.estimator_).final

    def _coefficients(self) -> BootstrapResult:
        check_is_fitted(self)
        if not self._outcome.linear:
            raise NoInferenceError(
                f"{type(self._final).__name__} has no coefficients. See result_."
            )
        return self._outcome.term_result()

    def _main(self) -> BootstrapResult:
        check_is_fitted(self)
        if not self._outcome.linear:
            return self.result_
        result = self._coefficients()
        columns = self._outcome.split(np.arange(len(result.names)))[1]
        return result._take(columns.ravel(), self.coef_.shape)

    def _slopes(self, flat: Array) -> Array:
        return self._outcome.split(flat)[1].reshape(*flat.shape[:-1], *self.coef_.shape)

    def _intercepts(self, flat: Array) -> Array:
        intercepts = self._outcome.split(flat)[0]
        shape = np.shape(self.intercept_)
        return intercepts[..., : int(np.prod(shape))].reshape((*flat.shape[:-1], *shape))[()]
