"""Joining all the sources of examples, and the classes' names, into what one model knows."""

import posixpath
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...common.errors import InputError, listed, log
from ...data.features.featureset import FeatureSet, Split
from ...data.features.matching import matched
from ...data.images.places import below_common_folder, without_paths
from ..methods.training_set import TrainingSet
from .examples import Examples
from .labelling import spelled_as
from .likeness import are_identical, closest
from .names import class_text
from .origins import Origins
from .reading import ExampleSource, Reader, no_examples
from .sources import load_sources


@dataclass(frozen=True, eq=False)
class Gathered:
    """The examples of all sources as one set."""

    examples: Examples
    origins: Origins
    first: ExampleSource | None  # whose network, training features and method count
    space: FeatureSet  # what the queries must be like; it may have no rows
    has_grown: bool  # whether there was more than one source


def gather(reader: Reader, found: list[Any]) -> Gathered:
    """Read the sources that `Reader.find_sources` found, and the names."""
    sources = load_sources(reader, found)
    first = sources[0] if sources else None
    if first is None:
        text = class_text(reader, None, None)
        assert text is not None
        space = FeatureSet({}, provenance=reader.network.provenance, name="the names", text=text)
        examples = Examples(no_examples(text.vectors.shape[1]), TrainingSet(space.name))
        return Gathered(replace(examples, text=text), Origins.unknown(0), None, space, False)

    whole = _prepared(first, reader)
    for source in sources[1:]:
        whole = _extended(whole, _prepared(source, reader))
    grouping = reader.options.groups or (first.features.method or {}).get("grouping")
    _check_grouping(reader.options.groups, whole.origins)
    examples = Examples(
        whole.split,
        first.loaded.training,
        text=class_text(reader, first.features, whole.split),
        grouping=grouping,
        times=whole.origins.times,
        groups=None if grouping in (None, "time", "none") else whole.origins.groups,
    )
    space = replace(first.features, provenance=without_paths(first.features.provenance))
    return Gathered(examples, whole.origins, first, space, has_grown=len(sources) > 1)


def _prepared(source: ExampleSource, reader: Reader) -> ExampleSource:
    """The source with its labels checked, with no absolute id, and with its folders as groups."""
    split, origins = source.split, source.origins
    if split.labels is None:
        raise InputError(
            f"The examples in {source.features.name} have no labels. Add them to the file, or give "
            "them with --labels."
        )
    ids = split.ids
    if ids is not None:
        ids = np.array(below_common_folder(ids.tolist())[1], str)
    if reader.options.groups == "folder" and ids is not None:
        folders = [posixpath.dirname(name) or None for name in ids.tolist()]
        origins = replace(origins, groups=np.array(folders, object))
    return replace(source, split=Split(split.features, split.labels, ids), origins=origins)


def _check_grouping(grouping: str | None, origins: Origins) -> None:
    if grouping == "time" and np.isnan(origins.times).all():
        raise InputError("No example records when it was taken. Leave out --groups time.")
    if grouping not in (None, "time", "none") and pd.isna(origins.groups).all():
        what = "lies in a folder" if grouping == "folder" else f"has a column {grouping}"
        raise InputError(
            f"--groups is {grouping}, but no example {what}. Give folder, time, none, or a column "
            "of the labels or of the features."
        )


def _extended(known: ExampleSource, new: ExampleSource) -> ExampleSource:
    """The known examples and the new ones. One that is given again takes its new label."""
    in_space = matched(replace(new.features, splits={"test": new.split}), known.features, "fit")
    added = in_space["test"]
    assert known.split.labels is not None
    assert added.labels is not None
    labels = added.labels
    if not (labels.dtype.kind in "iu" and known.split.labels.dtype.kind in "iu"):
        text = known.features.text
        classes = np.concatenate([known.split.classes, [] if text is None else text.names])
        labels = spelled_as(labels, classes.astype(str))
        if fresh := sorted(set(labels.tolist()) - set(classes.tolist())):
            log.info(f"New classes: {listed(fresh, 20)}.")

    replaced = _given_again(known.split, added)
    kept = known.subset(np.setdiff1d(np.arange(len(known.split)), replaced))
    old = kept.split
    again = f", of which {len(replaced):,} were examples already" if len(replaced) else ""
    log.info(f"Adding {len(added):,} examples to {len(known.split):,}{again}.")
    split = Split(
        np.concatenate([old.features, added.features]),
        labels=np.concatenate([np.asarray(old.labels), labels]),
        ids=np.concatenate([old.row_ids, _distinct_ids(added, old, new.features)]),
    )
    return replace(known, split=split, origins=Origins.joined([kept.origins, new.origins]))


def _given_again(known: Split, new: Split) -> np.ndarray:
    """The known rows that a new row repeats, in its vector and in its file's name."""
    if not len(known) or not len(new):
        return np.empty(0, np.int64)
    nearest = closest(new.features, known.features)[:, 0]
    twins = np.flatnonzero(are_identical(new.features, known.features, nearest))
    new_names = {posixpath.basename(name) for name in new.row_ids.tolist()}
    return twins[[posixpath.basename(name) in new_names for name in known.row_ids[twins].tolist()]]


def _distinct_ids(new: Split, known: Split, source: FeatureSet) -> np.ndarray:
    """The new ids. One that is taken gets its source's name before it, as in `june/IMG_1.jpg`."""
    folder = source.provenance.get("dataset") or source.name
    taken, ids = set(known.row_ids.tolist()), []
    for name in new.row_ids.tolist():
        free, number = name, 1
        while free in taken:
            free = f"{folder}/{name}" if number == 1 else f"{folder}-{number}/{name}"
            number += 1
        taken.add(free)
        ids.append(free)
    return np.array(ids, str)
