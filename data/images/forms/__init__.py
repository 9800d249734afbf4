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
    """The images in `root`, in the first form that fits. A user's folder has no `benchmark`."""
    if not root.is_dir():
        return None
    for place in _places(root, benchmark):
        for reader in _READERS:
            if source := reader(place, benchmark):
                return source
    return folders.class_folders(root, benchmark)


def _places(root: Path, benchmark: Benchmark | None) -> list[Path]:
    """Where to look. Archives tend to unpack into a folder, so a benchmark may lie a level down."""
    if benchmark is None:
        return [root]
    inner = folders.subfolders(root)
    named = [folder for folder in inner if folder.name == benchmark.name]
    is_wrapper = len(inner) <= 4  # more folders than that are classes
    return [root, *named, *inner] if is_wrapper else [root, *named]
