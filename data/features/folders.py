"""Which of the files in a folder are features, and not labels, weights or our own results."""

import re
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...common.errors import InputError
from ...common.outputs import outputs_in
from ...common.storage import OUTPUT_MARK, walk
from . import clip_caches
from .containers import JSON, NPZ, SUFFIXES, TEXT, WORD_VECTORS, container_of, open_container
from .containers.arrays import spelt
from .names import are_predictions, are_weights, split_in
from .siblings import FEATURES_IN_NAME, FolderIndex

_LABELS_ALONE = re.compile(r"labels?|targets|y", re.IGNORECASE)
_NAMES_VECTORS = re.compile(r"glove|vec|emb|feat")
_VECTOR_IN_JSON = re.compile(
    rb'(feature|embedding|vector|emb)s?"\s*:\s*[\[\s]+-?\d+\.', re.IGNORECASE
)
_FEATURE_OUTPUTS = ("extracted", "imported", "model")  # the kinds of our outputs that are features

# A folder of results, of a run and of a training has one of these, whether or not it has a ledger.
_FOLDER_SIGNS = (f"records/{OUTPUT_MARK}", "plan.json", "run.json")
_OUR_TABLES = {
    *("accuracy.csv", "per_class.csv", "confusions.csv", "hubness.csv", "hubs.csv"),
    *("search.csv", "search_hubs.csv", "neighbors.csv", "metrics.csv"),
}
_OUR_NPZ_VERSIONS = {"episodes_version.npy", "search_version.npy"}


def feature_files_in(root: Path, index: FolderIndex) -> list[Path]:
    """The feature files below a folder. Damaged ones count, so that they are reported."""

    @cache
    def is_all_ours(folder: Path) -> bool:
        return (folder / OUTPUT_MARK).exists() or (folder != root and is_all_ours(folder.parent))

    our_results = cache(_our_results)
    return [
        path
        for path in walk(root)
        if not is_all_ours(path.parent)
        and path.name not in our_results(path.parent)
        and _is_features(path, index)
    ]


def _our_results(folder: Path) -> set[str]:
    """The names of the tables, pages and exports that our commands wrote to this folder."""
    names = {name for name, kind in outputs_in(folder).items() if kind not in _FEATURE_OUTPUTS}
    if any((folder / sign).exists() for sign in _FOLDER_SIGNS):
        names |= _OUR_TABLES
    return names


def _is_features(path: Path, index: FolderIndex) -> bool:
    if _LABELS_ALONE.fullmatch(path.stem) or index.holds_labels(path):
        return False
    if clip_caches.is_text(path.name):
        return False
    training = index.training_file_of_cache(path.parent)
    if training and path.suffix == ".pt":  # a cache also has fewer shots, and trained adapters
        return path == training or clip_caches.is_scored_split(path.name)
    if path.suffix in (".tar", ".ckpt"):  # checkpoints
        return False
    if path.suffix in (".pth", ".safetensors"):  # mostly weights, and too large to open them all
        is_named_so = FEATURES_IN_NAME.search(path.stem) or split_in(path.stem)
        return bool(is_named_so or index.labels_beside(path)) and _holds_no_weights(path)
    name = path.name.lower()
    try:
        container = container_of(path)
    except InputError:
        return name.endswith(SUFFIXES + TEXT.suffixes)
    if container is TEXT:
        return name.endswith(TEXT.suffixes) and not _holds_predictions(path)
    if container is WORD_VECTORS:  # a log may have a word and numbers on each line too
        return name.endswith((".vec", *TEXT.suffixes)) or bool(_NAMES_VECTORS.search(name))
    if container is JSON:  # most such files are settings or documents
        with path.open("rb") as file:
            return bool(_VECTOR_IN_JSON.search(file.read(1 << 16)))
    if container is NPZ:
        with zipfile.ZipFile(path) as archive:
            return _OUR_NPZ_VERSIONS.isdisjoint(archive.namelist())
    return True


def _holds_predictions(path: Path) -> bool:
    """A table of `predict` may have been copied here, away from the ledger that lists it."""
    with path.open(errors="replace") as file:
        return are_predictions(re.findall(r"\w+", file.readline()))


def _holds_no_weights(path: Path) -> bool:
    with suppress(InputError), open_container(path) as contents:
        return not are_weights([spelt(address) for address in contents.arrays])
    return False
