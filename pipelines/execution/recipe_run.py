"""`hubless run`: plan a recipe, check it, run what isn't done, and report."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, replace
from pathlib import Path

from ...analyze.results import tables
from ...analyze.results.records import Accuracy, Hubness, read_record, record_files
from ...common.errors import InputError, choose, log
from ...common.resources import DEVICES, size_text
from ...common.storage import fingerprint
from ...data.images.cache import cache_root
from ...data.images.dataset import Dataset, DataSpec, open_dataset
from ...extract.runfolder import exclusive
from .. import printing
from ..planning import preflight
from ..planning.grid import dataset_word, folder_name, model_plans
from ..planning.planner import REVISIONS, Planner
from ..planning.selection import select
from ..planning.steps import PLAN, Ledger, Step, read_plan, write_plan
from ..recipes.reading import load_recipe
from .cluster import Cluster
from .executors import Executor, Local
from .runner import Failure, run_steps


def run_recipe(
    spec: DataSpec,
    named_data: bool,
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
    models = model_plans(recipe, spec)
    has_images = not all(model.files for model in models)
    subject = spec.name if has_images else folder_name(models[0].files[0].name)
    if named_data and not has_images:
        log.warning("The recipe reads only feature files, so no images are read.")
    out = out or Path("runs", f"{subject}-{recipe.name}")
    select(Planner(spec, out).plan(models), only)  # mistakes in the recipe come before the data
    preflight.check_folder(out, models)
    top = recipe.resolve([dataset_word(spec)])
    dataset, images = _open(spec, top["split_seed"], out, dry_run) if has_images else (None, None)
    if dataset and dataset.root:  # workers may have another current folder and environment
        root = str(dataset.root)
        spec = replace(spec, data=root) if spec.benchmark else replace(spec, dataset=root)
    sizes = {name: len(split) for name, split in dataset.splits.items()} if dataset else None
    everything = Planner(spec, out, images, sizes).plan(models)
    steps, ledger = select(everything, only), Ledger(out)
    results = ledger.results(list(everything.values()))
    remaining = [step for step in steps if step.name not in results]
    if not dry_run:
        if dataset:
            preflight.check_trainings(dataset, models, remaining)
        preflight.check_analyses(dataset, models, remaining)
        preflight.check_space(remaining, out)
    changes = f", with {' '.join(overrides)}" if overrides else ""
    cache = preflight.cache_size(spec) * has_images
    _print_plan(f"Plan: recipe {recipe.name} on {subject}{changes}", steps, results, out, cache)
    if dry_run:
        return []
    with ExitStack() as stack:
        local = stack.enter_context(closing(Local(out.absolute(), device)))
        executor: Executor = local
        if networks := preflight.networks(remaining):
            data = asdict(replace(spec, download=False))
            local.ask("try_networks", {"spec": data, "networks": networks})
        if scheduler:
            local.close()
            executor = stack.enter_context(closing(Cluster(out.absolute(), device, scheduler)))
        elif device == "cuda" or any(step.kind in ("train", "extract") for step in remaining):
            local.find_gpus()
            trains = any(step.kind == "train" for step in remaining)
            if trains and top["meant_for"] == "gpu" and not local.gpus:
                log.warning(
                    f"The recipe {recipe.name} is meant for a GPU on {spec.name}, and this run has "
                    "none, so it may take days. `--recipe quick` is made for a CPU."
                )
        stack.enter_context(exclusive(out))
        ledger.arrange(everything.values())
        plan = {"recipe": recipe.name, "overrides": list(overrides), "dataset": subject}
        jobs = {name: {"key": step.key, "job": step.job} for name, step in everything.items()}
        write_plan(out, plan | {"images": images, "steps": jobs})
        failures = run_steps(steps, ledger, executor, results)
        title = f"{subject}, recipe {recipe.name}"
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
    title: str, steps: list[Step], results: dict[str, str], out: Path, cache: int
) -> None:
    remaining = [step for step in steps if step.name not in results]
    printing.table(
        title,
        ["step", "status", "what", "for"],
        [
            [s.name, "done" if s.name in results else "to do", s.summary, " ".join(sorted(s.tags))]
            for s in steps
        ],
        left=4,
    )
    print(
        f"{len(remaining)} of {len(steps)} steps to do. Disk space: about "
        f"{size_text(preflight.results_size(remaining))} in {out}"
        + (f", and up to {size_text(cache)} of images in {cache_root()}" if cache else "")
        + ".\n",
        flush=True,
    )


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
