"""One feature set from its files. A sibling supplies only what is still missing."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, concerning, listed, log
from ..splits import SPLITS
from .containers import open_container
from .discovery import FeatureFiles
from .featureset import FeatureSet
from .hints import SECONDARY, Hints, Picked
from .matching import in_order_of
from .member import Member, Place, settle, unused_text
from .roles import interpret
from .roles.labels import Labels, read_labels
from .roles.reading import Asked, two_readings


@dataclass(frozen=True)
class Need:
    """What a caller wants of a feature set."""

    wanted: Collection[str] = SPLITS
    role: str | None = None
    home: str = "test"  # the split of the role's rows
    labels: Any = None  # the user's, for those rows: a path, or the labels themselves
    like: tuple[str, ...] | None = None  # the columns to look for
    mean: bool = True  # the training mean, whether or not that split is wanted

    def asked(self, hints: Hints, lead: bool = True) -> Asked:
        main = lead and self.role not in SECONDARY
        role = self.role if lead else None
        key = Picked.parse("--key", hints.key, role, main)
        columns = Picked.parse("--columns", hints.columns, role, main)
        given = self.labels if self.labels is not None else hints.labels if main else None
        labels = None
        if lead and isinstance(given, str | Path) and _is_a_name(Path(given)):
            key = replace(key, labels=str(given), flag=key.flag if key else "--labels")
        elif lead and isinstance(given, str | Path):
            labels = read_labels(Path(given), key.labels or columns.labels)
            if labels.picked:
                key, columns = replace(key, labels=None), replace(columns, labels=None)
        elif lead and given is not None:
            labels = Labels("as given", {"labels": given})
        return Asked(self.role, key, columns, hints.class_split, labels, like=self.like, main=main)


def _is_a_name(labels: Path) -> bool:
    """`--labels species` means an array or a column, where no file is called so."""
    return not labels.suffix and len(labels.parts) == 1 and not labels.exists()


def load_set(files: FeatureFiles, hints: Hints, need: Need | None = None) -> FeatureSet:
    """The result's `reading` says in one line where its rows came from."""
    need = need or Need()
    lead = files.lead(need.home)
    members = {lead: _member(lead, files, hints, need, SPLITS)}
    held = dict(members[lead].held)
    origins = dict.fromkeys(held, lead)
    firm = files.named or tuple(files.roles)
    for path in sorted(files.roles.keys() - {lead}, key=lambda path: (path not in firm, path)):
        split = files.roles[path]
        first = members[lead].features
        for_mean = split == "train" and need.mean and first.train_mean is None
        if path not in firm and (origins.get(split) in firm or path.resolve() == hints.queries):
            continue
        if split not in need.wanted and not for_mean:
            held.setdefault(split, f"{files.short(path)}, by its name (not needed)")
            continue
        try:
            only = SPLITS if path in firm else [s for s in SPLITS if origins.get(s) not in firm]
            member = _member(path, files, hints, replace(need, like=first.columns), only)
            if not member.held.keys() & origins:
                member = replace(member, features=_sibling(member.features, first, path, lead))
        except InputError as error:
            if path in firm or not need.role:
                raise
            log.warning(f"{path.name} lies beside {lead.name}, but is left out. {error}")
            continue
        for name in member.held:
            if origins.setdefault(name, path) != path:
                raise _both_hold(name, origins[name], path, need)
        if split not in member.held:
            log.warning(
                f"{path.name} is named like a {split} split, but says inside that it isn't."
            )
        members[path] = member
        held |= member.held
    labels = hints.labels if need.labels is None and need.role not in SECONDARY else need.labels
    read = [*files.roles, *([Path(labels)] if isinstance(labels, str | Path) else [])]
    read += [path for member in members.values() for path in member.features.files]
    features = combined(list(members.values()), held, need, files.name)
    return replace(features, files=tuple(filter(Path.exists, dict.fromkeys(read))))


