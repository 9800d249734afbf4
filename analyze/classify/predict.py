"""Labelling new samples with a model, or from the names or a few examples of each class."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...common.errors import InputError, log
from ...common.options import takes
from ...common.outputs import check_output, write_output
from ...data.delimited import to_csv
from ...data.images.photos import Photos
from ..inputs.pictures import Pictured
from . import pages, sheet, sorting
from .answers import Answers, answers, no_answers, suggested_rows
from .gathering import Gathered, gather
from .model import FittedModel
from .networks import use_network_of
from .options import PredictOptions
from .reading import Reader, without_absolute_ids
from .truth import read_truth, scored
from .upgrade import keeps_labels


@takes(PredictOptions, positional=["support", "query", "labels"])
def predict(options: PredictOptions) -> pd.DataFrame:
    """Label new photos or features, with a model or from a few examples of each class.

    What `fit` made can be given as `support` too, and brings its own network and method. Other
    examples are fitted first, just as `fit` would.

    Returns
    -------
    DataFrame
        Each query's `id`, `label` and `runner_up`, the `margin` between their scores, the
        `probability` of the label, the `nearest` example, `unknown` and `novelty`. `suggest` adds
        `suggested`. `truth` adds `truth`, and puts the accuracy in `attrs["score"]`.

    Examples
    --------
    >>> predict(model="birds.h5", query="new", out="labels.csv")
    >>> predict(example_features, query_features, example_labels, classifier="cosine")
    """
    reader = Reader(options)
    found = reader.find_sources(options.support if options.model is None else _model(options.model))
    use_network_of(found, reader)
    new = reader.find(options.query)
    photos = new if isinstance(new, Photos) else None
    sorting.check_sorting(options.sort_into, photos)
    if photos:
        new = photos = without_absolute_ids(photos)
    truth = read_truth(options.truth, photos) if photos else {}  # its faults show before the work

    # Each reading may show other files to be inputs, so the outputs are checked after each.
    _check_outputs(options, reader)
    known = gather(reader, found) if options.knows_classes else None
    _check_outputs(options, reader)
    model = _model_of(known, options) if known else None
    queries = reader.load_queries(new, like=known.space if known else None)
    _check_outputs(options, reader)
    reader.network.note_unused()

    rows = queries["test"]
    if known and model:
        result = answers(model, rows, options.false_alarms, keeps_labels(known.space.method))
        if options.truth is None:  # which tells what happened, in place of what to expect
            log.info(result.notes[0])
    else:
        result = no_answers(rows)
    suggested = np.empty(0, np.int64)
    if options.suggest:
        examples = model.examples.split if model else None
        suggested = suggested_rows(result, rows, examples, options.suggest)
        result.table["suggested"] = np.isin(np.arange(len(rows)), suggested)
    if model and options.truth is not None:
        truth = truth or read_truth(options.truth, rows)
        result.table["truth"] = pd.Series([truth.get(name) for name in rows.row_ids], dtype=object)
        result.table.attrs["score"] = scored(result, rows, photos, model.examples.classes)

    _write_outputs(options, result, suggested, known, Pictured(queries, photos))
    return result.table


def _model(model: Any) -> Any:
    if isinstance(model, str | Path) and Path(model).expanduser().is_dir():
        raise InputError(f"{model} is a folder. Give --model the file that `hubless fit` wrote.")
    return model


def _check_outputs(options: PredictOptions, reader: Reader) -> None:
    inputs = reader.inputs
    if isinstance(options.truth, str | Path) and not Path(options.truth).expanduser().is_dir():
        inputs.append(options.truth)
    check_output(options.out, "predictions", inputs)
    pages.check_page(options.html, "sheet", options.out, inputs)


def _model_of(known: Gathered, options: PredictOptions) -> FittedModel:
    """The model that was given, unless the options change it, or else one that is fitted now."""
    is_model = known.space.method is not None
    if options.model is not None and not is_model:
        raise InputError(
            f"{known.space.name} holds no method, which --model needs. Make a model of it with "
            "`hubless fit`, or give it as --support."
        )
    inputs = options.labels, options.base, options.names, options.text, options.template
    is_changed = any(options.method) or options.tune or options.groups or known.has_grown
    if is_model and not is_changed and all(value is None for value in inputs):
        model = FittedModel.restore(known, options)
    else:
        model = FittedModel.fit(known, options)
    model.note_assumptions()
    return model


def _write_outputs(
    options: PredictOptions,
    result: Answers,
    suggested: np.ndarray,
    known: Gathered | None,
    queries: Pictured,
) -> None:
    if options.out:
        write_output(options.out, "predictions", to_csv(result.table))
    if options.html:
        sheet.write_sheet(options.html, result, suggested, known, queries)
    if options.sort_into and queries.photos:
        sorting.sort_into(options.sort_into, result.table, queries.photos)
