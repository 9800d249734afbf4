"""Tasks as an `.npz` file of row numbers, for scoring another code base on the same ones."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, choose, concerning, reading
from ...common.outputs import output
from ...common.resources import require_memory
from ...common.storage import check_version
from ...data.features.featureset import Split, encode_labels
from . import PROTOCOLS
from .episodes import BalancedEpisodes, Episodes, UnevenEpisodes
from .meta_dataset import MetaDataset
from .options import ProtocolOptions
from .protocol import Protocol
from .sampling import ClassPool
from .task import Task
from .train_test import TrainTest, train_then_test

# Version 1 has only balanced episodes, 2 adds uneven ones, and 3 the other protocols. A file gets
# the lowest version that serves.
FORMAT_VERSION = 3
EXPORTED = (Episodes, TrainTest, MetaDataset)

_NO_ROW = -1  # fills up the tasks that are smaller than the largest

Arrays = dict[str, Any]


def write_episodes(path: Path, split: Split, protocols: Sequence[Protocol]) -> None:
    """Write the tasks of protocols of one kind, with the labels and ids of the scored split."""
    arrays: Arrays = _row_names(split) | {"episodes_version": 1}
    for protocol in protocols:
        name, parts = _stored_form(protocol)
        while f"support_{name}" in arrays:  # a file may hold several sets of one shape
            name += "_"
        arrays |= {f"{part}_{name}": values for part, values in parts.items()}
        if isinstance(protocol, TrainTest):
            arrays |= {"protocol": "train-test", "episodes_version": 3}
            arrays |= _row_names(protocol.train, prefix="train_")
        elif isinstance(protocol, MetaDataset):
            arrays |= {"protocol": "meta-dataset", "episodes_version": 3}
        elif isinstance(protocol, UnevenEpisodes):
            arrays["episodes_version"] = 2
    with output(path, "episodes") as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def _row_names(split: Split, prefix: str = "") -> Arrays:
    columns = {"labels": split.labels, "ids": split.ids}
    return {prefix + name: column for name, column in columns.items() if column is not None}


def _stored_form(protocol: Protocol) -> tuple[str, Arrays]:
    """The ending of the names of a protocol's arrays, and the arrays."""
    if isinstance(protocol, MetaDataset):
        support = _padded([task.support[0] for task in protocol.episodes])
        query = _padded([task.query[0] for task in protocol.episodes])
        return "meta_dataset", {"support": support, "query": query}
    name = f"{protocol.ways}way_{protocol.shots}shot"
    if isinstance(protocol, TrainTest):
        support = protocol.supports_of(range(len(protocol)))
        return name, {"support": support, "query": protocol.query - len(protocol.train)}
    if protocol.dirichlet is not None:
        name += f"_dirichlet{protocol.dirichlet:g}"
    assert isinstance(protocol, Episodes)
    return name, _arrays_of(protocol)


def _padded(lists: Sequence[np.ndarray]) -> np.ndarray:
    table = np.full((len(lists), max(map(len, lists))), _NO_ROW, np.int32)
    for line, rows in zip(table, lists, strict=True):
        line[: len(rows)] = rows
    return table


