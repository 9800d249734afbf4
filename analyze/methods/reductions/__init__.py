"""Hubness reductions: corrections to the distance from a query to a gallery row."""

from typing import TYPE_CHECKING

from ..base import Registry

if TYPE_CHECKING:
    from .base import Reduction

REDUCTIONS: "Registry[type[Reduction]]" = Registry(
    "reduction",
    __name__,
    {
        "none": "base:Plain",
        "csls": "csls:CSLS",
        "nnn": "csls:NNN",
        "ls": "scaling:LocalScaling",
        "nicdm": "scaling:NICDM",
        "mp": "proximity:MutualProximity",
        "dissim": "dissim:DisSimLocal",
        "softmax": "softmax:InvertedSoftmax",
        "qbnorm": "softmax:QBNorm",
    },
)
