"""One rule for each publisher's layout. A rule answers None where the file isn't of its kind."""

import json
import re
import shlex
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ....common.errors import InputError, listed, log, reading
from ....common.storage import check_version
from ...images.benchmarks import BENCHMARKS
from ...splits import SPLITS, split_of
from ..containers.contents import Arrays, Contents, Lazy, loaded, shown, spelt
from ..containers.hdf5 import VERSION
from ..featureset import FeatureSet, Head, to_numpy
from ..hdf5 import FORMAT_VERSION
from ..names import NAMES, split_word
from .classes import by_class, by_id
from .reading import UNSTATED, Asked, Block, Reading, not_found, two_readings

_EASY_PADDED: dict[tuple[int, ...], int] = {(351, 97, 160): 1300, (100, 50, 50): 60}


def ours(contents: Contents, asked: Asked) -> Reading | None:
    """Also as people write it by hand, with a group for each split and no version."""
    arrays = contents.arrays
    groups = [n[0] for n in arrays if n[1:] == ("features",) and split_of(str(n[0]))]
    if contents.form != "hdf5":
        return None
    if VERSION in arrays and (groups or arrays[VERSION].dtype.kind == "i"):
        check_version("It", loaded(arrays[VERSION])[()], FORMAT_VERSION)
    elif asked.key or not all((group, "labels") in arrays for group in groups):
        return None
    if not groups:
        return None
    blocks = {str(split_of(group)): _our_split(arrays, group) for group in groups}
    if len(blocks) < len(groups):
        raise InputError(f"Two of the groups {listed(groups)} name one split. Keep one of them.")
    chosen = None
    if asked.key.firm and asked.key.features:
        name = asked.key.features[0].strip("/").removesuffix("/features")
        if (chosen := split_of(name)) not in blocks and name != "features":
            raise not_found("--key", name, blocks)
    return Reading(blocks, chosen, facts=_our_facts(arrays), ours=True)


def _our_split(arrays: Arrays, group: str) -> Block:
    labels, names = (arrays.get((group, part)) for part in ("labels", "class_names"))

    def named() -> np.ndarray:
        codes, classes = loaded(codes_array).astype(np.int64), loaded(names).ravel()
        if not -1 <= codes.min() <= codes.max() < len(classes):
            raise InputError("Its labels aren't all positions in `class_names`. Write it again.")
        return np.array([*(n.decode() if isinstance(n, bytes) else str(n) for n in classes), "-1"])[
            codes
        ]

    if (codes_array := labels) is not None and names is not None:
        labels = Lazy(codes_array.shape, np.dtype(str), named)
    ids, support = (arrays.get((group, part)) for part in ("ids", "support"))
    return Block(arrays[group, "features"], group, labels, "[labels]", ids, support)


def _our_facts(arrays: Arrays) -> FeatureSet:
    def stored(name: str) -> Any:
        if (name,) not in arrays:
            return None
        text = np.ravel(loaded(arrays[name,]))[0]
        with reading(f"Its `{name}`", "JSON"):
            value = json.loads(text)
            return tuple(value) if name == "columns" else dict(value)

    head = stored("head")
    if head and (unknown := head.keys() - {field.name for field in fields(Head)}):
        raise InputError(f"Its head has {listed(unknown)}, unknown here. Upgrade hubless.")
    with reading("Its `head`", "complete"):
        head = head and Head(**head)
    mean = loaded(arrays.get(("train_mean",)))
    return FeatureSet(
        {},
        None if mean is None else np.ravel(mean),
        head,
        stored("provenance") or {},
        method=stored("method"),
        columns=stored("columns"),
    )


def _below(arrays: Arrays, position: int) -> Block | None:
    inner = {name[1:]: array for name, array in arrays.items() if name[:1] == (position,)}
    return by_class(inner, firm=True) if inner and all(len(n) == 1 for n in inner) else None


def simpleshot(contents: Contents, asked: Asked) -> Reading | None:
    """Its `output.plk`: the base mean and the test features, between those of the logits."""
    arrays = contents.arrays
    if (0,) not in arrays or arrays[0,].ndim != 1 or not (test := _below(arrays, 2)):
        return None
    if references := _below(arrays, 4):  # meta-iNat: the queries, then the references
        rows = [*loaded(references.features), *loaded(test.features)]
        test = replace(
            test,
            features=Lazy((len(rows), *test.features.shape[1:]), test.features.dtype, lambda: rows),
            labels=np.concatenate([references.labels, test.labels]),
            support=np.arange(len(rows)) < len(references.features),
        )
    mean = to_numpy(loaded(arrays[0,])).astype(np.float64)
    return Reading({"test": replace(test, name="SimpleShot's layout")}, facts=FeatureSet({}, mean))


def closer_look(contents: Contents, asked: Asked) -> Reading | None:
    """It pads to whole batches, with zeros of label 0."""
    features, labels, count = (
        contents.arrays.get((n,)) for n in ("all_feats", "all_labels", "count")
    )
    if features is None or labels is None or count is None:
        return None
    rows = min(int(np.ravel(loaded(count))[0]), len(features))
    kept = Lazy((rows, *features.shape[1:]), features.dtype, lambda: loaded(features)[:rows])
    return Reading({UNSTATED: Block(kept, "all_feats", loaded(labels)[:rows], "[all_labels]")})


def leo(contents: Contents, asked: Asked) -> Reading | None:
    """Each key is a prefix, the class and the image, joined by hyphens."""
    features, keys = (contents.arrays.get((name,)) for name in ("embeddings", "keys"))
    if features is None or keys is None or ("labels",) in contents.arrays:
        return None
    texts = [key.decode() if isinstance(key, bytes) else str(key) for key in loaded(keys)]
    if not all(text.count("-") >= 2 for text in texts):
        return None
    _, labels, ids = zip(*(text.split("-", 2) for text in texts), strict=True)
    return Reading({UNSTATED: Block(features, "embeddings", labels, "[keys]", ids)})


