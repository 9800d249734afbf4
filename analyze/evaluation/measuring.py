"""Every question about one feature set on every protocol, reusing what is stored."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...common.errors import listed, log
from ...common.progress import track
from ...data.features.featureset import Split
from ..inputs.slots import Slots
from ..inputs.sources import LoadedSplit
from ..methods.classifiers import DEFAULT_CLASSIFIER
from ..methods.devices import TorchDevice
from ..methods.kinds import Unsuitable
from ..methods.pipeline import settled
from ..methods.spelling import Spelling
from ..methods.training_set import reads_of
from ..nearest.pairs import copy_numbers
from ..results.identity import described
from ..results.records import Accuracy
from ..results.store import Slot
from ..tasks.sampling import SAMPLER_VERSION
from . import tuning
from .episode_hubness import episode_hubness
from .protocols import Trial
from .questions import Question, auto_of
from .scoring import given_problem, score_episodes, score_given_problem
from .validation import Validation

REVISION = 1  # raise it whenever the same inputs would give other results


@dataclass
class Measurement:
    subject: LoadedSplit
    trials: list[Trial]
    seed: int
    asked: list[Spelling]  # the classifiers
    device: TorchDevice | None = None
    _hubness: dict[Any, dict[str, float]] = field(default_factory=dict, init=False)

    def run(self, questions: list[Question]) -> list[Accuracy]:
        name = self.subject.features.name
        work = self._feasible(questions)
        _warn_of_odd_rows(name, self.subject.split)
        slots = [[self._slot(question, trial) for trial in trials] for question, trials in work]
        self.subject.note_unused_base(self._slots.reads)
        records = []
        for (question, trials), own in track(zip(work, slots, strict=True), name, len(work)):
            wanted = [t for t, slot in zip(trials, own, strict=True) if not slot.stored]
            picks = dict(zip(wanted, self._settle(question, wanted), strict=True))
            # One protocol may not show that the user's classifier reads other queries.
            caught = question.classifier.has_user_code and any(
                self._reads_other_queries(trial, picked) for trial, (picked, _) in picks.items()
            )
            records += [
                slot.stored or self._score(slot, trial, *picks[trial], caught)
                for trial, slot in zip(trials, own, strict=True)
            ]
        if reused := sum(bool(slot.stored) for own in slots for slot in own):
            log.info(
                f"{name}: reused {reused} of {len(records)} results, whose inputs are unchanged."
            )
        return records

    def _feasible(self, questions: list[Question]) -> list[tuple[Question, list[Trial]]]:
        """Combinations that can't be run are left out, if all that was named still gets a row."""
        fitter, work, refusals = self.subject.fitter, {}, []
        for question in questions:
            rule = fitter.classifier_for(question.norm, question.classifier)
            if rule is not question.classifier:
                if [choice.name for choice in self.asked] != [DEFAULT_CLASSIFIER]:
                    self.subject.say(
                        f"`{question.norm.name}` brings its own classifier, {rule.name}."
                    )
                question = Question(question.norm, rule)
            trials = []
            for trial in self.trials:
                try:
                    self._check(question, trial)
                    trials.append(trial)
                except Unsuitable as error:
                    refusals.append((question, trial, error))
            if trials:
                work[question.name] = (question, trials)
        answered = {id(trial) for _, trials in work.values() for trial in trials}
        names = {(p, c.name) for question, _ in work.values() for p, c in question.parts.items()}
        named = ["classifier", "norm"] if self.subject.request.norms else ["classifier"]
        for question, trial, refusal in refusals:
            if id(trial) not in answered or any(
                (p, question.parts[p].name) not in names for p in named
            ):
                raise refusal
        for question, _, refusal in refusals:
            self.subject.say(f"Left out {question.name} where it can't be run: {refusal}")
        return list(work.values())

    def _check(self, question: Question, trial: Trial) -> None:
        known = [Spelling(()) if auto_of(choice) else choice for choice in question.parts.values()]
        self.subject.fitter.check(*known)
        for part, choice in question.parts.items():
            if part not in question.tuned:
                settled(choice.methods, trial.shots, trial.asked)

    @cached_property
    def _slots(self) -> Slots:
        return Slots(self.subject)

    @cached_property
    def _validation(self) -> Validation:
        found = Validation.of(self.subject)
        if self.subject.request.split == found.read:
            self.subject.say(
                f"The {found.read} split is scored, and choices are made on it too, so the tuned "
                "rows are optimistic."
            )
        return found

    def _slot(self, question: Question, trial: Trial) -> Slot:
        rule = question.classifier
        kind = next((c.kind for c in self.asked if c.name == rule.name), None)
        inputs: list[Any] = [
            REVISION,
            kind,
            trial.seed,
            trial.disjoint and trial.disjoint.fingerprint,
        ]
        reads = reads_of((*question.norm.methods, *rule.methods))
        if question.tuned:
            candidates = tuning.candidate_names(question)
            inputs.append([tuning.REVISION, self.seed, self._validation.where, candidates])
            reads |= {self._validation.read, *["mean", "train"] * bool(candidates)}
        return self._slots.make(
            Accuracy, question.parts, [rule.name, trial.key], inputs, reads, question.tuned
        )

    def _settle(
        self, question: Question, trials: list[Trial]
    ) -> list[tuple[Question, dict[str, Any]]]:
        """For each trial, what to run, and the record's account of how it was chosen."""
        if not question.tuned or not trials:
            return [(question, {})] * len(trials)
        episodes, places = zip(
            *(self._validation.episodes(t, self.seed) for t in trials), strict=True
        )
        fitter, found = self._validation.fitter.on(self.device), []
        for (picked, count), place in zip(
            tuning.choose(fitter, question, episodes), places, strict=True
        ):
            rule = fitter.classifier_for(picked.norm, picked.classifier)
            # A classifier that comes with its normalization has no spelling of its own.
            parts = question.tuned if rule is picked.classifier else ("norm",)
            chosen = "/".join(picked.parts[part].spelling for part in parts)
            account = {"chosen": chosen, "chosen_on": place, "candidates": count}
            found.append((Question(picked.norm, rule), account))
        return found

    def _reads_other_queries(self, trial: Trial, question: Question) -> bool:
        split = self.subject.split
        if trial.episodes:
            # Many, as hard scores change in few episodes.
            width = (sum(trial.shots) + trial.asked) * split.features.shape[1]
            support, query, _ = trial.episodes.part(slice(np.clip((1 << 22) // width, 1, 200)))
        else:
            support, query = (rows[None] for rows in given_problem(split))
        pipeline = self.subject.fitter.pipeline(
            question.norm, question.classifier, trial.shots, trial.asked
        )
        return pipeline.own_classifier_is_transductive(
            support.reshape(len(query), -1), query, trial.shots
        )

    def _score(
        self, slot: Slot, trial: Trial, question: Question, more: dict[str, Any], caught: bool
    ) -> Accuracy:
        split, fitter = self.subject.split, self.subject.fitter.on(self.device)
        pipeline = fitter.pipeline(question.norm, question.classifier, trial.shots, trial.asked)
        outcome = (
            score_episodes(split, pipeline, trial.episodes, trial.disjoint, self.subject.say)
            if trial.episodes
            else score_given_problem(split, pipeline)
        )
        for step in pipeline.steps:
            if step.assumes_balance and not outcome["balanced"]:
                self.subject.say(
                    f"`{step.name}` assumes that each class has as many queries, and these don't."
                )
        seen = (question.norm.methods, trial.key)
        if self.subject.request.out and trial.episodes and seen not in self._hubness:
            normalization = fitter.normalization(question.norm, trial.shots, trial.asked)
            self._hubness[seen] = episode_hubness(normalization, trial.episodes)
        methods = {
            part: described(settled(choice.methods, trial.shots, trial.asked))
            for part, choice in question.parts.items()
        }
        return slot.fill(
            Accuracy,
            pipeline.transductive_parts + ["classifier"] * caught,
            methods=methods,
            classes=split.classes,
            seed=trial.seed,
            sampler_version=SAMPLER_VERSION,
            episodes_key=trial.key,
            dropped_classes=list(trial.dropped),
            episode_hubness=self._hubness.get(seen, {}),
            **outcome,
            **more,
        )


def _warn_of_odd_rows(name: str, split: Split) -> None:
    features = np.ascontiguousarray(split.features)
    # Equal rows have equal sums of their bits, so only the few that share one are compared.
    sums = features.view(np.uint32).sum(1, dtype=np.uint32)
    _, groups, sizes = np.unique(sums, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(sizes[groups] > 1)
    if len(copies := suspects[copy_numbers(features[suspects]) > 0]):
        log.warning(
            f"{name}: {len(copies):,} of {len(split):,} rows repeat an earlier one (rows "
            f"{listed(copies, 3)}). A query can then meet its own copy among the supports."
        )
    if blank := [row for row in np.flatnonzero(sums << 1 == 0) if not features[row].any()]:
        log.warning(f"{name}: rows {listed(blank)} are all zeros. Was the file written whole?")
