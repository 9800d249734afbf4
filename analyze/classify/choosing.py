"""Which method labels the queries. `auto`, lists and --tune are settled on the examples alone."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...common.errors import InputError, log
from ..evaluation.questions import Question, auto_of, is_tuned
from ..evaluation.tuning import pool
from ..methods.classifiers import DEFAULT_CLASSIFIER
from ..methods.kinds import Classifier, Step, Unsuitable
from ..methods.parsing import Spelled, parse_classifiers, parse_norms
from ..methods.spelling import Spelling, combinations
from .task import Task, is_transductive

FIT_CLASSIFIER = "whitened_cosine"
_FOLDS = 10


def _norm(spelling: str) -> Spelling:
    return (parse_norms(spelling) or [])[0]


def fit_default() -> Question:
    return Question(_norm("none"), parse_classifiers(FIT_CLASSIFIER)[0])


def asked_for(
    norms: list[Spelling] | None, classifier: Spelled | None
) -> tuple[Spelling | None, Spelling | None]:
    rules = [] if classifier is None else parse_classifiers(classifier)
    if max(len(rules), len(norms or [])) > 1:
        raise InputError("Give one norm and one classifier, or `auto` to have them chosen.")
    norm, rule = (next(iter(given or []), None) for given in (norms, rules))
    if rule and rule.norm and norm:
        raise InputError(
            f"--classifier names the normalization {rule.norm.name}. Leave out --norm."
        )
    return (rule.norm or norm, replace(rule, norm=None)) if rule else (norm, None)


def _usual_norm(task: Task, rule: Spelling) -> Spelling:
    [method] = rule.methods
    norm = _norm(method.usual_norm if isinstance(method, Classifier) else "none")
    try:
        task.fitter.check(norm)
    except Unsuitable:
        return _norm("l2+cs_l2")  # the supports' mean stands in for the training mean
    return norm


def settle(
    task: Task, norm: Spelling | None, rule: Spelling | None, tune: bool, fitting: bool
) -> tuple[Question, int]:
    """The method, and among how many it was chosen. `fit` has defaults of its own."""
    rule = rule or parse_classifiers(FIT_CLASSIFIER if fitting else DEFAULT_CLASSIFIER)[0]
    if not norm and not auto_of(rule):
        training = task.training
        papers = "trained" if training.head else "zn" if training.raw_mean is None else "cl2n"
        # Parameters have defaults that suit one normalization's scale.
        usual = fitting or rule.methods[0].parameters()
        norm = _usual_norm(task, rule) if usual else _norm(papers)
        if not fitting:
            log.info(f"Using the normalization {norm.name}.")
    question = Question(norm or rule, rule)
    tuned = tuple(p for p, c in question.parts.items() if is_tuned(c, tune) or c.lists)
    if tune and not tuned:
        log.warning(f"--tune has no effect, as {question.name} has nothing to tune.")
    question, candidates = _choose(task, question, tune) if tuned else (question, 1)
    task.fitter.check(question.norm, question.classifier)
    if task.fitter.classifier_for(question.norm, rule) != rule and not auto_of(rule):
        default = FIT_CLASSIFIER if fitting else DEFAULT_CLASSIFIER
        if rule.name != default:
            log.warning(
                f"`{question.norm.name}` brings its own classifier, so {rule.name} is unused."
            )
    return question, candidates


def note_assumptions(question: Question) -> None:
    steps = [m for choice in question.parts.values() for m in choice.methods if isinstance(m, Step)]
    if balanced := [step.name for step in steps if step.assumes_balance]:
        log.warning(
            f"{balanced[0]} assumes that the queries hold about as many of each class. If they "
            "don't, it will force some into the wrong one."
        )
    elif is_transductive(question):
        log.info(f"{question.name} is transductive: a label depends on the other queries.")


class _Contest:
    """Candidates by their accuracy on left-out examples, with every class counting alike."""

    def __init__(self, task: Task, forgiving: bool) -> None:
        self.task, self.forgiving = task, forgiving
        self.marks: dict[str, np.ndarray | None] = {}  # each example's part of the accuracy
        self.refusal: InputError | None = None

    def _marks(self, candidate: Question) -> np.ndarray | None:
        key = f"{candidate.norm.definition}/{candidate.classifier.definition}"
        if key not in self.marks:
            try:
                rows, scores, _ = self.task.left_out(candidate, _FOLDS)
            except InputError as error:
                if not (self.forgiving or isinstance(error, Unsuitable)):
                    raise
                self.marks[key], self.refusal = None, self.refusal or error
                return None
            if not len(rows):
                raise InputError(
                    "A method is chosen on left-out examples, and no class has two. Add examples, "
                    "or name one method."
                )
            codes = self.task.examples.codes[rows]
            marks = np.zeros(len(self.task.examples))
            marks[rows] = (scores.argmax(1) == codes) / np.bincount(codes)[codes] / len(set(codes))
            self.marks[key] = marks
        return self.marks[key]

    def best(self, candidates: Iterable[Question]) -> Question:
        """The first that runs, unless another leads it by more than the lead's standard error."""
        ran = [(c, marks) for c in candidates if (marks := self._marks(c)) is not None]
        if not ran:
            raise self.refusal or Unsuitable("No candidate can be run. Name another method.")
        (first, usual), (winner, marks) = ran[0], max(ran, key=lambda pair: pair[1].sum())
        lead = marks - usual
        return winner if lead.sum() > math.sqrt(lead @ lead) * (1 + 1e-9) else first


def _choose(task: Task, asked: Question, tune: bool) -> tuple[Question, int]:
    """The classifier, then its parameters, then the normalization, then its parameters."""
    open_norm, open_rule = (bool(auto_of(choice)) for choice in asked.parts.values())
    contest = _Contest(task, forgiving=open_norm or open_rule)
    norms, rules = (pool(choice, part) for part, choice in asked.parts.items())
    rules.sort(key=lambda rule: rule.kind != FIT_CLASSIFIER)
    best = contest.best(
        Question(norm, rule)
        for rule in rules
        for norm in ([_usual_norm(task, rule)] if open_norm else norms)
    )
    for part in ("classifier", "norm"):
        if part == "norm" and open_norm:
            best = contest.best([best, *(replace(best, norm=norm) for norm in norms)])
        for grid in best.parts[part].grids() if tune or auto_of(asked.parts[part]) else []:
            variants = [best.parts[part].using(values) for values in combinations(grid)]
            best = contest.best([best, *(Question(**best.parts | {part: v}) for v in variants)])  # type: ignore[arg-type]
    count = sum(marks is not None for marks in contest.marks.values())
    log.info(f"Chose {best.name} among {count} methods, by cross-validation on the examples.")
    return best, count
