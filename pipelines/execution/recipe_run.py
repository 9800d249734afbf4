"""`hubless run`: plan a recipe, check it, run what isn't done, and report."""

from contextlib import ExitStack, closing
from dataclasses import asdict, replace

from ...common.errors import listed, log
from ...common.resources import require_disk, size_text
from ...data.images.places import cache_root
from ...extract.runfolder import exclusive
from .. import printing
from ..planning import estimates, preflight
from ..planning.run_plan import RunPlan, plan_run
from ..planning.steps import NETWORK_KINDS, PlannedStep, write_plan
from ..recipes.options import RunOptions
from .cluster import DaskExecutor
from .executors import LocalExecutor, StepExecutor
from .rehearsing import is_long, rehearse
from .reporting import report_results
from .runner import FailedStep, run_steps
from .store import StepStore


def run_recipe(options: RunOptions) -> list[FailedStep]:
    """Carry out the recipe, and return the steps that failed."""
    plan = plan_run(options)
    store = StepStore(plan.out)
    store.find_done(plan.all_steps)
    remaining = store.remaining(plan.chosen_steps)
    preflight.check_steps(remaining, plan.models, plan.dataset)
    _print_plan(plan, store)
    with ExitStack() as stack:
        local = stack.enter_context(closing(LocalExecutor(plan.out, options.device)))
        if options.scheduler:
            print(f"Device: {options.device}, on the cluster's workers.\n", flush=True)
        else:
            _find_gpus(local, plan, remaining)
        if options.dry_run:
            return []

        require_disk(estimates.results_size(remaining), plan.out)
        _try_networks(local, plan, remaining)
        executor: StepExecutor = local
        if options.scheduler:
            local.close()
            cluster = DaskExecutor(plan.out, options.device, options.scheduler)
            executor = stack.enter_context(closing(cluster))
        stack.enter_context(exclusive(plan.out))
        trains_on_gpu = local.gpus and any(step.kind == "train" for step in remaining)
        if trains_on_gpu or is_long(remaining):
            rehearse(remaining, executor, plan.out)
        store.arrange(plan.all_steps)
        write_plan(plan.out, plan.as_json())
        failures = run_steps(plan.chosen_steps, store, executor)
        return failures + report_results(plan, store, executor)


def _try_networks(local: LocalExecutor, plan: RunPlan, remaining: list[PlannedStep]) -> None:
    networks = preflight.networks_to_try(remaining)
    if plan.spec and networks:
        spec = asdict(replace(plan.spec, download=False))
        local.ask(
            "try_networks", {"spec": spec, "networks": networks}, "cuda" if local.gpus else "cpu"
        )


def _find_gpus(local: LocalExecutor, plan: RunPlan, remaining: list[PlannedStep]) -> None:
    """Look for GPUs if a step would use one, since looking takes seconds."""
    kinds = {step.kind for step in remaining}
    if local.device == "cuda" or kinds.intersection(NETWORK_KINDS):
        local.find_gpus()
    device = f"cuda, on GPU {listed(local.gpus)}" if local.gpus else "cpu"
    print(f"Device: {device}.\n", flush=True)
    if plan.meant_for_gpu and "train" in kinds and not local.gpus:
        log.warning(
            f"The recipe {plan.recipe_name} is meant for a GPU on {plan.data_name}, and this run "
            "has none, so it may take days. `--recipe quick` is made for a CPU."
        )


def _print_plan(plan: RunPlan, store: StepStore) -> None:
    title = f"Plan: recipe {plan.recipe_name} on {plan.data_name}"
    if plan.options.set:
        title += f", with {' '.join(plan.options.set)}"
    rows = []
    for step in plan.chosen_steps:
        status = "done" if step.name in store.done else "to do"
        rows.append([step.name, status, step.summary, " ".join(sorted(step.tags))])
    printing.table(title, ["step", "status", "what", "for"], rows, left=4)

    if plan.description:
        print(f"The recipe {plan.recipe_name}: {plan.description.rstrip('.')}.")
    remaining = store.remaining(plan.chosen_steps)
    space = f"about {size_text(estimates.results_size(remaining))} in {plan.out}"
    if plan.spec and (cached := estimates.cache_size(plan.spec, plan.dataset)):
        space += f", and up to {size_text(cached)} of images in {cache_root()}"
    print(f"{len(remaining)} of {len(rows)} steps to do. Disk space: {space}.", flush=True)
