"""The normalizations."""

from ..base import Method, Registry

NORMS: Registry[type[Method]] = Registry(
    "normalization",
    __name__,
    {
        "none": "simpleshot:Unnormalized",
        "l2": "simpleshot:L2",
        "cl2n": "simpleshot:CentredL2",
        "cs_l2": "cs_l2:SupportCentredL2",
        "zn": "zn:ZScore",
        "whiten": "whiten:Whitening",
        "power": "power:PowerTransform",
        "tcpr": "tcpr:Tcpr",
        "nohub": "nohub:NoHub",
        "nohub_s": "nohub_s:NoHubS",
        "trained": "trained:Trained",
        "auto": "..auto:Auto",
    },
    aliases={"un": "none", "l2n": "l2", "cs-l2": "cs_l2"},
)
PAPERS = ("none", "l2", "cl2n", "cs_l2", "zn")  # those that SimpleShot and ZN compare
