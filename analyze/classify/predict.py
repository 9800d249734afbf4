"""Labelling new samples from a few examples of each class."""

from typing import Any

import pandas as pd

from ...common.errors import InputError
from ...common.options import takes
from ...common.outputs import check_output, write_output
from ...data.delimited import to_csv
from ...data.images.photos import Photos
from ..inputs.embedding import Network
from ..inputs.sources import LoadedSplit
from . import pages
from .answers import answers
from .choosing import SUPPORT_DEFAULTS
from .examples import Examples
from .fit import fit_examples, note_method
from .model import FittedModel, MethodInMemory
from .options import PredictOptions
from .reading import Reader


@takes(PredictOptions, positional=["support", "query", "labels"])
def predict(options: PredictOptions) -> pd.DataFrame:
    """Label new photos or features, with a model or from a few examples of each class.

    What `fit` made can be given as `support` too, and brings its own network and method. `labels`
    go with a list or an array of examples, whose classes may differ in size.

    Returns
    -------
    DataFrame
        Each query's `id`, `label` and `runner_up`, and the `margin` between their scores. A model
        adds `probability`, the `nearest` example, and `unknown`.

    Examples
    --------
    >>> predict(model="birds.h5", query="new", out="labels.csv")
    >>> predict(example_features, query_features, example_labels, classifier="cosine")
    """
    reader = Reader(options)
    if options.model is None:
        known = reader.find_examples(options.support)
    else:
        known = reader.find_model(options.model)
    new = reader.find_queries(options.query)
    _choose_network(reader, known, new)

    # Each reading may show other files to be inputs, so the outputs are checked after each.
    _check_outputs(options, reader)
    loaded = reader.load_examples(known)
    _check_outputs(options, reader)
    model = _model_of(loaded, options)
    queries = reader.load_queries(new, loaded, skip_unreadable=model.calibration is not None)
    _check_outputs(options, reader)

    table, notes = answers(model, queries["test"], options.false_alarms)
    if options.out:
        write_output(options.out, "predictions", to_csv(table))
    if options.html:
        pages.write_sheet(
            options.html,
            table,
            notes,
            examples=pages.Pictured(loaded.features, known if isinstance(known, Photos) else None),
            queries=pages.Pictured(queries, new if isinstance(new, Photos) else None),
        )
    return table


def _choose_network(reader: Reader, known: Any, new: Any) -> None:
    """Where neither the options nor a model in memory name one, the examples' file does."""
    if not isinstance(known, Photos) and not isinstance(new, Photos):
        reader.network.note_unused()
    method = getattr(known, "method", None)
    if isinstance(method, MethodInMemory) and not reader.network.is_named:
        named = {"weights": method.weights, "backbone": method.backbone}
        reader.network = Network(reader.options.model_copy(update=named))


def _check_outputs(options: PredictOptions, reader: Reader) -> None:
    check_output(options.out, "predictions", reader.inputs)
    pages.check_page(options.html, "sheet", options.out, reader.inputs)


def _model_of(loaded: LoadedSplit, options: PredictOptions) -> FittedModel:
    """The model that the features hold, or else one that is fitted to them now."""
    features = loaded.features
    if features.method is not None:
        model = FittedModel.restore(features, Examples(loaded.split, loaded.training), options)
        note_method(model, loaded)
        return model
    if options.model is not None or options.false_alarms is not None:
        raise InputError(
            f"{features.name} holds no method, which --model and --false-alarms need. Make a model "
            "of it with `hubless fit`, or give it as --support alone."
        )
    return fit_examples(loaded, loaded.split, options, SUPPORT_DEFAULTS)
