"""Bootstrap standard errors, intervals and tests for any scikit-learn model."""

from skboot import exceptions, functionals, plotting, schemes
from skboot._bootstrap import bootstrap
from skboot.estimators.classifier import BootstrapClassifier
from skboot.estimators.regressor import BootstrapRegressor
from skboot.evaluation.metric import bootstrap_metric
from skboot.evaluation.split import BootstrapSplit
from skboot.evaluation.validate import bootstrap_validate
from skboot.evaluation.validation import Validation
from skboot.inference.result import BootstrapResult
from skboot.inference.summary import Summary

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
