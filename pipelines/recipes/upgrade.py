"""All that knows earlier formats of a recipe.

Format 1 had the key `evaluate.shrinkage`, the shrinkage of every `whiten` that gave none. One table
may set it while another table, or another file, names `whiten`. So it is carried through the layers
like any key, and spelled into the methods once a model's settings are resolved.
"""

import re
from collections.abc import Collection

from ...common.errors import InputError
from ...extract.training.methods import METHODS
from .schema import KEYS, RecipeKey, RecipeValues

FORMAT_VERSION = 2

_SHRINKAGE = "evaluate.shrinkage"
_USUAL_SHRINKAGE = 5.0
# `whiten` or `whiten()` as a whole term: alone, after NAME=, or in a chain. It ends a spelling of a
# normalization, and stands before the slash in that of a classifier.
_BARE_WHITEN = r"(?i)(^|[=+])\s*whiten\s*(\(\s*\))?\s*"
_IN_A_NORM = re.compile(_BARE_WHITEN + r"(?=\+|$)")
_IN_A_CLASSIFIER = re.compile(_BARE_WHITEN + r"(?=[+/])")


def keys_of(version: int) -> dict[str, RecipeKey]:
    """The keys that a file of this format may set."""
    if version == 1:
        return KEYS | {_SHRINKAGE: RecipeKey(float, _USUAL_SHRINKAGE)}
    return KEYS


def refuse_removed_key(name: str, version: int) -> None:
    if version > 1 and name in (_SHRINKAGE, "shrinkage"):
        raise InputError(
            f"{_SHRINKAGE} is no longer a setting. Give it in evaluate.norm, as "
            "whiten(shrinkage=2)."
        )


def upgraded(settings: RecipeValues, words: Collection[str]) -> RecipeValues:
    """The same settings in today's keys, for a model that these words describe."""
    settings = dict(settings)
    shrinkage = settings.pop(_SHRINKAGE, _USUAL_SHRINKAGE)
    if shrinkage == _USUAL_SHRINKAGE:
        return settings

    def spelled(key: str, bare_whiten: re.Pattern[str]) -> list[str] | None:
        if settings[key] is None:
            return None
        return [
            bare_whiten.sub(rf"\1whiten(shrinkage={shrinkage})", text) for text in settings[key]
        ]

    norms = spelled("evaluate.norm", _IN_A_NORM)
    frozen = spelled("evaluate.frozen", _IN_A_NORM) or []
    if not settings["evaluate.tune"]:
        settings["evaluate.norm"] = norms
        settings["evaluate.frozen"] = frozen
        settings["evaluate.classifier"] = spelled("evaluate.classifier", _IN_A_CLASSIFIER)
    elif settings["hubness.norm"] is None:
        # Tuning chose the shrinkage whatever the key said, so only hubness went by it.
        is_episodic = any(METHODS[word].episodic for word in words if word in METHODS)
        settings["hubness.norm"] = ["trained", *frozen] if is_episodic else norms
    return settings
