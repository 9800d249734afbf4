"""The one training that `hubless train` asks for, with its settings from a recipe."""

from collections.abc import Sequence
from typing import Any

from ...analyze.arguments import whole_number
from ...data.errors import InputError, listed, log
from ...data.images.dataset import DataSpec
from ...extract.backbones import backbone_name
from ...extract.checkpoints import implied_backbone
from ...extract.settings import Training, method_and_norm
from ..recipes.reading import listify, load_recipe
from ..recipes.schema import KEYS
from .grid import candidates, dataset_word


def single_training(
    spec: DataSpec,
    recipe_name: str,
    overrides: Sequence[str],
    flags: dict[str, Any],
    weights: str | None,
) -> tuple[Training, str | None, int]:
    """The training, the weights that it starts from, and the seed that splits a bare folder."""
    spec.check_name()
    method, norm = method_and_norm(flags["method"], flags["norm"])
    section = "pretrain" if method == "pretrain" else "meta"
    if section == "pretrain" and flags["shots"] is not None:
        raise InputError("Pre-training has no shots. Leave out --shots, or choose a --method.")
    # A key without a section is this method's.
    own = [f"{section}.{text.strip()}" for text in overrides]
    overrides = [
        a if a.partition("=")[0].strip() in KEYS else b for a, b in zip(own, overrides, strict=True)
    ]
    recipe = load_recipe(recipe_name, overrides)
    given = [key for values in recipe.layers[-1].values() for key in values]
    idle = [
        k for k in given if k == "pretrain.gpus" or not k.startswith((f"{section}.", "split_seed"))
    ]
    if idle:
        raise InputError(
            f"--set {listed(idle)} has no effect on `train --method {method}`. Set {section}.KEY, "
            "or use a flag such as --shots or --seed."
        )
    dataset = dataset_word(spec)
    backbone = flags["backbone"] or (weights and implied_backbone(weights))
    backbone = backbone_name(backbone or listify(recipe.resolve([dataset])["backbone"])[0])
    shots = None
    if section == "meta":
        shots = whole_number("shots", 1 if flags["shots"] is None else flags["shots"])
    settings = recipe.resolve([dataset, backbone, method, f"{shots}shot"])
    found = candidates(settings, backbone, method, norm, shots, flags["seed"])
    if len(found) > 1:
        raise InputError(
            f"The recipe has several candidates ({listed(found, 5)}), and `train` runs one. "
            "Choose it with --set, or let `hubless run` choose on validation."
        )
    if section == "meta" and not weights and not settings["from_scratch"]:
        log.info("No --weights were given, so this starts from random ones.")
    return found[""], weights, settings["split_seed"]
