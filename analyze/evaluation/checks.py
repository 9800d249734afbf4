"""What `evaluate` checks before it scores anything. A run checks the same before it trains."""

import typing
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...common.errors import InputError, listed
from ...data.features.featureset import Split
from ..methods.base import Needs, Unsuitable
from ..methods.fitter import Fitter, check_order, settled
from ..methods.method_pair import MethodPair, pair_up
from ..methods.norms import PAPERS
from ..methods.parsing import parse_norm
from ..methods.shared_classes import refuse_shared_labels, shared_classes
from ..methods.spelling import Spelling
from ..methods.usual_norms import with_usual_norms
from ..tasks.held_out import FurtherLabels
from ..tasks.protocol import Protocol
from ..tasks.selection import protocol_class, protocols_for
from ..tasks.train_test import TrainTest
from .options import EvaluateOptions

REVISION = 1  # raise it whenever the same inputs would give other results
TUNING_REVISION = 2  # raise it whenever the same inputs would give another choice


class Labelled(typing.Protocol):
    """What is known of a split before it is embedded."""

    @property
    def labels(self) -> np.ndarray | None: ...

    @property
    def support(self) -> np.ndarray | None: ...


@dataclass(frozen=True)
class Requirements:
    """What an evaluation will score and read, as far as its options say."""

    options: EvaluateOptions
    pairs: list[MethodPair]  # without --norm, with every normalization that could be a default

    @property
    def reads(self) -> set[str]:
        """Which of `mean`, `head`, `train` and `val` may be read, if the features have them."""
        reads = {what for pair in self.pairs for what in pair.reads}
        may_read_val = self.options.val_shots or not self.options.withholds_training
        if may_read_val and any(pair.tuned for pair in self.pairs):
            reads.add("val")
        return reads | set(protocol_class(self.options).other_splits)

    def splits(self, available: Collection[str]) -> set[str]:
        """The splits to embed beside the scored one, for a data set that has those `available`.

        Defaults, tuning and `auto` make do with what there is. A method that was named doesn't.
        """
        named = [pair for pair in _named_pairs(self.options) if not pair.has_auto]
        needed = _splits_holding({what for pair in named for what in pair.reads})
        if "val" not in available and any(pair.tuned for pair in self.pairs):
            needed.add("train")  # some of its classes are held out to choose on
        needed.update(protocol_class(self.options).other_splits)
        return needed | _splits_holding(self.reads).intersection(available)

    @property
    def definition(self) -> dict[str, Any]:
        """What decides the numbers beside the options and the features, as JSON."""
        code = {method.code for pair in self.pairs for method in pair.methods if method.code}
        definition: dict[str, Any] = {"revision": REVISION, "code": sorted(code)}
        if tuned := [pair for pair in self.pairs if pair.tuned]:
            definition["tuning"] = [TUNING_REVISION, [pair.auto_candidates for pair in tuned]]
        return definition


def _splits_holding(reads: set[str]) -> set[str]:
    return {"train" if what == "mean" else what for what in reads - {"head"}}


def _named_pairs(options: EvaluateOptions) -> list[MethodPair]:
    """The pairs without the default normalizations, which are left out where they can't be run."""
    return pair_up(options.norms, options.classifiers, [parse_norm("none")], options.tune)


def check_evaluation(
    options: EvaluateOptions,
    splits: Mapping[str, Labelled] | None = None,
    has_head: bool | None = None,
) -> Requirements:
    """Raise the `InputError` that `evaluate` would, as far as that takes no features.

    `splits` gives each split's labels and marks of supports, if they are known. `has_head` says
    whether the features will be a meta-trained model's, if that is known.
    """
    defaults = [parse_norm(name) for name in (*PAPERS, "trained")]
    classifiers = options.classifiers
    if not options.norms:
        classifiers = with_usual_norms(classifiers, fitter=None)
    pairs = pair_up(options.norms, classifiers, defaults, options.tune)
    if has_head is False:
        _refuse_heads(_named_pairs(options))
    if options.withholds_training and options.base is None:
        _refuse_training_statistics(_named_pairs(options))
    if splits is not None:
        names = [options.split, *protocol_class(options).other_splits]
        scored, *others = (_without_vectors(name, splits) for name in names)
        one_task = options.model_copy(update={"episodes": 1})  # more would only take time
        protocols = protocols_for(one_task, scored, dict(zip(names[1:], others, strict=True)))
        runnable(pairs, protocols, options)
        if options.base is None:
            _refuse_shared_labels(_named_pairs(options), scored, splits)
        if options.val_shots and any(pair.tuned for pair in pairs):
            _refuse_too_few_labels(protocols, options, splits)
    return Requirements(options, pairs)


