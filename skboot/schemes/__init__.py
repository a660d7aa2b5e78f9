"""Resampling schemes: how each replicate's data is drawn.

Pass a name, such as ``scheme="wild"``, or one of these objects. Their settings are searchable
parameters, such as ``scheme__weights``. For a scheme of your own, subclass :class:`Scheme`.
"""

from skboot.schemes._base import Pilot, Scheme, SchemeInput
from skboot.schemes._bayesian import Bayesian
from skboot.schemes._block import Block
from skboot.schemes._draws import Draws, RowDraws, WeightDraws
from skboot.schemes._pairs import Cluster, Pairs
from skboot.schemes._parametric import Parametric
from skboot.schemes._residual import Residual
from skboot.schemes._response_draws import MultiplierDraws, NoiseDraws, ResponseDraws
from skboot.schemes._streams import Streams
from skboot.schemes._subsample import Subsample
from skboot.schemes._units import Units
from skboot.schemes._wild import Wild, WildCluster

__all__ = [
    "Bayesian",
    "Block",
    "Cluster",
    "Draws",
    "MultiplierDraws",
    "NoiseDraws",
    "Pairs",
    "Parametric",
    "Pilot",
    "Residual",
    "ResponseDraws",
    "RowDraws",
    "Scheme",
    "SchemeInput",
    "Streams",
    "Subsample",
    "Units",
    "WeightDraws",
    "Wild",
    "WildCluster",
]
