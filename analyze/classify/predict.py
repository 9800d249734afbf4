"""Labelling new samples from a few examples of each class."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ...common.errors import InputError
from ...common.storage import check_output, write_text
from ...data.delimited import to_csv
from ...data.features.featureset import FeatureSet
from ...data.images.photos import Photos
from ..inputs.request import Request
from ..inputs.sources import Features, Labels
from ..methods.parsing import Spelled
from ..methods.training_set import reads_of
from . import choosing, pages
from .answers import answers
from .inputs import (
    Examples,
    Network,
    Reader,
    paths_in,
    photos_or_features,
    require_classes,
)
from .model import Fitted, restored
from .task import Task

if TYPE_CHECKING:
    from torch.nn import Module


def predict(
    support: Examples | None = None,
    query: Examples | None = None,
    labels: Labels | None = None,
    *,
    model: FeatureSet | str | Path | None = None,
    weights: "Module | str | Path | None" = None,
    backbone: str | None = None,
    preprocess: str | None = None,
    size: int | None = None,
    views: int | None = None,
    norm: Spelled | None = None,
    classifier: Spelled | None = None,
    tune: bool = False,
    base: Features | None = None,
    false_alarms: float | None = None,
    key: str | None = None,
    columns: str | None = None,
    device: str = "auto",
    skip_unreadable: bool = False,
    out: str | Path | None = None,
    html: str | Path | None = None,
) -> pd.DataFrame:
    """Each query's `id`, `label`, `runner_up`, and the `margin` between their scores.

    `support` and `query` are photos (a folder, or a list of paths or PIL images) or features
    (arrays, tensors, paths or loaded sets). `labels` go with a list or an array, and classes may
    differ in size. The classifier is `centroid`, after the model's trained head, or else `cl2n`
    where there is a training mean, or else `zn`.

    What `fit` made, given as `support` or `model`, brings its own network and method. It adds
    `probability`, `nearest` and `unknown`, which marks `false_alarms` (0.05) of the known classes'
    photos too.
    """
    if (support is None) == (model is None) or query is None:
        raise InputError("Give --query, and either --model or --support.")
    if false_alarms is not None and not 0 <= false_alarms < 1:
        raise InputError(f"--false-alarms is {false_alarms:g}. Give a share, such as 0.05.")
    request = Request.make(norm=norm, base=base, labels=labels, key=key, columns=columns)
    request = request.beside(query)
    asked = choosing.asked_for(request.norms, classifier)
    known = photos_or_features(support, in_classes=True) if model is None else model
    new = photos_or_features(query, in_classes=False)
    require_classes(known, labels)
    network = Network(weights, backbone, preprocess, size, views, device, skip_unreadable)
    if isinstance(known, Photos) and not network.is_named:
        raise InputError(
            "Images need a model to embed them. Pass --weights, or start with `hubless fit`."
        )
    if not isinstance(known, Photos) and not isinstance(new, Photos):
        network.note_unused()
    held = getattr(known, "method", None)
    if isinstance(held, Fitted) and not network.is_named:
        network = replace(network, weights=held.network.weights, backbone=held.network.backbone)
    reader = Reader(network, request)

    def check_outputs(*more: object) -> None:
        inputs = [*paths_in(known), *paths_in(new), labels, base, weights, *reader.files, *more]
        check_output(out, "predictions", inputs)
        pages.check_page(Path(html) if html else None, "predict", out, inputs)

    check_outputs()
    if model is not None and not isinstance(model, FeatureSet) and Path(model).is_dir():
        raise InputError(f"{model} is a folder. Give --model the file that `hubless fit` wrote.")
    subject = reader.examples(known, labels)
    features, task = subject.features, Task(subject.split, subject.training)
    if features.method is None and (model is not None or false_alarms is not None):
        raise InputError(
            f"{features.name} holds no method, which --model and --false-alarms need. Make a model "
            "of it with `hubless fit`, or give it as --support alone."
        )
    check_outputs(features, subject.base)
    fitted = None
    if features.method is None:
        question, candidates = choosing.settle(task, *asked, tune, fitting=False)
    else:
        changed = tune or labels is not None or base is not None
        fitted, candidates = restored(features, task, asked, tune, changed)
        question = fitted.question
    if candidates == 1:
        subject.note_unused_base(reads_of((*question.norm.methods, *question.classifier.methods)))
    choosing.note_assumptions(question)
    found = reader.queries(new, features, skip_unreadable=fitted is not None)
    check_outputs(found)
    table, notes = answers(task, question, fitted, found["test"], false_alarms)
    if out:
        write_text(Path(out), to_csv(table))
    if html:
        photos = [side if isinstance(side, Photos) else None for side in (known, new)]
        pages.write_sheet(Path(html), table, notes, features, found, *photos)
    return table
