"""The graph of steps that a recipe needs. Rows share a step whenever its key is the same."""

import fnmatch
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...analyze.accuracy import evaluation, measuring
from ...analyze.accuracy.protocols import Protocols
from ...analyze.arguments import whole_number, whole_numbers
from ...analyze.hubs import analysis
from ...analyze.methods.spelling import norm_choices
from ...analyze.methods.training_set import reads_of
from ...analyze.numerics.nearest import MOST_NEIGHBORS
from ...data.errors import InputError, listed, unknown
from ...data.images.dataset import DataSpec
from ...data.splits import SPLITS
from ...data.storage import file_fingerprint, fingerprint
from ...data.usercode import code_fingerprint, is_function_name
from ...extract.backbones import BACKBONES
from ...extract.preprocessing import preprocess_name
from ...extract.runfolder import weights_file
from ...extract.settings import Pretraining, Training
from ...extract.stamps import stamp
from ..recipes.reading import listify
from .grid import ModelPlan
from .steps import Step

# Raise a kind's number whenever the same inputs would give other results.
REVISIONS = {
    "train": 1,
    "extract": 1,
    "evaluate": measuring.REVISION,
    "hubness": analysis.REVISION,
    "report": 1,
}
_UNKNOWN_SIZES = {"train": 50_000, "val": 10_000, "test": 10_000}


def _outside(name: str) -> str:
    """A name as keys see it: the user's code by its content, not by its path."""
    if not is_function_name(name):
        return name
    label, _, function = name.rpartition("=")
    return f"{label}:{code_fingerprint(function)}"


