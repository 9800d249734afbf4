"""Embedding a data set's splits with a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ..analyze.arguments import whole_number
from ..common.errors import InputError, concerning, listed, log
from ..common.storage import check_output, fingerprint
from ..common.usercode import code_fingerprint, is_function_name
from ..data.features import hdf5
from ..data.features.featureset import FeatureSet, Split, make_split, mean_of
from ..data.images.cache import Pixels
from ..data.images.dataset import Dataset, DataSpec, open_dataset
from ..data.images.split import ImageSplit
from ..data.splits import split_name
from . import embedding_cache
from .backbones import BACKBONES, HUBS, backbone_name, create_backbone, is_pretrained, pretrained
from .checkpoints import Model, load_model, locate
from .devices import pick_device
from .forward import batch_size_for, embed_batches, embed_pixels
from .preprocessing import MOST_VIEWS, SIZES, Images, Preprocess, preprocess_for
from .views import Averaged

REVISION = 1  # of the embedding cache: raise it when the same photo and model give another vector

Weights = nn.Module | str | Path | None


def embed_tensor(
    network: nn.Module, inputs: Any, device: str, batch_size: int | None, views: int | None
) -> np.ndarray:
    batch = torch.as_tensor(inputs)
    if batch.ndim != 4 or not batch.is_floating_point() or not len(batch):
        raise InputError(
            f"Images in memory must be floats of shape (n, 3, H, W), already standardized, and "
            f"these are {batch.dtype} of shape {tuple(batch.shape)}. Convert them."
        )
    if views is not None and whole_number("views", views, 1, MOST_VIEWS) > 1:
        network = Averaged(network, views, 1)
    where = pick_device(device)
    size = batch_size or batch_size_for(batch.shape[-1], where)
    return embed_batches(network, batch.float().split(size), len(batch), where)


def find_model(
    weights: Weights,
    images: Images,
    backbone: str | None,
    preprocess: str | Preprocess | None,
    size: int | None = None,
    views: int | None = None,
) -> Model:
    size = None if size is None else whole_number("size", size, *SIZES)
    views = None if views is None else whole_number("views", views, 1, MOST_VIEWS)
    if weights is None and is_pretrained(backbone):
        weights = backbone
    if weights is None and (not backbone or backbone_name(backbone) in BACKBONES):
        raise InputError(
            "There is no model. Pass --weights: a run's folder, a file, hf:NAME or timm:NAME."
        )
    with torch.random.fork_rng([]):  # building a network draws from the caller's generator
        if isinstance(weights, str | Path):
            model = load_model(weights, images, backbone, preprocess, size)
        else:
            network = create_backbone(str(backbone)) if weights is None else weights
            name = backbone or type(network).__name__
            chosen = preprocess or "auto"
            chosen = preprocess_for(chosen, images) if isinstance(chosen, str) else chosen
            model = Model(network, name, chosen.at(size) if size else chosen)
            if size and weights is None:
                pretrained.adapt(name, network, size)
            if not preprocess:
                log.warning(
                    f"No preprocessing was named for this network. Assuming: {model.preprocess}."
                )
    return replace(model, preprocess=replace(model.preprocess, views=views)) if views else model


def weights_path(weights: Weights, backbone: str | None) -> list[Path]:
    """The files that a model is read from."""
    names = [str(name) for name in (weights, backbone) if isinstance(name, str | Path)]
    files = [folder for name in names if (folder := _folder_of(name))]
    files += [Path(name.rpartition(":")[0]) for name in names if is_function_name(name)]
    if isinstance(weights, str | Path) and not is_pretrained(str(weights)):
        files += [Path(weights), locate(str(weights))[0]]
    return [path for path in files if path.exists()]


@dataclass(frozen=True)
class Embedder:
    model: Model
    device: torch.device
    batch_size: int | None = None
    # Where the model came from. With it, that is recorded and photos' vectors are cached.
    source: Weights = None

    @cached_property
    def provenance(self) -> dict[str, Any]:
        model = self.model
        record = {
            "backbone": model.backbone,
            "weights": model.fingerprint,
            "preprocess": model.preprocess.as_json(),
            "training": {key: value for key, value in model.training.items() if key != "classes"},
            "versions": {name: version(name) for name in ("torch", "pillow")},
        }
        if isinstance(self.source, str | Path) and not is_function_name(str(self.source)):
            record["weights_from"] = _absolute(str(self.source))
        return record

    @cached_property
    def key(self) -> str | None:
        """None for a module given in Python, whose behaviour its weights don't settle."""
        if not isinstance(self.source, str | Path):
            return None
        name, head = self.model.backbone, self.model.head
        return fingerprint(
            REVISION,
            [self.provenance[k] for k in ("weights", "preprocess", "versions")],
            code_fingerprint(name) if is_function_name(name) else name,
            is_pretrained(name) and version(HUBS[name.partition(":")[0]]),
            getattr(self.model.network, "hubless_blueprint", None),
            head.views if head else 1,
            self.device.type,
        )

    def pixels(self, pixels: Pixels, description: str) -> np.ndarray:
        network, preprocess = self.model.network, self.model.preprocess
        rotations = self.model.head.views if self.model.head else 1
        if preprocess.views > 1:
            network, rotations = Averaged(network, preprocess.views, rotations), 1
        return embed_pixels(
            network, pixels, preprocess, self.device, rotations, self.batch_size, description
        )

    def photos(
        self, digests: Sequence[str], embed: Callable[[np.ndarray, str], np.ndarray]
    ) -> np.ndarray:
        return embedding_cache.vectors(self.key, digests, embed)

    def feature_set(self, splits: dict[str, Split], provenance: dict[str, Any]) -> FeatureSet:
        mean = mean_of(splits["train"].features) if "train" in splits else None
        name = f"{provenance['dataset']}-{self.model.backbone}"
        return FeatureSet(splits, mean, self.model.head, provenance | self.provenance, name)


