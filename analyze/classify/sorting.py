"""Copying photos into a folder for each class. No file is ever replaced or removed."""

import filecmp
import itertools
import re
import shutil
from pathlib import Path

import pandas as pd

from ...common.errors import InputError, listed
from ...common.outputs import check_folder
from ...common.progress import track
from ...common.storage import atomic, walk
from ...data.images.photos import Photos

UNKNOWN_FOLDER = "unknown"
_NOT_IN_NAMES = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$')  # on some system, or it would hide
_LONGEST_NAME = 200  # bytes


def check_sorting(folder: Path | None, photos: Photos | None) -> None:
    """Refuse, before the work, what `sort_into` couldn't do."""
    if folder is None:
        return
    if photos is None or len(photos.files) < len(photos.entries):
        raise InputError("--sort-into copies the photos' files, so give --query a folder of them.")
    check_folder(folder, "--sort-into")
    if photos.root and folder.resolve().is_relative_to(photos.root):
        raise InputError(
            f"--sort-into {folder} lies within the queries' folder, where the copies would be "
            "labelled again. Choose a folder outside it."
        )


def sort_into(folder: Path, table: pd.DataFrame, photos: Photos) -> None:
    """Copy each photo into its label's folder, or into `unknown` if it is marked so."""
    file_of = {entry.id: Path(str(entry.path)) for entry in photos.entries}
    labels = table["label"].astype(str).where(~table["unknown"].fillna(False).astype(bool), None)
    folder_of = _folder_names(sorted(set(table["label"].astype(str))))
    taken: set[str] = set()
    copies = {}  # from the target to its source
    for name, label in zip(table["id"], labels, strict=True):
        within = folder / (UNKNOWN_FOLDER if pd.isna(label) else folder_of[label])
        copies[_free_place(file_of[name], within, taken)] = file_of[name]

    _refuse_earlier_sorting(folder, copies)
    missing = [target for target in copies if not target.exists()]
    for target in track(missing, "Copying photos", len(missing)):
        with atomic(target) as temporary:
            shutil.copyfile(copies[target], temporary)
        shutil.copystat(copies[target], target)


def _folder_names(labels: list[str]) -> dict[str, str]:
    """A folder's name for each class, which every system allows and tells from the others."""
    names: dict[str, str] = {}
    taken = {UNKNOWN_FOLDER}
    for label in labels:
        name = _NOT_IN_NAMES.sub("_", label.encode()[:_LONGEST_NAME].decode(errors="ignore"))
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        names[label] = name
    return names


def _free_place(file: Path, folder: Path, taken: set[str]) -> Path:
    """The first of `a.jpg`, `a-2.jpg`, … that is free, or holds this photo from an earlier run."""
    numbered = (f"{file.stem}-{number}{file.suffix}" for number in itertools.count(2))
    places = (folder / name for name in itertools.chain([file.name], numbered))
    place = next(
        place
        for place in places
        if str(place).casefold() not in taken
        and (not place.exists() or filecmp.cmp(file, place, shallow=False))
    )
    taken.add(str(place).casefold())
    return place


def _refuse_earlier_sorting(folder: Path, copies: dict[Path, Path]) -> None:
    """A photo that lies under another class may have been moved there by hand, so it must stay."""
    by_size: dict[int, list[Path]] = {}
    for file in copies.values():
        by_size.setdefault(file.stat().st_size, []).append(file)
    elsewhere = [
        path.relative_to(folder)
        for path in walk(folder)
        if path not in copies
        and any(
            path.stem.startswith(file.stem) and filecmp.cmp(file, path, shallow=False)
            for file in by_size.get(path.stat().st_size, [])
        )
    ]
    if elsewhere:
        raise InputError(
            f"{folder} already holds {len(elsewhere):,} of these photos under other classes: "
            f"{listed(elsewhere, 3)}. Nothing was copied. Give --sort-into a new folder."
        )
