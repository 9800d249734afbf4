"""The one training that `hubless train` asks for, with its settings from a recipe."""

from collections.abc import Sequence
from typing import Any

from ...analyze.arguments import whole_number
from ...common.errors import InputError, listed, log
from ...data.images.dataset import DataSpec
from ...extract.backbones import backbone_name
from ...extract.loading import implied_backbone
from ...extract.settings import Training, method_and_norm
from ...extract.training.methods import METHODS
from ..recipes.reading import listify, load_recipe
from ..recipes.schema import DEFAULTS, KEYS
from .grid import candidates, dataset_word, spelled_method


def single_training(
    spec: DataSpec,
    recipe_name: str,
    overrides: Sequence[str],
    flags: dict[str, Any],
    weights: str | None,
) -> tuple[Training, str | None, int]:
    """The training, the weights that it starts from, and the seed that splits a bare folder."""
    spec.check_name()
    dataset, plain = dataset_word(spec), load_recipe(recipe_name)

    def chosen(key: str, *words: str) -> Any:
        """The flag's value, or else the recipe's."""
        if flags[key] is not None:
            return flags[key]
        first, *rest = values = listify(plain.resolve([dataset, *words])[key])
        if rest:
            log.info(f"Of the recipe's {key} {listed(values)}, this takes {first}. See --{key}.")
        return first

    implied = None if flags["backbone"] or not weights else implied_backbone(weights)
    backbone = backbone_name(implied or chosen("backbone"))
    method, spelled = spelled_method(chosen("method", backbone))
    episodic, section = METHODS[method].episodic, METHODS[method].section
    norm = chosen("norm", backbone, method) if episodic else flags["norm"] or DEFAULTS["norm"]
    method, norm = method_and_norm(method, norm)
    if not episodic and flags["shots"] is not None:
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
    shots = whole_number("shots", chosen("shots", backbone, method)) if episodic else None
    words = [backbone, method, f"{shots}shot"]
    settings = recipe.resolve([dataset, *words])
    found = candidates(settings | spelled, backbone, method, norm, shots, chosen("seed", *words))
    if len(found) > 1:
        raise InputError(
            f"The recipe has several candidates ({listed(found, 5)}), and `train` runs one. "
            "Choose it with --set, or let `hubless run` choose on validation."
        )
    for row in recipe.rows:
        of_row = recipe.resolve([dataset, *words], row)
        differing = [k for k in KEYS if k.startswith(f"{section}.") and of_row[k] != settings[k]]
        if differing and method in listify(of_row["method"]):
            log.info(f"`train` doesn't read rows, so not {listed(differing)} of the row {row}.")
    if episodic and not weights and not settings["from_scratch"]:
        if not (weights := settings["weights"] or None):
            log.info("No --weights were given, so this starts from random ones.")
    elif settings["weights"] and not weights:
        log.info("The recipe's weights replace pre-training, and aren't read. See --weights.")
    return found[""], weights, settings["split_seed"]