def _absolute(weights: str) -> str:
    if not is_pretrained(weights):
        return str(Path(weights).expanduser().absolute())
    folder = _folder_of(weights)
    return f"{weights.rpartition(':')[0]}:{folder.absolute()}" if folder else weights


def _folder_of(name: str) -> Path | None:
    """Of a hub's model that lies on disk."""
    hub, _, rest = name.rpartition(":")
    return Path(rest) if hub in ("hf", "timm:local-dir") and Path(rest).is_dir() else None


def extract(
    weights: Weights,
    spec: DataSpec,
    *,
    backbone: str | None = None,
    preprocess: str | None = None,
    size: int | None = None,
    views: int | None = None,
    splits: Sequence[str] = (),
    device: str = "auto",
    batch_size: int | None = None,
    out: Path | None = None,
    split_seed: int | None = None,
    quiet: bool = False,
    grid: dict[str, list[Any]] | None = None,
    remember: bool = False,
) -> FeatureSet:
    """`grid` records the settings among which validation chose these weights.

    `remember` records where the weights lie, and caches the vectors of a user's photos. A recipe's
    steps need neither: their folder may move, and is their cache.
    """
    where = pick_device(device)
    names = [split_name(name) for name in splits]
    if out and out.is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a file, such as features.h5.")
    check_output(out, "extracted", weights_path(weights, backbone))
    dataset = open_dataset(spec, split_seed, quiet)
    model = find_model(weights, dataset, backbone, preprocess, size, views)
    if is_pretrained(model.backbone):
        log.warning(
            f"{model.backbone} was pretrained on data that may include the test classes, so its "
            "accuracy can't be compared with few-shot results."
        )
    recorded = model.training.get("split_seed")
    if recorded is not None and dataset.split_seed is None and _seen(model, dataset, "test"):
        # The folder that the model was trained on: keep its training classes out of the test.
        dataset = open_dataset(spec, recorded, quiet=True)
    source = (backbone if weights is None else weights) if remember else None
    embedder = Embedder(model, where, batch_size, source)
    features = _embed_dataset(embedder, dataset, names or list(dataset.splits), not spec.benchmark)
    if grid:
        features.provenance["grid"] = grid
    if out:
        hdf5.write(out, features)
    return features


def _seen(model: Model, dataset: Dataset, split: str) -> list[str]:
    classes = dataset.splits[split].classes if split in dataset.splits else []
    return sorted(set(classes) & set(model.training.get("classes", [])))


def _embed_dataset(embedder: Embedder, dataset: Dataset, names: list[str], own: bool) -> FeatureSet:
    model, chosen = embedder.model, {name: dataset.split(name) for name in names}
    provenance = dataset.provenance()
    for name in ("val", "test"):
        if name in chosen and (seen := _seen(model, dataset, name)):
            leak = (
                f"the weights were trained on {model.training['dataset']}, which includes "
                f"{len(seen)} of {dataset.name}'s {name} classes"
            )
            log.warning(f"Not few-shot: {leak}: {listed(seen)}.")
            provenance["deviations"] = [*provenance["deviations"], leak]

    def some(name: str, images: ImageSplit, positions: np.ndarray, part: str) -> np.ndarray:
        pixels = images.view(model.preprocess.view).subset(positions)
        return embedder.pixels(pixels, f"Embedding {name}{part}")

    splits = {}
    for name, images in chosen.items():
        if own and embedder.key:
            digests = images.cache.index["digest"][images.rows].tolist()
            vectors = embedder.photos(digests, partial(some, name, images))
        else:
            vectors = embedder.pixels(images.view(model.preprocess.view), f"Embedding {name}")
        with concerning(f"The {name} split"):
            splits[name] = make_split(vectors, images.labels, images.ids, images.support)
    return embedder.feature_set(splits, provenance)
