"""What a recipe asks of one set of features: accuracy, the `auto` row and hubness.

What each of them reads, and whether it can be run, is asked of the commands themselves.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...analyze.evaluation.checks import check_evaluation
from ...analyze.evaluation.options import EvaluateOptions
from ...analyze.methods.norms import PAPERS
from ...analyze.methods.parsing import parse_norm
from ...analyze.methods.spelling import Spelling
from ...analyze.methods.user_functions import UserFunction
from ...analyze.retrieval import checks as hubness_checks
from ...analyze.retrieval.options import HubnessOptions
from ...analyze.retrieval.reduced import asked_reductions
from ...analyze.tasks.options import ProtocolOptions
from ...analyze.tasks.selection import protocol_class
from ...common.errors import listed, log
from ..recipes.schema import RecipeValues, changed_options
from . import estimates
from .files import options_in_job, options_in_key
from .steps import FEATURES

_METHOD_OPTIONS = ("norm", "classifier")


@dataclass(frozen=True)
class FeaturesOutline:
    """What is known of a set of features before it exists."""

    sizes: dict[str, int]  # of the splits that it can have
    dimensions: int
    head_norm: str | None = None  # None without a meta-trained head
    trained_shots: int | None = None  # those of an episodic training of this run
    fixes_supports: bool = False
    shares_classes: bool = False  # its splits have the same classes


@dataclass(frozen=True)
class Analysis:
    """One call of `evaluate` or `hubness` for each of some splits."""

    name: str
    command: str
    options: dict[str, Any]  # the command's keywords, without those that the run decides
    measured_splits: list[str]
    splits_read: set[str]  # all that the features must have
    definition: Any  # all that decides the results beside the features, for the step's key
    functions: list[str]  # the user's own, each as FILE.py:function
    summary: str
    cost: float
    disk: int


def analyses(settings: RecipeValues, features: FeaturesOutline) -> list[Analysis]:
    splits = [name for name in settings["evaluate.splits"] if name in features.sizes] or ["test"]
    options = _evaluate_options(settings, features)
    found = [_accuracy("evaluate", options, splits, features)]

    hubness = changed_options(settings, "hubness")
    norms = _whole_split_norms(hubness.get("norm") or options.get("norm"), features)
    if norms != [] and settings["hubness.k"]:
        found.append(_hubness(hubness | {"norm": norms}, features))

    # This row is chosen on validation, so it is scored only on the test split, in its own step.
    if settings["evaluate.auto"] and "test" in splits:
        if "train" in features.sizes or "val" in features.sizes:
            protocol = {key: value for key, value in options.items() if key not in ("norm", "tune")}
            found.append(_accuracy("auto", protocol | {"classifier": ["auto"]}, ["test"], features))
        else:
            log.info("The auto row is left out, as there is no val or train split to choose on.")
    return found


def _evaluate_options(settings: RecipeValues, features: FeaturesOutline) -> dict[str, Any]:
    options = changed_options(settings, "evaluate") | {"shots": settings["shots"]}
    if features.shares_classes and "ways" not in options:
        options.setdefault("protocol", "train-test")
    if features.trained_shots:
        options["norm"] = ["trained", *settings["evaluate.frozen"]]
        options["shots"] = [features.trained_shots]
    if features.fixes_supports and options.get("ways") == ["all"]:
        del options["shots"]  # it is one problem, with the supports that it marks
    elif "shots" not in protocol_class(ProtocolOptions(protocol=options.get("protocol"))).follows:
        del options["shots"]
    return options


def _whole_split_norms(norms: list[str] | None, features: FeaturesOutline) -> list[str] | None:
    """The normalizations whose hubness can be measured. None stands for the commands' default."""
    if norms is None:
        return None
    return [
        text
        for text in norms
        if hubness_checks.applies_to_whole_split(parse_norm(text), features.head_norm)
    ]


def _accuracy(
    name: str, options: dict[str, Any], splits: list[str], features: FeaturesOutline
) -> Analysis:
    checked = EvaluateOptions.checked(features=FEATURES, **options)
    needs = check_evaluation(checked, has_head=features.head_norm is not None)
    protocol = {key: value for key, value in options.items() if key not in _METHOD_OPTIONS}
    methods = [[_described(pair.norm), _described(pair.classifier)] for pair in needs.pairs]

    protocol_count = len(splits)
    for values in (checked.ways, checked.shots, checked.dirichlet):
        protocol_count *= len(values) if values else 1
    tuned_count = len([pair for pair in needs.pairs if pair.tuned])
    episodes = checked.episodes or protocol_class(checked).usual_count
    episode_count = protocol_count * episodes
    shown = {"episodes": f"{episodes:,}"} if checked.shots else {}
    return Analysis(
        name=name,
        command="evaluate",
        options=options_in_job(options),
        measured_splits=splits,
        splits_read={*splits, *needs.splits(features.sizes)},
        definition=[options_in_key(protocol), splits, methods, needs.definition],
        functions=_functions(part for pair in needs.pairs for part in pair.parts.values()),
        summary=_summary(options | shown),
        cost=estimates.accuracy_cost(episode_count, len(methods), tuned_count, features.dimensions),
        disk=protocol_count * len(methods) * 100_000,
    )


def _hubness(options: dict[str, Any], features: FeaturesOutline) -> Analysis:
    checked = HubnessOptions.checked(features=FEATURES, **options)
    asked_reductions(checked.reduce, bank=None)  # refuses one that is misspelled
    norms = [parse_norm(text) for text in options["norm"] or []]
    methods = [_described(norm) for norm in norms]
    norm_count = len(options["norm"] or PAPERS)
    points = features.sizes.get("test", 0)
    if checked.samples:
        points = min(points, checked.samples)
    return Analysis(
        name="hubness",
        command="hubness",
        options=options_in_job(options),
        measured_splits=["test"],
        splits_read={"test", *hubness_checks.splits_read(checked, features.sizes)},
        definition=[options_in_key(options | {"norm": methods}), hubness_checks.REVISION],
        functions=_functions(norms),
        summary=_summary(options | {"k": checked.k}),
        cost=estimates.hubness_cost(points, norm_count, features.dimensions),
        disk=norm_count * points * sum(3 * k + 16 for k in checked.k),
    )


def _described(spelling: Spelling) -> list[Any]:
    """A method as a key names it: the user's code by its content, and not by its path."""
    codes = [method.code for method in spelling.methods]
    not_tuned = sorted(spelling.given)
    return [spelling.name, spelling.definition, codes, not_tuned]


def _functions(spellings: Iterable[Spelling]) -> list[str]:
    methods = (method for spelling in spellings for method in spelling.methods)
    return [method.call for method in methods if isinstance(method, UserFunction)]


def _summary(options: dict[str, Any]) -> str:
    """The options as the printed plan shows them, such as "l2, zn; shots 1, 5; tune"."""
    methods = [*(options.get("norm") or []), *options.get("classifier", [])]
    parts = [listed(methods, 5) or "the papers' normalizations"]
    for name, value in options.items():
        if name in _METHOD_OPTIONS:
            continue
        if value is True:
            parts.append(name)
        else:
            parts.append(f"{name} {listed(value) if isinstance(value, list) else value}")
    return "; ".join(parts)
