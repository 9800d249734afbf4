"""From a recipe to the models that it asks for on one data set."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

from ...analyze.arguments import seed_number, whole_number
from ...analyze.methods.parsing import choices
from ...analyze.results.identity import grouped
from ...common.errors import InputError, listed, log
from ...data.images.dataset import DataSpec
from ...extract.backbones import backbone_name, is_pretrained
from ...extract.settings import Training, method_and_norm
from ...extract.training.methods import DEFAULT_METHOD, METHODS
from ..recipes.reading import Recipe, is_set, listify
from ..recipes.schema import DEFAULTS, SECTIONS
from .files import FeatureFile, feature_file

MOST_TRAININGS = 5000  # zn-paper has under 300 for each seed
_OF_IMAGES = ("weights", "extract.views", "extract.size")


@dataclass(frozen=True)
class ModelPlan:
    """One cell of the grid. Of several candidates, validation chooses one."""

    name: str
    candidates: dict[str, Training]  # by what sets each apart, such as "temperature=32"
    settings: dict[str, Any]
    start: "ModelPlan | None" = None
    row: str = ""
    files: tuple[FeatureFile, ...] = ()  # which take the place of training and embedding

    @property
    def first(self) -> Training:
        return next(iter(self.candidates.values()))

    @property
    def grid(self) -> dict[str, list[Any]]:
        """The values of each setting in which the candidates differ."""
        every = [vars(training.settings) for training in self.candidates.values()]
        values = {name: list(dict.fromkeys(each[name] for each in every)) for name in every[0]}
        return {name: tried for name, tried in values.items() if len(tried) > 1}

    @property
    def weights(self) -> str:
        """The published checkpoint that takes the place of this pre-training, if any."""
        if self.first.episodic:
            return ""
        pretrained = is_pretrained(self.first.backbone)
        return self.settings["weights"] or (self.first.backbone if pretrained else "")


def dataset_word(spec: DataSpec) -> str:
    return spec.name if spec.benchmark else "folder"


def spelled_method(text: str) -> tuple[str, dict[str, Any]]:
    """The name in `Ours=imp(alpha=[1e-5,1e-3])`, and the settings that the rest stands for."""
    [choice] = choices([text], cast(Any, METHODS))
    [method] = choice.methods
    given = {key: choice.lists.get((0, key), method.settings[key]) for _, key in choice.given}
    settings = {f"{METHODS[method.name].section}.{key}": value for key, value in given.items()}
    return method.name, settings | ({"name": choice.label} if choice.label else {})


def candidates(
    settings: dict[str, Any], backbone: str, method: str, norm: str, shots: int | None, seed: int
) -> dict[str, Training]:
    section = METHODS[method].section
    kind = SECTIONS[section]
    values = {name: listify(settings[f"{section}.{name}"]) for name in kind.model_fields}
    _require_few(math.prod(map(len, values.values())))
    found: dict[str, Training] = {}
    for combination in itertools.product(*values.values()):
        chosen = dict(zip(values, combination, strict=True))
        training = Training(
            backbone, method, norm, shots, seed_number(seed), kind.checked(**chosen)
        )
        read: Any = training.as_json()["settings"]
        varied = {n: v for n, v in chosen.items() if len(values[n]) > 1 and n in read}
        label = ",".join(
            f"{n}={v:g}" if isinstance(v, float) else f"{n}={v}" for n, v in varied.items()
        )
        found.setdefault(label, training)
    return found


def _require_few(count: int) -> None:
    if count > MOST_TRAININGS:
        raise InputError(
            f"The recipe asks for over {MOST_TRAININGS:,} trainings. Shorten its lists."
        )


def folder_name(text: str) -> str:
    """As one folder's name."""
    return re.sub(r"[^\w.=,+-]+", "-", text.rpartition("/")[2]).strip(".") or "model"


def model_plans(recipe: Recipe, spec: DataSpec) -> list[ModelPlan]:
    plans, trainings, read, skipped = [], 0, cache(feature_file), {}
    for row in recipe.rows:
        for plan in _row(recipe, dataset_word(spec), row):
            files = listify(plan.settings["features"])
            if files and plan.first.episodic:
                skipped[row] = True
                continue
            if files and (idle := [key for key in _OF_IMAGES if is_set(plan.settings, key)]):
                raise InputError(f"{listed(idle)} has no effect on `features`. Leave one out.")
            plans.append(replace(plan, files=tuple(map(read, files))))
            _require_few(trainings := trainings + len(plan.candidates))
    if skipped:
        log.info(f"Left out the row {listed(skipped)}, as a feature file can't be trained.")
    if not plans:
        raise InputError(f"The recipe {recipe.name} has no rows for {spec.name}. Choose another.")
    return _without_idle_ensembles(recipe, plans)


def can_join(models: list[ModelPlan]) -> bool:
    """Whether these are several networks, each without a head."""
    plain = not any(model.first.episodic or model.files for model in models)
    return plain and len({model.weights or model.name for model in models}) > 1


def _without_idle_ensembles(recipe: Recipe, plans: list[ModelPlan]) -> list[ModelPlan]:
    """One `seed`, or `weights`, leaves a recipe's ensemble nothing to join. Its other rows run."""
    rows = grouped((p for p in plans if p.settings["extract.join"]), lambda plan: plan.row)
    idle = [row for row, members in rows.items() if not can_join(members)]
    kept = [plan for plan in plans if plan.row not in idle]
    asked = any("extract.join" in values for values in recipe.layers[-1].values())
    if not idle or not kept or asked:
        return plans  # the planner refuses what can't be joined
    log.info(f"Left out the row {listed(idle)}, as `join` needs several pre-trained networks.")
    return kept


def _row(recipe: Recipe, dataset: str, row: str) -> Iterator[ModelPlan]:
    grid = recipe.resolve([dataset], row)
    if is_pretrained(grid["weights"]):  # a whole network, so it is its own backbone
        grid["backbone"] = grid["weights"]
    axes = (listify(grid[key]) for key in ("backbone", "seed", "method", "norm"))

    def plan(
        backbone: str, seed: int, text: str, norm: str, shots: int | None, named: bool
    ) -> ModelPlan:
        method, spelled = spelled_method(text)
        settings = recipe.resolve([dataset, backbone, method, f"{shots}shot"], row) | spelled
        parts = [folder_name(settings["name"] if named and settings["name"] else method)]
        parts += [norm] * (norm != DEFAULTS["norm"]) + [f"{shots}shot"] * bool(shots)
        parts += [f"seed{seed}"] * bool(seed)
        start = None
        if METHODS[method].episodic and not settings["from_scratch"]:
            start = plan(backbone, seed, DEFAULT_METHOD, DEFAULTS["norm"], None, named=False)
        trainings = candidates(settings, backbone, method, norm, shots, seed)
        name = f"{folder_name(backbone)}/{'-'.join(parts)}"
        return ModelPlan(name, trainings, settings, start, row)

    for backbone, seed, text, norm in itertools.product(*axes):
        backbone = backbone_name(backbone)
        method, norm = method_and_norm(spelled_method(text)[0], norm)
        settings = recipe.resolve([dataset, backbone, method], row)
        shots = [whole_number("shots", count) for count in listify(settings["shots"])]
        for count in shots if METHODS[method].episodic else [None]:
            cell = plan(backbone, seed, text, norm, count, named=True)
            if cell.settings["enabled"]:
                yield cell
