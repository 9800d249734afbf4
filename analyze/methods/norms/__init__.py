"""The normalizations."""

from ..base import Method, Registry

NORMS: Registry[type[Method]] = Registry(
    "normalization",
    __name__,
    {
        "none": "simpleshot:Unnormalized",
        "l2": "simpleshot:L2",
        "cl2n": "simpleshot:CL2N",
        "cs_l2": "cs_l2:SupportCentred",
        "zn": "zn:ZScore",
        "whiten": "whiten:Whiten",
        "power": "power:Power",
        "tcpr": "tcpr:Tcpr",
        "nohub": "nohub:NoHub",
        "nohub_s": "nohub:NoHubS",
        "trained": "trained:Trained",
        "auto": "..auto:Auto",
    },
    aliases={"un": "none", "l2n": "l2", "cs-l2": "cs_l2"},
)
PAPERS = ("none", "l2", "cl2n", "cs_l2", "zn")
