"""Embedding a user's photos, for `embed`, `fit` and `predict`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import InputError, concerning, log, reading
from ..common.progress import track
from ..common.resources import free_cores, prefetch
from ..common.usercode import is_function_name
from ..data.features.featureset import FeatureSet, make_split
from ..data.images.cache import Pixels
from ..data.images.options import NetworkOptions
from ..data.images.photos import Photos, digest, read
from .backbones import is_pretrained
from .devices import pick_device
from .embedding import Embedder, Weights, find_model, weights_path
from .preprocessing import Preprocess


class _Decoded(Pixels):
    """A camera's photos are slow to decode. Small blocks use every core, and move the bar."""

    def batches(self, size: int, description: str) -> Iterator[np.ndarray]:
        return super().batches(min(size, 16), description)


class PhotoEmbedder:
    """One model, for any number of sets of photos."""

    def __init__(
        self,
        photos: Photos,
        *,
        weights: Weights = None,
        backbone: str | None = None,
        preprocess: str | None = None,
        size: int | None = None,
        views: int | None = None,
        device: str = "auto",
        batch_size: int | None = None,
        like: FeatureSet | None = None,
    ) -> None:
        """Whatever isn't given is as it was for the features `like`."""
        where = pick_device(device)
        chosen: str | Preprocess | None = preprocess
        if like is not None:
            weights, backbone = _recorded_model(like, weights, backbone)
            if not preprocess and "preprocess" in like.provenance:
                with reading(like.name, "a feature file"):
                    chosen = Preprocess.from_json(like.provenance["preprocess"])
        model = find_model(weights, photos, backbone, chosen, size, views)
        self.files = weights_path(weights, backbone)
        self.embedder = Embedder(model, where, batch_size, backbone if weights is None else weights)
        expected = like.provenance.get("weights") if like is not None else None
        if like is not None and expected not in (None, self.embedder.provenance["weights"]):
            raise InputError(
                f"{like.name} was made with other weights than those of {self.embedder.source}: "
                f"{_origin(like)}, as it was then. Pass those as --weights, or embed the examples "
                "again."
            )

    def photos(
        self, photos: Photos, labels: Any = None, skip_unreadable: bool = False
    ) -> FeatureSet:
        return self(photos, labels, skip_unreadable)

    def __call__(
        self, photos: Photos, labels: Any = None, skip_unreadable: bool = False
    ) -> FeatureSet:
        """The photos as a test split. The provenance lists any that are left out."""
        entries = photos.entries
        if labels is None and all(entry.label for entry in entries):
            labels = [entry.label for entry in entries]
        with concerning(photos.name):  # before the work
            rows = make_split(np.zeros((len(entries), 1)), labels, [e.id for e in entries])
        vectors, faults = self._vectors(photos)
        report = f"{len(faults)} unreadable image{'s' * (len(faults) != 1)}:\n  "
        report += "\n  ".join(faults[position] for position in sorted(faults))
        if faults and not skip_unreadable:
            raise InputError(f"{report}\nMend or remove them, or pass --skip-unreadable.")
        if len(faults) == len(entries):
            raise InputError(f"No photo can be read. {report}\nMend them.")
        if faults:
            log.warning(f"Skipped {report}")
        kept = np.setdiff1d(np.arange(len(entries)), list(faults))
        with concerning(photos.name):
            split = replace(rows.subset(kept), features=make_split(vectors[kept]).features)
        provenance: dict[str, Any] = {
            "dataset": photos.name,
            "data": str(photos.root) if photos.root else None,
        }
        if faults:
            provenance["unreadable"] = [entries[position].id for position in sorted(faults)]
        return self.embedder.feature_set({"test": split}, provenance)

    def _vectors(self, photos: Photos) -> tuple[np.ndarray, dict[int, str]]:
        entries, view = photos.entries, self.embedder.model.preprocess.view
        faults: dict[int, str] = {}

        def identify(position: int) -> str:
            try:
                return digest(entries[position])
            except InputError:
                return f"unreadable {position}"  # `pixels` meets the same fault, and notes it

        def pixels(position: int) -> np.ndarray:
            try:
                return view.of(read(entries[position]))
            except InputError as fault:
                faults[position] = str(fault)
                return np.zeros((view.size, view.size, 3), np.uint8)

        def embed(positions: np.ndarray, part: str) -> np.ndarray:
            wanted = _Decoded(
                len(positions), lambda some: np.stack([pixels(p) for p in positions[some].tolist()])
            )
            vectors = self.embedder.pixels(wanted, f"Embedding photos{part}")
            vectors[np.isin(positions, list(faults))] = np.nan
            return vectors

        # A PIL image loads itself when first read, which two threads mustn't start at once.
        files = all(isinstance(entry.image, str) for entry in entries)
        found = prefetch(identify, range(len(entries)), free_cores() if files else 0)
        digests = list(track(found, "Reading photos", len(entries)))
        vectors = self.embedder.photos(digests, embed)
        failed = {digests[position] for position in faults}
        for position in [p for p, d in enumerate(digests) if d in failed and p not in faults]:
            pixels(position)  # a copy of an unreadable file
        return vectors, faults


def embedder_for(
    options: NetworkOptions, photos: Photos, like: FeatureSet | None = None
) -> PhotoEmbedder:
    """The network that `options` name. What they leave open is as it was for `like`."""
    names = set(NetworkOptions.model_fields) - {"skip_unreadable"}
    return PhotoEmbedder(photos, like=like, **{name: getattr(options, name) for name in names})


def _origin(features: FeatureSet) -> str:
    record = features.provenance
    return str(record.get("weights_from") or record.get("backbone") or "a network of its own")


def _recorded_model(
    features: FeatureSet, weights: Weights, backbone: str | None
) -> tuple[Weights, str | None]:
    name, source = features.provenance.get("backbone", ""), features.provenance.get("weights_from")
    if is_function_name(name) and not backbone and isinstance(weights, str | Path | None):
        raise InputError(
            f"{features.name} was made with the backbone {name}, and a feature file never runs "
            f"code by itself. If you trust that file, pass --backbone {name}."
        )
    if weights is not None:
        return weights, backbone or (name if source and _is_file(weights) else None)
    if source and (is_pretrained(source) or _is_file(source)):
        return source, backbone or (None if is_pretrained(source) else name)
    if not source and (backbone or is_pretrained(name)):
        return None, backbone or name
    raise InputError(
        f"Photos must be embedded with the weights that made {features.name}: "
        f"{_origin(features)}{', which is no longer there' * bool(source)}. Pass --weights."
    )


def _is_file(weights: Weights) -> bool:
    name = str(weights)
    return isinstance(weights, str | Path) and (
        Path(name).exists() or Path(name.rpartition(":")[0]).is_file()
    )
