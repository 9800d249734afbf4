"""The graph of steps that a recipe's models need. Rows share a step whose name and key are equal.

What enters the key of a training, of an extraction and of a join must stay as it is, or finished
runs would do that work again.
"""

import itertools
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ...common.errors import InputError, listed
from ...common.storage import SUPERSEDED, fingerprint
from ...common.usercode import is_function_name
from ...data.images.dataset import DataSpec
from ...data.splits import SPLITS
from ...extract.preprocessing import preprocess_name
from ...extract.settings import Pretraining, Training
from ..recipes.schema import RecipeValues, changed_options
from . import estimates
from .analyses import Analysis, FeaturesOutline, analyses
from .files import (
    FeatureFile,
    backbone_reference,
    options_in_job,
    options_in_key,
    weights_reference,
)
from .grid import ModelPlan, folder_name
from .steps import FEATURES, REPORT, PlannedStep

# Raise a kind's number whenever the same inputs would give other outputs. The commands of stage two
# have their own numbers, which enter through each analysis.
_REVISIONS = {"train": 1, "extract": 1, "join": 1, "evaluate": 1, "hubness": 1}


@dataclass(frozen=True)
class _Variant:
    """One way to embed the images, such as at one size or with six views."""

    suffix: str  # of the model's name, such as "-6views", if the recipe lists several ways
    options: dict[str, Any]  # of `extract`


@dataclass(frozen=True)
class _Extraction:
    """Some splits to embed in one way."""

    variant: _Variant
    splits: set[str]
    suffix: str = ""  # of the step's name, if the model has another extraction in this way

    def step_name(self, model_name: str, kind: str) -> str:
        return f"{model_name}{self.variant.suffix}/{kind}{self.suffix}"


@dataclass(frozen=True)
class _WeightsSource:
    """Where the weights that a step reads come from: from trainings of this run, or a file."""

    paths: list[str] = field(default_factory=list)  # of several, validation chooses one
    trainings: list[str] = field(default_factory=list)
    published_content: str | None = None


@dataclass(frozen=True)
class _FeaturesSource:
    """Where the features that an analysis reads come from: from a step of this run, or a file."""

    path: str
    step: str | None = None
    file_content: str | None = None


