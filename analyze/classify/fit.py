"""From a few examples of each class to a classifier that has been tested on them."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...common.errors import log
from ...common.storage import check_output
from ...data.features import hdf5
from ...data.features.featureset import FeatureSet, Split
from ...data.images.photos import Photos
from ..inputs.request import Request
from ..inputs.sources import Features, Labels
from ..methods.parsing import Spelled
from ..methods.training_set import reads_of
from . import choosing, pages
from .inputs import (
    Examples,
    Network,
    Reader,
    paths_in,
    photos_or_features,
    require_classes,
)
from .model import calibrated
from .task import Task

if TYPE_CHECKING:
    from torch.nn import Module

# Self-supervised, so it keeps what ImageNet's labels ignore; Apache-2.0; 88 MB, and quick on a CPU.
DEFAULT_WEIGHTS = "hf:facebook/dinov2-small"


def fit(
    examples: Examples,
    labels: Labels | None = None,
    *,
    weights: "Module | str | Path | None" = None,
    backbone: str | None = None,
    preprocess: str | None = None,
    size: int | None = None,
    views: int | None = None,
    norm: Spelled | None = None,
    classifier: Spelled | None = None,
    tune: bool = False,
    base: Features | None = None,
    key: str | None = None,
    columns: str | None = None,
    device: str = "auto",
    skip_unreadable: bool = False,
    out: str | Path | None = None,
    html: str | Path | None = None,
) -> FeatureSet:
    """The examples as a feature set that holds its method, for `predict`.

    `examples` is a folder with a folder of photos for each class; or a list of paths or PIL images,
    or an array, with `labels`; or features. `result.method["review"]` has the leave-one-out
    accuracy and the doubtful examples. So has the page `html`, which by default lies beside `out`.
    """
    request = Request.make(norm=norm, base=base, labels=labels, key=key, columns=columns)
    asked = choosing.asked_for(request.norms, classifier)
    source = photos_or_features(examples, in_classes=True)
    require_classes(source, labels)
    given = Network(weights, backbone, preprocess, size, views, device, skip_unreadable)
    photos = source if isinstance(source, Photos) else None
    reader = Reader(given, request)
    if photos and not given.is_named:
        log.info(f"Using the network {DEFAULT_WEIGHTS}. --weights takes another.")
        reader = Reader(replace(given, weights=DEFAULT_WEIGHTS), request)
    elif not photos:
        given.note_unused()

    def check_outputs(*more: object) -> None:
        inputs = [*paths_in(source), labels, base, weights, *reader.files, *more]
        check_output(out, "model", inputs)
        pages.check_page(page_for(out, html), "fit", out, inputs, named=bool(html))

    check_outputs()
    subject = reader.examples(source, labels)
    check_outputs(subject.features, subject.base)
    rows = subject.split
    # As the file will hold them, so that it gives the same answers as the result.
    rows = Split(rows.features.astype(np.float32, copy=False), rows.labels, rows.ids)
    task = Task(rows, subject.training)
    question, candidates = choosing.settle(task, *asked, tune, fitting=True)
    reads = reads_of((*question.norm.methods, *question.classifier.methods))
    if candidates == 1:
        subject.note_unused_base(reads)
    choosing.note_assumptions(question)
    method = calibrated(task, question, candidates)
    method.network = Network(weights, backbone) if photos else Network()
    train = task.training.split if "train" in reads else None
    splits = ({"train": train} if train else {}) | {"test": rows}
    model = FeatureSet(
        splits,
        task.training.raw_mean,
        subject.features.head,
        {k: v for k, v in subject.features.provenance.items() if k != "splits"},
        Path(out).name if out else subject.features.name,
        method,
        columns=subject.features.columns,
    )
    if out:
        hdf5.write(Path(out), model)
    if page := page_for(out, html):
        pages.write_review(page, model, photos)
    return model


def page_for(out: str | Path | None, html: str | Path | None) -> Path | None:
    return (
        Path(html) if html else Path(out).with_suffix(".html") if out and Path(out).name else None
    )
