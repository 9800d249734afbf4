"""Small pictures of a feature set's photos, for a page that holds them."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...common.progress import track
from ...common.resources import free_cores, prefetch
from ...data.features.featureset import FeatureSet
from ...data.images.photos import Photos, are_photos, thumbnail
from ...data.images.places import located
from ...data.images.source import Entry

_SIDE = 160  # of a picture, in pixels


@dataclass(frozen=True)
class Pictured:
    """Features with their photos, where those are at hand or still lie where they were embedded."""

    features: FeatureSet
    photos: Photos | None

    def pictures(self, rows: Iterable[int], side: int = _SIDE) -> dict[int, str]:
        """A data URL for each of these rows whose photo can be found."""
        entries = {row: entry for row in sorted(set(rows)) if (entry := self._entry(row))}
        drawn = prefetch(lambda entry: thumbnail(entry, side), entries.values(), free_cores())
        jpegs = track(drawn, "Drawing photos", len(entries))
        return {
            row: f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
            for row, jpeg in zip(entries, jpegs, strict=True)
            if jpeg
        }

    @cached_property
    def ids(self) -> list[str]:
        return self.features["test"].row_ids.tolist()

    @cached_property
    def _at_hand(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in self.photos.entries} if self.photos else {}

    def _entry(self, row: int) -> Entry | None:
        name, provenance = self.ids[row], self.features.provenance
        if name in self._at_hand:
            return self._at_hand[name]
        path = Path(located(provenance, provenance.get("data")) or "", name)
        if "backbone" in provenance and path.is_file() and are_photos(path):
            return Entry(None, None, name, str(path))
        return None