class Planner:
    """Makes the steps of models on one data set.

    `images` has each split's fingerprint, and `sizes` its number of images. Without them, the keys
    aren't those of any real data, and the costs are those of the standard benchmark.
    """

    def __init__(
        self,
        spec: DataSpec,
        out: Path,
        images: dict[str, str] | None = None,
        sizes: dict[str, int] | None = None,
        shares_classes: bool = False,
    ) -> None:
        self._spec = spec
        self._out = out.absolute()
        standard_splits = spec.benchmark.classes if spec.benchmark else None
        self._images = images or dict.fromkeys(standard_splits or SPLITS, "")
        self._sizes = sizes or estimates.split_sizes(spec)
        self._shares_classes = shares_classes
        self._side = estimates.image_side(spec)
        self._steps: dict[str, PlannedStep] = {}

    def plan(self, models: list[ModelPlan]) -> dict[str, PlannedStep]:
        """The steps by their names, with parents before their children."""
        for _, group in itertools.groupby(models, lambda model: model.row):
            row = list(group)
            for model in row:
                if model.files:
                    for file in model.files:
                        self._add_feature_file(file, model.settings)
                else:
                    self._add_networks(model.name, [model])
            joined = [model for model in row if model.settings["extract.join"]]
            if joined:
                self._add_networks(_joined_name(joined), joined)
        return self._steps

    def _add_feature_file(self, file: FeatureFile, settings: RecipeValues) -> None:
        name = folder_name(file.name).replace("=", "-")
        if name in (REPORT, SUPERSEDED):
            name += "-features"
        outline = FeaturesOutline(
            sizes={split_name: len(split) for split_name, split in file.splits.items()},
            dimensions=file.dimensions,
            head_norm=file.head_norm,
            fixes_supports=any(split.support is not None for split in file.splits.values()),
        )
        source = _FeaturesSource(file.path, file_content=file.content)
        for analysis in analyses(settings, outline):
            self._add_analysis(name, analysis, source, settings["tags"])

    def _add_networks(self, name: str, models: list[ModelPlan]) -> None:
        """Add all the steps of one model, or of several whose features are joined."""
        settings = models[0].settings
        asked = analyses(settings, self._outline(models))
        # What only the auto row reads is embedded apart, so that the row changes no other key.
        usual_splits = {split for one in asked if one.name != "auto" for split in one.splits_read}
        for variant in _variants(settings):
            usual = _Extraction(variant, usual_splits)
            usual_features = self._add_features(name, models, usual)
            for analysis in asked:
                features = usual_features
                if not analysis.splits_read <= usual_splits:
                    own = _Extraction(variant, analysis.splits_read, f"-{analysis.name}")
                    features = self._add_features(name, models, own)
                self._add_analysis(name + variant.suffix, analysis, features, settings["tags"])

    def _outline(self, models: list[ModelPlan]) -> FeaturesOutline:
        training = models[0].first
        return FeaturesOutline(
            sizes={split: self._sizes.get(split, 0) for split in self._images},
            dimensions=sum(estimates.dimensions(model.first) for model in models),
            head_norm=training.norm if training.episodic else None,
            trained_shots=training.shots,
            fixes_supports=self._spec.name == "inat",
            shares_classes=self._shares_classes,
        )

    def _add_analysis(
        self, name: str, analysis: Analysis, features: _FeaturesSource, tags: list[str]
    ) -> None:
        step = self._add(
            f"{name}/{analysis.name}",
            analysis.command,
            inputs=[name, analysis.definition, features.file_content],
            parents=[features.step] if features.step else [],
            job={
                "name": name,
                "features": features.path,
                "splits": analysis.measured_splits,
                "options": analysis.options,
            },
            summary=analysis.summary,
            cost=analysis.cost,
            disk=analysis.disk,
            functions=analysis.functions,
        )
        step.tags.update(tags)

    def _add_features(
        self, name: str, models: list[ModelPlan], extraction: _Extraction
    ) -> _FeaturesSource:
        """Add the steps that train the models, embed with them and, if need be, join the parts."""
        parts = {model.name: self._add_extraction(model, extraction) for model in models}
        if len(models) == 1:
            [step] = parts.values()
        else:
            step = self._add(
                extraction.step_name(name, "join"),
                "join",
                inputs=None,
                parents=[part.name for part in parts.values()],
                job={"features": {key: self._features_path(part) for key, part in parts.items()}},
                summary=f"{len(parts)} networks' features, side by side",
                cost=estimates.OVERHEAD,
                disk=sum(part.disk for part in parts.values()),
            )
        return _FeaturesSource(self._features_path(step), step.name)

    def _features_path(self, step: PlannedStep) -> str:
        return str(self._out / step.name / FEATURES)

    def _add_extraction(self, model: ModelPlan, extraction: _Extraction) -> PlannedStep:
        training = model.first
        weights = self._add_weights(model)
        backbone = backbone_reference(training.backbone)
        splits = [split for split in SPLITS if split in extraction.splits]
        # Weights that this run trains say themselves how their images are prepared.
        named_preprocess = model.weights and training.settings.preprocess != "auto"
        asked = extraction.variant.options
        options = asked | {"preprocess": training.settings.preprocess if named_preprocess else None}

        summary = listed([*splits, *(f"{key} {value}" for key, value in asked.items())])
        if model.weights:
            summary += f" with {Path(model.weights).name}"
        rows = sum(self._sizes.get(split, 0) for split in splits)
        image_cost = estimates.image_cost(training, asked.get("size", self._side))
        return self._add(
            extraction.step_name(model.name, "extract"),
            "extract",
            inputs=[
                options_in_key(options) | {"splits": splits},
                self._images_in_key(splits),
                weights.published_content,
                backbone.in_key,
            ],
            parents=weights.trainings,
            job={
                "weights": weights.paths,
                "grid": model.tried_values,
                "splits": splits,
                "options": options_in_job(options) | {"backbone": backbone.in_job},
                **self._images_in_job(model),
            },
            summary=summary,
            cost=rows * image_cost * asked.get("views", 1),
            disk=estimates.features_size(training, rows),
            functions=[training.backbone] if is_function_name(training.backbone) else [],
        )

    def _add_weights(self, model: ModelPlan) -> _WeightsSource:
        """Add the model's trainings, unless published weights take their place."""
        if model.weights:
            published = weights_reference(model.weights)
            return _WeightsSource([published.in_job], published_content=published.in_key)
        start = self._add_weights(model.start) if model.start else _WeightsSource()
        names = [self._add_training(model, label, start).name for label in model.candidates]
        return _WeightsSource([str(self._out / name) for name in names], trainings=names)

    def _add_training(self, model: ModelPlan, label: str, start: _WeightsSource) -> PlannedStep:
        training = model.candidates[label]
        for preprocess in (training.settings.preprocess, training.settings.val_preprocess):
            if preprocess:
                preprocess_name(preprocess)  # refuses one that is unknown
        backbone = backbone_reference(training.backbone)
        return self._add(
            f"{model.name}/train-{label}" if label else f"{model.name}/train",
            "train",
            inputs=[
                training.stamp() | {"backbone": backbone.in_key},
                self._images_in_key(["train", "val"]),
                start.published_content,
            ],
            parents=start.trainings,
            job={
                "training": training.as_json() | {"backbone": backbone.in_job},
                "weights": start.paths,
                "cut_short": model.cut_short,
                **self._images_in_job(model),
            },
            summary=_training_summary(training),
            cost=estimates.training_cost(training, self._sizes, self._side),
            disk=estimates.weights_size(training),
            gpus=1 if training.episodic else model.settings["pretrain.gpus"],
        )

    def _images_in_key(self, splits: list[str]) -> list[Any]:
        return [self._spec.name, {name: self._images.get(name) for name in splits}]

    def _images_in_job(self, model: ModelPlan) -> dict[str, Any]:
        spec = replace(self._spec, download=False)  # the run has done that
        return {"spec": asdict(spec), "split_seed": model.settings["split_seed"]}

    def _add(
        self, name: str, kind: str, *, inputs: Any, parents: list[str], **details: Any
    ) -> PlannedStep:
        """Add a step, or find the same one. `inputs` is all that it reads beside its parents."""
        parent_keys = [self._steps[parent].key for parent in parents]
        key = fingerprint(kind, _REVISIONS[kind], inputs, parent_keys)
        step = self._steps.setdefault(
            name, PlannedStep(name, kind, key, parents=parents, **details)
        )
        if step.key != key:
            raise InputError(
                f"Two rows of the recipe make {name} with different settings. Give one a `name`, "
                "or move the setting out of the row."
            )
        return step


def _variants(settings: RecipeValues) -> list[_Variant]:
    """A way to embed for each combination of the sizes and the numbers of views."""
    sizes = settings["extract.size"]
    view_counts = settings["extract.views"]
    variants = []
    for size, views in itertools.product(sizes, view_counts):
        suffix = ""
        if size and len(sizes) > 1:
            suffix += f"-{size}px"
        if views and len(view_counts) > 1:
            suffix += f"-{views}views"
        options = changed_options(settings, "extract") | {"size": size, "views": views}
        given = {name: value for name, value in options.items() if value is not None}
        variants.append(_Variant(suffix, given))
    return variants


def _joined_name(models: list[ModelPlan]) -> str:
    backbones = dict.fromkeys(folder_name(model.first.backbone) for model in models)
    return f"{'+'.join(backbones)}/{folder_name(models[0].row)}-joined"


def _training_summary(training: Training) -> str:
    settings = training.settings
    if isinstance(settings, Pretraining):
        return f"{settings.total_epochs} epochs"
    return f"{settings.epochs} × {settings.episodes} episodes"