def _arrays_of(episodes: Episodes) -> Arrays:
    if isinstance(episodes, BalancedEpisodes):
        rows = episodes.rows_of(range(len(episodes)))
        support, query = np.split(rows, [episodes.size.shots], axis=2)
        return {"support": support, "query": query}
    task = episodes.tasks()
    answers = _ways_of(episodes.answers(task), episodes.classes_of_ways(task))
    arrays: Arrays = {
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


def stored_protocol(path: Path) -> str | None:
    """The protocol that the file says its tasks are of. One made by hand may say nothing."""
    with reading(path, "an .npz file of episodes"), np.load(path) as file:
        check_version(path, int(file.get("episodes_version", 1)), FORMAT_VERSION)
        if "protocol" in file:
            return choose("protocol", str(file["protocol"]), PROTOCOLS)
        return "episodes" if "episodes_version" in file else None


def read_episodes(
    options: ProtocolOptions, protocol: str, split: Split, others: Mapping[str, Split]
) -> Sequence[Protocol]:
    """Every set of tasks in the file of --episodes-from, checked against the splits."""
    path = options.episodes_from
    assert path is not None
    with reading(path, "an .npz file of episodes"), np.load(path) as file:
        require_memory(sum(member.file_size for member in file.zip.infolist()), path)
        arrays = dict(file)
    names = [name for name in arrays if name.startswith("support") or name.endswith("support")]
    with concerning(path):
        if not names or any(name.replace("support", "query") not in arrays for name in names):
            raise InputError("It needs a `support` and a `query` array of row numbers. Add them.")
        _check_ids(arrays.get("ids"), split)
        if protocol == "train-test":
            _check_ids(arrays.get("train_ids"), others["train"])
            rows = train_then_test(others["train"], split)
            return [_draws_named(name, arrays, rows, others["train"]) for name in names]
        if protocol == "meta-dataset":
            return [_varied_episodes_named(name, arrays, split) for name in names]
        stored = [_episodes_named(name, arrays, split) for name in names]
    if options.disjoint:
        for episodes in stored:
            episodes.add_disjoint(ClassPool(split.classes, split.codes), options.seed)
    return stored


def _check_ids(ids: np.ndarray | None, split: Split) -> None:
    if ids is not None and split.ids is not None and not np.array_equal(ids, split.ids):
        raise InputError("It was drawn from other images, or another order. Export it again.")


def _draws_named(name: str, arrays: Arrays, rows: Split, train: Split) -> TrainTest:
    support, query = arrays[name], arrays[name.replace("support", "query")]
    if support.ndim != 3 or query.ndim != 1 or support.shape[1] < 2:
        raise InputError(
            f"Its arrays are {support.shape} and {query.shape}. Give rows of the train split as "
            "(draws, ways, shots), and rows of the test split as (queries,)."
        )
    _check_rows(support, len(train))
    _check_rows(query, len(rows) - len(train))
    support = support.astype(np.int32)
    by_way = train.codes[support]
    classes = np.sort(by_way[..., 0])
    _refuse_faults(
        {
            "mixes classes within a way": (by_way != by_way[..., :1]).any((1, 2)),
            "has one class in two ways": _has_repeats(classes),
            "has other classes than the first": (classes != classes[0]).any(1),
            "uses a row twice": _has_repeats(support.reshape(len(support), -1)),
        }
    )
    draws = TrainTest.of_supports(rows, train, support)
    if not np.array_equal(np.sort(query), draws.query - len(train)):
        raise InputError(
            "Its queries aren't all the test rows of its classes. Use the matching features."
        )
    draws.follows = ("episodes_from", "val_shots")
    return draws


def _varied_episodes_named(name: str, arrays: Arrays, split: Split) -> MetaDataset:
    support, query = arrays[name], arrays[name.replace("support", "query")]
    if support.ndim != 2 or query.ndim != 2 or len(support) != len(query):
        raise InputError(
            f"Its arrays are {support.shape} and {query.shape}. Give (episodes, supports) and "
            f"(episodes, queries), filled up with {_NO_ROW}."
        )
    _check_rows(support[support != _NO_ROW], len(split))
    _check_rows(query[query != _NO_ROW], len(split))
    tasks = []
    for supports, queries in zip(support.astype(np.int32), query.astype(np.int32), strict=True):
        supports, queries = supports[supports != _NO_ROW], queries[queries != _NO_ROW]
        _, ways = encode_labels(split.codes[supports])  # in the file's order, which settles ties
        tasks.append(Task.single(supports, ways, np.sort(queries)))
    codes = split.codes
    _refuse_faults(
        {
            "has one way, or no query": [t.shape.ways < 2 or not t.shape.queries for t in tasks],
            "has a query of none of its ways": [
                not np.isin(codes[t.query], codes[t.support]).all() for t in tasks
            ],
            "uses a row twice": [_has_repeats(np.hstack([t.support, t.query]))[0] for t in tasks],
        }
    )
    episodes = MetaDataset(split, tasks)
    episodes.follows = ("episodes_from",)
    return episodes


def _episodes_named(name: str, arrays: Arrays, split: Split) -> Episodes:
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
    _check_rows(support, rows)
    _check_rows(query, rows)


def _check_rows(numbers: np.ndarray, rows: int) -> None:
    if numbers.dtype.kind not in "iu" or not numbers.size:
        raise InputError("An array of it is empty, or not of whole numbers. Give row numbers.")
    if numbers.min() < 0 or numbers.max() >= rows:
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
    _refuse_faults(faults)


def _refuse_faults(faults: Mapping[str, Any]) -> None:
    """Name the first episode that has a fault, given each fault with a flag for each episode."""
    for fault, in_episode in faults.items():
        if np.any(in_episode):
            number = np.argmax(in_episode)
            raise InputError(f"Episode {number} {fault}. Use the matching features.")


def _has_repeats(values: np.ndarray) -> np.ndarray:
    return (np.diff(np.sort(values)) == 0).any(1)
