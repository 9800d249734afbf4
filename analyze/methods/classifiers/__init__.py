"""The classifiers: pure functions of a batch of episodes, which never see the answers."""

from ..base import Method, Registry

CLASSIFIERS: Registry[type[Method]] = Registry(
    "classifier",
    __name__,
    {
        "centroid": "centroid:Centroid",
        "cosine": "cosine:Cosine",
        "whitened_cosine": "whitened_cosine:WhitenedCosine",
        "plda": "plda:Plda",
        "logistic": "logistic:Logistic",
        "ridge": "ridge:Ridge",
        "knn": "knn:Knn",
        "zero_shot": "zero_shot:ZeroShot",
        "tip_adapter": "tip_adapter:TipAdapter",
        "gda": "gda:Gda",
        "proker": "proker:Proker",
        "lp_plus_plus": "lp_plus_plus:LpPlusPlus",
        "text_prior": "text_prior:TextPrior",
        "soft_kmeans": "soft_kmeans:SoftKMeans",
        "bdcspn": "bdcspn:BdCspn",
        "laplacianshot": "laplacianshot:LaplacianShot",
        "tim": "tim:Tim",
        "tim_gd": "tim_gd:TimGd",
        "alpha_tim": "alpha_tim:AlphaTim",
        "ptmap": "ptmap:PtMap",
        "paddle": "paddle:Paddle",
        "plda_em": "plda_em:PldaEm",
        "auto": "..auto:Auto",
    },
)
DEFAULT_CLASSIFIER = "centroid"
