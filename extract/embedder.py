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
from ..data.images.places import without_paths
from ..data.images.split import ImageSplit
from .backbones import is_pretrained
from .backbones.pretrained import library_of, text_tower
from .backbones.text_tower import TextTower
from .devices import memory_advice
from .embedding_cache import EmbeddingCache
from .forward import Receiver, embed_pixels, frozen
from .locations import absolute_name, model_files
from .model import ImageModel
from .views import ViewAverage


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
    is_resumable: bool = False  # even without a `source`, a data set's unfinished work is kept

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
        cache = self._cache
        # A benchmark is large and never changes, so its feature file is cache enough.
        if self.is_resumable or (cache and dataset.is_benchmark):
            key = fingerprint(self._key, [images.fingerprint for images in chosen.values()])
            cache = EmbeddingCache(key, is_temporary=True)
        splits = {}
        for name, images in chosen.items():
            vectors = self._vectors(images, cache, f"Embedding {name}")
            with concerning(f"The {name} split"):
                splits[name] = make_split(vectors, images.labels, images.ids, images.support)
        if cache and cache.is_temporary:
            cache.remove()
        provenance = dataset.provenance()
        if leaks:
            provenance["may_have_seen_classes"] = leaks[-1]
        return self._feature_set(splits, provenance)

    def photos(
        self, photos: Photos, labels: Any = None, skip_unreadable: bool = False
    ) -> FeatureSet:
        """The photos as a test split. The provenance lists any that are left out."""
        ids = [entry.id for entry in photos.entries]
        with concerning(photos.name):  # wrong labels are refused before the work
            no_features = np.zeros((len(ids), 1))
            rows = make_split(no_features, photos.labels if labels is None else labels, ids)

        reader = PhotoReader(photos, self.model.rules.grey_depth)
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

    def pixels(
        self, pixels: Pixels, description: str, receive: Receiver | None = None
    ) -> np.ndarray:
        """The (n, D) features of images that are already in the model's view."""
        is_averaged = self.model.preprocess.views > 1  # then the average has joined the rotations
        return embed_pixels(
            self._network,
            pixels,
            self.model.preprocess,
            device=self.device,
            rotations=1 if is_averaged else self.model.rotations,
            batch_size=self.batch_size,
            description=description,
            receive=receive,
        )

    @cached_property
    def _network(self) -> torch.nn.Module:
        """The network as it is run. Preparing it takes longer than embedding one photo."""
        network, views = self.model.network, self.model.preprocess.views
        if views > 1:
            network = ViewAverage(network, views, self.model.rotations)
        with memory_advice("Free some, or choose a smaller network."):
            return frozen(network, self.device)

    def _vectors(
        self, images: ImageSplit | PhotoReader, cache: EmbeddingCache | None, description: str
    ) -> np.ndarray:
        """The (n, D) features. With a cache, only the images that it lacks are decoded."""
        view = self.model.preprocess.view
        if cache is None:
            return self.pixels(images.view(view), description)
        # Copies of an image share a digest, and are embedded once. Numbered, they keep their
        # places in the batches, so that an extraction that resumes gives the very same bits.
        keys = images.digests
        if cache.is_temporary:
            keys = [f"{digest} {position}" for position, digest in enumerate(keys)]
        found = cache.read(keys)
        missing = {key: position for position, key in enumerate(keys) if key not in found}
        if missing:
            pixels = images.view(view).subset(np.array(list(missing.values())))
            new_keys = list(missing)
            with cache.saving() as save:

                def receive(start: int, vectors: np.ndarray) -> None:
                    pairs = zip(new_keys[start : start + len(vectors)], vectors, strict=True)
                    save({key: vector for key, vector in pairs if images.is_readable(key)})

                vectors = self.pixels(pixels, description, receive)
            if len(missing) == len(keys):
                return vectors
            found.update(zip(missing, vectors, strict=True))
        return np.stack([found[key] for key in keys])

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What a feature set records of the model."""
        model = self.model
        record = {
            "backbone": model.backbone,
            "weights": model.fingerprint,
            "preprocess": model.preprocess.as_json(),
            "training": {key: value for key, value in model.training.items() if key != "classes"},
            "revision": model.rules.revision,
            "versions": {name: version(name) for name in ("torch", "pillow")},
        }
        if self.source and not is_function_name(self.source):
            record["weights_from"] = absolute_name(self.source)
        if is_pretrained(model.backbone):
            record["may_have_seen_classes"] = (
                "the network was pretrained on data that may include the test classes"
            )
        if model.cut_short:
            record["training_cut_short"] = model.cut_short
        return without_paths(record)

    @cached_property
    def _cache(self) -> EmbeddingCache | None:
        return EmbeddingCache(self._key) if self.source else None

    @cached_property
    def _key(self) -> str:
        """A hash of all that a vector depends on, but for the image."""
        backbone = self.model.backbone
        return fingerprint(
            self.model.rules.revision,
            [self.provenance[name] for name in ("weights", "preprocess", "versions")],
            code_fingerprint(backbone) if is_function_name(backbone) else backbone,
            version(library_of(backbone)) if is_pretrained(backbone) else False,
            self.model.blueprint,
            self.model.rotations,
            self.device.type,
        )

    def _feature_set(self, splits: dict[str, Split], of_images: dict[str, Any]) -> FeatureSet:
        return FeatureSet(
            splits,
            train_mean=mean_of(splits["train"].features) if "train" in splits else None,
            head=self.model.head,
            provenance=without_paths(self.provenance | of_images),
            name=f"{of_images['dataset']}-{self.provenance['backbone']}",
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
