"""Schemes by name."""

from skboot._support.checks import check_option
from skboot.schemes._base import Scheme
from skboot.schemes._block import Block
from skboot.schemes._responses import Parametric, Residual, Wild, WildCluster
from skboot.schemes._rows import Bayesian, Cluster, Pairs, Subsample

_SCHEMES = (Pairs, Residual, Wild, Parametric, Cluster, WildCluster, Block, Bayesian, Subsample)
BY_NAME = {scheme.name: scheme for scheme in _SCHEMES}


def as_scheme(scheme: str | Scheme) -> Scheme:
    """Return the scheme that a name stands for."""
    if isinstance(scheme, Scheme):
        return scheme
    check_option("scheme", scheme, BY_NAME)
    return BY_NAME[scheme]()
