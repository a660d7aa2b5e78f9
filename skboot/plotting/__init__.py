"""Plots, as scikit-learn Display classes. They need matplotlib, from the ``plot`` extra."""

from skboot.plotting._coefficients import CoefficientDisplay
from skboot.plotting._curves import CurveDisplay
from skboot.plotting._predictions import PredictionBandDisplay
from skboot.plotting._replicates import ReplicateDisplay

__all__ = ["CoefficientDisplay", "CurveDisplay", "PredictionBandDisplay", "ReplicateDisplay"]
