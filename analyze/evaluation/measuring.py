"""Scoring every method under every protocol on one feature set, reusing what is stored."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...common.errors import log
from ...common.progress import track
from ..inputs.result_store import ResultStore
from ..inputs.sources import LoadedSplit
from ..methods.base import Needs, call_text, reads_text
from ..methods.classifiers import DEFAULT_CLASSIFIER
from ..methods.devices import find_device
from ..methods.fitter import Fitter, settled
from ..methods.method_pair import MethodPair, own_norm, pair_up
from ..methods.pipeline import Pipeline
from ..methods.shared_classes import seem_shared
from ..methods.usual_norms import with_usual_norms
from ..results.caveats import Caveats
from ..results.identity import Identity, Input, TaskSet
from ..results.records import Accuracy, Chosen
from ..tasks.episodes import Episodes
from ..tasks.held_out import FurtherLabels
from ..tasks.marked import MarkedSupports
from ..tasks.protocol import Protocol
from ..tasks.selection import protocol_name
from ..tasks.train_test import TrainTest
from .checks import REVISION, TUNING_REVISION, runnable
from .choice import Choice, as_run
from .choosing import choose
from .draw_tuning import choose_for_draws
from .episode_hubness import episode_hubness
from .options import EvaluateOptions
from .tally import Tally, tally
from .validation import Validation

# The options whose effect a `TaskSet` shows in fields of its own.
_OPTIONS_WITH_FIELDS = (
    "ways",
    "shots",
    "val_shots",
    "queries",
    "episodes",
    "seed",
    "dirichlet",
    "drop_small_classes",
    "episodes_from",
)

_MOST_TASKS_PROBED = 200  # many, as a function with hard scores betrays itself in few of them
_MOST_NUMBERS_PROBED = 1 << 22
_NOTHING = np.empty(0, np.int32)


class Evaluation:
    """The work of `evaluate` on one feature set."""

    def __init__(
        self, loaded: LoadedSplit, options: EvaluateOptions, protocols: Sequence[Protocol]
    ) -> None:
        self.loaded = loaded
        self.options = options
        self.protocols = protocols
        self.device = find_device(options.device)
        self.store = ResultStore(loaded)
        self._fitters = {loaded.split: loaded.fitter}
        self._hubness: dict[Any, dict[str, float]] = {}

    def run(self) -> list[Accuracy]:
        name = self.loaded.features.name
        work = [
            (pair, {protocol: self._identify(pair, protocol) for protocol in protocols})
            for pair, protocols in self._runnable()
        ]
        self.store.note_unused_base()
        records: list[Accuracy] = []
        reused = 0
        for pair, identities in track(work, name, len(work)):
            stored = {p: self.store.find(Accuracy, identity) for p, identity in identities.items()}
            missing = {p: identity for p, identity in identities.items() if stored[p] is None}
            computed = self._compute(pair, missing)
            records += [stored[protocol] or computed[protocol] for protocol in identities]
            reused += len(identities) - len(missing)
        if reused:
            log.info(
                f"{name}: reused {reused} of {len(records)} results, whose inputs are unchanged."
            )
        return records

    def _runnable(self) -> list[tuple[MethodPair, list[Protocol]]]:
        """The pairs that were asked for, each with the protocols under which it can be run."""
        norms, classifiers = self.options.norms, self.options.classifiers
        if not norms:
            classifiers = with_usual_norms(classifiers, self.loaded.fitter)
        needs_defaults = not norms and not all(own_norm(c, norms) for c in classifiers)
        defaults = self.loaded.default_norms() if needs_defaults else []
        pairs = pair_up(norms, classifiers, defaults, self.options.tune)
        if not norms:  # the rows then come in the order in which the classifiers were named
            names = [row.name for asked in classifiers for row in (asked, *asked.sweep())]
            places = {name: place for place, name in enumerate(dict.fromkeys(names))}
            pairs.sort(key=lambda pair: places[pair.classifier.name])
        pairs = [self._with_own_classifier(pair) for pair in pairs]
        work, refusals = runnable(pairs, self.protocols, self.options, self.loaded.fitter)
        for pair, _, reason in refusals:
            self.loaded.say(f"Left out {pair.name} where it can't be run: {reason}")
        return work

    def _with_own_classifier(self, pair: MethodPair) -> MethodPair:
        """The pair, with the classifier that its normalization brings, if it brings one."""
        classifier = self.loaded.fitter.classifier_for(pair.norm, pair.classifier)
        if classifier is pair.classifier:
            return pair
        if [asked.name for asked in self.options.classifiers] != [DEFAULT_CLASSIFIER]:
            self.loaded.say(f"`{pair.norm.name}` brings its own classifier, {classifier.name}.")
        return MethodPair(pair.norm, classifier)

    def _identify(self, pair: MethodPair, protocol: Protocol) -> Identity:
        reads = pair.reads
        settings: dict[str, Any] = {
            "revision": REVISION,
            "disjoint": protocol.disjoint.key if protocol.disjoint else None,
        }
        if protocol.split is not self.loaded.split:
            settings["rows"] = protocol.split.fingerprint
        inputs = {}
        text = self.loaded.features.text
        if text is not None and (reads_text(pair.methods) or pair.classifier.auto):
            inputs["text"] = Input(self.loaded.features.name, text.fingerprint)
        if self.options.withholds_training and self.options.base is None:
            reads -= {"mean", "train"}
        val_shots = None
        if pair.tuned and isinstance(protocol, TrainTest):
            further = self._further_labels[protocol]
            if further:
                val_shots = self.options.val_shots
            if further and further.split_name == "val":
                reads.add("val")
            settings["tuning"] = {
                "revision": TUNING_REVISION,
                "seed": self.options.seed,
                "candidates": pair.auto_candidates,
            }
        elif pair.tuned:
            reads.add(self._validation.read)
            settings["tuning"] = {
                "revision": TUNING_REVISION,
                "seed": self.options.seed,
                "where": self._validation.where,
                "candidates": pair.auto_candidates,
            }
        tasks = _task_set(protocol, self.options)
        return self.store.identify(
            pair.parts,
            tasks,
            tuned=pair.tuned,
            reads=reads,
            inputs=inputs,
            val_shots=val_shots,
            settings=settings,
        )

    def _compute(
        self, pair: MethodPair, identities: dict[Protocol, Identity]
    ) -> dict[Protocol, Accuracy]:
        """Tune, score and store one pair under these protocols."""
        choices = dict(zip(identities, self._choose(pair, list(identities)), strict=True))
        # A user's classifier that reads other queries may not show it under every protocol.
        reads_other_queries = pair.classifier.has_user_code and any(
            self._reads_other_queries(choice.pair, protocol) for protocol, choice in choices.items()
        )
        return {
            protocol: self._score(choice, protocol, identities[protocol], reads_other_queries)
            for protocol, choice in choices.items()
        }

    def _choose(self, pair: MethodPair, protocols: Sequence[Protocol]) -> list[Choice]:
        """What to run under each of the protocols, which are of one kind."""
        if not pair.tuned or not protocols:
            return [Choice(pair) for _ in protocols]
        if draws := [protocol for protocol in protocols if isinstance(protocol, TrainTest)]:
            seed = self.options.seed
            return [
                choose_for_draws(pair, each, self._further_labels[each], self._fitter(each), seed)
                for each in draws
            ]
        validation = self._validation
        fitter = validation.fitter.on(self.device)
        drawn = [validation.episodes_like(protocol, self.options.seed) for protocol in protocols]
        tuners = choose(pair, [episodes for episodes, _ in drawn], fitter)
        choices = []
        for tuner, (_, where) in zip(tuners, drawn, strict=True):
            winner, spelling = as_run(pair, tuner.winner, fitter)
            chosen = Chosen(spelling=spelling, where=where, candidates=tuner.tried)
            choices.append(Choice(winner, chosen, validation.labels_of_scored_classes))
        return choices

    @cached_property
    def _further_labels(self) -> dict[Protocol, FurtherLabels | None]:
        """What --val-shots allows under each of train-test's protocols."""
        val_shots, loaded = self.options.val_shots, self.loaded
        if not val_shots:
            return dict.fromkeys(self.protocols)
        val = None if loaded.split_name == "val" else loaded.other_split("val")
        if val is not None and np.array_equal(val.features, loaded.split.features):
            loaded.say("The val split is a copy of the one that is scored, so it isn't tuned on.")
            val = None
        return {
            protocol: FurtherLabels(protocol, val, val_shots)
            for protocol in self.protocols
            if isinstance(protocol, TrainTest)
        }

    @cached_property
    def _validation(self) -> Validation:
        validation = Validation.of(self.loaded)
        if validation.read == self.loaded.split_name:
            self.loaded.say(
                f"The {validation.read} split is scored, and choices are made on it too, so the "
                "tuned rows are optimistic."
            )
        return validation

    def _fitter(self, protocol: Protocol) -> Fitter:
        """The fitter of the protocol's rows, which are the split's unless it joins two splits."""
        if protocol.split not in self._fitters:
            self._fitters[protocol.split] = self.loaded.fitter_of(protocol.split)
        return self._fitters[protocol.split].on(self.device)

    def _reads_other_queries(self, pair: MethodPair, protocol: Protocol) -> bool:
        shape, numbers = next(protocol.groups())
        width = (shape.supports + shape.queries) * protocol.split.features.shape[1]
        count = int(np.clip(_MOST_NUMBERS_PROBED // width, 1, _MOST_TASKS_PROBED))
        pipeline = self._fitter(protocol).on(None).pipeline(pair, shape)
        return pipeline.user_classifier_reads_other_queries(protocol.tasks(numbers[:count]))

    def _score(
        self, choice: Choice, protocol: Protocol, identity: Identity, reads_other_queries: bool
    ) -> Accuracy:
        pair, fitter, shape = choice.pair, self._fitter(protocol), protocol.shapes[0]
        counted = tally(choice.outcomes(protocol, fitter), protocol)
        disjoint = None
        if protocol.disjoint:
            disjoint = tally(choice.outcomes(protocol.disjoint, fitter), protocol.disjoint)
        pipelines = [fitter.pipeline(each, shape) for each in choice.pairs]
        self._warn_of_faults(pipelines[0], protocol, counted)
        transductive = {part for pipeline in pipelines for part in pipeline.transductive_parts}
        if reads_other_queries:
            transductive.add("classifier")
        caveats = Caveats(
            transductive_parts=tuple(part for part in pair.parts if part in transductive),
            val_labels=choice.val_labels + self._training_labels_of_scored_classes(choice),
            collapsed_share=counted.collapsed_share,
            reads_supports=choice.chosen is not None or pipelines[0].classifier.reads_supports,
        )
        return self.store.save(
            Accuracy,
            identity,
            ran={part: settled(spelling.methods, shape) for part, spelling in pair.parts.items()},
            caveats=caveats,
            chosen=choice.chosen,
            class_mean=counted.class_mean,
            macro_f1=counted.macro_f1,
            classes=protocol.split.classes,
            correct=counted.correct,
            confusions=counted.confusions,
            top_prototype_share=counted.top_prototype_share,
            supports=np.array(shape.shots) if isinstance(protocol, MarkedSupports) else _NOTHING,
            queries_asked=_NOTHING if protocol.queries_of_a_task else counted.asked,
            disjoint_correct=disjoint.correct if disjoint else _NOTHING,
            episode_hubness=self._episode_hubness(pair, protocol),
        )

    def _training_labels_of_scored_classes(self, choice: Choice) -> int:
        """How many the method seems to have read. Had they been named, it would be refused."""
        methods = [method for pair in choice.pairs for method in pair.methods]
        if not any(Needs.LABELS in method.needs for method in methods):
            return 0
        train = self.loaded.training.split
        if train is None or not seem_shared(train, self.loaded.split):
            return 0
        self.loaded.say(
            "The training classes have the scored classes' numbers, and lie where they do. If they "
            "are the same, a method that reads the training labels isn't few-shot, so its row "
            f"counts those {len(train):,} labels. Give --base features of other classes."
        )
        return len(train)

    def _warn_of_faults(self, pipeline: Pipeline, protocol: Protocol, counted: Tally) -> None:
        classifier = pipeline.classifier
        # Where it keeps the scores, the scorer has warned of each task that collapsed.
        if counted.collapsed_share > 0.5 and classifier.collapse_mend and not protocol.keeps_scores:
            tasks = "tasks"
            if isinstance(protocol, Episodes):
                tasks = f"{protocol.ways}-way {protocol.shots}-shot episodes"
            self.loaded.say(
                f"`{classifier.name}` put all the queries in one class in "
                f"{counted.collapsed_share:.0%} of the {tasks}. {classifier.collapse_mend}"
            )
        for step in pipeline.steps:
            for shape in protocol.shapes:
                if remark := step.remark(shape.shots):
                    self.loaded.say(remark)
            if step.assumes_balance and not protocol.balanced:
                self.loaded.say(
                    f"`{step.name}` assumes that each class has as many queries, and these don't."
                )

    def _episode_hubness(self, pair: MethodPair, protocol: Protocol) -> dict[str, float]:
        """Measure the hubness within episodes, once for all classifiers, if results are stored."""
        if not (self.options.out and isinstance(protocol, Episodes)):
            return {}
        key = pair.norm.methods, protocol.key
        if key not in self._hubness:
            normalization = self._fitter(protocol).normalization(pair.norm, protocol.shape)
            self._hubness[key] = episode_hubness(normalization, protocol)
        return self._hubness[key]


def _protocol_name(protocol: Protocol, options: EvaluateOptions) -> str | None:
    """Spell the protocol as a method is spelled, with those of its options that have no field."""
    kind = protocol_name(options)
    if kind == "episodes":
        return None
    declared = options.declared()
    changed = {
        name: getattr(options, name)
        for name in protocol.follows
        if name not in _OPTIONS_WITH_FIELDS and getattr(options, name) != declared[name].default
    }
    return call_text(kind, changed)


def _task_set(protocol: Protocol, options: EvaluateOptions) -> TaskSet:
    return TaskSet(
        key=protocol.key,
        count=len(protocol),
        name=_protocol_name(protocol, options),
        ways=protocol.ways,
        shots=protocol.shots,
        queries=protocol.queries_of_a_way,
        asked=protocol.queries_of_a_task,
        seed=protocol.seed,
        dirichlet=protocol.dirichlet,
        balanced=protocol.balanced,
        dropped_classes=protocol.dropped_classes,
    )
