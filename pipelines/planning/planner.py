"""The graph of steps that a recipe needs. Rows share a step whenever its key is the same."""

import itertools
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...analyze.arguments import whole_number
from ...analyze.evaluation import checks
from ...analyze.retrieval import hubness as analysis
from ...common.errors import InputError, listed
from ...common.storage import SUPERSEDED, fingerprint
from ...common.usercode import code_fingerprint, is_function_name
from ...data.images.dataset import DataSpec
from ...data.splits import SPLITS
from ...extract.backbones import BACKBONES, Backbone, is_pretrained
from ...extract.options import ExtractOptions
from ...extract.preprocessing import preprocess_name
from ...extract.settings import Pretraining, Training
from ..recipes.reading import listify
from .analyses import Subject, analyses
from .files import FeatureFile, published_weights
from .grid import ModelPlan, can_join, folder_name
from .steps import FEATURES, PlannedStep

# Raise a kind's number whenever the same inputs would give other results.
REVISIONS = {
    "train": 1,
    "extract": 1,
    "join": 1,
    "evaluate": checks.REVISION,
    "hubness": analysis.REVISION,
}
_UNKNOWN_SIZES = {"train": 50_000, "val": 10_000, "test": 10_000}


class _Features(NamedTuple):
    path: str
    size: int  # D
    parents: list[str]
    content: list[str]  # of a file that no step makes


# Adds the steps that make features with these splits. Their names end in the suffix.
Supply = Callable[[list[str], str], _Features]


def _outside(backbone: str) -> str:
    """As keys see it: the user's code by its content, not by its path."""
    if is_pretrained(backbone):
        return published_weights(backbone)[1]
    return f":{code_fingerprint(backbone)}" if is_function_name(backbone) else backbone


def _absolute(backbone: str) -> str:
    """For workers on other machines, whose current folder is another."""
    if is_pretrained(backbone):
        return published_weights(backbone)[0]
    return str(Path(backbone).absolute()) if is_function_name(backbone) else backbone


def _like(training: Training) -> Backbone:
    """For estimates, a network from outside counts as a middling one."""
    return BACKBONES.get(training.backbone, BACKBONES["resnet18"])


def _embeddings(settings: dict[str, Any]) -> dict[str, dict[str, int]]:
    """The options of each, by the end of its name. Keys mustn't see those at their defaults."""
    sizes = listify(settings["extract.size"])
    views = listify(settings["extract.views"])
    found = {}
    for size, count in itertools.product(sizes, views):
        ExtractOptions.checked(size=size or None, views=count)
        name = f"-{size}px" * bool(size and sizes[1:])
        name += f"-{count}views" * bool(count > 1 and views[1:])
        found[name] = ({"size": size} if size else {}) | ({"views": count} if count > 1 else {})
    return found


