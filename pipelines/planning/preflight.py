"""What a run checks before it starts any work."""

from pathlib import Path

from ...analyze.accuracy.protocols import Protocols
from ...data.errors import InputError, concerning, listed
from ...data.features.featureset import encode_labels
from ...data.images.dataset import Dataset, DataSpec
from ...data.resources import require_disk
from ...extract.training.checks import check_data
from .grid import ModelPlan
from .steps import PLAN, RECORD, Step, is_plan, step_folders

# What a run writes at the top of its folder, and what marks the folder as another command's.
_TAKEN = (
    f"{PLAN} accuracy.csv per_class.csv confusions.csv hubness.csv hubs.csv report "
    f"{RECORD} records run.json index.html"
)


def check_folder(out: Path, models: list[ModelPlan]) -> None:
    """A run rewrites its tables, and moves the steps that its recipe doesn't describe."""
    steps = list(step_folders(out))
    found = [name for name in _TAKEN.split() if (out / name).exists()]
    if found and not steps and not is_plan(out):
        raise InputError(
            f"{out} holds {listed(found)}, and is not the folder of a run. Choose another --out."
        )
    for weights in {plan.weights for model in models for plan in (model, model.start) if plan}:
        path = Path(weights).expanduser().resolve()
        if weights and any(path.is_relative_to(folder.resolve()) for folder in steps):
            raise InputError(
                f"The weights {weights} belong to a step in {out}, which this run would set "
                "aside. Choose another --out, or copy them."
            )


def check_classes(dataset: Dataset, models: list[ModelPlan], steps: list[Step]) -> None:
    """Every protocol of these steps against the sizes of the classes."""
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
    protocols = {
        str(step.job["options"]): step.job["options"] for step in steps if step.kind == "evaluate"
    }
    for options in protocols.values():
        plan = Protocols.make(**{k: v for k, v in options.items() if k not in _NOT_PROTOCOL})
        for name in options["splits"]:
            split = dataset.split(name)
            with concerning(f"The {name} split of {dataset.name}"):
                if split.labels is None:
                    raise InputError("The images have no classes. Put each class in a folder.")
                if not plan.is_single_problem(split.support):
                    plan.pools(*encode_labels(split.labels), "--set drop_small_classes=true")
    for step in steps:
        if step.kind == "hubness":
            options = step.job["options"]
            points = min(len(dataset.split("test")), options["samples"] or 10**9)
            if (k := max(options["k"])) >= points:
                raise InputError(
                    f"hubness.k is {k}, but each of the {points} test images has {points - 1} "
                    "others. Lower it, or skip hubness with hubness.k=[]."
                )


_NOT_PROTOCOL = ("norm", "classifier", "splits", "shrinkage")


def results_size(steps: list[Step]) -> int:
    # A training also holds its best weights and the optimizer's state, twice while it saves.
    passing = max((8 * step.disk for step in steps if step.kind == "train"), default=0)
    return sum(step.disk for step in steps) + passing + 20_000_000 * bool(steps)


def cache_size(spec: DataSpec) -> int:
    """At most: the decoded images, and one evaluation view of them."""
    benchmark = spec.benchmark
    return 2 * sum(benchmark.images.values()) * benchmark.side**2 * 3 if benchmark else 0


def check_space(steps: list[Step], out: Path) -> None:
    require_disk(results_size(steps), out)