def _absolute(name: str) -> str:
    """For workers on other machines, whose current folder is another."""
    label, equals, function = name.rpartition("=")
    return f"{label}{equals}{Path(function).absolute()}" if is_function_name(name) else name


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
        self.steps: dict[str, Step] = {}

    def plan(self, models: list[ModelPlan]) -> dict[str, Step]:
        for model in models:
            self._add_model(model)
        return self.steps

    def _add(
        self, name: str, kind: str, reads: Any, job: dict[str, Any], parents: list[str], **more: Any
    ) -> str:
        key = fingerprint(kind, REVISIONS[kind], reads, [self.steps[p].key for p in parents])
        step = self.steps.setdefault(name, Step(name, kind, key, job, parents, **more))
        if step.key != key:
            raise InputError(
                f"Two rows of the recipe make {name} with different settings. Give one a `name`, "
                "or move the setting out of the row."
            )
        return name

    def _source(self, model: ModelPlan) -> tuple[list[str], dict[str, Any], Any]:
        """Where a model's weights come from: its steps, their part of a job, and of a key."""
        if weights := model.weights:
            content = weights
            if not weights.startswith("timm:"):
                weights = str(weights_file(Path(weights).expanduser()).absolute())
                content = file_fingerprint(Path(weights))
            return [], {"weights": [weights]}, content
        trainings = [self._train(model, label) for label in model.candidates]
        return trainings, {"weights": [str(self.out / name) for name in trainings]}, None

    def _images(self, model: ModelPlan, splits: list[str]) -> tuple[dict[str, Any], Any]:
        spec = asdict(self.spec) | {"download": False}
        job = {"spec": spec, "split_seed": model.settings["split_seed"]}
        return job, [self.spec.name, {name: self.images.get(name) for name in splits}]

    def _network_cost(self, training: Training) -> float:
        backbone = BACKBONES.get(training.backbone, BACKBONES["resnet18"])
        return backbone.cost * (self.side / 84) ** 2 * (4 if training.method == "iept" else 1)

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
            summary = f"{settings.epochs} epochs"
        else:
            per_epoch = (
                settings.episodes * settings.ways * ((training.shots or 0) + settings.queries)
            )
            summary = f"{settings.epochs} × {settings.episodes} episodes"
        validated = self.sizes.get("val", 0) * settings.epochs / settings.val_every
        passes = 3 * per_epoch * sum(settings.work(self.side)) + validated
        backbone = BACKBONES.get(training.backbone, BACKBONES["resnet18"])
        return self._add(
            f"{model.name}/train{'-' * bool(label)}{label}",
            "train",
            [stamp(training) | {"backbone": _outside(training.backbone)}, images, published],
            {"training": described | {"backbone": _absolute(training.backbone)}, **start, **data},
            parents,
            summary=summary,
            cost=passes * self._network_cost(training),
            disk=4 * backbone.parameters,
            gpus=whole_number("pretrain.gpus", model.settings["pretrain.gpus"], 1, 64)
            if training.method == "pretrain"
            else 1,
        )

    def _add_model(self, model: ModelPlan) -> None:
        settings, training = model.settings, model.first
        pretrained = training.method == "pretrain"
        norms = listify(settings["evaluate.norm" if pretrained else "evaluate.frozen"])
        norms = norms if pretrained else ["trained", *norms]
        chosen = norm_choices(norms) or []
        whole = [
            text
            for text in norms
            if (kind := (norm_choices(text) or [])[0].kind) != "cs_l2"
            and not (kind == "trained" and training.norm == "cs_l2")
        ]
        scored = [s for s in listify(settings["evaluate.splits"]) if s in self.images] or ["test"]
        ks = listify(settings["hubness.k"]) if whole else []
        needed = {*scored, *["test"] * bool(ks)}
        if any({"mean", "train"} & reads_of(norm.methods) for norm in chosen):
            needed.add("train")
        features = self._extract(model, [split for split in SPLITS if split in needed])
        ends = [self._evaluate(model, features, norms, scored)]
        if ks:
            ks = whole_numbers("hubness.k", ks, 1, MOST_NEIGHBORS)
            ends.append(self._hubness(model, features, whole, ks))
        for name in ends:
            self.steps[name].tags |= set(settings["tags"])

    def _extract(self, model: ModelPlan, splits: list[str]) -> str:
        parents, source, published = self._source(model)
        data, images = self._images(model, splits)
        backbone = model.first.backbone
        preprocess = model.first.settings.preprocess if published else "auto"
        options = {"splits": splits, "preprocess": None if preprocess == "auto" else preprocess}
        rows = sum(self.sizes.get(split, 0) for split in splits)
        return self._add(
            f"{model.name}/extract",
            "extract",
            [options, images, published, _outside(backbone)],
            {"backbone": _absolute(backbone), "grid": model.grid, **options, **source, **data},
            parents,
            summary=listed(splits) + (f" with {Path(model.weights).name}" if published else ""),
            cost=rows * self._network_cost(model.first),
            disk=rows * (4 * self._size(model) + 64),
        )

    def _size(self, model: ModelPlan) -> int:
        size = BACKBONES.get(model.first.backbone, BACKBONES["resnet18"]).size
        return size * (4 if model.first.method == "iept" else 1)

    def _analysis(
        self, model: ModelPlan, kind: str, features: str, options: dict[str, Any], **more: Any
    ) -> str:
        if any("whiten" in norm.lower() for norm in options["norm"]):
            options["shrinkage"] = model.settings["evaluate.shrinkage"]
        own = [name for name in ("norm", "classifier") if name in options]
        reads = options | {name: [_outside(item) for item in options[name]] for name in own}
        options = options | {name: [_absolute(item) for item in options[name]] for name in own}
        source = f"{model.name}={self.out / features / 'features.h5'}"
        job = {"features": source, "options": options}
        return self._add(f"{model.name}/{kind}", kind, [model.name, reads], job, [features], **more)

    def _evaluate(
        self, model: ModelPlan, features: str, norms: list[str], splits: list[str]
    ) -> str:
        settings, trained_at = model.settings, model.first.shots
        names = ("queries", "episodes", "seed", "disjoint", "drop_small_classes")
        options: dict[str, Any] = {name: settings[f"evaluate.{name}"] for name in names} | {
            "classifier": listify(settings["evaluate.classifier"]),
            "ways": listify(settings["evaluate.ways"]),
            "shots": [trained_at] if trained_at else listify(settings["shots"]),
        }
        if self.spec.name == "inat" and options["ways"] == ["all"]:
            options["shots"] = None  # its own single problem
        # Refuses bad values now, not after the training.
        protocols = Protocols.make(**{k: v for k, v in options.items() if k != "classifier"})
        evaluation.Plan.make(protocols, options["classifier"])
        protocol = "the given supports"
        if options["shots"]:
            protocol = f"{listed(options['shots'])} shots; {options['episodes']:,} episodes"
        runs = len(norms) * len(splits) * len(options["shots"] or [1])
        return self._analysis(
            model,
            "evaluate",
            features,
            options | {"norm": norms, "splits": splits},
            summary=f"{listed(norms)}; {listed(options['ways'])} ways; {protocol}",
            cost=20 + runs * options["episodes"] * self._size(model) * 2e-6,
            disk=runs * 100_000,
        )

    def _hubness(self, model: ModelPlan, features: str, norms: list[str], ks: list[int]) -> str:
        samples = whole_number("hubness.samples", model.settings["hubness.samples"], 0, 10**9)
        points = min(samples or 10**9, self.sizes.get("test", 0))
        return self._analysis(
            model,
            "hubness",
            features,
            {"norm": norms, "k": ks, "samples": samples or None},
            summary=f"{listed(norms)}; k = {listed(ks)}",
            cost=20 + points**2 * (self._size(model) + 100 * len(norms)) * 5e-10,
            disk=len(norms) * points * sum(3 * k + 16 for k in ks),
        )


def with_ancestors(steps: dict[str, Step], names: set[str]) -> set[str]:
    parents = {parent for name in names for parent in steps[name].parents}
    return names | with_ancestors(steps, parents) if parents else names


def select(steps: dict[str, Step], patterns: list[str]) -> list[Step]:
    """The steps that match and what they need, with the cheapest tables first."""
    tags = {tag for step in steps.values() for tag in step.tags}
    wanted = set() if patterns else set(steps)
    for pattern in patterns:
        shapes = (pattern.lower(), f"{pattern.lower().rstrip('/')}/*")
        matches = {
            name
            for name, step in steps.items()
            for text in (name, *step.tags)
            if any(fnmatch.fnmatchcase(text.lower(), shape) for shape in shapes)
        }
        if not matches:
            models = dict.fromkeys(name.rpartition("/")[0] for name in steps)
            raise unknown("--only pattern", pattern, [*sorted(tags), *models])
        wanted |= with_ancestors(steps, matches)
    urgency = dict.fromkeys(steps, float("inf"))
    for tag in tags:
        needed = with_ancestors(steps, {name for name in steps if tag in steps[name].tags})
        cost = sum(steps[name].cost for name in sorted(needed))
        urgency |= {name: min(urgency[name], cost) for name in needed}
    # A parent is at least as urgent as its child, and was added before it.
    return [
        steps[name] for name in sorted((n for n in steps if n in wanted), key=urgency.__getitem__)
    ]
