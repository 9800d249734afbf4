"""Episodes as an `.npz` file of row numbers, for scoring another code base on the same ones."""

from pathlib import Path
from typing import Any

import numpy as np

from ...data.errors import InputError, concerning, reading
from ...data.features.featureset import Split
from ...data.resources import require_memory
from ...data.storage import atomic, check_version
from .sampling import Episodes

FORMAT_VERSION = 1


def write_episodes(path: Path, split: Split, drawn: list[Episodes]) -> None:
    arrays: dict[str, Any] = {"labels": split.labels}
    if split.ids is not None:
        arrays["ids"] = split.ids
    for episodes in drawn:
        name = f"{episodes.protocol.ways}way_{episodes.shots}shot"
        arrays |= {f"support_{name}": episodes.support, f"query_{name}": episodes.query}
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, episodes_version=FORMAT_VERSION, **arrays)


def read_episodes(path: Path, split: Split) -> list[Episodes]:
    with reading(path, "an .npz file of episodes"), np.load(path) as file:
        require_memory(sum(member.file_size for member in file.zip.infolist()), path)
        arrays = dict(file)
        check_version(path, int(arrays.get("episodes_version", 1)), FORMAT_VERSION)
    names = [name.removeprefix("support") for name in arrays if name.startswith("support")]
    with concerning(path):
        if not names or any(f"query{name}" not in arrays for name in names):
            raise InputError("It needs a `support` and a `query` array of row numbers. Add them.")
        if (
            "ids" in arrays
            and split.ids is not None
            and not np.array_equal(arrays["ids"], split.ids)
        ):
            raise InputError("It was drawn from other images, or another order. Export it again.")
        return [_checked(arrays[f"support{n}"], arrays[f"query{n}"], split) for n in names]


def _checked(support: np.ndarray, query: np.ndarray, split: Split) -> Episodes:
    shaped = support.ndim == query.ndim == 3 and support.shape[:2] == query.shape[:2]
    whole = {support.dtype.kind, query.dtype.kind} <= set("iu")
    if not (shaped and whole and support.size and query.size and support.shape[1] > 1):
        raise InputError(
            f"Its arrays are {support.shape} and {query.shape}. Give whole numbers of shape "
            "(episodes, ways, shots) and (episodes, ways, queries)."
        )
    rows = np.concatenate([support, query], axis=2, dtype=np.int64)
    if rows.min() < 0 or rows.max() >= len(split):
        raise InputError(f"It names rows outside 0 to {len(split) - 1}. Use the matching features.")
    codes = split.codes[rows]
    faults = {
        "mixes classes within a way": (codes != codes[..., :1]).any((1, 2)),
        "has one class in two ways": (np.diff(np.sort(codes[..., 0])) == 0).any(1),
        "uses a row twice": (np.diff(np.sort(rows)) == 0).any((1, 2)),
    }
    for fault, where in faults.items():
        if where.any():
            raise InputError(f"Episode {where.argmax()} {fault}. Use the matching features.")
    return Episodes(rows.astype(np.int32), support.shape[2])
