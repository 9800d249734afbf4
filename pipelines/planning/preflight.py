"""What a run checks before it starts any work."""

from pathlib import Path
from typing import Any

from ...analyze.evaluation.checks import check_evaluation
from ...common.errors import InputError, concerning, listed
from ...common.resources import require_disk
from ...data.images.dataset import Dataset, DataSpec
from ...extract.training.checks import check_data
from .analyses import evaluate_options
from .files import Outline
from .grid import ModelPlan
from .steps import PLAN, RECORD, PlannedStep, read_checked, step_folders

# What a run writes at the top of its folder, and what marks the folder as another command's.
_TAKEN = (
    f"{PLAN} accuracy.csv per_class.csv confusions.csv hubness.csv hubs.csv report "
    f"{RECORD} records run.json index.html"
)


def check_folder(out: Path, models: list[ModelPlan]) -> None:
    """A run rewrites its tables, and moves the steps that its recipe doesn't describe."""
    steps = list(step_folders(out))
    found = [name for name in _TAKEN.split() if (out / name).exists()]
    if found and not steps and not read_checked(out / PLAN):
        raise InputError(
            f"{out} holds {listed(found)}, and is not the folder of a run. Choose another --out."
        )
    inputs = [plan.weights for model in models for plan in (model, model.start) if plan]
    inputs += [str(path) for model in models for file in model.files for path in file.files]
    for name in filter(None, set(inputs)):
        path = Path(name).expanduser().resolve()
        if any(path.is_relative_to(folder.resolve()) for folder in steps):
            raise InputError(
                f"{name} belongs to a step in {out}, which this run would set aside. Choose "
                "another --out, or copy it."
            )


def check_trainings(dataset: Dataset, models: list[ModelPlan], steps: list[PlannedStep]) -> None:
    """Their batches, episodes and validation against the sizes of the classes."""
    trained = {step.name.rpartition("/")[0] for step in steps if step.kind == "train"}
    seen = set()
    for model in [*filter(None, (model.start for model in models)), *models]:
        if model.name not in trained:
            continue
        if len(model.candidates) > 1 and "val" not in dataset.splits:
            raise InputError(
                f"{model.name} has several settings to choose from on validation, and "
                f"{dataset.name} has no validation split. Give one value for each."
            )
        for training in model.candidates.values():
            if (shape := (training.shots, training.settings)) not in seen:
                seen.add(shape)
                check_data(dataset, training)
    for split in {name for step in steps if step.kind == "extract" for name in step.job["splits"]}:
        dataset.split(split)


def check_analyses(
    dataset: Dataset | None, models: list[ModelPlan], steps: list[PlannedStep]
) -> None:
    """Every protocol and k of these steps against the sizes of the classes."""
    files = {file.path: file for model in models for file in model.files}
    splits = dataset.splits if dataset else {}
    images = {name: Outline(len(s), s.labels, s.support) for name, s in splits.items()}
    seen = set()
    for step in steps:
        if step.kind not in ("evaluate", "hubness"):
            continue
        options = step.job["options"]
        file = None if step.parents else files[step.job["features"].partition("=")[2]]
        title, outlines = (file.name, file.splits) if file else (dataset and dataset.name, images)
        for name in options.get("splits", ["test"]):
            if name not in outlines:
                raise InputError(f"{title} has no {name} split, only {listed(outlines)}. Add one.")
            if (case := (title, name, str(options))) not in seen:
                seen.add(case)
                check = _check_accuracy if step.kind == "evaluate" else _check_hubness
                with concerning(f"The {name} split of {title}"):
                    check(options, outlines[name])


def _check_accuracy(options: dict[str, Any], split: Outline) -> None:
    check_evaluation(evaluate_options(options), {"test": split})


def _check_hubness(options: dict[str, Any], split: Outline) -> None:
    points = min(split.rows, options["samples"] or split.rows)
    if (k := max(options["k"])) >= points:
        raise InputError(
            f"hubness.k is {k}, but each of the {points} images has {points - 1} others. Lower it, "
            "or skip hubness with hubness.k=[]."
        )


def networks(steps: list[PlannedStep]) -> list[tuple[str, str | None, str | None, int | None]]:
    """The (backbone, published weights, preprocessing, size) to try before any is trained."""
    found = []
    for step in steps:
        job = step.job
        weights = None if step.parents else job.get("weights", [None])[0]
        if step.kind == "extract" and (weights or "size" in job):
            found.append((job["backbone"], weights, job["preprocess"], job.get("size")))
        elif step.kind == "train" and not step.parents:
            preprocess = job["training"]["settings"]["preprocess"]
            preprocess = None if preprocess == "auto" else preprocess
            found.append((job["training"]["backbone"], weights, preprocess, None))
    found = list(dict.fromkeys(found))
    # A lone network is tried by its own first step.
    return found if found[1:] and any(step.kind == "train" for step in steps) else []


def results_size(steps: list[PlannedStep]) -> int:
    # A training also holds its best weights and the optimizer's state, twice while it saves.
    passing = max((8 * step.disk for step in steps if step.kind == "train"), default=0)
    return sum(step.disk for step in steps) + passing + 20_000_000 * bool(steps)


def cache_size(spec: DataSpec) -> int:
    """At most: the decoded images, and one evaluation view of them."""
    benchmark = spec.benchmark
    return 2 * sum(benchmark.images.values()) * benchmark.side**2 * 3 if benchmark else 0


def check_space(steps: list[PlannedStep], out: Path) -> None:
    require_disk(results_size(steps), out)
