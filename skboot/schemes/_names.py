"""Schemes by name."""

from skboot._support.checks import check_option
from skboot.schemes._base import Scheme
from skboot.schemes._bayesian import Bayesian
from skboot.schemes._block import Block
from skboot.schemes._pairs import Cluster, Pairs
from skboot.schemes._parametric import Parametric
from skboot.schemes._residual import Residual
from skboot.schemes._subsample import Subsample
from skboot.schemes._wild import Wild, WildCluster

_SCHEMES = (Pairs, Residual, Wild, Parametric, Cluster, WildCluster, Block, Bayesian, Subsample)
BY_NAME = {scheme.name: scheme for scheme in _SCHEMES}


def as_scheme(scheme: str | Scheme) -> Scheme:
    """Return the scheme that a name stands for."""
    if isinstance(scheme, Scheme):
        return scheme
    check_option("scheme", scheme, BY_NAME)
    return BY_NAME[scheme]()
