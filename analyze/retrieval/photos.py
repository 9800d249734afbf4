"""Photos and sentences as the gallery, the queries or the bank of a search."""

import os
import re
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py

from ...common.errors import InputError, log
from ...data.features.featureset import FeatureSet, Split, make_split
from ...data.features.files import load_features
from ...data.images.photos import Photos, are_photos, find_photos
from ...data.images.places import below_common_folder, located
from ..inputs.embedding import Network
from ..inputs.pictures import Pictured
from .options import SearchOptions

# A word with a folder or an ending, or any text with the ending of a file, is a mistyped path.
_LIKE_A_PATH = re.compile(r"\S*[/\\]\S*|.*\S\.[A-Za-z][A-Za-z0-9]{0,11}")


class Media:
    """Finds the photos and sentences among a search's inputs at once, and embeds them on demand."""

    def __init__(self, options: SearchOptions) -> None:
        self._options = options
        self._sentences = _sentences_in(options.query)
        self._network = Network(options, for_text=bool(self._sentences))
        # Folders are read as classes only for a truth that needs them.
        self._by_folders = isinstance(options.truth, str) and options.truth.lower() == "labels"
        self._sources = {"gallery": options.gallery, "bank": options.bank}
        if not self._sentences:
            self._sources["query"] = options.query
        self._photos = {
            role: self._find(source) for role, source in self._sources.items() if are_photos(source)
        }
        if not self.are_given:
            self._network.note_unused(besides=["device"])

    @property
    def are_given(self) -> bool:
        return bool(self._photos or self._sentences)

    @property
    def files(self) -> list[Any]:
        """All that is read, which no output may replace."""
        photos = [file for found in self._photos.values() for file in found.files]
        return [*self._sources.values(), *photos, *self._network.files]

    def gallery(self) -> Any:
        """The gallery as features."""
        if "gallery" not in self._photos:
            return self._options.gallery
        return self._embedded("gallery", like=self._given_features())

    def beside(self, gallery: FeatureSet) -> SearchOptions:
        """The options, with the queries and the bank as features in the gallery's space."""
        embedded: dict[str, FeatureSet] = {}
        for role in ("query", "bank"):
            if role in self._photos:
                self._photos[role] = _named_as_in(gallery, self._photos[role])
                embedded[role] = self._embedded(role, like=gallery)
        if self._sentences:
            if "backbone" not in gallery.provenance and not self._network.is_named:
                raise InputError(
                    f"There is no file or folder {self._sentences[0]}. Check the path. If it is a "
                    f"sentence, name the network that made {gallery.name} with --weights."
                )
            vectors = self._network.sentences(self._sentences, like=gallery)
            name = textwrap.shorten(" / ".join(self._sentences), 60, placeholder=" …")
            rows = make_split(vectors, ids=self._sentences)
            embedded["query"] = FeatureSet({"test": rows}, name=f"“{name}”")
        return self._options.model_copy(update=embedded)

    def pictured(self, role: str, features: FeatureSet, rows: Split) -> Pictured:
        """The rows of the `gallery` or the `query`, with their photos where those can be found."""
        return Pictured(replace(features, splits={"test": rows}), self._photos.get(role))

    def _given_features(self) -> FeatureSet | None:
        """A feature file among the other inputs, as photos must be embedded as its rows were."""
        for role in ("query", "bank", "base"):
            source = getattr(self._options, role)
            if isinstance(source, str | Path) and _is_hdf5_file(source):
                return load_features(source, split=[])
        return None

    def _find(self, source: Any) -> Photos:
        photos = find_photos(source, in_classes=False)
        if photos.root is None:
            for file in photos.files:
                if not file.is_file():
                    raise InputError(f"There is no photo {file}. Check the path.")
        if not self._by_folders:
            return photos
        # A photo's class is its folder, unless that is the very folder that was given.
        entries = [e._replace(label=Path(e.id).parent.name or None) for e in photos.entries]
        return replace(photos, entries=entries)

    def _embedded(self, role: str, like: FeatureSet | None) -> FeatureSet:
        photos = _without_absolute_ids(self._photos[role])
        self._photos[role] = photos
        features = self._network.photos(photos, like=like)
        # With their place known, the results of two folders or photos of one name are kept apart.
        place = photos.files[0] if len(photos.files) == 1 and not photos.root else photos.root
        return replace(features, name=place.name, files=(place,)) if place else features


def _is_hdf5_file(source: str | Path) -> bool:
    path = os.path.expanduser(source)
    return os.path.isfile(path) and h5py.is_hdf5(path)


def _sentences_in(query: Any) -> list[str]:
    """The query, if it is one sentence or a list of them, and so names no file."""
    texts = list(query) if isinstance(query, list | tuple) else [query]
    if not texts or not all(isinstance(text, str) and _is_sentence(text) for text in texts):
        return []
    if len(texts) == 1:
        log.info(f"No file is called “{texts[0]}”, so that is searched for as a sentence.")
    return texts


def _is_sentence(text: str) -> bool:
    paths = (text, text.partition("=")[2])  # as in NAME=FILE
    exists = any(os.path.exists(os.path.expanduser(path)) for path in paths)
    return bool(text.strip()) and not exists and not _LIKE_A_PATH.fullmatch(text)


def _named_as_in(gallery: FeatureSet, photos: Photos) -> Photos:
    """Photos that lie in the gallery's folder take their ids there, and so are its own rows."""
    folder = located(gallery.provenance, gallery.provenance.get("data"))
    if folder is None:
        return photos
    root = Path(folder).resolve()
    entries = []
    for entry in photos.entries:
        file = Path(entry.path).parent.resolve() / Path(entry.path).name if entry.path else None
        if file and file.is_relative_to(root):
            entry = entry._replace(id=file.relative_to(root).as_posix())
        entries.append(entry)
    return replace(photos, entries=entries)


def _without_absolute_ids(photos: Photos) -> Photos:
    """Ids are written to files that get passed on, so paths lose the folders that they share."""
    _, ids = below_common_folder([entry.id for entry in photos.entries])
    entries = [entry._replace(id=name) for entry, name in zip(photos.entries, ids, strict=True)]
    return replace(photos, entries=entries)
