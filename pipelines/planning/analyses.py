"""What a recipe asks of one set of features: accuracy, the `auto` row and hubness."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...analyze.arguments import whole_number, whole_numbers
from ...analyze.evaluation.checks import check_evaluation
from ...analyze.evaluation.options import EvaluateOptions
from ...analyze.methods.base import Needs
from ...analyze.methods.kinds import EpisodeNorm
from ...analyze.methods.norms import NORMS
from ...analyze.methods.parsing import parse_classifiers, parse_norms
from ...analyze.methods.training_set import reads_of
from ...analyze.methods.user_functions import UserFunction
from ...analyze.nearest.exact import MOST_NEIGHBORS
from ...common.errors import listed, log
from ..recipes.reading import is_set, listify
from ..recipes.schema import DEFAULTS

_PROTOCOL = ("queries", "episodes", "seed", "disjoint", "drop_small_classes")
_ADDED_LATER = ("tune", "dirichlet")  # so they enter a key only where they are set


@dataclass(frozen=True)
class Analysis:
    name: str
    kind: str
    options: dict[str, Any]  # for its job
    reads: dict[str, Any]  # the same, for its key
    splits: set[str]  # that the features must have
    summary: str
    cost: Callable[[int], float]  # for features of this size
    disk: int


@dataclass(frozen=True)
class Subject:
    """What is known of the features before they exist."""

    sizes: dict[str, int]  # of the splits that there are
    head_norm: str | None = None  # None without a meta-trained head
    trained_at: int | None = None  # the shots of an episodic training of this run
    fixes_supports: bool = False


def analyses(settings: dict[str, Any], subject: Subject) -> Iterator[Analysis]:
    key = "evaluate.frozen" if subject.trained_at else "evaluate.norm"
    norms = ["trained"] * bool(subject.trained_at) + listify(settings[key])
    classifiers = listify(settings["evaluate.classifier"])
    scored = [s for s in listify(settings["evaluate.splits"]) if s in subject.sizes] or ["test"]
    own = all(choice.norm or choice.auto for choice in parse_classifiers(classifiers))
    unasked = own and not subject.trained_at and settings[key] is DEFAULTS[key]
    yield _accuracy("evaluate", settings, subject, None if unasked else norms, classifiers, scored)
    whole = [text for text in norms if _needs_no_episode(text, subject.head_norm)]
    if whole and (ks := listify(settings["hubness.k"])):
        yield _hubness(settings, subject, whole, whole_numbers("hubness.k", ks, 1, MOST_NEIGHBORS))
    # A step of its own, as it is chosen on validation and so is scored only on the test split.
    if settings["evaluate.auto"]:
        if "test" in scored and subject.sizes.keys() & {"train", "val"}:
            plain = settings | {"evaluate.tune": False}
            yield _accuracy("auto", plain, subject, None, ["auto"], ["test"])
        elif "test" in scored:
            log.info("The auto row is left out, as there is no val or train split to choose on.")


def _needs_no_episode(text: str, head_norm: str | None) -> bool:
    [choice] = parse_norms([text]) or []
    kinds = [
        NORMS[head_norm] if head_norm and Needs.HEAD in method.needs else type(method)
        for method in choice.methods
    ]
    return not choice.auto and not any(issubclass(kind, EpisodeNorm) for kind in kinds)


def evaluate_options(options: dict[str, Any], split: str = "test") -> EvaluateOptions:
    values = {name: value for name, value in options.items() if name != "splits"}
    return EvaluateOptions.checked(features=None, split=split, **values)


def _accuracy(
    name: str,
    settings: dict[str, Any],
    subject: Subject,
    norms: list[str] | None,
    classifiers: list[str],
    scored: list[str],
) -> Analysis:
    later = [name for name in _ADDED_LATER if is_set(settings, f"evaluate.{name}")]
    options: dict[str, Any] = {n: settings[f"evaluate.{n}"] for n in (*_PROTOCOL, *later)} | {
        "classifier": classifiers,
        "ways": listify(settings["evaluate.ways"]),
        "shots": [subject.trained_at] if subject.trained_at else listify(settings["shots"]),
        "splits": scored,
        **({"norm": norms} if norms else {}),
    }
    if subject.fixes_supports and options["ways"] == ["all"]:
        options["shots"] = None  # its own single problem
    options, reads = _with_methods(options, settings)
    # Bad values are refused now, not after the training.
    needs = check_evaluation(evaluate_options(options), has_head=subject.head_norm is not None)
    asked, read = needs.pairs, needs.splits(subject.sizes)
    if tuned := [pair for pair in asked if pair.tuned]:
        reads["tuning"] = needs.definition["tuning"]
    protocol = "the given supports"
    if options["shots"]:
        protocol = f"{listed(options['shots'])} shots; {options['episodes']:,} episodes"
    if "dirichlet" in options:
        protocol += f"; dirichlet {listed(listify(options['dirichlet']))}"
    shown = [*(norms or []), *classifiers * (classifiers != [DEFAULTS["evaluate.classifier"]])]
    methods = listed(shown, 5) + ", tuned" * ("tune" in options)
    trials = len(scored) * len(options["shots"] or [1]) * len(needs.options.concentrations)
    work = trials * options["episodes"] * (len(asked) + 20 * len(tuned))
    return Analysis(
        name,
        "evaluate",
        options,
        reads,
        {*scored, *read},
        f"{methods}; {listed(options['ways'])} ways; {protocol}",
        lambda size: 20 + work * size * 2e-6,
        trials * len(asked) * 100_000,
    )


def _hubness(
    settings: dict[str, Any], subject: Subject, norms: list[str], ks: list[int]
) -> Analysis:
    samples = whole_number("hubness.samples", settings["hubness.samples"], 0, 10**9)
    points = min(samples or 10**9, subject.sizes.get("test", 0))
    options, reads = _with_methods({"norm": norms, "k": ks, "samples": samples or None}, settings)
    read = {what for choice in parse_norms(norms) or [] for what in reads_of(choice.methods)}
    return Analysis(
        "hubness",
        "hubness",
        options,
        reads,
        {"test", *["train"] * bool(read - {"head"})},
        f"{listed(norms, 5)}; k = {listed(ks)}",
        lambda size: 20 + points**2 * (size + 100 * len(norms)) * 5e-10,
        len(norms) * points * sum(3 * k + 16 for k in ks),
    )


def _with_methods(
    options: dict[str, Any], settings: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options for a worker, whose current folder may be another, and for a key.

    A key sees the user's code by its content, not by its path.
    """
    job, reads = dict(options), dict(options)
    shrunk = [name for name, kind in NORMS.items() if "shrinkage" in kind.parameters()]
    for part, parse in (("norm", parse_norms), ("classifier", parse_classifiers)):
        if part not in options:
            continue
        chosen = [c for choice in parse(options[part]) or [] for c in (choice, choice.norm) if c]
        own = {
            str(m.source): m.code for c in chosen for m in c.methods if isinstance(m, UserFunction)
        }
        job[part] = _replaced(options[part], {name: str(Path(name).absolute()) for name in own})
        codes = {f"{sign}{source}": f":{own[source]}" for source in own for sign in ("=", "")}
        reads[part] = _replaced(options[part], codes)
        built_in = [text for text in options[part] if part == "norm" or "/" in text]
        if any(name in text.lower() for name in shrunk for text in built_in):
            reads["shrinkage"] = shrinkage = settings["evaluate.shrinkage"]
            if shrinkage != DEFAULTS["evaluate.shrinkage"]:
                spelled = f"whiten(shrinkage={shrinkage})"
                job[part] = [re.sub(r"(?i)\bwhiten\b(?![(.])", spelled, text) for text in job[part]]
    return job, reads


def _replaced(texts: list[str], changes: dict[str, str]) -> list[str]:
    pattern = "|".join(map(re.escape, sorted(changes, key=len, reverse=True)))
    return [re.sub(pattern, lambda found: changes[found[0]], t) if changes else t for t in texts]
