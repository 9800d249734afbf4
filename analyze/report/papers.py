"""What the report knows of the two papers: their methods, figures and schedules."""

import csv
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..results.records import Accuracy, Record
from .titles import NORM_TITLES

CITATIONS = {
    "zn": "Fei, Gao, Lu and Xiang, Z-Score Normalization, Hubness, and Few-Shot Learning, "
    "ICCV 2021",
    "simpleshot": "Wang, Chao, Weinberger and van der Maaten, SimpleShot: Revisiting "
    "Nearest-Neighbor Classification for Few-Shot Learning, arXiv:1911.04623, 2019",
}
# What makes a training run one of the paper's: (paper, pre-training or not) → settings.
_SCHEDULES: dict[tuple[str, bool], dict[str, tuple[Any, ...]]] = {
    ("zn", True): {
        "epochs": (500, 600, 800),
        "optimizer": ("adam", "sgd"),
        "lr": (0.001, 0.1),
        "batches": (0,),
    },
    ("zn", False): {"epochs": (200,), "episodes": (100,), "lr": (1e-4,), "halve_every": (20,)},
    ("simpleshot", True): {
        "epochs": (90,),
        "optimizer": ("sgd",),
        "lr": (0.1,),
        "batch_size": (256,),
        "batches": (0,),
    },
    ("simpleshot", False): {"epochs": (50,), "episodes": (400,), "lr": (0.002,), "ways": (20, 30)},
}
# Settings that neither paper has, with the values that turn them off.
_ADDITIONS = {"rotation": 0, "mixup": 0, "generations": 1}


class PublishedFigure(NamedTuple):
    """A number as a paper prints it."""

    value: float
    interval: float
    decimals: int


@cache
def published() -> dict[tuple[str, ...], PublishedFigure]:
    """The papers' figures by (paper, table, dataset, backbone, row, measure)."""
    with Path(__file__).with_name("published.csv").open(encoding="utf-8", newline="") as file:
        _, *lines = csv.reader(file)
    figures = {}
    for *place, value, interval in lines:
        decimals = len(value.partition(".")[2])
        figures[tuple(place)] = PublishedFigure(float(value), float(interval or math.nan), decimals)
    return figures


def best_published() -> list[dict[str, str]]:
    """The best published inductive accuracies, each with its benchmark and source."""
    with Path(__file__).with_name("best.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def has_head(record: Record) -> bool:
    """Whether a meta-trained model's own head scored it, so that the model is the method."""
    return record.built_in_norm == "trained"


def is_untrained(record: Record) -> bool:
    no_epochs = record.training.get("settings", {}).get("epochs") == 0
    return no_epochs and not record.training.get("started_from")


def _norm_applied(record: Record) -> str | None:
    return record.training.get("norm") if has_head(record) else record.built_in_norm


def is_unnormalized(record: Record) -> bool:
    """Whether it is what the papers measure gains from."""
    return _norm_applied(record) == "none"


def is_zn(record: Record) -> bool:
    return _norm_applied(record) == "zn"


def has_papers_classifier(record: Record) -> bool:
    """Whether only the normalization sets it apart: it has the nearest centroid, or its head."""
    if has_head(record) or not isinstance(record, Accuracy):
        return True
    return record.methods["classifier"].meaning == "centroid"


def is_papers_method(record: Record) -> bool:
    """Whether it is one of their normalizations with their classifier, and not tuned."""
    their_norm = record.built_in_norm in NORM_TITLES or has_head(record)
    return their_norm and has_papers_classifier(record) and not record.tuned_parts


def image_departures(record: Record) -> Iterator[str]:
    """Sentences on how the images differ from those of published work."""
    provenance = record.provenance
    side = provenance.get("image_side")
    if side and provenance["dataset"] in ("mini", "cub"):
        yield (
            f"Our {provenance['dataset']} is a copy at {side} px ({provenance['form']}), where "
            "published work crops from full-size images."
        )


def departures(paper: str, record: Record) -> Iterator[str]:
    """Sentences on how the images, the embedding or the training differ from the paper's."""
    yield from image_departures(record)
    if views := record.provenance.get("preprocess", {}).get("views"):
        yield f"Unlike the paper's, our features are means over {views} views of each image."
    if networks := record.provenance.get("joined"):
        yield f"Unlike the paper's, our features join those of {len(networks)} networks."
    if not record.training:
        yield "How these weights were trained is not recorded."
        return
    yield from _training_departures(paper, record.training)
    if earlier := record.training.get("started_from"):
        yield from _training_departures(paper, earlier)


def _training_departures(paper: str, training: dict[str, Any]) -> Iterator[str]:
    is_pretraining = training.get("method", "pretrain") == "pretrain"
    if author := training.get("published_by"):
        weights = "pre-trained weights" if is_pretraining else "weights"
        yield f"The {weights} are those that {author} published."
        return
    settings, theirs = training.get("settings", {}), _SCHEDULES[paper, is_pretraining]
    changed = [key for key, values in theirs.items() if settings.get(key) not in values]
    changed += [key for key, off in _ADDITIONS.items() if settings.get(key, off) != off]
    if changed:
        kind = "pre-training" if is_pretraining else "episodic"
        changes = ", ".join(f"{key} {settings.get(key)}" for key in changed)
        yield f"Our {kind} schedule differs from the paper's: {changes}."
