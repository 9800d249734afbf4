"""Few-shot accuracy of cached features."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from ...common.errors import InputError, log
from ...common.options import takes
from ...common.storage import check_output
from ..inputs.parallel import for_each, raise_errors
from ..inputs.request import Request
from ..inputs.sources import Features, Labels, LoadedSplit, sources
from ..methods.classifiers import DEFAULT_CLASSIFIER
from ..methods.devices import find_device
from ..methods.norms import PAPERS
from ..methods.parsing import Spelled, parse_classifiers, parse_norms
from ..methods.spelling import Spelling
from ..methods.training_set import reads_of
from ..results import tables
from ..results.pairing import check_baseline
from ..results.records import Accuracy
from ..tasks.files import write_episodes
from .measuring import Measurement
from .options import EvaluateOptions
from .protocols import Protocols
from .questions import Question, auto_of, questions


@takes(EvaluateOptions, positional=["features", "labels"])
def evaluate(
    options: EvaluateOptions, show: Callable[[list[Accuracy]], None] | None = None
) -> pd.DataFrame:
    """Measure the few-shot accuracy of cached features.

    Returns
    -------
    DataFrame
        A row for each feature set, method and protocol, with its `accuracy` in percent and the
        half-width `ci95` of the 95 % interval.
    """
    protocols = Protocols.make(
        options.ways,
        options.shots,
        options.queries,
        options.episodes,
        options.seed,
        options.dirichlet,
        disjoint=options.disjoint,
        drop_small_classes=options.drop_small_classes,
        episodes_from=options.episodes_from,
    )
    plan = Plan.make(
        protocols, options.classifier, options.tune, options.export_episodes, options.device
    )
    request = Request.of(options, options.norm)
    records, errors = run_evaluation(
        options.features, options.labels, request, plan, options.baseline, options.jobs
    )
    if show:
        show(records)
    raise_errors(errors)
    return tables.accuracy_table(records, options.baseline)


@dataclass(frozen=True)
class Plan:
    protocols: Protocols
    classifiers: list[Spelling]
    tune: bool = False
    export_episodes: str | Path | None = None
    device: str = "cpu"

    @classmethod
    def make(
        cls,
        protocols: Protocols,
        classifier: Spelled = DEFAULT_CLASSIFIER,
        tune: bool = False,
        export_episodes: str | Path | None = None,
        device: str = "cpu",
    ) -> Self:
        return cls(protocols, parse_classifiers(classifier), tune, export_episodes, device)

    def questions(
        self, norms: list[Spelling] | None, defaults: list[Spelling] | None = None
    ) -> list[Question]:
        """Without a feature set's own `defaults`, all that could be among them are taken."""
        defaults = defaults or parse_norms([*PAPERS, "trained"]) or []
        return list(questions(norms, defaults, self.classifiers, self.tune))


def splits_read(asked: list[Question]) -> set[str]:
    """Which of `mean`, `train` and `val` the questions read, where a feature set has them."""
    found: set[str] = set()
    for question in asked:
        found |= reads_of((*question.norm.methods, *question.classifier.methods)) - {"head"}
        found |= {"val"} if question.tuned else set()
        found |= {"mean", "train"} if any(map(auto_of, question.parts.values())) else set()
    return found


def run_evaluation(
    features: Features,
    labels: Labels | None,
    request: Request,
    plan: Plan,
    baseline: str | None,
    jobs: int | None,
) -> tuple[list[Accuracy], list[InputError]]:
    if find_device(plan.device) and jobs is None:
        jobs = 1  # as they would share one GPU
    found = sources(features, labels, request.split)
    if plan.export_episodes and len(found) > 1:
        raise InputError("--export-episodes takes one feature set, as rows may differ. Name one.")
    asked = plan.questions(request.norms)
    names = [(question.norm.name, question.classifier.name) for question in asked]
    check_baseline(baseline, [source.name for source in found], names)
    if plan.tune and not any(question.tuned for question in asked):
        log.warning("--tune has no effect, as no method here has a grid or a list of values.")
    if request.norms and all(choice.norm for choice in plan.classifiers):
        log.warning("--norm has no effect, as each classifier is given with its own.")
    tables.check_folder(request.out)
    request = request.model_copy(update={"also": splits_read(asked)})
    records, errors = for_each(
        found, request, lambda subject: _measure(subject, plan), jobs, role="scored"
    )
    tables.note_pairing(records, baseline)
    if request.out and records:
        tables.write_views(request.out, baseline)
    return records, errors


def _measure(subject: LoadedSplit, plan: Plan) -> list[Accuracy]:
    split, export = subject.split, plan.export_episodes
    inputs = [subject.features, subject.base, plan.protocols.episodes_from]
    check_output(export, "episodes", inputs, "--export-episodes")
    trials = plan.protocols.trials(subject.features.name, split)
    drawn = [trial.episodes for trial in trials if trial.episodes]
    if export and not drawn:
        raise InputError("It fixes its own supports, so it has no episodes. Pass --shots.")
    own = all(choice.norm or auto_of(choice) for choice in plan.classifiers)
    asked = plan.questions(subject.request.norms, None if own else subject.norms())
    device = find_device(plan.device)
    records = Measurement(subject, trials, plan.protocols.seed, plan.classifiers, device).run(asked)
    if export:
        write_episodes(Path(export), split, drawn)
    return records
