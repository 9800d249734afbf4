"""From files and folders to feature sets: which files belong together, and what to call them."""

import os
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import h5py

from ...common.errors import InputError, listed
from ...common.storage import OUTPUT_MARK, is_hidden, walk
from ..splits import SPLIT_WORDS, split_of
from .containers import container, hdf5, open_container
from .names import split_word
from .roles.layouts import are_weights

_SUFFIX = re.compile(r"\.(h5|hdf5?|np[yz]|pt\d*|pl?k|pkl|pickle|mat|parquet(\.\w+)?|[ct]sv)$", re.I)
_CHECKPOINTS = (".pth", ".tar", ".ckpt", ".safetensors")
_OUR_TABLES = (b"features,split,", b"id,label,runner_up,", b"epoch,", b"epoch\n")
_ONLY_LABELS = re.compile(r"labels?|targets|y", re.I)
# Also where it is joined to the word for a split, as in `testfeat` and `Xtrain`.
_FEATURES = re.compile(
    rf"(?:(?<![a-z])|{'|'.join(f'(?<={word})' for word in SPLIT_WORDS)})"
    rf"(features?|feats?|embeddings?|embs?|tensors|vectors|vecs|x)(?=[^a-z]|$|{'|'.join(SPLIT_WORDS)})",
    re.I,
)
_VAGUE = re.compile(r"(?<![a-z])(data|embeds|f)$", re.I)  # these count only at a name's end
_LABEL_WORDS = ("labels", "label", "targets", "y", "Y", "Labels")


@dataclass(frozen=True)
class FeatureFiles:
    """The files of one model. A file's role is its split, unless its content says otherwise."""

    name: str
    roles: dict[Path, str]
    found_in_folder: bool = False
    named: tuple[Path, ...] = ()  # by the user; the others are siblings
    by_name: dict[Path, str] = field(default_factory=dict)  # the split that a name suggests
    labels_nearby: dict[Path, tuple[Path, ...]] = field(default_factory=dict)

    @classmethod
    def merged(cls, sets: Sequence["FeatureFiles"]) -> "FeatureFiles":
        if len(sets) == 1:
            return sets[0]
        return cls(
            sets[0].name,
            {path: role for files in sets for path, role in files.roles.items()},
            named=tuple(path for files in sets for path in files.named or files.roles),
            by_name={path: role for files in sets for path, role in files.by_name.items()},
            labels_nearby={p: found for files in sets for p, found in files.labels_nearby.items()},
        )

    @property
    def files(self) -> list[Path]:
        return [*self.roles, *(path for found in self.labels_nearby.values() for path in found)]

    def lead(self, split: str) -> Path:
        """The file that the user's hints are about: the one named, or else that of this split."""
        firm = self.named or tuple(self.roles)
        asked = [path for path in (*firm, *self.roles) if self.roles[path] == split]
        return firm[0] if not asked or (len(self.named) == 1 and split == "test") else asked[0]

    def short(self, path: Path) -> str:
        """With its folder, where that is what tells it from its siblings."""
        alike = sum(other.name == path.name for other in self.roles) > 1
        return f"{path.parent.name}/{path.name}" if alike else path.name


def _named_split(path: Path) -> tuple[str, str] | None:
    """The split that the file's name or folder gives, and the name with that word blanked."""
    if word := split_word(path.name):
        return SPLIT_WORDS[
            word[0].lower()
        ], f"{path.name[: word.start()]}*{path.name[word.end() :]}"
    split = split_of(path.parent.name)
    return (split, "") if split else None


def _is_complete(path: Path) -> bool:
    """Whether it is an HDF5 file with several splits, whose name therefore means nothing."""
    with suppress(OSError, KeyError, RuntimeError):
        if h5py.is_hdf5(path):
            with hdf5.open_file(path) as file:
                return sum(f"{name}/features" in file for name in file if split_of(name)) > 1
    return False


def _holds_rows(path: Path) -> bool:
    with suppress(InputError), open_container(path) as contents:
        return not are_weights(contents.arrays)
    return False


