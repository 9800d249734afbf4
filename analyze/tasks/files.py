"""Episodes as an `.npz` file of row numbers, for scoring another code base on the same ones."""

from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, concerning, reading
from ...common.resources import require_memory
from ...common.storage import atomic, check_version
from ...data.features.featureset import Split
from .sampling import Balanced, Episodes, Flat

FORMAT_VERSION = 2  # version 1 has no flat queries, and is still written where it serves


def write_episodes(path: Path, split: Split, drawn: list[Episodes]) -> None:
    arrays: dict[str, Any] = {"labels": split.labels}
    if split.ids is not None:
        arrays["ids"] = split.ids
    for episodes in drawn:
        name = "{}way_{}shot".format(*episodes.protocol)
        if episodes.dirichlet is not None:
            name += f"_dirichlet{episodes.dirichlet:g}"
            arrays[f"dirichlet_{name}"] = episodes.dirichlet
        while f"support_{name}" in arrays:  # a file may hold several sets of one shape
            name += "_"
        if isinstance(episodes, Balanced):
            support, query = np.split(episodes.rows, [episodes.shots], axis=2)
        else:
            support, query, arrays[f"answers_{name}"] = episodes.part()
        arrays |= {f"support_{name}": support, f"query_{name}": query}
    version = 1 if all(isinstance(episodes, Balanced) for episodes in drawn) else FORMAT_VERSION
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, episodes_version=version, **arrays)


def read_episodes(path: Path, split: Split) -> list[Episodes]:
    with reading(path, "an .npz file of episodes"), np.load(path) as file:
        require_memory(sum(member.file_size for member in file.zip.infolist()), path)
        arrays = dict(file)
        check_version(path, int(arrays.get("episodes_version", 1)), FORMAT_VERSION)
    names = [n for n in arrays if n.startswith("support") or n.endswith("support")]

    def beside(name: str, part: str) -> Any:
        return arrays.get(name.replace("support", part))

    with concerning(path):
        if not names or any(beside(name, "query") is None for name in names):
            raise InputError("It needs a `support` and a `query` array of row numbers. Add them.")
        if (
            "ids" in arrays
            and split.ids is not None
            and not np.array_equal(arrays["ids"], split.ids)
        ):
            raise InputError("It was drawn from other images, or another order. Export it again.")
        return [
            _checked(arrays[n], beside(n, "query"), beside(n, "dirichlet"), split) for n in names
        ]


def _checked(support: np.ndarray, query: np.ndarray, dirichlet: Any, split: Split) -> Episodes:
    shared = query.ndim - 1  # the episodes, and the ways too unless the queries are flat
    shaped = support.ndim == 3 and shared in (1, 2) and support.shape[:shared] == query.shape[:-1]
    whole = {support.dtype.kind, query.dtype.kind} <= set("iu")
    if not (shaped and whole and support.size and query.size and support.shape[1] > 1):
        raise InputError(
            f"Its arrays are {support.shape} and {query.shape}. Give whole numbers of shape "
            "(episodes, ways, shots), and (episodes, ways, queries) or (episodes, M)."
        )
    if min(support.min(), query.min()) < 0 or max(support.max(), query.max()) >= len(split):
        raise InputError(f"It names rows outside 0 to {len(split) - 1}. Use the matching features.")
    support, query = support.astype(np.int32), query.astype(np.int32)
    by_way = support if shared == 1 else np.concatenate([support, query], axis=2)
    codes, flat = split.codes[by_way], query.reshape(len(query), -1)
    asked, answers = split.codes[flat], np.full(flat.shape, -1, np.int32)
    for way in range(support.shape[1]):
        answers[asked == codes[:, way, :1]] = way
    every = np.hstack([support.reshape(len(flat), -1), flat])
    faults = {
        "mixes classes within a way": (codes != codes[..., :1]).any((1, 2)),
        "has one class in two ways": (np.diff(np.sort(codes[..., 0])) == 0).any(1),
        "has a query of none of its ways": (answers < 0).any(1),
        "uses a row twice": (np.diff(np.sort(every)) == 0).any(1),
    }
    for fault, where in faults.items():
        if where.any():
            raise InputError(f"Episode {where.argmax()} {fault}. Use the matching features.")
    if shared == 2:
        return Balanced(by_way, support.shape[2])
    return Flat(support, flat, answers, None if dirichlet is None else float(dirichlet))
