"""Finding the features in what a file holds. `docs/formats.md` lists the layouts."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import InputError, listed, log
from ...images.benchmarks import BENCHMARKS
from ...splits import SPLITS, split_name, split_of
from ..featureset import FeatureSet, Split, make_split, to_numpy
from ..hints import Hints as Hints

UNSTATED = ""

# Each part's names, the most telling first.
NAMES = {
    "features": "features feature feats feat embeddings embedding all_feats vectors x data arr_0",
    "labels": "labels label all_labels class_name class targets target y arr_1",
    "ids": "ids id image_id filename filenames file_name file path paths image name",
    "split": "split splits",
    "support": "support",
    "mean": "mean",
}
_EASY_PADDED: dict[tuple[int, ...], int] = {(351, 97, 160): 1300, (100, 50, 50): 60}


def interpret(content: Any, labels: Any, class_split: str | None) -> FeatureSet:
    if isinstance(content, Mapping):
        return _from_mapping(content, labels)
    if isinstance(content, list | tuple):
        if len(content) in (4, 6) and isinstance(content[2], Mapping):
            return _simpleshot(content)
        if len(content) == 2:
            return FeatureSet({UNSTATED: make_split(*content)})
    elif hasattr(content, "shape"):
        if content.ndim == 3 and labels is None:
            return _easy(to_numpy(content), class_split)
        return FeatureSet({UNSTATED: make_split(content, labels)})
    raise _unrecognized(f"a {type(content).__name__}")


def _unrecognized(found: str) -> InputError:
    return InputError(
        f"There are no features in it, only {found}. Store (n, D) `features` and (n,) `labels`."
    )


def _from_mapping(content: Mapping[Any, Any], labels: Any) -> FeatureSet:
    if "embeddings" in content and "keys" in content:
        return _leo(content)
    groups = _by_split(content)
    mean = _part(groups.get("train", {}), "mean")
    splits: dict[str, Split] = {}
    for name, parts in groups.items():
        if (features := _part(parts, "features")) is None:
            continue
        own = _part(parts, "labels") if labels is None else labels
        if "count" in parts and "all_feats" in parts:
            # CloserLook pads to whole batches, with zeros of label 0.
            count = int(np.ravel(parts["count"])[0])
            features, own = features[:count], own[:count]
        split = make_split(features, own, _part(parts, "ids"), _part(parts, "support"))
        if (column := _part(parts, "split")) is None:
            splits[name] = split
        else:
            words, codes = np.unique(to_numpy(column).astype(str), return_inverse=True)
            homes = np.array([split_name(word) for word in words])[codes]
            splits |= {str(h): split.subset(np.flatnonzero(homes == h)) for h in np.unique(homes)}
    if not splits:
        if not _is_by_class(content):
            raise _unrecognized(listed(content) or "an empty container")
        splits = {UNSTATED: _by_class(content)}  # PT-MAP, S2M2 and Distribution Calibration
    return FeatureSet(splits, None if mean is None else to_numpy(mean).astype(np.float64).ravel())


def _by_split(content: Mapping[Any, Any]) -> dict[str, dict[str, Any]]:
    """Sort keys such as `test_features`, `X_train` and `val: {...}` into their splits."""
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in content.items():
        words = re.split(r"[_/\- ]", str(key).lower())
        split = next(filter(None, map(split_of, words)), UNSTATED)
        rest = "_".join(word for word in words if not split_of(word))
        if split and not rest and isinstance(value, Mapping):
            groups[split] |= {str(name).lower(): part for name, part in value.items()}
        else:
            groups[split][rest or "features"] = value
    return groups


def _part(parts: dict[str, Any], role: str) -> Any:
    return next((parts[name] for name in NAMES[role].split() if name in parts), None)


def _is_by_class(content: Mapping[Any, Any]) -> bool:
    # Bare matrices under names are a state dict; under numbers they are classes.
    return bool(content) and all(
        isinstance(value, list) or (not isinstance(key, str) and np.ndim(value) == 2)
        for key, value in content.items()
    )


def _by_class(content: Mapping[Any, Any]) -> Split:
    labels = [label for label, vectors in content.items() for _ in vectors]
    return make_split([to_numpy(v) for vectors in content.values() for v in vectors], labels)


def _simpleshot(content: Any) -> FeatureSet:
    """Its `output.plk`: the base mean and the test features, between those of the logits."""
    test = _by_class(content[2])
    if len(content) == 6:  # meta-iNat: the queries, then the references
        references = _by_class(content[4])
        test = make_split(
            np.concatenate([references.features, test.features]),
            np.concatenate([np.asarray(references.labels), np.asarray(test.labels)]),
            support=np.arange(len(references) + len(test)) < len(references),
        )
    return FeatureSet({"test": test}, to_numpy(content[0]).astype(np.float64).ravel())


def _leo(content: Mapping[str, Any]) -> FeatureSet:
    keys = [key.decode() if isinstance(key, bytes) else str(key) for key in content["keys"]]
    _, labels, ids = zip(*(key.split("-", 2) for key in keys), strict=True)
    return FeatureSet({UNSTATED: make_split(content["embeddings"], labels, ids)})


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


def _easy(tensor: np.ndarray, class_split: str | None) -> FeatureSet:
    counts = _class_counts(class_split, tensor.shape)
    # EASY fills up small classes with their last image, which would be support and query at once.
    sizes = []
    for vectors in tensor:
        close = np.abs(vectors - vectors[-1]).max(1) <= 1e-5 * np.abs(vectors[-1]).max()
        sizes.append(int(np.flatnonzero(~close).max(initial=-1)) + 2)
    edges = np.cumsum([0, *counts])
    splits = {}
    for name, start, stop in zip(SPLITS, edges[:-1], edges[1:], strict=True):
        if stop > start:
            rows = np.concatenate([tensor[c, : sizes[c]] for c in range(start, stop)])
            splits[name] = make_split(rows, np.repeat(np.arange(start, stop), sizes[start:stop]))
    features = FeatureSet(splits)
    if repeats := tensor.shape[0] * tensor.shape[1] - sum(sizes):
        log.info(f"Dropped {repeats:,} rows that only repeat their class's last image.")
    elif _EASY_PADDED.get(counts) == tensor.shape[1]:
        fault = "small classes are padded with crops of one image, which can't be told apart"
        log.warning(f"In this EASY file, {fault}. Accuracy will be too high.")
        return replace(features, provenance={"deviations": [fault]})
    return features
