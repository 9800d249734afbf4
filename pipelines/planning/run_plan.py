"""From the options of `run` to its plan: the steps of a recipe on the data at hand."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...common.errors import log
from ...common.outputs import check_folder
from ...data.images.dataset import Dataset, DataSpec, MissingDataError, open_dataset
from ..recipes.options import RunOptions
from ..recipes.reading import SHIPPED, load_recipe
from . import preflight
from .grid import ModelPlan, dataset_word, folder_name, model_plans
from .planner import Planner
from .selection import select
from .steps import PLAN, PlannedStep, read_plan


@dataclass(frozen=True)
class RunPlan:
    """All that a run is to do, whether or not some of it is done already."""

    options: RunOptions
    recipe_name: str
    recipe_files: list[Path]  # the user's own: the recipe, and those that it extends
    description: str
    papers: list[str]  # whose tables and figures the report has
    meant_for_gpu: bool
    data_name: str  # of the data set, or else of the first feature file
    spec: DataSpec | None  # None if the recipe reads only feature files
    dataset: Dataset | None  # also None in a dry run without the data
    images: dict[str, str] | None  # each split's fingerprint
    out: Path
    models: list[ModelPlan]
    all_steps: list[PlannedStep]  # parents come before their children
    chosen_steps: list[PlannedStep]  # those of `--only`, the most urgent first

    @property
    def own_files(self) -> list[Path]:
        """The user's recipes and code, which the run keeps copies of."""
        functions = {name for step in self.all_steps for name in step.functions}
        code = {Path(name.rpartition(":")[0]).expanduser() for name in functions}
        return [*self.recipe_files, *sorted(code)]

    def as_json(self) -> dict[str, Any]:
        """What the run's folder keeps of the plan."""
        return {
            "recipe": self.recipe_name,
            "overrides": self.options.set,
            "papers": self.papers,
            "dataset": self.data_name,
            "images": self.images,
            "steps": {step.name: {"key": step.key, "job": step.job} for step in self.all_steps},
        }


def plan_run(options: RunOptions) -> RunPlan:
    spec = DataSpec.of(options)
    spec.check_name()
    recipe = load_recipe(options.recipe, options.set)
    settings = recipe.resolve([dataset_word(spec)])
    models = model_plans(recipe, spec)
    reads_images = not all(model.files for model in models)
    if not reads_images and "dataset" in options.model_fields_set:
        log.warning("The recipe reads only feature files, so no images are read.")
    data_name = spec.name if reads_images else folder_name(models[0].files[0].name)
    out = options.out or Path("runs", f"{data_name}-{recipe.name}")

    # Opening the images may take minutes, so mistakes are first looked for without them.
    steps = Planner(spec, out).plan(models)
    select(steps, options.only)
    check_folder(out)
    preflight.refuse_foreign_folder(out, models)

    dataset = None
    images = None
    if reads_images:
        dataset = _open_images(spec, settings["split_seed"], out, options.dry_run)
    if dataset:
        spec = _with_absolute_path(spec, dataset)
        images = dataset.provenance()["images"]
        sizes = {name: len(split) for name, split in dataset.splits.items()}
        steps = Planner(spec, out, images, sizes, dataset.shares_classes).plan(models)
    elif reads_images and (out / PLAN).exists():
        log.info("Assuming that the images are those of the last run.")
        images = read_plan(out)["images"]
        steps = Planner(spec, out, images).plan(models)
    recipe_files = [layer.path for layer in recipe.files if layer.path]
    return RunPlan(
        options=options,
        recipe_name=recipe.name,
        recipe_files=[path for path in recipe_files if path not in SHIPPED.values()],
        description=settings["description"],
        papers=settings["report.papers"],
        meant_for_gpu=settings["meant_for"] == "gpu",
        data_name=data_name,
        spec=spec if reads_images else None,
        dataset=dataset,
        images=images,
        out=out,
        models=models,
        all_steps=list(steps.values()),
        chosen_steps=select(steps, options.only),
    )


def _open_images(spec: DataSpec, split_seed: int, out: Path, dry_run: bool) -> Dataset | None:
    """Open the data set. A dry run fetches nothing, and needs no data unless --data names some."""
    if not dry_run:
        return open_dataset(spec, split_seed)
    # Whether an earlier run's steps still hold depends on the images' content.
    names_only = not (out / PLAN).exists()
    try:
        return open_dataset(replace(spec, download=False), split_seed, names_only=names_only)
    except MissingDataError:
        if spec.data and not spec.download:
            raise
        log.info(f"{spec.name} isn't at hand, so the plan can't be checked against it. See --data.")
        return None


def _with_absolute_path(spec: DataSpec, dataset: Dataset) -> DataSpec:
    """The spec as workers need it, whose current folder and environment may be others."""
    if dataset.root is None:
        return spec
    if spec.benchmark:
        return replace(spec, data=str(dataset.root))
    return replace(spec, dataset=str(dataset.root))
