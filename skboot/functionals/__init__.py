"""Plug-in statistics T(P).

Each is callable on plain data. Passed to :func:`~skboot.bootstrap`, it is evaluated on many
weighted empirical distributions at once, which is far faster than a call for each resample.

Examples
--------
>>> from skboot import bootstrap, functionals
>>> x = [1, 2, 4, 9]
>>> float(functionals.mean(x))
4.0
>>> bootstrap(x, functionals.quantile([0.25, 0.75]), random_state=0).names
['quantile(0.25)', 'quantile(0.75)']
"""

from skboot.functionals import _moments
from skboot.functionals._least_squares import least_squares
from skboot.functionals._ranks import ecdf, median, quantile
from skboot.functionals._two_samples import difference_of, ratio_of

__all__ = [
    "correlation",
    "difference_of",
    "ecdf",
    "least_squares",
    "mean",
    "mean_difference",
    "median",
    "quantile",
    "ratio",
    "ratio_of",
    "std",
    "variance",
]

mean = _moments.Mean("mean")
variance = _moments.Variance("variance")
std = _moments.Std("std")
correlation = _moments.Correlation("correlation")
ratio = _moments.Ratio("ratio")
mean_difference = _moments.MeanDifference("mean_difference")
