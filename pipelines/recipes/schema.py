"""The keys of a recipe, written as `section.key`, with their types, ranges and defaults.

The sections `extract`, `evaluate` and `hubness` hold the options of those commands, and `pretrain`
and `meta` the settings of a training. Their keys are read from those declarations, so a new option
is a new key. Only the keys that a recipe alone has are declared here.
"""

import json
import typing
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from ...analyze.evaluation.options import EvaluateOptions
from ...analyze.inputs.options import ManySetsOptions
from ...analyze.methods.parsing import split
from ...analyze.report.options import Paper
from ...analyze.retrieval.options import HubnessOptions, LabelledQueryOptions
from ...common.errors import InputError, listed, suggestion
from ...common.options import Count, Options, Seed
from ...data.images.options import DatasetOptions
from ...extract.options import ExtractOptions
from ...extract.settings import Episodic, Pretraining
from ...extract.training.methods import DEFAULT_METHOD

RecipeValues = dict[str, Any]  # by key

TRAINING_SECTIONS: dict[str, type[Pretraining | Episodic]] = {
    Pretraining.section: Pretraining,
    Episodic.section: Episodic,
}


@dataclass(frozen=True)
class RecipeKey:
    """What one key may hold."""

    annotation: Any
    default: Any
    takes_list: bool = False  # the annotation is a list's, and one value stands for a list of one
    splits_at_commas: bool = False  # "a,b" stands for ["a", "b"], as it does in a flag
    may_be_empty: bool = False
    means_none: int | None = None  # TOML has no None, so this number stands for it

    def checked(self, name: str, given: Any) -> Any:
        """The value that the key has when a recipe gives it this one."""
        value = self._as_list(given) if self.takes_list else self._one(given)
        if self.takes_list and not value:
            if self.may_be_empty:
                return []
            raise InputError(f"{name} is an empty list. Give it a value.")
        try:
            # By way of JSON, whose strict rules are TOML's: 1 is a float, but "1" and 1.5 no int.
            value = self._adapter.validate_json(json.dumps(value, default=repr), strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            rule = str(first.get("ctx", {}).get("error") or first["msg"])
            rule = rule.replace("Input should", "It should").rstrip(".")
            raise InputError(f"{name} is {given!r}. {rule}.") from None
        return list(dict.fromkeys(value)) if self.takes_list else value

    def _as_list(self, given: Any) -> list[Any]:
        if self.splits_at_commas and isinstance(given, str):
            return [part.strip() for part in split(given, ",") if part.strip()]
        return [self._one(item) for item in (given if isinstance(given, list) else [given])]

    def _one(self, given: Any) -> Any:
        if isinstance(self.default, tuple) and not isinstance(given, list):
            return [given]  # `drops = 30` is `drops = [30]`
        return None if type(given) is int and given == self.means_none else given

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)


def _list_of(annotation: Any, default: list[Any], **details: Any) -> RecipeKey:
    return RecipeKey(list[annotation], default, takes_list=True, **details)


def _annotation(kind: type[Options], name: str) -> Any:
    """An option's type, with its range and its validators."""
    field = kind.model_fields[name]
    return Annotated[(field.annotation, *field.metadata)]


def _training_keys(kind: type[Pretraining | Episodic]) -> dict[str, RecipeKey]:
    """A key for each setting. It takes a list of candidates, unless its value is itself a list."""
    keys = {}
    for name, field in kind.model_fields.items():
        if typing.get_origin(field.annotation) is tuple:
            keys[f"{kind.section}.{name}"] = RecipeKey(_annotation(kind, name), field.default)
        else:
            keys[f"{kind.section}.{name}"] = _list_of(_annotation(kind, name), [field.default])
    return keys


def command_keys(
    section: str, kind: type[Options], decided_by_the_run: Collection[str]
) -> dict[str, RecipeKey]:
    """A key for each option of a command, but for those that a recipe has no say in."""
    keys = {}
    for name, option in kind.declared().items():
        if name in decided_by_the_run:
            continue
        takes_list = option.comma_list or option.repeated
        default = option.default
        if takes_list and default is not None:
            default = list(default) if isinstance(default, tuple) else [default]
        keys[f"{section}.{name}"] = RecipeKey(
            _annotation(kind, name), default, takes_list, splits_at_commas=option.comma_list
        )
    return keys


