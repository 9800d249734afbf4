"""From a recipe to the models that it asks for on one data set."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from ...common.errors import InputError, listed, log
from ...data.images.dataset import DataSpec
from ...extract.backbones import backbone_name, is_pretrained
from ...extract.settings import Training, method_and_norm
from ...extract.training.methods import DEFAULT_METHOD, METHODS
from ..recipes.recipe import Recipe
from ..recipes.schema import RecipeValues, changed_options
from .files import FeatureFile, read_feature_file
from .trainings import GridCell, candidates, cut_short, require_few_trainings, spelled_method

_NOT_TRAINABLE = "a feature file can't be trained"
_NOTHING_TO_JOIN = "`join` needs several pre-trained networks"


@dataclass(frozen=True)
class ModelPlan:
    """The model of one cell of the grid. Of several candidates, validation chooses one."""

    name: str  # also its folder, such as conv4-64/protonet-zn-1shot
    row: str
    settings: RecipeValues
    candidates: dict[str, Training]  # by what sets each apart, such as "temperature=32"
    start: "ModelPlan | None" = None  # the pre-training that an episodic training starts from
    files: tuple[FeatureFile, ...] = ()  # these take the place of training and embedding
    cut_short: str | None = None  # how `--set` has shortened its training

    @property
    def first(self) -> Training:
        """The first candidate, for what all of them share."""
        return next(iter(self.candidates.values()))

    @property
    def tried_values(self) -> dict[str, list[Any]]:
        """The values of each setting in which the candidates differ."""
        every = [vars(training.settings) for training in self.candidates.values()]
        values = {name: list(dict.fromkeys(each[name] for each in every)) for name in every[0]}
        return {name: tried for name, tried in values.items() if len(tried) > 1}

    @property
    def weights(self) -> str:
        """The published weights that take the place of this pre-training, or else ""."""
        if self.first.episodic:
            return ""
        if self.settings["weights"]:
            return str(self.settings["weights"])
        return self.first.backbone if is_pretrained(self.first.backbone) else ""


def dataset_word(spec: DataSpec) -> str:
    """What a `when` table calls this data set."""
    return spec.name if spec.benchmark else "folder"


def folder_name(text: str) -> str:
    """The last part of a path or a name, with only characters that are safe in a folder's name."""
    return re.sub(r"[^\w.=,+-]+", "-", text.rpartition("/")[2]).strip(".") or "model"


def model_plans(recipe: Recipe, spec: DataSpec) -> list[ModelPlan]:
    """The recipe's models on this data set, row by row."""
    models = []
    training_count = 0
    for row in recipe.rows:
        for model in _models_of_row(recipe, dataset_word(spec), row):
            models.append(model)
            training_count += len(model.candidates)
            require_few_trainings(training_count)
    models = _without_impossible(models, recipe)
    if not models:
        raise InputError(f"The recipe {recipe.name} has no rows for {spec.name}. Choose another.")
    return _with_feature_files(models)


def _models_of_row(recipe: Recipe, dataset: str, row: str) -> Iterator[ModelPlan]:
    lists = recipe.resolve([dataset], row)
    # A model from a hub is a whole network, so it is its own backbone.
    backbones = [lists["weights"]] if is_pretrained(lists["weights"]) else lists["backbone"]
    grid = itertools.product(backbones, lists["seed"], lists["method"], lists["norm"])
    for backbone, seed, method_text, norm in grid:
        method, spelled_settings = spelled_method(method_text)
        method, norm = method_and_norm(method, norm)
        cell = GridCell(backbone_name(backbone), method, norm, shots=None, seed=seed)
        cells = [cell]
        if METHODS[method].episodic:  # it is trained apart for each number of shots
            all_shots = recipe.resolve([dataset, *cell.words], row)["shots"]
            cells = [replace(cell, shots=shots) for shots in all_shots]
        for cell in cells:
            settings = recipe.resolve([dataset, *cell.words], row) | spelled_settings
            if not settings["enabled"]:
                continue
            start = None
            if METHODS[method].episodic and not settings["from_scratch"]:
                start = _pretraining_for(cell, recipe, dataset, row)
            model = _model(cell, settings, recipe, [dataset, *cell.words], row)
            yield replace(model, name=_model_name(cell, settings["name"]), start=start)


def _pretraining_for(episodic: GridCell, recipe: Recipe, dataset: str, row: str) -> ModelPlan:
    """The model that an episodic training starts from. It doesn't take the row's `name`."""
    cell = replace(episodic, method=DEFAULT_METHOD, norm="none", shots=None)
    words = [dataset, *cell.words]
    return _model(cell, recipe.resolve(words, row), recipe, words, row)


def _model(
    cell: GridCell, settings: RecipeValues, recipe: Recipe, words: list[str], row: str
) -> ModelPlan:
    trainings = candidates(cell, settings)
    longest = max(trainings.values(), key=lambda training: training.settings.epochs)
    shortened = cut_short(recipe, words, row, longest)
    return ModelPlan(_model_name(cell), row, settings, trainings, cut_short=shortened)


def _model_name(cell: GridCell, given_name: str = "") -> str:
    parts = [folder_name(given_name or cell.method)]
    if cell.norm != "none":
        parts.append(cell.norm)
    if cell.shots:
        parts.append(f"{cell.shots}shot")
    if cell.seed:
        parts.append(f"seed{cell.seed}")
    return f"{folder_name(cell.backbone)}/{'-'.join(parts)}"


def _without_impossible(models: list[ModelPlan], recipe: Recipe) -> list[ModelPlan]:
    """Leave out, with a note, the models that other settings have made impossible.

    So `--set features=…` or `--set seed=1` runs what it can of any recipe. It is a mistake only if
    nothing is left, or if `--set join=true` itself can't be met.
    """
    unjoinable = {row for row in recipe.rows if _has_nothing_to_join(row, models)}
    kept = []
    reasons = {}  # by row
    for model in models:
        if model.settings["features"] and model.first.episodic:
            reasons[model.row] = _NOT_TRAINABLE
        elif model.row in unjoinable:
            reasons[model.row] = _NOTHING_TO_JOIN
        else:
            kept.append(model)

    join_was_set = "extract.join" in recipe.overrides.keys_set
    for row, reason in reasons.items():
        if reason == _NOTHING_TO_JOIN and (join_was_set or not kept):
            raise InputError(
                f"In the row {row}, {reason}. List several seeds or backbones in it, and no "
                "episodic method or feature file."
            )
    for row, reason in reasons.items():
        log.info(f"Left out the row {row}, as {reason}.")
    return kept


def _has_nothing_to_join(row: str, models: list[ModelPlan]) -> bool:
    """Whether the row asks for `join`, and its models aren't several networks without a head."""
    joined = [model for model in models if model.row == row and model.settings["extract.join"]]
    if any(model.first.episodic or model.settings["features"] for model in joined):
        return True
    networks = {model.weights or model.name for model in joined}
    return len(networks) == 1


def _with_feature_files(models: list[ModelPlan]) -> list[ModelPlan]:
    read_once = cache(read_feature_file)
    with_files = []
    for model in models:
        if model.settings["features"]:
            _refuse_settings_of_images(model.settings)
        with_files.append(replace(model, files=tuple(map(read_once, model.settings["features"]))))
    return with_files


def _refuse_settings_of_images(settings: RecipeValues) -> None:
    idle = [f"extract.{name}" for name in changed_options(settings, "extract")]
    if settings["weights"]:
        idle.append("weights")
    if idle:
        raise InputError(f"{listed(idle)} has no effect on `features`. Leave one out.")
