"""One model on one device, which embeds data sets and loose photos by the same steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..common.errors import InputError, concerning, listed, log
from ..common.storage import fingerprint
from ..common.usercode import code_fingerprint, is_function_name
from ..data.features.class_text import ClassText
from ..data.features.featureset import FeatureSet, Split, make_split, mean_of
from ..data.images.class_names import in_words
from ..data.images.dataset import Dataset
from ..data.images.decoding import check_unreadable
from ..data.images.options import DEFAULT_TEMPLATE, DEFAULT_TEXT_WEIGHTS, NetworkOptions
from ..data.images.photos import PhotoReader, Photos
from ..data.images.pixels import Pixels
from ..data.images.split import ImageSplit
from .backbones import is_pretrained
from .backbones.pretrained import library_of, text_tower
from .backbones.text_tower import TextTower
from .embedding_cache import EmbeddingCache
from .forward import embed_pixels
from .locations import absolute_name, model_files
from .model import ImageModel
from .views import ViewAverage

REVISION = 1  # of the embedding cache: raise it when the same photo and model give another vector
_PART = 512  # images between saves to that cache, which is the most that an interruption loses


@dataclass(frozen=True)
class Embedder:
    """Turns images into feature sets that record how they were made."""

    model: ImageModel
    device: torch.device
    batch_size: int | None = None
    # The name that the model was loaded by. With one, it is recorded and vectors are cached.
    # A module given in Python has none, as its weights don't settle what it does.
    source: str | None = None
    files: list[Path] = field(default_factory=list)  # that the model was read from

    @classmethod
    def of(
        cls,
        options: NetworkOptions,
        model: ImageModel,
        device: torch.device,
        batch_size: int | None = None,
    ) -> "Embedder":
        """The embedder of a model that was loaded as `options` say."""
        named = options.backbone if options.weights is None else options.weights
        source = str(named) if isinstance(named, str | Path) else None
        files = model_files(options.weights, options.backbone)
        return cls(model, device, batch_size, source=source, files=files)

    def dataset(self, dataset: Dataset, names: Sequence[str] | None = None) -> FeatureSet:
        """The features of the splits that are named, or of all."""
        chosen = {name: dataset.split(name) for name in names or dataset.splits}
        leaks = _report_leaks(self.model, dataset, list(chosen))
        # A benchmark is large and never changes, so its feature file is cache enough.
        cache = None if dataset.is_benchmark else self._cache
        splits = {}
        for name, images in chosen.items():
            vectors = self._vectors(images, cache, f"Embedding {name}")
            with concerning(f"The {name} split"):
                splits[name] = make_split(vectors, images.labels, images.ids, images.support)
        provenance = dataset.provenance() | {"deviations": dataset.deviations + leaks}
        return self._feature_set(splits, provenance)

    def photos(
        self, photos: Photos, labels: Any = None, skip_unreadable: bool = False
    ) -> FeatureSet:
        """The photos as a test split. The provenance lists any that are left out."""
        ids = [entry.id for entry in photos.entries]
        with concerning(photos.name):  # wrong labels are refused before the work
            no_features = np.zeros((len(ids), 1))
            rows = make_split(no_features, photos.labels if labels is None else labels, ids)

        reader = PhotoReader(photos)
        vectors = self._vectors(reader, self._cache, "Embedding photos")
        faults = reader.faults()
        check_unreadable(list(faults.values()), skip_unreadable)
        if len(faults) == len(ids):
            raise InputError("No photo can be read. Mend them, or give others.")

        kept = np.setdiff1d(np.arange(len(ids)), list(faults))
        with concerning(photos.name):
            split = replace(rows.subset(kept), features=make_split(vectors[kept]).features)
        provenance = photos.provenance()
        if faults:
            provenance["unreadable"] = [ids[position] for position in faults]
        return self._feature_set({"test": split}, provenance)

    @property
    def has_text(self) -> bool:
        """Whether the model also embeds sentences."""
        return self._tower is not None

    def sentences(self, sentences: Sequence[str]) -> np.ndarray:
        """(n, D) a unit vector for each sentence, in the images' space."""
        return self.require_text().embed(sentences, self.device)

    def text(
        self,
        classes: Sequence[str],
        templates: Sequence[str] | None = None,
        names: Sequence[str] | None = None,
    ) -> ClassText:
        """Each class's prototype: the mean direction of its name in each of the templates.

        `names` are what the classes are called in those sentences, if not by their labels.
        """
        templates = templates or [DEFAULT_TEMPLATE]
        sentences = [
            template.replace("{}", in_words(str(name)))
            for name in (classes if names is None else names)
            for template in templates
        ]
        vectors = self.sentences(sentences).reshape(len(classes), len(templates), -1)
        return ClassText.make(vectors.sum(1), classes, self.require_text().logit_scale, templates)

    def require_text(self) -> TextTower:
        if self._tower is None:
            raise InputError(
                f"{self.source or self.model.backbone} embeds only images, and no text. Choose a "
                f"model that does both, such as --weights {DEFAULT_TEXT_WEIGHTS}."
            )
        return self._tower

    @cached_property
    def _tower(self) -> TextTower | None:
        """Only weights that come straight from a hub have one, as fine-tuning leaves its space."""
        if not self.model.is_from_hub:
            return None
        with torch.random.fork_rng([]):  # building a network draws from the caller's generator
            return text_tower(self.model.backbone)

    def pixels(self, pixels: Pixels, description: str) -> np.ndarray:
        """The (n, D) features of images that are already in the model's view."""
        network, rotations = self.model.network, self.model.rotations
        if self.model.preprocess.views > 1:
            network = ViewAverage(network, self.model.preprocess.views, rotations)
            rotations = 1  # the average has joined them
        return embed_pixels(
            network,
            pixels,
            self.model.preprocess,
            device=self.device,
            rotations=rotations,
            batch_size=self.batch_size,
            description=description,
        )

    def _vectors(
        self, images: ImageSplit | PhotoReader, cache: EmbeddingCache | None, description: str
    ) -> np.ndarray:
        """The (n, D) features. With a cache, only the images that it lacks are decoded."""
        view = self.model.preprocess.view
        if cache is None:
            return self.pixels(images.view(view), description)
        digests = images.digests
        found = cache.read(digests)
        # Copies of an image share a digest, and are embedded once.
        missing = {digest: i for i, digest in enumerate(digests) if digest not in found}
        positions = np.array(list(missing.values()))
        parts = [positions[start : start + _PART] for start in range(0, len(positions), _PART)]
        for number, part in enumerate(parts, 1):
            title = f"{description}, part {number} of {len(parts)}"
            pixels = images.view(view).subset(part)
            vectors = self.pixels(pixels, title if len(parts) > 1 else description)
            fresh = {digests[i]: vector for i, vector in zip(part, vectors, strict=True)}
            cache.write({digest: fresh[digest] for digest in fresh if images.is_readable(digest)})
            found |= fresh
        return np.stack([found[digest] for digest in digests])

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What a feature set records of the model."""
        model = self.model
        record = {
            "backbone": model.backbone,
            "weights": model.fingerprint,
            "preprocess": model.preprocess.as_json(),
            "training": {key: value for key, value in model.training.items() if key != "classes"},
            "versions": {name: version(name) for name in ("torch", "pillow")},
        }
        if self.source and not is_function_name(self.source):
            record["weights_from"] = absolute_name(self.source)
        return record

    @cached_property
    def _cache(self) -> EmbeddingCache | None:
        """The cache whose key covers all that a vector depends on, but for the image."""
        if self.source is None:
            return None
        backbone = self.model.backbone
        key = fingerprint(
            REVISION,
            [self.provenance[name] for name in ("weights", "preprocess", "versions")],
            code_fingerprint(backbone) if is_function_name(backbone) else backbone,
            version(library_of(backbone)) if is_pretrained(backbone) else False,
            self.model.blueprint,
            self.model.rotations,
            self.device.type,
        )
        return EmbeddingCache(key)

    def _feature_set(self, splits: dict[str, Split], of_images: dict[str, Any]) -> FeatureSet:
        return FeatureSet(
            splits,
            train_mean=mean_of(splits["train"].features) if "train" in splits else None,
            head=self.model.head,
            provenance=of_images | self.provenance,
            name=f"{of_images['dataset']}-{self.model.backbone}",
        )


def classes_seen(model: ImageModel, dataset: Dataset, split: str) -> list[str]:
    """The classes of a split that the model was trained on."""
    classes = dataset.splits[split].classes if split in dataset.splits else []
    return sorted(set(classes) & set(model.training.get("classes", [])))


def _report_leaks(model: ImageModel, dataset: Dataset, splits: list[str]) -> list[str]:
    """Warn of each split for testing whose classes the model has seen, and return the marks."""
    leaks = []
    for name in ("val", "test"):
        if name in splits and (seen := classes_seen(model, dataset, name)):
            leak = (
                f"the weights were trained on {model.training['dataset']}, which includes "
                f"{len(seen)} of {dataset.name}'s {name} classes"
            )
            log.warning(f"Not few-shot: {leak}: {listed(seen)}.")
            leaks.append(leak)
    return leaks
