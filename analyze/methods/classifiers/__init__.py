"""The classifiers: pure functions of a batch of episodes, which never see the answers."""

from ..base import Method, Registry

CLASSIFIERS: Registry[type[Method]] = Registry(
    "classifier",
    __name__,
    {
        "centroid": "centroid:Centroid",
        "cosine": "cosine:Cosine",
        "plda": "plda:Plda",
        "logistic": "logistic:Logistic",
        "ridge": "ridge:Ridge",
        "knn": "knn:Neighbours",
        "auto": "..auto:Auto",
    },
)
DEFAULT_CLASSIFIER = "centroid"
