"""A rule for each well-known layout. It gives None for a file that isn't of its kind."""

import re
from dataclasses import replace

import numpy as np

from ....common.errors import InputError, log
from ...images.benchmarks import BENCHMARKS
from ...splits import SPLITS
from ..clip_caches import PROKER_SHOTS, TIP_ADAPTER_KEYS
from ..containers.arrays import UNNAMED, Arrays, Lazy, loaded, spelt
from ..containers.contents import Contents
from ..containers.hdf5 import DISTANCE
from ..conversion import as_text, not_a_matrix_error
from ..featureset import FeatureSet
from ..names import are_weights
from .clues import Clues
from .dictionaries import as_classes
from .labels import as_numbered_classes
from .raw import UNSTATED, RawSplit, Reading

# The class counts of tieredImageNet and CUB, with the size that EASY pads their classes to.
_EASY_PADDING: dict[tuple[int, ...], int] = {(351, 97, 160): 1300, (100, 50, 50): 60}


def simpleshot(contents: Contents, clues: Clues) -> Reading | None:
    """SimpleShot's `output.plk`, a list in which each item is followed by the same for the logits.

    Item 0 is the training mean, and item 2 the test features by class. In meta-iNat's file those
    are the queries, and item 4 holds the supports.
    """
    mean = contents.arrays.get((0,))
    if mean is None or mean.ndim != 1 or not clues.key.allows():
        return None
    test = _classes_in_item(contents.arrays, 2)
    if test is None:
        return None
    if supports := _classes_in_item(contents.arrays, 4):
        test = _supports_then_queries(supports, test)
    facts = FeatureSet({}, train_mean=loaded(mean).astype(np.float64))
    return Reading({"test": replace(test, name="SimpleShot's layout")}, facts=facts)


def _classes_in_item(arrays: Arrays, item: int) -> RawSplit | None:
    inner = {address[1:]: array for address, array in arrays.items() if address[:1] == (item,)}
    is_dictionary = all(len(address) == 1 for address in inner)
    return as_classes(inner) if is_dictionary else None


def _supports_then_queries(supports: RawSplit, queries: RawSplit) -> RawSplit:
    both = (supports, queries)
    features = np.concatenate([loaded(raw.features) for raw in both])
    labels = np.concatenate([loaded(raw.labels) for raw in both if raw.labels is not None])
    is_support = np.arange(len(features)) < len(supports.features)
    return replace(queries, features=features, labels=labels, support=is_support)


def closer_look(contents: Contents, clues: Clues) -> Reading | None:
    """CloserLook's HDF5, which is padded to whole batches with zeros of label 0."""
    arrays = contents.arrays
    has_its_names = all((name,) in arrays for name in ("all_feats", "all_labels", "count"))
    if not has_its_names or not clues.key.allows("all_feats"):
        return None
    padded = arrays["all_feats",]
    count = min(int(loaded(arrays["count",]).ravel()[0]), len(padded))
    features = Lazy((count, *padded.shape[1:]), padded.dtype, lambda: loaded(padded)[:count])
    labels = loaded(arrays["all_labels",])[:count]
    return Reading({UNSTATED: RawSplit(features, "all_feats", labels, "[all_labels]")})


def leo(contents: Contents, clues: Clues) -> Reading | None:
    """LEO's pickle, in which each key is a prefix, the class and the image, joined by hyphens."""
    arrays = contents.arrays
    has_its_names = ("embeddings",) in arrays and ("keys",) in arrays and ("labels",) not in arrays
    if not has_its_names or not clues.key.allows("embeddings"):
        return None
    keys = [as_text(key).split("-", 2) for key in loaded(arrays["keys",])]
    if any(len(parts) < 3 for parts in keys):
        return None
    _, labels, ids = np.array(keys, object).T
    raw = RawSplit(arrays["embeddings",], "embeddings", labels, "[keys]", ids=ids)
    return Reading({UNSTATED: raw})


def ann_benchmarks(contents: Contents, clues: Clues) -> Reading | None:
    """A file of ann-benchmarks, in which `train` is the gallery and `test` the queries."""
    arrays = contents.arrays
    has_its_names = all((name,) in arrays for name in ("train", "test", "neighbors"))
    if not has_its_names or not clues.key.allows():
        return None
    gallery, queries = (RawSplit(arrays[name,], name) for name in ("train", "test"))
    is_gallery = clues.need.role == "gallery" and clues.need.is_usual_split
    splits = {"test": gallery} if is_gallery else {"train": gallery, "test": queries}
    metric = arrays.get((DISTANCE,))
    provenance = {} if metric is None else {"distance": as_text(loaded(metric).item())}
    return Reading(splits, facts=FeatureSet({}, provenance=provenance))


def tip_adapter(contents: Contents, clues: Clues) -> Reading | None:
    """The keys of Tip-Adapter and APE, which have an image in each column, even if square."""
    keys = contents.arrays.get(UNNAMED)
    if keys is None or keys.ndim != 2 or not TIP_ADAPTER_KEYS.search(clues.name):
        return None
    return Reading({UNSTATED: RawSplit(keys, "keys").turned()})


