"""Bootstrap standard errors, intervals and tests for any scikit-learn model."""

from skboot import exceptions, functionals, plotting, schemes

# These two are not in __all__, where they would hide scikit-learn's.
from skboot import inspection as inspection
from skboot import metrics as metrics
from skboot._estimators.classifier import BootstrapClassifier
from skboot._estimators.regressor import BootstrapRegressor
from skboot._evaluation.curves import bootstrap_curve
from skboot._evaluation.metric import bootstrap_metric
from skboot._evaluation.score import bootstrap_score
from skboot._evaluation.split import BootstrapSplit
from skboot._evaluation.validate import bootstrap_validate
from skboot._evaluation.validation import Validation
from skboot._inference.curve_result import CurveResult
from skboot._inference.joint import WaldTest
from skboot._inference.result import BootstrapResult
from skboot._inference.summary import Summary
from skboot._panels.regression import FixedEffectsRegression
from skboot._run.bootstrap import bootstrap
from skboot._storage import format1 as _format1

__version__ = "0.2.0.dev0"

__all__ = [
    "BootstrapClassifier",
    "BootstrapRegressor",
    "BootstrapResult",
    "BootstrapSplit",
    "CurveResult",
    "FixedEffectsRegression",
    "Summary",
    "Validation",
    "WaldTest",
    "bootstrap",
    "bootstrap_curve",
    "bootstrap_metric",
    "bootstrap_score",
    "bootstrap_validate",
    "exceptions",
    "functionals",
    "plotting",
    "schemes",
]


_format1.install(vars(schemes) | globals())
