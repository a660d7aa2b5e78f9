"""Bootstrap standard errors, intervals and tests for any scikit-learn model."""

from skboot import exceptions, functionals, plotting, schemes
from skboot._estimators.classifier import BootstrapClassifier
from skboot._estimators.regressor import BootstrapRegressor
from skboot._evaluation.metric import bootstrap_metric
from skboot._evaluation.split import BootstrapSplit
from skboot._evaluation.validate import bootstrap_validate
from skboot._evaluation.validation import Validation
from skboot._inference.result import BootstrapResult
from skboot._inference.summary import Summary
from skboot._run.bootstrap import bootstrap

__version__ = "0.1.0"

__all__ = [
    "BootstrapClassifier",
    "BootstrapRegressor",
    "BootstrapResult",
    "BootstrapSplit",
    "Summary",
    "Validation",
    "bootstrap",
    "bootstrap_metric",
    "bootstrap_validate",
    "exceptions",
    "functionals",
    "plotting",
    "schemes",
]