def proker(contents: Contents, clues: Clues) -> Reading | None:
    """ProKeR's shots, which may hold several views of each image, with nothing to tell whose."""
    name = PROKER_SHOTS.search(clues.name)
    vectors, labels = contents.arrays.get(("vecs",)), contents.arrays.get(("labels",))
    if name is None or vectors is None or labels is None or clues.key or vectors.ndim != 2:
        return None
    classes = as_numbered_classes(loaded(labels))
    reading = Reading({UNSTATED: RawSplit(vectors, "vecs", classes, "[labels]")})
    views = classes.size // (int(name["shots"]) * len(np.unique(classes)))
    if views < 2:
        return reading
    fault = f"each training image has {views} rows, which count as separate shots"
    log.warning(f"In {clues.name}, {fault}.")
    return replace(reading, facts=FeatureSet({}, provenance={"deviations": [fault]}))


def is_class_tensor(contents: Contents, clues: Clues) -> bool:
    """Whether a file is one (classes, images, D) tensor. With labels, it would be feature maps."""
    tensor = contents.arrays.get(UNNAMED)
    if tensor is None or tensor.ndim != 3 or contents.in_memory:
        return False
    if clues.labels is not None or clues.labels_nearby:
        return False
    # Vectors that were stacked with their batch axis have the shape (n, 1, D).
    return tensor.shape[1] > 1 or bool(clues.class_split)


def easy(contents: Contents, clues: Clues) -> Reading | None:
    """EASY's (classes, images, D) tensor, whose classes run from training to test."""
    if not is_class_tensor(contents, clues):
        return None
    tensor = loaded(contents.arrays[UNNAMED])
    counts = _class_counts(clues.class_split, tensor.shape)
    classes = [_without_padding(vectors) for vectors in tensor]
    splits = {}
    stop = 0
    for split, count in zip(SPLITS, counts, strict=True):
        start, stop = stop, stop + count
        if count:
            sizes = [len(vectors) for vectors in classes[start:stop]]
            splits[split] = RawSplit(
                np.concatenate(classes[start:stop]),
                name=f"classes {start} to {stop - 1}",
                labels=np.repeat(np.arange(start, stop), sizes),
                labels_origin="by position",
            )
    if dropped := sum(tensor.shape[1] - len(vectors) for vectors in classes):
        log.info(f"Dropped {dropped:,} rows that only repeat their class's last image.")
    elif _EASY_PADDING.get(counts) == tensor.shape[1]:
        fault = "small classes are padded with crops of one image, which can't be told apart"
        log.warning(f"In this EASY file, {fault}. Accuracy will be too high.")
        return Reading(splits, facts=FeatureSet({}, provenance={"deviations": [fault]}))
    return Reading(splits)


def _without_padding(vectors: np.ndarray) -> np.ndarray:
    """EASY fills up a small class with its last image, which would be support and query at once."""
    last = vectors[-1]
    is_copy = np.abs(vectors - last).max(1) <= 1e-5 * np.abs(last).max()
    first_copy = np.flatnonzero(~is_copy).max(initial=-1) + 1
    return vectors[: first_copy + 1]


def _class_counts(class_split: str | None, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The numbers of training, validation and test classes."""
    text = (class_split or "").lower()
    if text in BENCHMARKS:
        counts = tuple(len(BENCHMARKS[text].classes.get(split, [])) for split in SPLITS)
    else:
        counts = tuple(int(number) for number in re.findall(r"\d+", text))
    if len(counts) != 3 or sum(counts) != shape[0]:
        raise InputError(
            f"It holds one (classes, images, D) tensor of shape {shape}, as EASY writes, which "
            f"doesn't say how it is split. Pass --class-split with a benchmark's name, or with "
            f"TRAIN,VAL,TEST counts that add up to {shape[0]}, such as 0,0,{shape[0]}."
        )
    return counts


def mean_alone(contents: Contents, clues: Clues) -> Reading | None:
    """One (D,) vector, given as the base, which is the training mean."""
    if clues.need.role != "base" or len(contents.arrays) != 1:
        return None
    [array] = contents.arrays.values()
    if array.ndim != 1 or array.dtype.kind not in "fiu":
        return None
    return Reading({}, facts=FeatureSet({}, train_mean=loaded(array).astype(np.float64)))


def bare_array(contents: Contents, clues: Clues) -> Reading | None:
    """One array without a name, which is the features."""
    array = contents.arrays.get(UNNAMED)
    if array is None:
        return None
    if array.ndim < 2:
        raise not_a_matrix_error(array.dtype, array.shape)
    raw = RawSplit(array)
    return Reading({UNSTATED: raw.turned() if clues.key.features == (".T",) else raw})


def refuse_weights(contents: Contents, clues: Clues) -> Reading | None:
    """A checkpoint, which is refused unless --key names one of its arrays."""
    if clues.key.allows() and are_weights([spelt(address) for address in contents.arrays]):
        raise InputError(
            "It holds a network's weights, and no features. Make those with `hubless extract "
            "--weights`."
        )
    return None
