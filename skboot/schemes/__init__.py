"""Resampling schemes: how each replicate's data is drawn.

Pass a name, such as ``scheme="wild"``, or one of these objects. Their settings are searchable
parameters, such as ``scheme__weights``.
"""

from skboot.schemes._base import Scheme
from skboot.schemes._block import Block
from skboot.schemes._responses import Parametric, Residual, Wild, WildCluster
from skboot.schemes._rows import Bayesian, Cluster, Pairs, Subsample

__all__ = [
    "Bayesian",
    "Block",
    "Cluster",
    "Pairs",
    "Parametric",
    "Residual",
    "Scheme",
    "Subsample",
    "Wild",
    "WildCluster",
]
