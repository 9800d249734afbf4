"""Few-shot accuracy of cached features."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ...common.errors import InputError, listed, log
from ...common.options import takes
from ...common.outputs import check_output
from ...data.features.featureset import Split
from ..inputs.parallel import for_each, raise_errors
from ..inputs.sources import LoadedSplit, Source, find_sources
from ..methods.base import reads_text
from ..methods.devices import find_device
from ..methods.shared_classes import seem_shared
from ..nearest.copies import copy_numbers
from ..results import views
from ..results.accuracy_tables import accuracy_table, note_pairing
from ..results.baselines import check_baseline
from ..results.commands import keep_command
from ..results.records import Accuracy
from ..tasks.episodes import Episodes
from ..tasks.files import EXPORTED, write_episodes
from ..tasks.marked import NO_EPISODES
from ..tasks.protocol import Protocol
from ..tasks.selection import idle_flags, protocol_class, protocols_for
from .checks import Requirements, check_evaluation
from .measuring import Evaluation
from .options import EvaluateOptions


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

    Examples
    --------
    >>> evaluate("mini.h5", norm=["none", "cl2n"], shots=1, baseline="none")
    >>> evaluate(features, labels, classifier="l2/ridge(alpha=[0.1,1])", ways=10)
    >>> evaluate("pets.h5", protocol="train-test", classifier="zero_shot,text_prior")
    """
    requirements = check_evaluation(options)
    on_gpu = find_device(options.device) is not None
    sources = find_sources(options.features, options)
    _check_against_sources(options, requirements, sources)
    _note_idle_options(options, requirements)
    records, errors = for_each(
        sources,
        options,
        partial(_evaluate_one, options=options),
        jobs=options.jobs or (1 if on_gpu else None),  # workers would share the one GPU
        role="scored",
        also=requirements.reads,
    )
    note_pairing(records, options.baseline)
    if options.out and records:
        views.write_views(options.out, options.baseline)
        keep_command(options.out, "evaluate", options, records)
    if show:
        show(records)
    raise_errors(errors)
    return accuracy_table(records, options.baseline)


def _check_against_sources(
    options: EvaluateOptions, requirements: Requirements, sources: Sequence[Source]
) -> None:
    if options.export_episodes and len(sources) > 1:
        raise InputError("--export-episodes takes one feature set, as rows may differ. Name one.")
    names = [(pair.norm.name, pair.classifier.name) for pair in requirements.pairs]
    check_baseline(options.baseline, [source.name for source in sources], names)
    views.check_folder(options.out)


def _note_idle_options(options: EvaluateOptions, requirements: Requirements) -> None:
    if options.tune and not any(pair.tuned for pair in requirements.pairs):
        log.warning("--tune has no effect, as no method here has a grid or a list of values.")
    follows_val_shots = "val_shots" in protocol_class(options).follows
    if options.val_shots and follows_val_shots and not any(p.tuned for p in requirements.pairs):
        log.warning("--val-shots has no effect, as nothing is chosen. Add --tune.")
    uses_text = [reads_text(pair.methods) or pair.classifier.auto for pair in requirements.pairs]
    if options.text is not None and not any(uses_text):
        log.warning("--text has no effect, as no classifier here reads the class names.")
    if options.norms and all(classifier.norm for classifier in options.classifiers):
        log.warning("--norm has no effect, as each classifier is given with its own.")


def _evaluate_one(loaded: LoadedSplit, options: EvaluateOptions) -> list[Accuracy]:
    inputs = [loaded.features, loaded.base, options.episodes_from]
    check_output(options.export_episodes, "episodes", inputs, "--export-episodes")
    protocols = _protocols(loaded, options)
    if options.export_episodes and not isinstance(protocols[0], EXPORTED):
        if options.protocol:
            raise InputError(f"The tasks of --protocol {options.protocol} can't be exported.")
        raise InputError(NO_EPISODES)
    if protocols[0].split is loaded.split:
        _warn_of_odd_rows(loaded.features.name, loaded.split)
    else:
        _warn_of_odd_rows(f"{loaded.features.name} (train, then test)", protocols[0].split)
    if isinstance(protocols[0], Episodes) and not (options.protocol or options.episodes_from):
        _point_to_train_test(loaded)
    records = Evaluation(loaded, options, protocols).run()
    if options.export_episodes:
        write_episodes(options.export_episodes, loaded.split, protocols)
    return records


def _point_to_train_test(loaded: LoadedSplit) -> None:
    if loaded.split_name == "train":
        return
    classes = set(loaded.split.classes.tolist())
    train = loaded.features.splits.get("train")
    known = set(train.classes.tolist()) if train and train.labels is not None else set()
    known.update(loaded.features.train_classes or ())
    if all(name.isdecimal() for name in classes):
        # The train split may be large, so its rows are read only where numbers leave a doubt.
        are_shared = known == classes and (
            loaded.numbers_are_names or seem_shared(loaded.other_split("train"), loaded.split)
        )
    else:
        are_shared = known >= classes
    if are_shared:
        loaded.say(
            "Its train split has the scored classes. Such data sets are usually scored with "
            "--protocol train-test, which draws the supports from there; these episodes draw them "
            f"from the {loaded.split_name} split."
        )


def _protocols(loaded: LoadedSplit, options: EvaluateOptions) -> Sequence[Protocol]:
    others = {
        name: loaded.other_split(name) or loaded.features[name]  # which says that it is missing
        for name in protocol_class(options).other_splits
    }
    protocols = protocols_for(options, loaded.split, others)
    for protocol in protocols:
        if idle := idle_flags(options, protocol):
            loaded.say(f"{listed(idle)} can't apply to the tasks that are scored.")
        if protocol.dropped_classes:
            loaded.say(
                f"at {protocol.shots} shots, dropped the classes with too few samples: "
                f"{listed(protocol.dropped_classes, 1000)}."
            )
    return protocols


def _warn_of_odd_rows(name: str, split: Split) -> None:
    """Point out rows that repeat another, and rows of zeros."""
    features = np.ascontiguousarray(split.features)
    # Equal rows have equal sums of their bits, so only the few that share a sum are compared.
    sums = features.view(np.uint32).sum(1, dtype=np.uint32)
    _, group_of, group_sizes = np.unique(sums, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(group_sizes[group_of] > 1)
    copies = suspects[copy_numbers(features[suspects]) > 0]
    if len(copies):
        log.warning(
            f"{name}: {len(copies):,} of {len(split):,} rows repeat an earlier one (rows "
            f"{listed(copies, 3)}). A query can then meet its own copy among the supports."
        )
    maybe_blank = np.flatnonzero(sums << 1 == 0)  # the shift drops the sign bit of −0
    if blank := [row for row in maybe_blank if not features[row].any()]:
        log.warning(f"{name}: rows {listed(blank)} are all zeros. Was the file written whole?")
