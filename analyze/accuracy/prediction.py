"""Labelling new samples from a few examples of each class."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.delimited import to_csv
from ...data.errors import InputError, log
from ...data.storage import write_text
from ..inputs.sources import Request, Subject, check_same_model, sources
from ..methods.norms import SHRINKAGE
from ..methods.pipeline import Fitter, shots_of
from ..methods.spelling import classifier_choices, norm_choices
from ..methods.training_set import reads_of


def predict(
    support: Any,
    query: Any,
    labels: Any = None,
    *,
    norm: Any = None,
    classifier: Any = "centroid",
    base: Any = None,
    shrinkage: float = SHRINKAGE,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """Each query's `id`, `label`, `runner_up`, and the `margin` between their scores.

    `support` and `query` are arrays, tensors, paths or loaded feature sets, whose test split is
    used. `labels` go with a support array; classes may differ in size. Without `norm`, it is the
    model's trained head, or else `cl2n` where there is a training mean, or else `zn`.
    """
    request = Request.make(norm, "test", base, shrinkage, labels, None, None)
    rules = classifier_choices(classifier)
    found = [sources(support, labels, "test"), sources(query, None, "test")]
    if max(*map(len, found), len(rules), len(request.norms or [])) > 1:
        raise InputError("Give one support set, one query set, one norm and one classifier.")
    known = Subject(found[0][0], request)
    new = Subject(found[1][0], Request())
    check_same_model(known.features, new.features, known.split.features.shape[1], "--query")
    classes = known.split.classes
    if len(classes) < 2:
        raise InputError("The supports are all of one class. Give examples of at least two.")
    head = known.features.head
    kind = "trained" if head else "zn" if known.base.train_mean is None else "cl2n"
    choice = rules[0].norm or (request.norms or norm_choices(kind) or [])[0]
    if not request.norms:
        log.info(f"Using the normalization {kind}.")
    rows = np.concatenate([known.split.features, new.split.features])
    supports, queries = np.split(np.arange(len(rows)), [len(known.split)])
    codes = known.split.codes
    pipeline = Fitter(rows, known.training).pipeline(
        choice, rules[0], shots_of(codes), len(queries)
    )
    known.note_unused_base(reads_of((*choice.methods, *rules[0].methods)))
    scores = pipeline.problem_scores(supports, codes, queries)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :2]
    best, second = np.take_along_axis(scores, order, 1).T
    # The labels keep their type: a class that came as 7 isn't answered with "7".
    names = np.asarray(known.split.labels)[np.unique(known.split.codes, return_index=True)[1]]
    table = pd.DataFrame(
        {
            "id": np.arange(len(queries)) if new.split.ids is None else new.split.ids,
            "label": names[order[:, 0]],
            "runner_up": names[order[:, 1]],
            "margin": best - second,
        }
    )
    if out:
        write_text(Path(out), to_csv(table))
    return table
