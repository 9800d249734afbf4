"""From files and folders to feature sets: which files belong together, and what to call them."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...common.errors import InputError, listed
from .folders import feature_files_in
from .siblings import FolderIndex


@dataclass(frozen=True)
class FeatureFiles:
    """The files of one feature set, with what their names say. None has been given a role yet."""

    name: str
    paths: tuple[Path, ...]
    named: tuple[Path, ...]  # those that the user named; the others are their siblings
    splits_by_name: dict[Path, str]  # for each file whose name or folder has a word for a split
    labels_nearby: dict[Path, tuple[Path, ...]]
    text_nearby: tuple[Path, ...] = ()

    @classmethod
    def merged(cls, sets: Sequence["FeatureFiles"]) -> "FeatureFiles":
        """Several sets as one, as `import` takes them."""
        if len(sets) == 1:
            return sets[0]
        return cls(
            sets[0].name,
            paths=tuple(dict.fromkeys(path for files in sets for path in files.paths)),
            named=tuple(path for files in sets for path in files.named or files.paths),
            splits_by_name={p: split for f in sets for p, split in f.splits_by_name.items()},
            labels_nearby={p: labels for f in sets for p, labels in f.labels_nearby.items()},
            text_nearby=tuple(dict.fromkeys(path for f in sets for path in f.text_nearby)),
        )

    @property
    def found_in_folder(self) -> bool:
        return not self.named

    @property
    def files(self) -> list[Path]:
        """The files of the features, and those that may hold their labels."""
        return [*self.paths, *(path for found in self.labels_nearby.values() for path in found)]

    def is_asked_for(self, path: Path) -> bool:
        """Whether the user named the file or its folder. Otherwise it is just a sibling."""
        return self.found_in_folder or path in self.named

    def split_of(self, path: Path) -> str:
        """The split that the file's name suggests, which is `test` unless it has another word."""
        return self.splits_by_name.get(path, "test")

    def short_name(self, path: Path) -> str:
        """The file's name, with its folder where that is what tells it from its siblings."""
        is_shared = sum(other.name == path.name for other in self.paths) > 1
        return f"{path.parent.name}/{path.name}" if is_shared else path.name


@dataclass(frozen=True)
class _Argument:
    """A file or a folder as the user gave it, perhaps as NAME=PATH."""

    name: str
    path: Path

    @classmethod
    def parse(cls, text: str) -> "_Argument":
        """A path may have `=` in it too, so the first reading that exists is taken."""
        whole = Path(os.path.expanduser(text))
        if os.path.exists(whole):
            return cls("", whole)
        readings = [
            cls(text[:place], Path(os.path.expanduser(text[place + 1 :])))
            for place, character in enumerate(text)
            if character == "="
        ]
        for reading in readings:
            if os.path.exists(reading.path):
                return reading
        missing = readings[0].path if readings else whole
        raise InputError(f"There is no file or folder {missing}. Check the path.")


def find_feature_sets(arguments: Sequence[str | Path]) -> list[FeatureFiles]:
    """The feature sets in these files and folders, each under a name of its own.

    `NAME=PATH` names a set. Otherwise it is called as its file is, below the argument.
    """
    parsed = [_Argument.parse(str(text)) for text in arguments]
    index = FolderIndex([argument.path.absolute() for argument in parsed])
    # Two arguments may lead to one set, so each set is kept under its resolved paths.
    sets: dict[frozenset[Path], FeatureFiles] = {}
    origins: dict[frozenset[Path], _Argument] = {}
    for argument in parsed:
        for files in _sets_at(argument, index):
            identity = frozenset(path.resolve() for path in files.paths)
            if identity in sets:
                sets[identity] = _with_named(sets[identity], files.named)
            else:
                sets[identity] = files
                origins[identity] = argument
    return _with_names([(files, origins[identity]) for identity, files in sets.items()])


def _sets_at(argument: _Argument, index: FolderIndex) -> list[FeatureFiles]:
    root = argument.path.absolute()
    if not root.is_dir():
        return [_set_around(root, index, named=(root,))]
    sets = []
    placed: set[Path] = set()
    for path in feature_files_in(root, index):
        if path not in placed:
            sets.append(_set_around(path, index, named=()))
            placed.update(sets[-1].paths)
    if not sets:
        raise InputError(
            f"{argument.path} holds no feature files. `hubless extract` makes them from images."
        )
    return sets


def _set_around(path: Path, index: FolderIndex, named: tuple[Path, ...]) -> FeatureFiles:
    splits = index.splits_by_name(path)
    paths = tuple(splits) or (path,)
    labels = {member: index.labels_beside(member) for member in paths}
    return FeatureFiles(
        "",
        paths,
        named,
        splits_by_name=splits,
        labels_nearby=labels,
        text_nearby=index.text_beside(path),
    )


def _with_named(files: FeatureFiles, further: tuple[Path, ...]) -> FeatureFiles:
    """The set, now that the user has named `further` of its files, perhaps by other paths."""
    if files.found_in_folder:
        return files
    resolved = {path.resolve() for path in further}
    own = [path for path in files.paths if path.resolve() in resolved]
    return replace(files, named=tuple(dict.fromkeys([*files.named, *own])))


def _with_names(found: list[tuple[FeatureFiles, _Argument]]) -> list[FeatureFiles]:
    """Give each set its short name, or its longer one where two sets would share that."""
    names = [_short_and_long_name(files, argument) for files, argument in found]
    uses = Counter(short for short, _ in names)
    chosen = without_roots([short if uses[short] == 1 else long for short, long in names])
    if twice := [name for name, count in Counter(chosen).items() if count > 1]:
        raise InputError(f"Two feature sets are called {listed(twice)}. Name them as NAME=FILE.")
    return [replace(files, name=name) for (files, _), name in zip(found, chosen, strict=True)]


def without_roots(names: Sequence[str]) -> list[str]:
    """The names, with each absolute path cut to the last parts that tell it from the others.

    Names go into tables and files that are passed on.
    """
    paths = [Path(name) for name in names]
    uses = Counter(path.parts[start:] for path in paths for start in range(len(path.parts)))

    def shortened(path: Path) -> str:
        ends = (path.parts[start:] for start in range(len(path.parts) - 2, 0, -1))
        return "/".join(next((end for end in ends if uses[end] == 1), path.parts[1:]))

    pairs = zip(names, paths, strict=True)
    return [shortened(path) if path.is_absolute() else name for name, path in pairs]


def _short_and_long_name(files: FeatureFiles, argument: _Argument) -> tuple[str, str]:
    """A set is called after the one file that was named, or else after that of its test split."""
    paths = files.named if len(files.named) == 1 else (*files.named, *files.paths)
    path = next((path for path in paths if files.split_of(path) == "test"), paths[0])
    if not files.found_in_folder:
        with_folder = argument.path.with_name(path.name).as_posix()
        return argument.name or path.name, argument.name or with_folder
    root = argument.path.absolute()
    below = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
    if argument.name:
        return f"{argument.name}/{below}", argument.name
    return below, (argument.path / below).as_posix()
