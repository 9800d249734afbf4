"""The one training that `hubless train` asks for. A recipe gives whatever its flags leave open."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...common.errors import InputError, listed, log
from ...data.images.dataset import DataSpec
from ...extract.backbones import backbone_name
from ...extract.loading import implied_backbone
from ...extract.settings import Training, method_and_norm
from ...extract.training.methods import METHODS
from ..recipes.reading import load_recipe
from ..recipes.recipe import Recipe
from ..recipes.schema import KEYS, TRAINING_SECTIONS, RecipeValues
from .grid import dataset_word
from .trainings import GridCell, candidates, cut_short, spelled_method


class SingleTraining(NamedTuple):
    training: Training
    weights: str | None  # to start from
    split_seed: int  # which divides a folder that has no splits
    cut_short: str | None


def single_training(
    spec: DataSpec,
    recipe_name: str,
    overrides: Sequence[str],
    flags: dict[str, Any],
    weights: str | None,
) -> SingleTraining:
    """Settle a training. `flags` has its backbone, method, norm, shots and seed, or else None."""
    spec.check_name()
    dataset = dataset_word(spec)
    if weights and not flags["backbone"]:
        flags = flags | {"backbone": implied_backbone(weights)}
    cell, spelled_settings = _choose_cell(load_recipe(recipe_name), dataset, flags)

    recipe = _overridden_recipe(recipe_name, overrides, cell.method)
    settings = recipe.resolve([dataset, *cell.words])
    trainings = candidates(cell, settings | spelled_settings)
    if len(trainings) > 1:
        raise InputError(
            f"The recipe has several candidates ({listed(trainings, 5)}), and `train` runs one. "
            "Choose it with --set, or let `hubless run` choose on validation."
        )
    [training] = trainings.values()
    _note_unread_rows(recipe, dataset, cell)
    weights = weights or _weights_from_recipe(training, settings)
    shortened = cut_short(recipe, [dataset, *cell.words], "", training)
    return SingleTraining(training, weights, settings["split_seed"], shortened)


def _choose_cell(
    recipe: Recipe, dataset: str, flags: dict[str, Any]
) -> tuple[GridCell, RecipeValues]:
    """The cell that the flags name, and the settings that are spelled in its method."""

    def flag_or_first(key: str, *words: str) -> Any:
        if flags[key] is not None:
            return flags[key]
        values = recipe.resolve([dataset, *words])[key]
        if len(values) > 1:
            log.info(
                f"Of the recipe's {key} {listed(values)}, this takes {values[0]}. See --{key}."
            )
        return values[0]

    backbone = backbone_name(flag_or_first("backbone"))
    method, spelled_settings = spelled_method(flag_or_first("method", backbone))
    if METHODS[method].episodic:
        norm = flag_or_first("norm", backbone, method)
        shots = flag_or_first("shots", backbone, method)
    elif flags["shots"] is not None:
        raise InputError("Pre-training has no shots. Leave out --shots, or choose a --method.")
    else:
        norm = flags["norm"] or "none"
        shots = None
    method, norm = method_and_norm(method, norm)
    seed = flag_or_first("seed", backbone, method, f"{shots}shot")
    return GridCell(backbone, method, norm, shots, seed), spelled_settings


def _overridden_recipe(name: str, overrides: Sequence[str], method: str) -> Recipe:
    """Read the recipe with `--set`, in which a key without a section is one of this method's."""
    section = METHODS[method].section
    with_sections = []
    for text in overrides:
        key = text.partition("=")[0].strip()
        with_sections.append(f"{section}.{text.strip()}" if f"{section}.{key}" in KEYS else text)
    recipe = load_recipe(name, with_sections)
    read = [*_setting_keys(method), "split_seed"]
    idle = [key for key in recipe.overrides.keys_set if key not in read]
    if idle:
        raise InputError(
            f"--set {listed(idle)} has no effect on `train --method {method}`. Set {section}.KEY, "
            "or use a flag such as --shots or --seed."
        )
    return recipe


def _setting_keys(method: str) -> list[str]:
    section = METHODS[method].section
    return [f"{section}.{name}" for name in TRAINING_SECTIONS[section].model_fields]


def _note_unread_rows(recipe: Recipe, dataset: str, cell: GridCell) -> None:
    """Say where a row of the recipe would train this method with other settings."""
    settings = recipe.resolve([dataset, *cell.words])
    for row in recipe.rows:
        of_row = recipe.resolve([dataset, *cell.words], row)
        differing = [key for key in _setting_keys(cell.method) if of_row[key] != settings[key]]
        if differing and cell.method in of_row["method"]:
            log.info(f"`train` doesn't read rows, so not {listed(differing)} of the row {row}.")


def _weights_from_recipe(training: Training, settings: RecipeValues) -> str | None:
    """The recipe's weights stand for pre-training, so only an episodic training starts there."""
    continues_pretraining = training.episodic and not settings["from_scratch"]
    if continues_pretraining and settings["weights"]:
        return str(settings["weights"])
    if continues_pretraining:
        log.info("No --weights were given, so this starts from random ones.")
    elif settings["weights"]:
        log.info("The recipe's weights replace pre-training, and aren't read. See --weights.")
    return None