def _refuse_heads(pairs: Sequence[MethodPair]) -> None:
    for method in (method for pair in pairs for method in pair.methods):
        if Needs.HEAD in method.needs:
            raise InputError(
                f"`{method.name}` is a normalization that only a meta-trained model has. Leave it "
                "out: such a model is always tested with its own head."
            )


def _refuse_training_statistics(pairs: Sequence[MethodPair]) -> None:
    statistics = Needs.MEAN | Needs.ROWS | Needs.LABELS
    for method in (method for pair in pairs for method in pair.methods):
        if method.needs & statistics:
            raise InputError(
                f"`{method.name}` needs training features, and under train-test nothing but the "
                "supports is read from the train split. Give --base the same model's features of "
                "other classes, or choose another method, such as l2+cs_l2/centroid."
            )


def _refuse_shared_labels(
    pairs: Sequence[MethodPair], scored: Split, splits: Mapping[str, Labelled]
) -> None:
    for method in (method for pair in pairs for method in pair.methods):
        if Needs.LABELS in method.needs and "train" in splits:
            train = _without_vectors("train", splits)
            # Labels alone don't say whether numbers are names, so `evaluate` decides that.
            shared = shared_classes(train, scored, numbers_are_names=False)
            refuse_shared_labels(method, shared, "the train split")


def _refuse_too_few_labels(
    protocols: Sequence[Protocol], options: EvaluateOptions, splits: Mapping[str, Labelled]
) -> None:
    has_val = "val" in splits and options.split != "val"
    val = _without_vectors("val", splits) if has_val else None
    for protocol in protocols:
        if isinstance(protocol, TrainTest) and options.val_shots:
            FurtherLabels(protocol, val, options.val_shots)


def _without_vectors(name: str, splits: Mapping[str, Labelled]) -> Split:
    if name not in splits:
        raise InputError(f"There is no {name} split, only {listed(splits)}. Add one.")
    labels = splits[name].labels
    if labels is None:
        raise InputError("The images have no classes. Put each class in a folder.")
    return Split(np.empty((len(labels), 0), np.float32), labels, support=splits[name].support)


class Refusal(NamedTuple):
    pair: MethodPair
    protocol: Protocol
    reason: Unsuitable


def runnable(
    pairs: Sequence[MethodPair],
    protocols: Sequence[Protocol],
    options: EvaluateOptions,
    fitter: Fitter | None = None,
) -> tuple[list[tuple[MethodPair, list[Protocol]]], list[Refusal]]:
    """Each pair with the protocols under which it can be run, and why it can't under the others.

    A refusal is raised if a protocol, or a method that was named, would get no row at all. Without
    a `fitter`, it is assumed that the features have whatever the methods read.
    """
    work: dict[str, tuple[MethodPair, list[Protocol]]] = {}
    refusals = []
    for pair in pairs:
        suitable = []
        for protocol in protocols:
            try:
                _check(pair, protocol, fitter)
                suitable.append(protocol)
            except Unsuitable as reason:
                refusals.append(Refusal(pair, protocol, reason))
        if suitable:
            work[pair.name] = pair, suitable

    protocols_run = {protocol for _, suitable in work.values() for protocol in suitable}
    classifiers_run = {pair.classifier.name for pair, _ in work.values()}
    norms_run = {pair.norm.name for pair, _ in work.values()}
    for refusal in refusals:
        if (
            refusal.protocol not in protocols_run
            or refusal.pair.classifier.name not in classifiers_run
            or (options.norms and refusal.pair.norm.name not in norms_run)
        ):
            raise refusal.reason
    return list(work.values()), refusals


def _check(pair: MethodPair, protocol: Protocol, fitter: Fitter | None) -> None:
    """Raise `Unsuitable` if what is already known of the pair can't be run under the protocol."""
    norm, classifier = (Spelling(()) if part.auto else part for part in pair.parts.values())
    if fitter:
        fitter.check(norm, classifier)
    else:
        check_order([*norm.methods, *classifier.methods])
    for part, spelling in pair.parts.items():
        if part not in pair.tuned:
            for shape in protocol.shapes:
                settled(spelling.methods, shape)
