"""`hubless run`: plan a recipe, check it, run what isn't done, and report."""

import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from ...analyze.results import tables
from ...analyze.results.records import Accuracy, Hubness, read_record, record_files
from ...data.errors import InputError, choose, log
from ...data.images.cache import cache_root
from ...data.images.dataset import Dataset, DataSpec, open_dataset
from ...data.resources import DEVICES, size_text
from ...data.storage import fingerprint
from ...extract.runfolder import exclusive
from .. import printing
from ..planning import preflight
from ..planning.grid import dataset_word, model_plans
from ..planning.planner import REVISIONS, Planner, select
from ..planning.steps import PLAN, Ledger, Step, read_plan, write_plan
from ..recipes.reading import Recipe, load_recipe
from .cluster import Cluster
from .executors import Executor, Local
from .runner import Failure, run_steps


def run_recipe(
    spec: DataSpec,
    recipe_name: str,
    overrides: Sequence[str],
    only: list[str],
    out: Path | None,
    dry_run: bool,
    device: str,
    scheduler: str | None,
) -> list[Failure]:
    spec.check_name()
    device = choose("device", device, DEVICES)
    recipe = load_recipe(recipe_name, overrides)
    out = out or Path("runs", f"{spec.name}-{recipe.name}")
    models = model_plans(recipe, spec)
    select(Planner(spec, out).plan(models), only)  # mistakes in the recipe come before the data
    preflight.check_folder(out, models)
    top = recipe.resolve([dataset_word(spec)])
    dataset, images = _open(spec, top["split_seed"], out, dry_run)
    if dataset and dataset.root:  # workers may have another current folder and environment
        root = str(dataset.root)
        spec = replace(spec, data=root) if spec.benchmark else replace(spec, dataset=root)
    sizes = {name: len(split) for name, split in dataset.splits.items()} if dataset else None
    everything = Planner(spec, out, images, sizes).plan(models)
    steps, ledger = select(everything, only), Ledger(out)
    results = ledger.results(list(everything.values()))
    remaining = [step for step in steps if step.name not in results]
    if dataset and not dry_run:
        preflight.check_classes(dataset, models, remaining)
        preflight.check_space(remaining, out)
    _print_plan(recipe, spec, overrides, steps, results, out)
    if dry_run:
        return []
    executor = (
        Cluster(out.absolute(), device, scheduler) if scheduler else Local(out.absolute(), device)
    )
    with closing(executor):
        if isinstance(executor, Local) and remaining:
            with tempfile.TemporaryDirectory() as scratch:
                executor.find_gpus(Path(scratch))
            trains = any(step.kind == "train" for step in remaining)
            if trains and top["meant_for"] == "gpu" and not executor.gpus:
                log.warning(
                    f"The recipe {recipe.name} is meant for a GPU on {spec.name}, and this run has "
                    "none, so it may take days. `--recipe quick` asks the same question on a CPU."
                )
        with exclusive(out):
            ledger.arrange(everything.values())
            _record_plan(out, recipe, spec, overrides, images, everything)
            failures = run_steps(steps, ledger, executor, results)
            title = f"{spec.name}, recipe {recipe.name}"
            return failures + _report(everything, ledger, executor, results, title)


def _open(
    spec: DataSpec, split_seed: int, out: Path, dry_run: bool
) -> tuple[Dataset | None, dict[str, str] | None]:
    """A dry run needs the images only to tell whether an earlier run's steps still hold."""
    if not dry_run:
        dataset = open_dataset(spec, split_seed)
        return dataset, dataset.provenance()["images"]
    if not (out / PLAN).exists():
        return None, None
    with suppress(InputError):
        dataset = open_dataset(replace(spec, download=False), split_seed, quiet=True)
        return dataset, dataset.provenance()["images"]
    log.info("The images aren't at hand. Assuming that they are those of the last run.")
    return None, read_plan(out)["images"]


def _print_plan(
    recipe: Recipe,
    spec: DataSpec,
    overrides: Sequence[str],
    steps: list[Step],
    results: dict[str, str],
    out: Path,
) -> None:
    remaining = [step for step in steps if step.name not in results]
    changes = f", with {' '.join(overrides)}" if overrides else ""
    printing.table(
        f"Plan: recipe {recipe.name} on {spec.name}{changes}",
        ["step", "status", "what", "for"],
        [
            [s.name, "done" if s.name in results else "to do", s.summary, " ".join(sorted(s.tags))]
            for s in steps
        ],
        left=4,
    )
    cache = preflight.cache_size(spec)
    print(
        f"{len(remaining)} of {len(steps)} steps to do. Disk space: about "
        f"{size_text(preflight.results_size(remaining))} in {out}"
        + (f", and up to {size_text(cache)} of images in {cache_root()}" if cache else "")
        + ".\n",
        flush=True,
    )


def _record_plan(
    out: Path,
    recipe: Recipe,
    spec: DataSpec,
    overrides: Sequence[str],
    images: dict[str, str] | None,
    steps: dict[str, Step],
) -> None:
    plan = {
        "recipe": recipe.name,
        "overrides": list(overrides),
        "dataset": spec.name,
        "images": images,
        "steps": {name: {"key": step.key, "job": step.job} for name, step in steps.items()},
    }
    write_plan(out, plan)


def _report(
    steps: dict[str, Step], ledger: Ledger, executor: Executor, results: dict[str, str], title: str
) -> list[Failure]:
    """Over all that is done, also from earlier runs with another `--only`."""
    out = ledger.out
    finished = [n for n, s in steps.items() if s.kind in ("evaluate", "hubness") and n in results]
    records = [read_record(path) for name in finished for path in record_files(out / name)]
    tables.write_tables(out, records)
    if not records:
        return []
    job = {"results": [str((out / name).absolute()) for name in finished], "title": title}
    step = Step("report", "report", fingerprint(REVISIONS["report"], title), job, finished)
    if result := ledger.result(step, results):
        results[step.name] = result
    failures = run_steps([step], ledger, executor, results)
    order = list(dict.fromkeys(name.rpartition("/")[0] for name in finished))
    records.sort(key=lambda record: (order.index(record.features), tables.reading_order(record)))
    shown = "test" if any(record.split == "test" for record in records) else "val"
    accuracy = [r for r in records if isinstance(r, Accuracy) and r.split == shown]
    printing.accuracy(tables.accuracy_table(accuracy))
    printing.skewness(tables.hubness_table([r for r in records if isinstance(r, Hubness)]))
    print(f"Results: {out / 'accuracy.csv'}")
    if not failures:
        print(f"Tables and figures: {out / 'report' / 'index.html'}")
    return failures
