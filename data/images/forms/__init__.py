"""One reader for each form in which people have a data set. Each returns None if it isn't there."""

from pathlib import Path

from ..benchmarks import Benchmark
from ..source import Source
from . import arrays, folders, imagenet, lists, parquet, publishers

__all__: list[str] = []

_READERS = [
    publishers.cub,
    publishers.inat,
    publishers.omniglot,
    arrays.cifar,
    arrays.tiered,
    arrays.split_pickles,
    arrays.torchmeta,
    parquet.hugging_face,
    imagenet.tree,
    lists.csv_lists,
    folders.split_folders,
]


def recognize(root: Path, benchmark: Benchmark | None) -> Source | None:
    if not root.is_dir():
        return None
    # Archives tend to unpack into a folder of their own, so a benchmark may lie a level down.
    inner = folders.subfolders(root)
    places = [root, *inner] if benchmark and len(inner) <= 4 else [root]
    named = [place for place in inner if benchmark and place.name == benchmark.name]
    for place in [root, *named, *places[1:]]:
        for reader in _READERS:
            if source := reader(place, benchmark):
                return source
    return folders.class_folders(root, benchmark)