def _member(
    path: Path, files: FeatureFiles, hints: Hints, need: Need, only: Collection[str]
) -> Member:
    lead = path == files.lead(need.home)
    nearby = files.labels_nearby.get(path, ())
    asked = replace(need.asked(hints, lead), labels_nearby=bool(nearby))
    name, split = files.short(path), files.roles[path]
    plays = bool(need.role) and lead and (files.named == (path,) or len(files.roles) == 1)
    plays = plays and not (files.found_in_folder and need.role in ("scored", "gallery"))
    if plays and files.found_in_folder:
        split = need.home
    with concerning(path), open_container(path) as contents:
        found = interpret(contents, asked, name)
        place = Place(name, split, need.home, need.wanted, plays, only, nearby, contents.form)
        member = settle(found, asked, replace(place, needs_mean=need.mean))
    if "" in found.blocks and split in member.held and found.blocks[""].homes is None:
        by_name = files.by_name.get(path)
        if by_name == split and not (path in files.named and (plays or split == "test")):
            member.held[split] = member.held[split].replace(name, f"{name} (by its name)", 1)
        elif by_name not in (None, split) and need.role == "scored":
            log.warning(f"{name} is scored as you named it, though it is called a {by_name} split.")
    return member


def _sibling(part: FeatureSet, first: FeatureSet, path: Path, lead: Path) -> FeatureSet:
    part = in_order_of(replace(part, name=path.name), replace(first, name=lead.name))
    if part.size and first.size and part.size != first.size:
        raise InputError(
            f"The set mixes feature sizes: {first.size} in {lead.name}, {part.size} in "
            f"{path.name}. Keep the files of different models in different folders."
        )
    for key in ("weights", "preprocess"):
        if len({str(side.provenance[key]) for side in (first, part) if key in side.provenance}) > 1:
            raise InputError(f"{path} and its sibling files differ in their {key}. Separate them.")
    return part


def _both_hold(split: str, first: Path, second: Path, need: Need) -> InputError:
    if need.role and split == "train":
        readings = [(f"from {path.name}", f"--base {path}") for path in (first, second)]
        return two_readings("The training split", readings)
    return InputError(
        f"{first} and {second} both hold a {split} split. Name one of them, or put two networks' "
        "features of the same images side by side with `hubless import --join`."
    )


def combined(members: list[Member], held: dict[str, str], need: Need, name: str) -> FeatureSet:
    """The first member's facts prevail."""
    parts = [member.features for member in members]
    splits = {split: rows for part in parts for split, rows in part.splits.items()}
    mean = next((part.train_mean for part in parts if part.train_mean is not None), None)
    sizes = {rows.features.shape[1] for rows in splits.values()}
    if len(sizes := sizes | (set() if mean is None else {len(mean)})) > 1:
        raise InputError(f"{name} mixes feature sizes: {listed(sorted(sizes))}. Write it again.")
    if mean is not None and not np.isfinite(mean).all():
        raise InputError(f"The training features of {name} hold NaN or infinity. Embed them again.")
    provenance = {key: value for part in reversed(parts) for key, value in part.provenance.items()}
    role = None if need.role == "scored" else need.role
    shown = [s for s in SPLITS if s in need.wanted or need.mean]
    said = [f"{role if role and s == need.home else s} = {held[s]}" for s in shown if s in held]
    if mean is not None and "train" not in held and need.mean:
        said.append(f"training mean {mean.shape}")
    # Of our own file, only the choice of a split for a role is worth a line.
    inferred = (
        len(members) > 1 or members[0].inferred or (role in ("support", "query") and len(held) > 1)
    )
    return replace(
        parts[0],
        splits={split: splits[split] for split in SPLITS if split in splits},
        train_mean=mean,
        head=next((part.head for part in parts if part.head), None),
        provenance=provenance | {"splits": [split for split in SPLITS if split in held]},
        name=name,
        reading=f"Read {'; '.join([*said, *unused_text(members)])}." if inferred and said else "",
    )
