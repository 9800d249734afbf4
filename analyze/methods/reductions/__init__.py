"""Hubness reductions: corrections to the distance from a query to a gallery row."""

from typing import TYPE_CHECKING

from ..base import Registry

if TYPE_CHECKING:  # a registry imports no method until it is used
    from .base import Reduction

REDUCTIONS: "Registry[type[Reduction]]" = Registry(
    "reduction",
    __name__,
    {
        "none": "base:Plain",
        "csls": "csls:CSLS",
        "nnn": "nnn:NNN",
        "ls": "local_scaling:LocalScaling",
        "nicdm": "nicdm:NICDM",
        "mp": "mutual_proximity:MutualProximity",
        "dissim": "dissim:DisSimLocal",
        "softmax": "softmax:InvertedSoftmax",
        "qbnorm": "qbnorm:QBNorm",
    },
)
