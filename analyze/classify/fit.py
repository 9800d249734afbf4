"""From the names or a few examples of each class to a classifier that has been tested on them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...common.options import takes
from ...common.outputs import check_output
from ...data.features import hdf5
from ...data.features.featureset import FeatureSet
from . import pages
from .gathering import Gathered, gather
from .model import FittedModel
from .networks import use_network_of
from .options import FitOptions
from .reading import Reader


@takes(FitOptions, positional=["examples", "labels"])
def fit(options: FitOptions) -> FeatureSet:
    """Make a classifier from the names or a few examples of each class, and test it on them.

    A list of photos, or an array, needs `labels`. Photos are embedded with DINOv2-small, or with
    SigLIP 2 if there are `names`, unless `weights` names another network.

    Returns
    -------
    FeatureSet
        The examples together with their method, which `predict` takes. `method["review"]` has the
        accuracy on left-out scenes, and the doubtful examples.

    Examples
    --------
    >>> model = fit("birds", out="birds.h5")
    >>> model.method["review"]["overall"]
    >>> predict(model, "new", suggest=20, html="new.html")
    >>> better = fit([model, "new"], "corrections.csv")
    """
    reader = Reader(options)
    found = reader.find_sources(options.examples)
    use_network_of(found, reader)
    _check_outputs(options, reader)
    known = gather(reader, found)
    _check_outputs(options, reader)  # reading has shown which other files are inputs
    reader.network.note_unused()

    # The rows are as the file will hold them, so that it gives the same answers as the result.
    split = known.examples.split
    split = replace(split, features=split.features.astype(np.float32, copy=False))
    known = replace(known, examples=replace(known.examples, split=split))
    model = FittedModel.fit(known, options)
    model.note_assumptions()

    features = _as_feature_set(model, known, reader, options.out)
    if options.out:
        hdf5.write(options.out, features, "model")
    if options.page:
        pages.write_review(options.page, features, split, known.origins)
    return features


def _check_outputs(options: FitOptions, reader: Reader) -> None:
    check_output(options.out, "model", reader.inputs)
    pages.check_page(options.page, "review", options.out, reader.inputs)


def _as_feature_set(
    model: FittedModel, known: Gathered, reader: Reader, out: Path | None
) -> FeatureSet:
    """The examples as the test split, with all else that the method reads."""
    examples, space = model.examples, known.space
    training = examples.training
    splits = {"test": examples.split} if len(examples.split) else {}
    if "train" in model.pair.reads and training.split is not None:
        splits = {"train": training.split, **splits}
    method = model.as_method(known.origins)
    method.weights = reader.network.options.weights
    method.backbone = reader.network.options.backbone
    return FeatureSet(
        splits=splits,
        train_mean=training.raw_mean,
        head=space.head,
        provenance={key: value for key, value in space.provenance.items() if key != "splits"},
        name=out.name if out else space.name,
        method=method,
        columns=space.columns,
        text=examples.text,
    )