class _Neighbours:
    """What lies beside a file. Each folder is listed once, so the work is linear in the files."""

    def __init__(self) -> None:
        self.is_complete = cache(_is_complete)
        self.names = cache(self._names)
        self.families = cache(self._families)
        self.split_folders = cache(self._split_folders)
        self.labels_files = cache(self._labels_files)
        self.is_ours = cache(lambda folder: (folder / OUTPUT_MARK).exists())

    def _names(self, folder: Path) -> set[str]:
        with suppress(OSError):  # a folder may let its files be read, and not be listed
            return {name for name in os.listdir(folder) if not is_hidden(name)}
        return set()

    def _families(self, folder: Path) -> dict[str, list[Path]]:
        families = defaultdict(list)
        for path in (folder / name for name in sorted(self.names(folder))):
            if (named := _named_split(path)) and named[1]:
                families[named[1]].append(path)
        return families

    def _split_folders(self, folder: Path) -> list[Path]:
        return [folder / name for name in sorted(self.names(folder)) if split_of(name)]

    def _labels_files(self, folder: Path) -> set[Path]:
        return {found for name in self.names(folder) for found in self.labels(folder / name)}

    def siblings(self, path: Path) -> dict[Path, str]:
        """The file and those that differ from it only in the word for the split, if it has one."""
        named = _named_split(path)
        if named is None or self.is_complete(path):
            return {}
        if named[1]:
            nearby = self.families(path.parent).get(named[1], [])
        else:
            nearby = [folder / path.name for folder in self.split_folders(path.parent.parent)]
        found = [other for other in nearby if other.is_file() and not self.is_complete(other)]
        return {p: theirs[0] for p in [*found, path] if (theirs := _named_split(p))}

    def labels(self, path: Path) -> tuple[Path, ...]:
        """`test_labels.pt` for `test_features.pt` or `test.pt`, and the like."""
        stem, names = path.stem, self.names(path.parent)
        stems = [_FEATURES.sub(word, stem) for word in _LABEL_WORDS]
        stems += [_VAGUE.sub(word, stem) for word in (*_LABEL_WORDS, "l")]
        stems += [f"{stem}{joint}labels" for joint in "_-."]
        stems += [_FEATURES.sub("metadata", stem)] * (path.suffix == ".tsv")  # the projector's
        suffixes = dict.fromkeys((path.suffix, ".npy", ".pt", ".txt", ".csv"))
        found = (s + suffix for s in dict.fromkeys(stems) if s != stem for suffix in suffixes)
        return tuple(path.with_name(name) for name in found if name in names)

    def is_features(self, path: Path, root: Path) -> bool:
        if any(self.is_ours(root / parent) for parent in path.relative_to(root).parents):
            return False
        if _ONLY_LABELS.fullmatch(path.stem) or path in self.labels_files(path.parent):
            return False
        if path.suffix in _CHECKPOINTS:  # most are weights, and too large to look into them all
            named = _FEATURES.search(path.stem) or split_word(path.stem) or self.labels(path)
            return bool(named) and path.suffix in (".pth", ".safetensors") and _holds_rows(path)
        try:
            kind = container(path)
        except InputError:
            return bool(_SUFFIX.search(path.name))  # so that it is reported
        if kind == "text":
            with path.open("rb") as file:
                return bool(_SUFFIX.search(path.name)) and not file.read(32).startswith(_OUR_TABLES)
        if kind == "npz":  # our episodes and exports have a version
            with zipfile.ZipFile(path) as archive:
                return not {"episodes_version.npy", "search_version.npy"} & set(archive.namelist())
        return True


def _name_and_path(argument: str) -> tuple[str, Path]:
    name, root = "", Path(argument)
    if not root.exists() and "=" in argument:
        cuts = [match.start() for match in re.finditer("=", argument)]
        cut = next((c for c in cuts if Path(argument[c + 1 :]).expanduser().exists()), cuts[0])
        name, root = argument[:cut], Path(argument[cut + 1 :]).expanduser()
    if not root.exists():
        raise InputError(f"There is no file or folder {root}. Check the path.")
    return name, root


def find_feature_sets(
    arguments: Sequence[str | Path], plays: str | None = None
) -> list[FeatureFiles]:
    """`NAME=PATH` names a set. Otherwise its name is its path below the argument.

    A file that is named without any of its siblings `plays` that split, whatever its name.
    """
    neighbours = _Neighbours()
    found: dict[frozenset[Path], tuple[FeatureFiles, str, Path]] = {}
    for name, root in map(_name_and_path, map(str, arguments)):
        folder, whole = root.is_dir(), root.absolute()
        paths = [p for p in walk(whole) if neighbours.is_features(p, whole)] if folder else [whole]
        if not paths:
            raise InputError(
                f"{root} holds no feature files. `hubless extract` makes them from images."
            )
        for path in paths:
            by_name = neighbours.siblings(path)
            roles = by_name or {path: "test"}
            nearby = {member: neighbours.labels(member) for member in roles}
            key = frozenset(member.resolve() for member in roles)
            files = FeatureFiles("", roles, folder, (), by_name, nearby)
            files, given, home = found.setdefault(key, (files, name, root))
            if not folder and not files.found_in_folder:
                own = [p for p in files.roles if p == path or p.resolve() == path.resolve()][:1]
                named = tuple(dict.fromkeys([*files.named, *own]))
                found[key] = (replace(files, named=named), given, home)
    titled = [_titled(_playing(files, plays), name, root) for files, name, root in found.values()]
    uses = Counter(files.name for files, _ in titled)
    sets = [replace(f, name=longer) if uses[f.name] > 1 else f for f, longer in titled]
    if twice := [name for name, count in Counter(f.name for f in sets).items() if count > 1]:
        raise InputError(f"Two feature sets are called {listed(twice)}. Name them as NAME=FILE.")
    return sets


def _playing(files: FeatureFiles, split: str | None) -> FeatureFiles:
    if split is None or len(files.named) != 1:
        return files
    others = {path: role for path, role in files.roles.items() if role != split}
    if split == "train" and files.roles[files.named[0]] != split:
        others = {}  # a base needs nothing more
    return replace(files, roles=others | {files.named[0]: split})


def _titled(files: FeatureFiles, name: str, root: Path) -> tuple[FeatureFiles, str]:
    """The set under the name of its test file, and a longer name in case two sets share that."""
    first = (files.named or tuple(files.roles))[0]
    leader = next((p for p in (first, *files.roles) if files.roles[p] == "test"), first)
    inside = files.found_in_folder and leader.is_relative_to(root.absolute())
    below = leader.relative_to(root.absolute()).as_posix() if inside else leader.name
    title = f"{name}/{below}" if name and files.found_in_folder else name or below
    longer = name or (root / below if files.found_in_folder else root.with_name(below)).as_posix()
    return replace(files, name=title), longer
