"""From a recipe to the models that it asks for on one data set."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

from ...analyze.arguments import seed_number, whole_number
from ...data.errors import InputError
from ...data.images.dataset import DataSpec
from ...extract.backbones import backbone_name
from ...extract.settings import Episodic, Pretraining, Training, method_and_norm
from ..recipes.reading import Recipe, listify

MOST_TRAININGS = 5000  # zn-paper has under 300 for each seed


@dataclass(frozen=True)
class ModelPlan:
    """One cell of the grid. Of several candidates, validation chooses one."""

    name: str
    candidates: dict[str, Training]  # by what sets each apart, such as "temperature=32"
    settings: dict[str, Any]
    start: "ModelPlan | None" = None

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
        if self.first.method != "pretrain":
            return ""
        pretrained = self.first.backbone.startswith("timm:")
        return self.settings["weights"] or (self.first.backbone if pretrained else "")


def dataset_word(spec: DataSpec) -> str:
    return spec.name if spec.benchmark else "folder"


def candidates(
    settings: dict[str, Any], backbone: str, method: str, norm: str, shots: int | None, seed: int
) -> dict[str, Training]:
    section, kind = ("pretrain", Pretraining) if method == "pretrain" else ("meta", Episodic)
    values = {field.name: listify(settings[f"{section}.{field.name}"]) for field in fields(kind)}
    _require_few(math.prod(map(len, values.values())))
    found: dict[str, Training] = {}
    for combination in itertools.product(*values.values()):
        chosen = dict(zip(values, combination, strict=True))
        training = Training(backbone, method, norm, shots, seed_number(seed), kind(**chosen))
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


def _safe(text: str) -> str:
    """As one folder's name."""
    return re.sub(r"[^\w.=,+-]+", "-", text.rpartition("/")[2]).strip(".") or "model"


def model_plans(recipe: Recipe, spec: DataSpec) -> list[ModelPlan]:
    plans, trainings = [], 0
    for row in recipe.rows:
        for plan in _row(recipe, dataset_word(spec), row):
            plans.append(plan)
            _require_few(trainings := trainings + len(plan.candidates))
    if not plans:
        raise InputError(f"The recipe {recipe.name} has no rows for {spec.name}. Choose another.")
    return plans


def _row(recipe: Recipe, dataset: str, row: str) -> Iterator[ModelPlan]:
    grid = recipe.resolve([dataset], row)
    axes = (listify(grid[key]) for key in ("backbone", "seed", "method", "norm"))

    def plan(
        backbone: str, seed: int, method: str, norm: str, shots: int | None, named: bool
    ) -> ModelPlan:
        words = [dataset, backbone, method, f"{shots}shot"]
        settings = recipe.resolve(words, row)
        parts = [_safe(settings["name"] if named and settings["name"] else method)]
        parts += [norm] * (norm != "none") + [f"{shots}shot"] * bool(shots)
        parts += [f"seed{seed}"] * bool(seed)
        start = None
        if method != "pretrain" and not settings["from_scratch"]:
            start = plan(backbone, seed, "pretrain", "none", None, named=False)
        trainings = candidates(settings, backbone, method, norm, shots, seed)
        return ModelPlan(f"{_safe(backbone)}/{'-'.join(parts)}", trainings, settings, start)

    for backbone, seed, method, norm in itertools.product(*axes):
        backbone, (method, norm) = backbone_name(backbone), method_and_norm(method, norm)
        settings = recipe.resolve([dataset, backbone, method], row)
        shots = [whole_number("shots", count) for count in listify(settings["shots"])]
        for count in [None] if method == "pretrain" else shots:
            cell = plan(backbone, seed, method, norm, count, named=True)
            if cell.settings["enabled"]:
                yield cell
