"""From a few examples of each class to a classifier that has been tested on them."""

import numpy as np

from ...common.options import takes
from ...common.outputs import check_output
from ...data.features import hdf5
from ...data.features.featureset import FeatureSet, Split
from ...data.images.photos import Photos
from ..inputs.sources import LoadedSplit
from . import pages
from .choosing import FIT_DEFAULTS, Defaults
from .examples import Examples
from .model import FittedModel
from .options import ClassifyOptions, FitOptions
from .reading import Reader


@takes(FitOptions, positional=["examples", "labels"])
def fit(options: FitOptions) -> FeatureSet:
    """Make a classifier from a few examples of each class, and test it on them.

    A list of photos, or an array, needs `labels`. Photos are embedded with DINOv2-small unless
    `weights` names another network.

    Returns
    -------
    FeatureSet
        The examples together with their method, which `predict` takes. `method["review"]` has the
        leave-one-out accuracy and the doubtful examples.

    Examples
    --------
    >>> model = fit("birds", out="birds.h5")
    >>> model.method["review"]["overall"]
    >>> predict(model, "new")
    """
    reader = Reader(options)
    found = reader.find_examples(options.examples)
    photos = found if isinstance(found, Photos) else None
    if photos is None:
        reader.network.note_unused()

    _check_outputs(options, reader)
    loaded = reader.load_examples(found)
    _check_outputs(options, reader)  # reading has shown which other files are inputs
    # The rows are as the file will hold them, so that it gives the same answers as the result.
    split = loaded.split
    rows = Split(split.features.astype(np.float32, copy=False), split.labels, split.ids)
    model = fit_examples(loaded, rows, options, FIT_DEFAULTS).calibrated()

    features = _as_feature_set(model, loaded, options, from_photos=photos is not None)
    if options.out:
        hdf5.write(options.out, features, "model")
    if options.page:
        pages.write_review(options.page, features, photos)
    return features


def fit_examples(
    loaded: LoadedSplit, rows: Split, options: ClassifyOptions, defaults: Defaults
) -> FittedModel:
    """Choose the method for these rows, as both `fit` and `predict --support` do."""
    examples = Examples(rows, loaded.training)
    model = FittedModel.choose(examples, options.method, options.tune, defaults)
    note_method(model, loaded)
    return model


def note_method(model: FittedModel, loaded: LoadedSplit) -> None:
    """Tell the user what the method assumes, and whether it ignores --base."""
    if model.candidates == 1:  # otherwise some other candidate may have read it
        loaded.note_unused_base(model.pair.reads)
    model.note_assumptions()


def _check_outputs(options: FitOptions, reader: Reader) -> None:
    check_output(options.out, "model", reader.inputs)
    pages.check_page(options.page, "review", options.out, reader.inputs)


def _as_feature_set(
    model: FittedModel, loaded: LoadedSplit, options: FitOptions, from_photos: bool
) -> FeatureSet:
    """The examples as the test split, with all else that the method reads."""
    training, source = model.examples.training, loaded.features
    splits = {"test": model.examples.split}
    if "train" in model.pair.reads and training.split is not None:
        splits = {"train": training.split, **splits}
    method = model.as_method()
    if from_photos:
        method.weights = options.weights
        method.backbone = options.backbone
    return FeatureSet(
        splits=splits,
        train_mean=training.raw_mean,
        head=source.head,
        provenance={key: value for key, value in source.provenance.items() if key != "splits"},
        name=options.out.name if options.out else source.name,
        method=method,
        columns=source.columns,
    )
