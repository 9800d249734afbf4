"""Episodes as an `.npz` file of row numbers, for scoring another code base on the same ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, concerning, reading
from ...common.outputs import output
from ...common.resources import require_memory
from ...common.storage import check_version
from ...data.features.featureset import Split
from .episodes import BalancedEpisodes, Episodes, UnevenEpisodes

FORMAT_VERSION = 2  # version 1 has only balanced episodes, and is still written where it serves


def write_episodes(path: Path, split: Split, protocols: Sequence[Episodes]) -> None:
    arrays: dict[str, Any] = {"labels": split.labels}
    if split.ids is not None:
        arrays["ids"] = split.ids
    for episodes in protocols:
        name = f"{episodes.size.ways}way_{episodes.size.shots}shot"
        if episodes.dirichlet is not None:
            name += f"_dirichlet{episodes.dirichlet:g}"
        while f"support_{name}" in arrays:  # a file may hold several sets of one shape
            name += "_"
        arrays |= {f"{part}_{name}": values for part, values in _arrays_of(episodes).items()}
    all_balanced = all(isinstance(episodes, BalancedEpisodes) for episodes in protocols)
    with output(path, "episodes") as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, episodes_version=1 if all_balanced else FORMAT_VERSION, **arrays)


def _arrays_of(episodes: Episodes) -> dict[str, Any]:
    if isinstance(episodes, BalancedEpisodes):
        rows = episodes.rows_of(range(len(episodes)))
        support, query = np.split(rows, [episodes.size.shots], axis=2)
        return {"support": support, "query": query}
    task = episodes.tasks()
    answers = _ways_of(episodes.answers(task), episodes.classes_of_ways(task))
    arrays: dict[str, Any] = {
        "support": task.support_by_way,
        "query": task.query,
        "answers": answers,
    }
    if episodes.dirichlet is not None:
        arrays["dirichlet"] = episodes.dirichlet
    return arrays


def _ways_of(answers: np.ndarray, classes_of_ways: np.ndarray) -> np.ndarray:
    """The way of each query's class, as (episodes, queries), or −1 where it is none of them."""
    ways = np.full(answers.shape, -1, np.int32)
    for way, classes in enumerate(classes_of_ways.T):
        ways[answers == classes[:, None]] = way
    return ways


def read_episodes(path: Path, split: Split) -> list[Episodes]:
    """Every set of episodes in the file, checked against the split."""
    with reading(path, "an .npz file of episodes"), np.load(path) as file:
        require_memory(sum(member.file_size for member in file.zip.infolist()), path)
        arrays = dict(file)
        check_version(path, int(arrays.get("episodes_version", 1)), FORMAT_VERSION)
    names = [name for name in arrays if name.startswith("support") or name.endswith("support")]
    with concerning(path):
        if not names or any(name.replace("support", "query") not in arrays for name in names):
            raise InputError("It needs a `support` and a `query` array of row numbers. Add them.")
        both_have_ids = "ids" in arrays and split.ids is not None
        if both_have_ids and not np.array_equal(arrays["ids"], split.row_ids):
            raise InputError("It was drawn from other images, or another order. Export it again.")
        return [_episodes_named(name, arrays, split) for name in names]


def _episodes_named(name: str, arrays: dict[str, np.ndarray], split: Split) -> Episodes:
    support, query = arrays[name], arrays[name.replace("support", "query")]
    _check_arrays(support, query, len(split))
    support, query = support.astype(np.int32), query.astype(np.int32)
    _check_classes(support, query, split.codes)
    episodes: Episodes
    if query.ndim == 3:
        rows = np.concatenate([support, query], axis=2)
        episodes = BalancedEpisodes.of_rows(split, rows, shots=support.shape[2])
    else:
        stored = arrays.get(name.replace("support", "dirichlet"))
        episodes = UnevenEpisodes(split, support, query, None if stored is None else float(stored))
    episodes.follows = ("episodes_from", "disjoint")
    return episodes


def _check_arrays(support: np.ndarray, query: np.ndarray, rows: int) -> None:
    shapes_agree = (
        support.ndim == 3
        and query.ndim in (2, 3)
        and query.shape[:-1] == support.shape[: query.ndim - 1]
    )
    are_whole = support.dtype.kind in "iu" and query.dtype.kind in "iu"
    if not (shapes_agree and are_whole and support.size and query.size and support.shape[1] > 1):
        raise InputError(
            f"Its arrays are {support.shape} and {query.shape}. Give whole numbers of shape "
            "(episodes, ways, shots), and (episodes, ways, queries) or (episodes, M)."
        )
    if min(support.min(), query.min()) < 0 or max(support.max(), query.max()) >= rows:
        raise InputError(f"It names rows outside 0 to {rows - 1}. Use the matching features.")


def _check_classes(support: np.ndarray, query: np.ndarray, codes: np.ndarray) -> None:
    count = len(support)
    by_way = codes[np.concatenate([support, query], axis=2) if query.ndim == 3 else support]
    classes_of_ways = by_way[..., 0]
    answers = _ways_of(codes[query].reshape(count, -1), classes_of_ways)
    all_rows = np.hstack([support.reshape(count, -1), query.reshape(count, -1)])
    faults = {
        "mixes classes within a way": (by_way != classes_of_ways[..., None]).any((1, 2)),
        "has one class in two ways": _has_repeats(classes_of_ways),
        "has a query of none of its ways": (answers < 0).any(1),
        "uses a row twice": _has_repeats(all_rows),
    }
    for fault, in_episode in faults.items():
        if in_episode.any():
            raise InputError(f"Episode {in_episode.argmax()} {fault}. Use the matching features.")


def _has_repeats(values: np.ndarray) -> np.ndarray:
    return (np.diff(np.sort(values)) == 0).any(1)