# A run decides which images and features are read, where it works, and where the outputs go.
_DECIDED_FOR_EXTRACT = {
    *DatasetOptions.model_fields,
    *("weights", "backbone", "preprocess", "split", "device", "batch_size", "out"),
}
_DECIDED_FOR_EVALUATE = {
    *ManySetsOptions.model_fields,
    *("features", "shots", "device", "baseline", "episodes_from", "export_episodes"),
}
_DECIDED_FOR_HUBNESS = {
    *ManySetsOptions.model_fields,
    *LabelledQueryOptions.model_fields,
    "features",
}
COMMAND_KEYS = {
    **command_keys("extract", ExtractOptions, _DECIDED_FOR_EXTRACT),
    **command_keys("evaluate", EvaluateOptions, _DECIDED_FOR_EVALUATE),
    **command_keys("hubness", HubnessOptions, _DECIDED_FOR_HUBNESS),
}
# These four take more in a recipe than as a flag.
COMMAND_KEYS |= {
    "extract.size": _list_of(_annotation(ExtractOptions, "size"), [None], means_none=0),
    "extract.views": _list_of(_annotation(ExtractOptions, "views"), [None], means_none=1),
    "hubness.k": replace(COMMAND_KEYS["hubness.k"], may_be_empty=True),
    "hubness.samples": replace(COMMAND_KEYS["hubness.samples"], means_none=0),
}

_OWN_KEYS = {
    "description": RecipeKey(str, ""),
    "meant_for": RecipeKey(Literal["cpu", "gpu"], "cpu"),
    "enabled": RecipeKey(bool, True),
    "name": RecipeKey(str, ""),
    "tags": _list_of(str, [], may_be_empty=True),
    "backbone": _list_of(str, ["conv4-64"]),
    "method": _list_of(str, [DEFAULT_METHOD], splits_at_commas=True),
    "norm": _list_of(str, ["none"]),
    "shots": _list_of(Count, [1, 5]),
    "seed": _list_of(Seed, [0]),
    "split_seed": RecipeKey(int, 0),
    "weights": RecipeKey(str, ""),
    "features": _list_of(str, [], may_be_empty=True),
    "from_scratch": RecipeKey(bool, False),
    "pretrain.gpus": RecipeKey(Annotated[int, Field(ge=1, le=64)], 1),
    "extract.join": RecipeKey(bool, False),
    "evaluate.frozen": _list_of(str, [], splits_at_commas=True, may_be_empty=True),
    "evaluate.auto": RecipeKey(bool, False),
    "evaluate.splits": _list_of(Literal["val", "test"], ["val", "test"]),
    "report.papers": _list_of(Paper, [], splits_at_commas=True, may_be_empty=True),
}

KEYS = _OWN_KEYS | _training_keys(Pretraining) | _training_keys(Episodic) | COMMAND_KEYS
DEFAULTS: RecipeValues = {name: key.default for name, key in KEYS.items()}


def full_key(name: str, keys: Mapping[str, RecipeKey]) -> str:
    """The key with its section, which may be left out where only one section has the key."""
    if name in keys:
        return name
    meanings = [key for key in keys if key.endswith(f".{name}")]
    if len(meanings) > 1:
        raise InputError(f"'{name}' could be {listed(meanings)}. Say which.")
    if not meanings:
        hint = suggestion(name, keys)
        raise InputError(f"Unknown setting '{name}'.{hint} docs/recipes.md lists them all.")
    return meanings[0]


def changed_options(settings: RecipeValues, command: str) -> dict[str, Any]:
    """The options of a command that the settings change, by the command's own keywords.

    Those at their defaults are left out, so that a new option changes the key of no step.
    """
    options = {}
    for key in COMMAND_KEYS:
        section, _, name = key.partition(".")
        if section == command and settings[key] != DEFAULTS[key]:
            options[name] = settings[key]
    return options
