"""A model's `method` in today's format. Only this module knows the earlier one."""

from pathlib import Path
from typing import Any

from ...common.storage import check_version

FORMAT_VERSION = 2
# When format 1 was written, these weighed a class by its size, and had no parameter to say so.
_ONCE_UNBALANCED = (
    "logistic",
    "knn",
    "plda",
    "plda_em",
    "laplacianshot",
    "tim",
    "tim_gd",
    "alpha_tim",
)


def upgraded(name: str, method: dict[str, Any]) -> dict[str, Any]:
    """The method of the model of this name, with the meaning that it had when it was made."""
    check_version(Path(name), method["format_version"], FORMAT_VERSION)
    if method["format_version"] == FORMAT_VERSION:
        return method
    classifier = method["classifier"]
    if "classifier" not in method["own"] and classifier.partition("(")[0] in _ONCE_UNBALANCED:
        classifier = classifier.removesuffix(")") + ",balanced=False)"
    return method | {
        "classifier": classifier,
        "format_version": FORMAT_VERSION,
        "weights": [1.0] * len(method["resemblances"]),  # each example counted, and not each scene
        "stranger_ranks": None,
        "grouping": None,
        "origins": None,
    }


def keeps_labels(method: dict[str, Any] | None) -> bool:
    """Whether a photo that is an example keeps its label. In format 1, it was classified anew."""
    return method is None or method["format_version"] > 1
