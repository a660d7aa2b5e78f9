"""Bootstrap standard errors, intervals and tests for any scikit-learn model."""

from skboot import exceptions, functionals, schemes
from skboot._bootstrap import bootstrap
from skboot.estimators.classifier import BootstrapClassifier
from skboot.estimators.regressor import BootstrapRegressor
from skboot.inference.result import BootstrapResult
from skboot.inference.summary import Summary

__version__ = "0.1.0"

__all__ = [
    "BootstrapClassifier",
    "BootstrapRegressor",
    "BootstrapResult",
    "Summary",
    "bootstrap",
    "exceptions",
    "functionals",
    "schemes",
]
