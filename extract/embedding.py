"""Embedding a data set's splits with a model."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ..data.errors import InputError, concerning, listed, log
from ..data.features import hdf5
from ..data.features.featureset import FeatureSet, make_split, mean_of
from ..data.images.dataset import Dataset, DataSpec, open_dataset
from ..data.splits import split_name
from .backbones import BACKBONES, backbone_name, create_backbone
from .checkpoints import Model, load_model
from .devices import pick_device
from .forward import batch_size_for, embed_batches, embed_pixels
from .preprocessing import preprocess_for


def embed_tensor(
    network: nn.Module, inputs: Any, device: str, batch_size: int | None
) -> np.ndarray:
    batch = torch.as_tensor(inputs)
    if batch.ndim != 4 or not batch.is_floating_point() or not len(batch):
        raise InputError(
            f"Images in memory must be floats of shape (n, 3, H, W), already standardized, and "
            f"these are {batch.dtype} of shape {tuple(batch.shape)}. Convert them."
        )
    where = pick_device(device)
    size = batch_size or batch_size_for(batch.shape[-1], where)
    return embed_batches(network, batch.float().split(size), len(batch), where)


def find_model(
    weights: nn.Module | str | Path | None,
    dataset: Dataset,
    backbone: str | None,
    preprocess: str | None,
) -> Model:
    if weights is None and backbone and backbone.startswith("timm:"):
        weights = backbone
    if isinstance(weights, str | Path):
        return load_model(weights, dataset, backbone, preprocess)
    if weights is None and (not backbone or backbone_name(backbone) in BACKBONES):
        raise InputError("There is no model. Pass --weights: a run's folder, a file or timm:NAME.")
    network = create_backbone(str(backbone)) if weights is None else weights
    chosen = preprocess_for(preprocess or "auto", dataset)
    if not preprocess:
        log.warning(f"No preprocessing was named for this network. Assuming: {chosen}.")
    return Model(network, backbone or type(network).__name__, chosen)


def extract(
    weights: nn.Module | str | Path | None,
    spec: DataSpec,
    *,
    backbone: str | None = None,
    preprocess: str | None = None,
    splits: Sequence[str] = (),
    device: str = "auto",
    batch_size: int | None = None,
    out: Path | None = None,
    split_seed: int | None = None,
    quiet: bool = False,
    grid: dict[str, list[Any]] | None = None,
) -> FeatureSet:
    """`grid` records the settings among which validation chose these weights."""
    where = pick_device(device)
    names = [split_name(name) for name in splits]
    if out and out.is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a file, such as features.h5.")
    dataset = open_dataset(spec, split_seed, quiet)
    model = find_model(weights, dataset, backbone, preprocess)
    recorded = model.training.get("split_seed")
    if recorded is not None and dataset.split_seed is None and _seen(model, dataset, "test"):
        # The folder that the model was trained on: keep its training classes out of the test.
        dataset = open_dataset(spec, recorded, quiet=True)
    features = embed_dataset(model, dataset, names or list(dataset.splits), where, batch_size)
    if grid:
        features.provenance["grid"] = grid
    if out:
        hdf5.write(out, features)
    return features


def embed_folders(
    weights: str | None,
    folders: dict[int, str],
    backbone: str | None,
    preprocess: str | None,
    device: str,
    skip_unreadable: bool,
) -> dict[int, FeatureSet]:
    """For `predict`: the supports at 0, and at 1 the queries, whose subfolders mean nothing."""
    where = pick_device(device)
    datasets = {
        role: open_dataset(
            DataSpec(str(Path(path).absolute()), None, False, skip_unreadable, role == 1)
        )
        for role, path in folders.items()
    }
    model = find_model(weights, next(iter(datasets.values())), backbone, preprocess)
    model = replace(model, training={})  # labelling classes seen in training is no leak
    return {role: embed_dataset(model, d, ["test"], where, None) for role, d in datasets.items()}


def _seen(model: Model, dataset: Dataset, split: str) -> list[str]:
    classes = dataset.splits[split].classes if split in dataset.splits else []
    return sorted(set(classes) & set(model.training.get("classes", [])))


def embed_dataset(
    model: Model, dataset: Dataset, names: list[str], device: torch.device, batch_size: int | None
) -> FeatureSet:
    chosen = {name: dataset.split(name) for name in names}
    provenance = dataset.provenance()
    for name in ("val", "test"):
        if name in chosen and (seen := _seen(model, dataset, name)):
            leak = (
                f"the weights were trained on {model.training['dataset']}, which includes "
                f"{len(seen)} of {dataset.name}'s {name} classes"
            )
            log.warning(f"Not few-shot: {leak}: {listed(seen)}.")
            provenance["deviations"] = [*provenance["deviations"], leak]
    views = model.head.views if model.head else 1
    splits = {}
    for name, images in chosen.items():
        pixels = images.view(model.preprocess.view)
        vectors = embed_pixels(
            model.network, pixels, model.preprocess, device, views, batch_size, f"Embedding {name}"
        )
        with concerning(f"The {name} split"):
            splits[name] = make_split(vectors, images.labels, images.ids, images.support)
    provenance |= {
        "backbone": model.backbone,
        "weights": model.fingerprint,
        "preprocess": model.preprocess.as_json(),
        "training": {key: value for key, value in model.training.items() if key != "classes"},
        "versions": {name: version(name) for name in ("torch", "pillow")},
    }
    mean = mean_of(splits["train"].features) if "train" in splits else None
    return FeatureSet(splits, mean, model.head, provenance, f"{dataset.name}-{model.backbone}")
