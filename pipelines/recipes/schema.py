"""The keys of a recipe, flattened to `section.key`, with their types and defaults."""

import json
import typing
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from ...analyze.methods.classifiers import DEFAULT_CLASSIFIER
from ...analyze.methods.norms import PAPERS
from ...analyze.methods.parsing import split
from ...common.errors import InputError, listed, unknown
from ...extract.settings import Episodic, Pretraining
from ...extract.training.methods import DEFAULT_METHOD

SECTIONS: dict[str, Any] = {kind.section: kind for kind in (Pretraining, Episodic)}

# key: (type of one value, default, whether a list of them is allowed)
KEYS: dict[str, tuple[Any, Any, bool]] = {
    "description": (str, "", False),
    "meant_for": (Literal["cpu", "gpu"], "cpu", False),
    "enabled": (bool, True, False),
    "name": (str, "", False),
    "tags": (str, [], True),
    "backbone": (str, "conv4-64", True),
    "method": (str, DEFAULT_METHOD, True),
    "norm": (str, "none", True),
    "shots": (int, [1, 5], True),
    "seed": (int, 0, True),
    "split_seed": (int, 0, False),
    "weights": (str, "", False),
    "features": (str, [], True),
    "from_scratch": (bool, False, False),
    "pretrain.gpus": (int, 1, False),
    "extract.views": (int, 1, True),
    "extract.size": (int, 0, True),
    "extract.join": (bool, False, False),
    "evaluate.norm": (str, list(PAPERS), True),
    "evaluate.frozen": (str, [], True),
    "evaluate.classifier": (str, DEFAULT_CLASSIFIER, True),
    "evaluate.tune": (bool, False, False),
    "evaluate.auto": (bool, False, False),
    "evaluate.dirichlet": (float | Literal["balanced"], "balanced", True),
    "evaluate.splits": (Literal["val", "test"], ["val", "test"], True),
    "evaluate.ways": (int | Literal["all"], 5, True),
    "evaluate.queries": (int, 15, False),
    "evaluate.episodes": (int, 10_000, False),
    "evaluate.seed": (int, 0, False),
    "evaluate.shrinkage": (float, 5.0, False),
    "evaluate.disjoint": (bool, False, False),
    "evaluate.drop_small_classes": (bool, False, False),
    "hubness.k": (int, [1, 5], True),
    "hubness.samples": (int, 0, False),
}
KEYS |= {
    f"{section}.{name}": (
        field.annotation,
        field.default,
        typing.get_origin(field.annotation) is not tuple,
    )
    for section, settings in SECTIONS.items()
    for name, field in settings.model_fields.items()
}
DEFAULTS = {key: default for key, (_, default, _) in KEYS.items()}
_SPELLINGS = ("method", "evaluate.norm", "evaluate.frozen", "evaluate.classifier")
_MAY_BE_EMPTY = ("tags", "features", "evaluate.frozen", "hubness.k")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def full_key(key: str) -> str:
    """A key may go without its section where only one section has it."""
    key = key.lower()
    if key in KEYS:
        return key
    homes = [name for name in KEYS if name.endswith(f".{key}")]
    if len(homes) > 1:
        raise InputError(f"'{key}' could be {listed(homes)}. Say which.")
    if not homes:
        raise InputError(
            str(unknown("setting", key, KEYS)).partition(" Choose")[0]
            + " docs/recipes.md lists them all."
        )
    return homes[0]


def checked(key: str, value: Any) -> Any:
    kind, default, many = KEYS[key]

    def one(item: Any) -> Any:
        # By way of JSON, whose strict rules are TOML's: 1 is a float, but "1" and 1.5 no int.
        return _adapter(kind).validate_json(json.dumps(item, default=repr), strict=True)

    if key in _SPELLINGS and isinstance(value, str) and len(parts := split(value, ",")) > 1:
        value = [part.strip() for part in parts if part.strip()]  # as a flag takes them
    if value == [] and many and key not in _MAY_BE_EMPTY:
        raise InputError(f"{key} is an empty list. Give it a value.")
    try:
        if not many and typing.get_origin(kind) is tuple and not isinstance(value, list):
            value = [value]
        return [one(item) for item in value] if many and isinstance(value, list) else one(value)
    except ValidationError as error:
        raise InputError(
            f"{key} is {value!r}. {error.errors()[0]['msg']}, like its default, {default!r}."
        ) from None