def dictionary(contents: Contents, asked: Asked) -> Reading | None:
    """From class to vectors, or from id to vector. `--key '*'` says that the keys are classes."""
    arrays, firm = contents.arrays, asked.key.features == ("*",)
    if firm:
        block = by_class(arrays, firm=True) if () not in arrays else None
        if not block and asked.key.firm:
            raise InputError("--key '*' takes each array as a class, but they differ in width.")
        return Reading({UNSTATED: block}) if block else None
    names = {spelt(name) for name in arrays}
    if asked.key.features and (asked.key.firm or asked.key.features[0] in names):
        return None
    if block := by_id(arrays, asked.labels_nearby):
        return Reading({UNSTATED: block})
    if asked.labels or asked.labels_nearby or not (block := by_class(arrays)):
        return None
    splitless = [name for name in names if not split_word(name)]
    if not splitless:
        return None
    # Two matrices of one shape may as well be two layers, and `train` may be a vehicle.
    plain = contents.form != "pickle" or not any(isinstance(a, Lazy) for a in arrays.values())
    equal = len(arrays) == 2 and len({array.shape for array in arrays.values()}) == 1
    textual = any(isinstance(name[0], str) for name in arrays)
    if (textual and plain and equal) or any(map(split_of, names)):
        readings = [
            (f"only {shown(n, a)}", f"--key {shlex.quote(spelt(n))}") for n, a in arrays.items()
        ]
        raise two_readings(
            "It", [(f"each of {listed(sorted(names))} is a class", "--key '*'"), *readings]
        )
    return Reading({UNSTATED: block})


def easy(contents: Contents, asked: Asked) -> Reading | None:
    """One (classes, images, D) tensor, whose classes run from training to test."""
    tensor = contents.arrays.get(())
    if tensor is None or tensor.ndim != 3 or asked.labels or asked.labels_nearby:
        return None
    if tensor.shape[1] == 1 and not asked.class_split:  # vectors stacked with their batch axis
        return None
    values = to_numpy(loaded(tensor))
    counts = _class_counts(asked.class_split, values.shape)
    # EASY fills up small classes with their last image, which would be support and query at once.
    sizes = []
    for vectors in values:
        close = np.abs(vectors - vectors[-1]).max(1) <= 1e-5 * np.abs(vectors[-1]).max()
        sizes.append(int(np.flatnonzero(~close).max(initial=-1)) + 2)
    edges = np.cumsum([0, *counts])
    blocks = {}
    for name, start, stop in zip(SPLITS, edges[:-1], edges[1:], strict=True):
        if stop > start:
            rows = np.concatenate([values[c, : sizes[c]] for c in range(start, stop)])
            labels = np.repeat(np.arange(start, stop), sizes[start:stop])
            blocks[name] = Block(rows, f"classes {start} to {stop - 1}", labels, "by position")
    facts = FeatureSet({})
    if repeats := values.shape[0] * values.shape[1] - sum(sizes):
        log.info(f"Dropped {repeats:,} rows that only repeat their class's last image.")
    elif _EASY_PADDED.get(counts) == values.shape[1]:
        fault = "small classes are padded with crops of one image, which can't be told apart"
        log.warning(f"In this EASY file, {fault}. Accuracy will be too high.")
        facts = FeatureSet({}, provenance={"deviations": [fault]})
    return Reading(blocks, facts=facts)


def _class_counts(class_split: str | None, shape: tuple[int, ...]) -> tuple[int, ...]:
    text = (class_split or "").lower()
    if text in BENCHMARKS:
        counts = tuple(len(BENCHMARKS[text].classes.get(split, [])) for split in SPLITS)
    else:
        counts = tuple(map(int, re.findall(r"\d+", text)))
    if len(counts) != 3 or sum(counts) != shape[0]:
        raise InputError(
            f"It holds one (classes, images, D) tensor of shape {shape}, as EASY writes, which "
            f"doesn't say how it is split. Pass --class-split with a benchmark's name, or with "
            f"TRAIN,VAL,TEST counts that add up to {shape[0]}, such as 0,0,{shape[0]}."
        )
    return counts


def mean_alone(contents: Contents, asked: Asked) -> Reading | None:
    """One (D,) vector, given as the base, is the training mean."""
    arrays = list(contents.arrays.values())
    if (
        asked.role != "base"
        or len(arrays) != 1
        or arrays[0].ndim != 1
        or arrays[0].dtype.kind != "f"
    ):
        return None
    return Reading({}, facts=FeatureSet({}, to_numpy(loaded(arrays[0])).astype(np.float64)))


def bare(contents: Contents, asked: Asked) -> Reading | None:
    array = contents.arrays.get(())
    return Reading({UNSTATED: Block(array)}) if array is not None and array.ndim > 1 else None


def are_weights(arrays: Arrays) -> bool:
    endings = (".weight", ".bias", ".running_mean", ".running_var")
    layers = sum(spelt(name).endswith(endings) for name in arrays)
    return layers > 1 and not any(spelt(name) in NAMES["features"] for name in arrays)


def weights(contents: Contents, asked: Asked) -> Reading | None:
    if are_weights(contents.arrays):
        raise InputError(
            "It holds a network's weights, and no features. Make those with `hubless extract "
            "--weights`."
        )
    return None


RULES = (ours, simpleshot, closer_look, leo, easy, mean_alone, bare, weights, dictionary)
