"""From files and folders to feature sets: which files belong together, and what to call them."""

import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError, listed
from ..splits import SPLIT_WORDS, split_of
from ..storage import OUTPUT_MARK as OUTPUT_MARK
from ..storage import walk
from . import hdf5
from .formats import container

_SUFFIX = re.compile(r"\.(h5|hdf5?|np[yz]|pt\d*|pl?k|pkl|pickle|parquet(\.\w+)?|[ct]sv)$", re.I)
_CHECKPOINTS = (".pth", ".tar", ".ckpt", ".safetensors")
_OUR_TABLES = (b"features,split,", b"id,label,runner_up,", b"epoch,", b"epoch\n")
_WORD = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_WORDS)})(?![a-z])", re.I)
_LABELS = re.compile(r"(?<![a-z])(labels?|targets)(?![a-z])|^y(?![a-z])", re.I)
_FEATURES = re.compile(r"(?<![a-z])(features?|feats?|embeddings?)(?![a-z])|^x(?![a-z])", re.I)


@dataclass(frozen=True)
class FeatureFiles:
    """The files of one model. A file's role is its split, unless its content says otherwise."""

    name: str
    roles: dict[Path, str]
    found_in_folder: bool = False


def _named_split(path: Path) -> tuple[str, str] | None:
    """The split that the file's name or folder gives, and the path with that word blanked."""
    # "base" is also a model size, as in vit_base_test.npz, so any other word goes first.
    words = sorted(_WORD.finditer(path.name), key=lambda word: word[0].lower() != "base")
    if words:
        word = words[-1]
        blanked = path.with_name(f"{path.name[: word.start()]}*{path.name[word.end() :]}")
        return SPLIT_WORDS[word[0].lower()], str(blanked)
    if split := split_of(path.parent.name):
        return split, str(path.parent.parent / "*" / path.name)
    return None


def _is_complete(path: Path) -> bool:
    """Whether it is an HDF5 file with several splits, whose name therefore means nothing."""
    with suppress(OSError, InputError), hdf5.open_file(path) as file:
        return len(hdf5.split_groups(file)) > 1
    return False


def siblings(path: Path) -> dict[Path, str]:
    """The file and those that differ from it only in the word for the split."""
    path = path.absolute()
    named = _named_split(path)
    if named is None or _is_complete(path):
        return {path: "test"}
    in_name = _WORD.search(path.name)
    nearby = path.parent.iterdir() if in_name else path.parent.parent.iterdir()
    roles = {}
    for other in sorted(p if in_name else p / path.name for p in nearby):
        theirs = _named_split(other)
        if theirs and theirs[1] == named[1] and other.is_file() and not _is_complete(other):
            roles[other] = theirs[0]
    return roles


def labels_file(path: Path) -> Path | None:
    """The labels beside a bare array: `test_labels.pt` for `test_features.pt`, and the like."""
    stem = path.stem
    stems = [_FEATURES.sub(word, stem) for word in ("labels", "label", "targets", "y", "Y")]
    stems += [f"{stem}{joint}labels" for joint in "_-."]
    for candidate in (s for s in stems if s != stem):
        for suffix in (path.suffix, ".npy", ".pt", ".txt", ".csv"):
            if (found := path.with_name(candidate + suffix)).is_file():
                return found
    return None


def _is_features(path: Path, root: Path) -> bool:
    folders = [root / parent for parent in path.relative_to(root).parents]
    if any((folder / OUTPUT_MARK).exists() for folder in folders):
        return False
    if path.suffix in _CHECKPOINTS or (_LABELS.search(path.stem) and _labels_of_a_neighbour(path)):
        return False
    try:
        kind = container(path)
        if kind == "text":
            with path.open("rb") as file:
                return bool(_SUFFIX.search(path.name)) and not file.read(32).startswith(_OUR_TABLES)
        if kind == "npz":  # as are all zip files; exported episodes have a version of ours
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
            return "episodes_version.npy" not in names and names[0].endswith(".npy")
    except InputError:
        return bool(_SUFFIX.search(path.name))  # so that it is reported
    return True


def _labels_of_a_neighbour(path: Path) -> bool:
    bare = not _LABELS.sub("", path.stem)
    return bare or any(labels_file(other) == path for other in path.parent.iterdir())


def find_feature_sets(arguments: Sequence[str | Path]) -> list[FeatureFiles]:
    """`NAME=PATH` names a set. Otherwise its name is its path below the argument."""
    found: dict[frozenset[Path], tuple[FeatureFiles, str]] = {}
    for argument in map(str, arguments):
        name, root = "", Path(argument)
        if not root.exists() and "=" in argument:
            cuts = [match.start() for match in re.finditer("=", argument)]
            cut = next((c for c in cuts if Path(argument[c + 1 :]).expanduser().exists()), cuts[0])
            name, root = argument[:cut], Path(argument[cut + 1 :]).expanduser()
        if not root.exists():
            raise InputError(f"There is no file or folder {root}. Check the path.")
        folder = root.is_dir()
        paths = [p for p in walk(root) if _is_features(p, root)] if folder else [root]
        if not paths:
            raise InputError(
                f"{root} holds no feature files. `hubless extract` makes them from images."
            )
        for path in paths:
            roles = siblings(path)
            leader = next((p for p, role in roles.items() if role == "test"), path.absolute())
            inside = folder and leader.is_relative_to(root.absolute())
            below = leader.relative_to(root.absolute()).as_posix() if inside else leader.name
            title = f"{name}/{below}" if name and folder else name or below
            longer = name or (root / below if folder else path.with_name(below)).as_posix()
            key = frozenset(member.resolve() for member in roles)
            found.setdefault(key, (FeatureFiles(title, roles, folder), longer))
    uses = Counter(files.name for files, _ in found.values())
    sets = [replace(f, name=longer) if uses[f.name] > 1 else f for f, longer in found.values()]
    if twice := [name for name, count in Counter(f.name for f in sets).items() if count > 1]:
        raise InputError(f"Two feature sets are called {listed(twice)}. Name them as NAME=FILE.")
    return sets
