"""Metrics that scikit-learn lacks, in its convention. They are also known as ``scoring`` names.

>>> from skboot.metrics import calibration_slope
>>> round(calibration_slope([0, 0, 1, 0, 1, 1], [0.1, 0.1, 0.1, 0.9, 0.9, 0.9]), 3)
0.315
"""

from skboot.metrics._calibration import calibration_intercept, calibration_slope

__all__ = ["calibration_intercept", "calibration_slope"]
