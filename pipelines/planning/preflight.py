"""What a run checks before it starts any work. Whether a step can run is asked of its command."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ...analyze.evaluation.checks import check_evaluation
from ...analyze.evaluation.options import EvaluateOptions
from ...analyze.retrieval.checks import check_rows
from ...analyze.retrieval.options import HubnessOptions
from ...common.errors import InputError, concerning, listed
from ...data.images.dataset import Dataset
from ...data.images.split import ImageSplit
from ...extract.training.checks import check_data
from .files import SplitOutline
from .grid import ModelPlan
from .steps import ANALYSIS_KINDS, PLAN, RECORD, REPORT, PlannedStep, read_checked, step_folders

_WRITTEN_BY_A_RUN = (
    PLAN,
    "accuracy.csv",
    "per_class.csv",
    "confusions.csv",
    "hubness.csv",
    "hubs.csv",
    REPORT,
)
_MARKS_OF_OTHER_FOLDERS = (RECORD, "records", "run.json", "index.html")


def refuse_foreign_folder(out: Path, models: list[ModelPlan]) -> None:
    """Refuse a folder in which the run would replace another's files, or move its own inputs."""
    steps = [folder.resolve() for folder in step_folders(out)]
    is_a_runs_folder = steps or read_checked(out / PLAN)
    names = (*_WRITTEN_BY_A_RUN, *_MARKS_OF_OTHER_FOLDERS)
    found = [name for name in names if (out / name).exists()]
    if found and not is_a_runs_folder:
        raise InputError(
            f"{out} holds {listed(found)}, and is not the folder of a run. Choose another --out."
        )
    models = _with_starts(models)
    inputs = {Path(model.weights) for model in models if model.weights}
    inputs |= {path for model in models for file in model.files for path in file.files}
    for path in inputs:
        resolved = path.expanduser().resolve()
        if any(resolved.is_relative_to(folder) for folder in steps):
            raise InputError(
                f"{path} belongs to a step in {out}, which this run would set aside. Choose "
                "another --out, or copy it."
            )


def _with_starts(models: list[ModelPlan]) -> list[ModelPlan]:
    return [*(model.start for model in models if model.start), *models]


def check_steps(steps: list[PlannedStep], models: list[ModelPlan], dataset: Dataset | None) -> None:
    """Refuse steps that the images or the feature files are too few for, if they are at hand."""
    if dataset:
        _check_trainings(steps, models, dataset)
    _check_analyses(steps, models, dataset)


def _check_trainings(steps: list[PlannedStep], models: list[ModelPlan], dataset: Dataset) -> None:
    to_train = {step.model for step in steps if step.kind == "train"}
    trainings = {}  # one of each shape, as a grid has many that differ only in their network
    for model in _with_starts(models):
        if model.name not in to_train:
            continue
        if len(model.candidates) > 1 and "val" not in dataset.splits:
            raise InputError(
                f"{model.name} has several settings to choose from on validation, and "
                f"{dataset.name} has no validation split. Give one value for each."
            )
        for training in model.candidates.values():
            trainings[training.backbone, training.shots, training.settings] = training
    for training in trainings.values():
        check_data(dataset, training)
    for step in steps:
        if step.kind == "extract":
            for name in step.job["splits"]:
                dataset.split(name)  # refuses one that is missing


def _check_analyses(
    steps: list[PlannedStep], models: list[ModelPlan], dataset: Dataset | None
) -> None:
    files = {file.path: file for model in models for file in model.files}
    checked = set()
    for step in steps:
        if step.kind not in ANALYSIS_KINDS:
            continue
        source = dataset if step.parents else files[step.job["features"]]
        if source is None:
            continue
        for split in step.job["splits"]:
            if split not in source.splits:
                raise InputError(
                    f"{source.name} has no {split} split, only {listed(source.splits)}. Add one."
                )
            case = (id(source), step.kind, split, str(step.job["options"]))
            if case in checked:  # many models are tested alike
                continue
            checked.add(case)
            with concerning(f"The {split} split of {source.name}"):
                _check_analysis(step, split, source.splits)


def _check_analysis(
    step: PlannedStep, split: str, splits: Mapping[str, ImageSplit | SplitOutline]
) -> None:
    options = step.job["options"] | {"features": step.job["features"], "split": split}
    if step.kind == "evaluate":
        check_evaluation(EvaluateOptions.checked(**options), splits)
    else:
        check_rows(HubnessOptions.checked(**options), len(splits[split]))


class NetworkTrial(NamedTuple):
    """A network to build, and to embed one image with."""

    backbone: str
    weights: str | None
    preprocess: str | None
    size: int | None


def networks_to_try(steps: list[PlannedStep]) -> list[NetworkTrial]:
    """The networks that could otherwise fail only after another has been trained for hours."""
    trials = [trial for step in steps if (trial := _new_network(step))]
    trials = list(dict.fromkeys(trials))
    trains = any(step.kind == "train" for step in steps)
    return trials if trains and len(trials) > 1 else []  # a lone one is tried by its first step


def _new_network(step: PlannedStep) -> NetworkTrial | None:
    """The step's network, unless its parent will have run the same one on the same images."""
    if step.kind == "train" and not step.parents:
        training = step.job["training"]
        preprocess = training["settings"]["preprocess"]
        return NetworkTrial(
            backbone=training["backbone"],
            weights=next(iter(step.job["weights"]), None),
            preprocess=None if preprocess == "auto" else preprocess,
            size=None,
        )
    if step.kind == "extract":
        options = step.job["options"]
        published = None if step.parents else step.job["weights"][0]
        if published or "size" in options:
            size = options.get("size")
            return NetworkTrial(options["backbone"], published, options["preprocess"], size)
    return None
