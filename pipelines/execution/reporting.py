"""The end of a run: its CSV files, its report, and its main tables on the terminal."""

from ...analyze.results.accuracy_tables import accuracy_table
from ...analyze.results.commands import keep_command
from ...analyze.results.naming import reading_order
from ...analyze.results.records import Accuracy, Record
from ...analyze.results.search_tables import search_table
from ...analyze.results.searches import Search
from ...analyze.results.store import read_record, record_files
from ...analyze.results.views import write_tables
from ...common.storage import fingerprint
from .. import printing
from ..planning.run_plan import RunPlan
from ..planning.steps import ANALYSIS_KINDS, REPORT, PlannedStep
from .executors import StepExecutor
from .runner import FailedStep, run_steps
from .store import StepStore

_REVISION = 2  # raise it to have the reports of finished runs written again


def report_results(plan: RunPlan, store: StepStore, executor: StepExecutor) -> list[FailedStep]:
    """Report all that is done, including what an earlier run with another `--only` did."""
    finished = [
        step for step in plan.all_steps if step.kind in ANALYSIS_KINDS and step.name in store.done
    ]
    records = [
        read_record(path) for step in finished for path in record_files(plan.out / step.name)
    ]
    write_tables(plan.out, records)
    if not records:
        return []
    models = [step.model for step in finished]
    records = sorted(records, key=reading_order)
    records.sort(key=lambda record: models.index(record.features))
    keep_command(plan.out, "run", plan.options, records, code=plan.own_files)
    report = _report_step(plan, finished)
    store.reuse(report)
    failures = run_steps([report], store, executor)
    _print_tables(records)
    print(f"Results: {plan.out / 'accuracy.csv'}")
    if not failures:
        print(f"Tables and figures: {plan.out / REPORT / 'index.html'}")
    return failures


def _report_step(plan: RunPlan, finished: list[PlannedStep]) -> PlannedStep:
    title = f"{plan.data_name}, recipe {plan.recipe_name}"
    folders = [str((plan.out / step.name).absolute()) for step in finished]
    return PlannedStep(
        name=REPORT,
        kind=REPORT,
        key=fingerprint(_REVISION, title, plan.papers),
        job={"results": folders, "title": title, "papers": plan.papers},
        parents=[step.name for step in finished],
    )


def _print_tables(records: list[Record]) -> None:
    """Print the accuracy on the test split, or else on validation, and the hubness."""
    split = "test" if any(record.split == "test" for record in records) else "val"
    accuracy = [r for r in records if isinstance(r, Accuracy) and r.split == split]
    printing.accuracy(accuracy_table(accuracy))
    printing.skewness(search_table([r for r in records if isinstance(r, Search)]))
