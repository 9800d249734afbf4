"""Scoring the answers of `predict` against labels that are known."""

import posixpath
from collections import Counter
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from ...common.errors import InputError, log
from ...data.features.featureset import Split, encode_labels
from ...data.images.photos import Photos, find_photos
from .answers import Answers
from .labelling import labels_for, spelled_as
from .review import AccuracyInterval, wilson
from .scenes import Likeness, by_time, joined


class ClassScore(TypedDict):
    name: str
    photos: int
    estimate: AccuracyInterval
    taken_for: list[tuple[str, int]]  # the commonest first


class Score(TypedDict):
    """How the answers compare with the truth. Strangers are of classes that the model lacks."""

    photos: int  # of the model's classes, which the accuracy is of
    scenes: int  # that those show
    overall: AccuracyInterval | None
    classes: list[ClassScore]
    has_unknown: bool  # whether the model can mark any photo so
    false_alarms: int  # among those photos
    strangers: int
    strangers_caught: int
    examples: int  # queries that weren't scored, as they are examples


def read_truth(truth: Any, queries: Photos | Split) -> dict[str, Any]:
    """The right label of each query that has one, by its id."""
    if truth is None:
        return {}
    if isinstance(queries, Photos):
        ids = [entry.id for entry in queries.entries]
        folder = queries.root
    else:
        ids = queries.row_ids.tolist()
        folder = None
    if isinstance(truth, str | Path) and Path(truth).expanduser().is_dir():
        labels = _from_folders(truth, ids)
    else:
        labels = labels_for(ids, truth, folder).tolist()
    return {name: label for name, label in zip(ids, labels, strict=True) if label is not None}


def _from_folders(folder: str | Path, ids: list[str]) -> list[str | None]:
    """The class whose folder has a photo of that path, or else the only one with that name."""
    entries = [entry for entry in find_photos(folder, in_classes=True).entries if entry.label]
    by_path = {entry.id: entry.label for entry in entries}
    by_name: dict[str, set[str | None]] = {}
    for entry in entries:
        by_name.setdefault(posixpath.basename(entry.id), set()).add(entry.label)
    uses = Counter(map(posixpath.basename, ids))

    def label_of(path: str) -> str | None:
        name = posixpath.basename(path)
        classes = by_name.get(name, set())
        is_clear = len(classes) == 1 and uses[name] == 1
        return by_path.get(path) or (next(iter(classes)) if is_clear else None)

    labels = [label_of(path) for path in ids]
    if not any(labels):
        raise InputError(
            f"--truth {folder} has none of the queries, such as {ids[0]}, in a class's folder. "
            "Give a folder with a folder for each class, in which the photos have the same names."
        )
    return labels


def scored(found: Answers, queries: Split, photos: Photos | None, classes: np.ndarray) -> Score:
    """Compare the table's `label` with its `truth`. The intervals count scenes, as `fit`'s do."""
    table = found.table
    has_truth = table["truth"].notna().to_numpy()
    if not has_truth.all():
        log.info(f"--truth has a label for {has_truth.sum():,} of the {len(table):,} queries.")
    is_scored = has_truth & ~found.is_example
    if not is_scored.any():  # the warning about such queries then has to serve
        is_scored = has_truth
    table = table[is_scored]
    truth = spelled_as(table["truth"].to_numpy(), classes)
    guesses = table["label"].to_numpy().astype(str)
    unknown = table["unknown"].fillna(False).to_numpy(bool)
    belongs = np.isin(truth, classes)
    scenes = _scenes(queries.subset(np.flatnonzero(is_scored)), truth, photos)

    def accuracy(among: np.ndarray) -> AccuracyInterval:
        sizes = np.bincount(scenes[among])
        effective_size = sizes.sum() ** 2 / (sizes**2).sum()  # Kish's
        return wilson(float(np.mean(guesses[among] == truth[among])), effective_size)

    def class_score(name: str) -> ClassScore:
        own = truth == name
        mistakes = Counter(guesses[own & (guesses != name)].tolist()).most_common()
        return ClassScore(
            name=name, photos=int(own.sum()), estimate=accuracy(own), taken_for=mistakes
        )

    has_choice = len(classes) > 1
    present = classes[np.isin(classes, truth)].tolist() if has_choice else []
    return Score(
        photos=int(belongs.sum()),
        scenes=len(np.unique(scenes[belongs])),
        overall=accuracy(belongs) if present else None,
        classes=[class_score(name) for name in present],
        has_unknown=bool(table["unknown"].notna().any()),
        false_alarms=int(unknown[belongs].sum()),
        strangers=int((~belongs).sum()),
        strangers_caught=int(unknown[~belongs].sum()),
        examples=int((has_truth & ~is_scored).sum()),
    )


def _scenes(queries: Split, truth: np.ndarray, photos: Photos | None) -> np.ndarray:
    _, codes = encode_labels(truth)
    found = [Likeness(queries.features, codes).scenes()]
    if photos is not None:
        times = pd.Series(photos.times, [entry.id for entry in photos.entries])
        found.append(by_time(times.groupby(level=0).first()[queries.row_ids].to_numpy(), codes))
    return joined(*found)


def summary(score: Score) -> list[str]:
    """The score in a few sentences."""
    lines = []
    if overall := score["overall"]:
        lines.append(
            f"{overall['accuracy']:.1f} % of {score['photos']:,} labels are right (95 % interval: "
            f"{overall['low']:.0f} to {overall['high']:.0f})."
        )
        if score["scenes"] < score["photos"]:
            lines.append(
                "Some photos look alike or were taken moments apart, so the intervals count only "
                f"{score['scenes']:,} scenes."
            )
    if score["strangers"]:
        lines.append(f"Strangers, of classes that the model lacks: {score['strangers']:,}.")
    if score["has_unknown"]:
        caught = (
            f"{score['strangers_caught']:,} of the strangers, and " if score["strangers"] else ""
        )
        alarms = f"{score['false_alarms']:,} of the {score['photos']:,} photos of known classes"
        lines.append(f"`unknown` marked {caught}{alarms}.")
    if score["examples"]:
        lines.append(f"Not scored, as they are examples of the model: {score['examples']:,}.")
    return lines
