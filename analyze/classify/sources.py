"""The sources of examples with their labels: models, feature files and folders of photos."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...common.errors import InputError, log
from ...data.features.containers.hdf5 import open_file
from ...data.features.featureset import FeatureSet
from ...data.features.roles.label_files import labels_by_id
from ...data.images.photos import Photos, find_photos
from .labelling import filled, is_table, labels_for
from .reading import ExampleSource, Reader, group_names, without_absolute_ids


def load_sources(reader: Reader, found: list[Any]) -> list[ExampleSource]:
    """Read what `Reader.find_sources` found. Models come first, and photos last.

    --labels are those of the photos, or else of the last features, or else of the model. A table
    that covers only some of a source leaves out the rest, but a model keeps all its examples.
    """
    labels = reader.options.labels
    photo_sets = [item for item in found if isinstance(item, Photos)]
    others = [item for item in found if not isinstance(item, Photos)]
    models = [reader.load_features(item) for item in others if _is_model(item)]
    plain = [item for item in others if not _is_model(item)]

    if photo_sets:
        sources = [reader.load_features(item) for item in plain]
        return _with_photos(reader, [*models, *sources], photo_sets)
    if plain:
        sources = [reader.load_features(item) for item in plain[:-1]]
        return [*models, *sources, _labelled_features(reader, plain[-1])]
    if models and labels is not None:
        given = _labels(reader, models[-1].split.row_ids.tolist())
        models[-1] = _with_groups(reader, _relabelled(models[-1], given))
    return models


def _is_model(item: Any) -> bool:
    if isinstance(item, FeatureSet):
        return item.method is not None
    if isinstance(item, str | Path):
        with suppress(OSError), open_file(Path(item).expanduser()) as file:
            return "method" in file
    return False


def _labels(reader: Reader, ids: list[str], folder: Path | None = None) -> np.ndarray:
    return labels_for(ids, reader.options.labels, folder, without=reader.options.groups_column)


def _labelled_features(reader: Reader, item: Any) -> ExampleSource:
    labels = reader.options.labels
    if is_table(labels) and not isinstance(labels, str | Path):
        source = reader.load_features(item)
        given = _labels(reader, source.split.row_ids.tolist())
        source = replace(source, split=replace(source.split, labels=given)).subset(filled(given))
        source = _relabelled(source, given[filled(given)])
    else:
        source = reader.load_features(item, labels)
    return _with_groups(reader, source)


def _with_photos(
    reader: Reader, sources: list[ExampleSource], photo_sets: list[Photos]
) -> list[ExampleSource]:
    """The `sources` that are read already, and then the photos that have a label."""
    shortened = [without_absolute_ids(photos) for photos in photo_sets]
    ids = [entry.id for photos in shortened for entry in photos.entries]
    folder = shortened[0].root if len(shortened) == 1 else None
    given = np.full(len(ids), None)
    if reader.options.labels is not None:
        try:
            given = _labels(reader, ids, folder)
        except InputError:
            if not sources:
                raise
            given, sources[0] = _labels_also_of(sources[0], reader, ids, folder)

    ends = np.cumsum([len(photos.entries) for photos in photo_sets])
    for photos, short, labels in zip(
        photo_sets, shortened, np.split(given, ends[:-1]), strict=True
    ):
        like = sources[0].features if sources else None
        rows = filled(labels)
        if len(rows) == 0:
            sources.append(reader.load_photos(_in_class_folders(photos), None, like))
            continue
        if len(rows) < len(labels):
            log.info(f"{len(rows):,} of the {len(labels):,} photos in {photos.name} have a label.")
        labelled = replace(short, entries=[short.entries[row] for row in rows])
        source = reader.load_photos(labelled, labels[rows].tolist(), like)
        sources.append(_with_groups(reader, source))
    return sources


def _labels_also_of(
    model: ExampleSource, reader: Reader, ids: list[str], folder: Path | None
) -> tuple[np.ndarray, ExampleSource]:
    """The labels of the new `ids` from a table that names earlier examples too, and the model."""
    earlier = model.split.row_ids
    rows = np.flatnonzero(~np.isin(earlier, ids))  # a name that both have means the new photo
    given = _labels(reader, [*ids, *earlier[rows].tolist()], folder)
    of_model = np.full(len(earlier), None)
    of_model[rows] = given[len(ids) :]
    return given[: len(ids)], _relabelled(model, of_model)


def _in_class_folders(photos: Photos) -> Photos:
    if photos.root is not None and photos.labels is None:
        photos = find_photos(photos.root, in_classes=True)
    if photos.labels is None:
        raise InputError(
            f"The examples in {photos.name} have no labels. Put those of each class in a folder of "
            "its own, and name the folder that holds these, or give --labels."
        )
    return photos


def _relabelled(source: ExampleSource, given: np.ndarray) -> ExampleSource:
    """The source with the labels that aren't None in place of its own."""
    labels = np.where(pd.notna(given), given, np.asarray(source.split.labels, object))
    return replace(source, split=replace(source.split, labels=np.array(labels.tolist())))


def _with_groups(reader: Reader, source: ExampleSource) -> ExampleSource:
    """The source with the groups of --groups COLUMN, if that is a column of the labels."""
    column, labels = reader.options.groups_column, reader.options.labels
    ids = source.split.row_ids.tolist()
    if column is None or source.split.groups is not None:
        return source
    if isinstance(labels, str | Path):
        values = labels_by_id(labels, ids, column)
    elif isinstance(labels, pd.DataFrame) and {"id", column} <= set(labels):
        values = labels[column].set_axis(labels["id"].astype(str)).reindex(ids).to_numpy()
    else:
        return source
    return replace(source, origins=replace(source.origins, groups=group_names(values)))
