"""Where each example came from: its photo, the time it was taken, and its group."""

import os
from dataclasses import dataclass, fields
from itertools import takewhile
from pathlib import Path, PurePosixPath, PureWindowsPath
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
        return origins


def below_common_folder(ids: list[str]) -> tuple[Path | None, list[str]]:
    """Absolute paths as a folder and the paths within it, so that they can be passed on."""
    is_absolute = [name.startswith("/") or PureWindowsPath(name).is_absolute() for name in ids]
    if not any(is_absolute):
        return None, ids
    paths = [PurePosixPath(name.replace("\\", "/")) for name in ids]
    absolute = [path for path, marked in zip(paths, is_absolute, strict=True) if marked]
    levels = zip(*(path.parent.parts for path in absolute), strict=False)
    shared = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    while True:
        within = [
            "/".join(path.parts[len(shared) :]) if marked else name
            for name, path, marked in zip(ids, paths, is_absolute, strict=True)
        ]
        if len(set(within)) >= len({*paths}) or len(shared) <= 1:
            return Path(*shared), within
        shared.pop()  # as a shortened path has become one of the relative ones