class Planner:
    """`images` has each split's fingerprint and `sizes` its count, where the data is known."""

    def __init__(
        self,
        spec: DataSpec,
        out: Path,
        images: dict[str, str] | None = None,
        sizes: dict[str, int] | None = None,
    ) -> None:
        self.spec, self.out = spec, out.absolute()
        standard = spec.benchmark.images if spec.benchmark else {}
        self.sizes = sizes or (standard if "train" in standard else _UNKNOWN_SIZES)
        known = spec.benchmark.classes if spec.benchmark else {}
        self.images = images or dict.fromkeys(known or SPLITS, "")
        self.side = spec.benchmark.side if spec.benchmark else 84
        self.steps: dict[str, PlannedStep] = {}

    def plan(self, models: list[ModelPlan]) -> dict[str, PlannedStep]:
        for _, row in itertools.groupby(models, lambda model: model.row):
            members = list(row)
            for model in members:
                self._add_model(model)
            if joined := [model for model in members if model.settings["extract.join"]]:
                self._add_joined(joined)
        return self.steps

    def _add(
        self, name: str, kind: str, reads: Any, job: dict[str, Any], parents: list[str], **more: Any
    ) -> str:
        key = fingerprint(kind, REVISIONS[kind], reads, [self.steps[p].key for p in parents])
        step = self.steps.setdefault(name, PlannedStep(name, kind, key, job, parents, **more))
        if step.key != key:
            raise InputError(
                f"Two rows of the recipe make {name} with different settings. Give one a `name`, "
                "or move the setting out of the row."
            )
        return name

    def _source(self, model: ModelPlan) -> tuple[list[str], dict[str, Any], Any]:
        """Where a model's weights come from: its steps, their part of a job, and of a key."""
        if model.weights:
            weights, content = published_weights(model.weights)
            return [], {"weights": [weights]}, content
        trainings = [self._train(model, label) for label in model.candidates]
        return trainings, {"weights": [str(self.out / name) for name in trainings]}, None

    def _images(self, model: ModelPlan, splits: list[str]) -> tuple[dict[str, Any], Any]:
        spec = asdict(self.spec) | {"download": False}
        job = {"spec": spec, "split_seed": model.settings["split_seed"]}
        return job, [self.spec.name, {name: self.images.get(name) for name in splits}]

    def _network_cost(self, training: Training, side: int | None = None) -> float:
        return _like(training).cost * ((side or self.side) / 84) ** 2 * training.rotations

    def _train(self, model: ModelPlan, label: str) -> str:
        training = model.candidates[label]
        settings = training.settings
        for name in filter(None, (settings.preprocess, settings.val_preprocess)):
            preprocess_name(name)
        parents, start, published = self._source(model.start) if model.start else ([], {}, None)
        data, images = self._images(model, ["train", "val"])
        described = training.as_json()
        if isinstance(settings, Pretraining):
            per_epoch = min(settings.batches * settings.batch_size or 10**9, self.sizes["train"])
            summary = f"{settings.total_epochs} epochs"
        else:
            per_epoch = (
                settings.episodes * settings.ways * ((training.shots or 0) + settings.queries)
            )
            summary = f"{settings.epochs} × {settings.episodes} episodes"
        validated = self.sizes.get("val", 0) * settings.total_epochs / settings.val_every
        passes = 3 * per_epoch * sum(settings.work(self.side)) + validated
        gpus = 1 if training.episodic else model.settings["pretrain.gpus"]
        return self._add(
            f"{model.name}/train{'-' * bool(label)}{label}",
            "train",
            [training.stamp() | {"backbone": _outside(training.backbone)}, images, published],
            {"training": described | {"backbone": _absolute(training.backbone)}, **start, **data},
            parents,
            summary=summary,
            cost=passes * self._network_cost(training),
            disk=4 * _like(training).parameters,
            gpus=whole_number("pretrain.gpus", gpus, 1, 64),
        )

    def _subject(self, model: ModelPlan) -> Subject:
        training, benchmark = model.first, self.spec.benchmark
        return Subject(
            {split: self.sizes.get(split, 0) for split in self.images},
            training.norm if training.episodic else None,
            training.shots,
            fixes_supports=bool(benchmark and benchmark.name == "inat"),
        )

    def _add_model(self, model: ModelPlan) -> None:
        for file in model.files:
            self._add_file(file, model.settings)
        if model.files:
            return
        for end, options in _embeddings(model.settings).items():
            supply = partial(self._extract, model, model.name + end, options)
            self._analyse(model.name + end, model.settings, self._subject(model), supply)

    def _add_file(self, file: FeatureFile, settings: dict[str, Any]) -> None:
        name = folder_name(file.name).replace("=", "-")
        name += "-features" * (name in ("report", SUPERSEDED))
        sizes = {split: outline.rows for split, outline in file.splits.items()}
        fixed = any(outline.support is not None for outline in file.splits.values())
        subject = Subject(sizes, file.head_norm, fixes_supports=fixed)
        features = _Features(file.path, file.size, [], [file.content])
        self._analyse(name, settings, subject, lambda splits, suffix: features)

    def _add_joined(self, models: list[ModelPlan]) -> None:
        first = models[0]
        if not can_join(models):
            raise InputError(
                f"The row {first.row} has `join`, which needs several pre-trained networks. List "
                "several seeds or backbones in it, and no episodic method or feature file."
            )
        backbones = "+".join(dict.fromkeys(model.name.partition("/")[0] for model in models))
        for end, options in _embeddings(first.settings).items():
            name = f"{backbones}/{folder_name(first.row)}-joined{end}"
            supply = partial(self._join, models, name, end, options)
            self._analyse(name, first.settings, self._subject(first), supply)

    def _analyse(
        self, name: str, settings: dict[str, Any], subject: Subject, supply: Supply
    ) -> None:
        asked = list(analyses(settings, subject))
        # What only the auto row reads is embedded apart, so that the row changes no other key.
        usual = {split for one in asked if one.name != "auto" for split in one.splits}
        shared = supply([split for split in SPLITS if split in usual], "")
        for one in asked:
            splits = [split for split in SPLITS if split in one.splits]
            features = shared if one.splits <= usual else supply(splits, f"-{one.name}")
            step = self._add(
                f"{name}/{one.name}",
                one.kind,
                [name, one.reads, *features.content],
                {"features": f"{name}={features.path}", "options": one.options},
                features.parents,
                summary=one.summary,
                cost=one.cost(features.size),
                disk=one.disk,
            )
            self.steps[step].tags |= set(settings["tags"])

    def _extract(
        self, model: ModelPlan, name: str, more: dict[str, int], splits: list[str], suffix: str
    ) -> _Features:
        parents, source, published = self._source(model)
        data, images = self._images(model, splits)
        training = model.first
        preprocess = training.settings.preprocess if published else "auto"
        options = {"splits": splits, "preprocess": None if preprocess == "auto" else preprocess}
        job = {"backbone": _absolute(training.backbone), "grid": model.grid, **options, **more}
        rows = sum(self.sizes.get(split, 0) for split in splits)
        size = _like(training).size * training.rotations
        summary = listed([*splits, *(f"{key} {value}" for key, value in more.items())])
        step = self._add(
            f"{name}/extract{suffix}",
            "extract",
            [{**options, **more}, images, published, _outside(training.backbone)],
            job | source | data,
            parents,
            summary=summary + (f" with {Path(model.weights).name}" if published else ""),
            cost=rows * self._network_cost(training, more.get("size")) * more.get("views", 1),
            disk=rows * (4 * size + 64),
        )
        return _Features(str(self.out / step / FEATURES), size, [step], [])

    def _join(
        self,
        models: list[ModelPlan],
        name: str,
        end: str,
        more: dict[str, int],
        splits: list[str],
        suffix: str,
    ) -> _Features:
        parts = [self._extract(model, model.name + end, more, splits, suffix) for model in models]
        parents = [part.parents[0] for part in parts]
        step = self._add(
            f"{name}/join{suffix}",
            "join",
            None,
            {"features": {m.name: part.path for m, part in zip(models, parts, strict=True)}},
            parents,
            summary=f"{len(parts)} networks' features, side by side",
            cost=20,
            disk=sum(self.steps[parent].disk for parent in parents),
        )
        return _Features(str(self.out / step / FEATURES), sum(p.size for p in parts), [step], [])
