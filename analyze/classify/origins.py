"""Where each example came from: its photo, the time it was taken, and its group."""

import os
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ...data.images.photos import Photos
from ...data.images.places import located, without_paths
from ...data.images.source import Entry


@dataclass(frozen=True, eq=False)
class Origins:
    """Each field has an item for each example."""

    times: np.ndarray  # in seconds, or NaN
    groups: np.ndarray  # the scene that the user gave it, or None
    folders: np.ndarray  # the folder that was named, or None
    photos: np.ndarray  # an `Entry`, or None

    @classmethod
    def unknown(cls, count: int) -> Self:
        times = np.full(count, np.nan)
        return cls(times, np.full(count, None), np.full(count, None), np.full(count, None))

    @classmethod
    def of_photos(cls, photos: Photos) -> Self:
        count = len(photos.entries)
        return cls(
            times=photos.times,
            groups=np.full(count, None),
            folders=np.full(count, str(photos.root) if photos.root else None),
            photos=np.fromiter(photos.entries, object, count),
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def subset(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def photos_called(self, ids: np.ndarray) -> Photos:
        """The photos that are known, each under its example's id."""
        pairs = zip(ids.tolist(), self.photos, strict=True)
        return Photos(None, [entry._replace(id=name) for name, entry in pairs if entry])

    def as_json(self) -> dict[str, Any]:
        """What a model stores of them. It holds no absolute path."""
        folders = list(dict.fromkeys(folder for folder in self.folders if folder))
        files = [
            [folders.index(folder), os.path.relpath(entry.path, folder)]
            if folder and entry and entry.path
            else None
            for folder, entry in zip(self.folders, self.photos, strict=True)
        ]
        return {
            "times": [None if np.isnan(time) else time for time in self.times.tolist()],
            "groups": self.groups.tolist(),
            "folders": [without_paths({"data": folder}) for folder in folders],
            "files": files,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        places = [str(located(folder, folder["data"])) for folder in stored["folders"]]
        origins = cls.unknown(len(stored["files"]))
        origins.times[:] = np.array(stored["times"], float)
        origins.groups[:] = stored["groups"]
        for row, file in enumerate(stored["files"]):
            if file:
                folder, name = places[file[0]], file[1]
                origins.folders[row] = folder
                origins.photos[row] = Entry(None, None, name, os.path.join(folder, name))
        return origins  # as a shortened path has become one of the relative ones
