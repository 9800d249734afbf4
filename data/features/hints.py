"""What the user says about a file, and the errors that ask them to say more."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ...common.errors import InputError, listed
from .options import FileOptions

# The roles that features play in a command, each with the split that usually holds its rows.
HOMES = {
    "scored": "test",
    "support": "test",
    "gallery": "test",
    "query": "test",
    "base": "train",
    "bank": "train",
}
# These come beside a command's main file, which the hints are about unless they name the role.
SECONDARY = ("query", "base", "bank")

_MOST_READINGS = 8


@dataclass(frozen=True)
class Hints:
    """The flags that say how a command's files are read."""

    labels: Path | None = None
    class_split: str | None = None
    key: str | None = None
    columns: str | Sequence[str] | None = None
    queries: Path | None = None  # the file of the queries, which is no other file's sibling
    groups: str | None = None  # the column or array that says which rows belong together

    @classmethod
    def of(cls, options: FileOptions) -> Self:
        labels = None if options.labels is None else Path(options.labels).expanduser()
        return cls(labels, options.class_split, options.key, options.columns)


@dataclass(frozen=True)
class PickedNames:
    """The arrays or columns that `--key` or `--columns` names, as in `pool5,labels=y,query=new`."""

    flag: str
    features: tuple[str, ...] = ()
    labels: str | None = None
    ids: str | None = None
    firm: bool = False  # the features were named for this very file, so it must hold them

    def __bool__(self) -> bool:
        return bool(self.features or self.labels or self.ids)

    def allows(self, name: str | None = None) -> bool:
        """Whether the features may be the array `name`, as the user insists on no other."""
        return not self.firm or self.features in ((), (name,))

    @classmethod
    def parse(
        cls, flag: str, text: str | Sequence[str] | None, role: str | None, firm: bool
    ) -> Self:
        """The names for a file in this role. An item such as `query=new` is for that role alone."""
        names: dict[str, list[str]] = defaultdict(list)
        items = text.split(",") if isinstance(text, str) else text
        for item in [] if items is None else items:
            part, name = _part_and_name(str(item).strip())
            if not name or (part in ("labels", "ids") and part in names):
                raise InputError(f"{flag} has an empty or repeated part in '{text}'. Remove it.")
            names[part].append(name)
        is_for_role = role in names
        return cls(
            flag,
            features=tuple(names[str(role) if is_for_role else "features"]),
            labels=next(iter(names["labels"]), None),
            ids=next(iter(names["ids"]), None),
            firm=firm or is_for_role,
        )


def _part_and_name(item: str) -> tuple[str, str]:
    """`labels=y` names the labels. An item without such a part names the features."""
    part, sign, name = item.partition("=")
    part = {"label": "labels", "id": "ids"}.get(part.lower(), part.lower())
    if sign and part in ("features", "labels", "ids", *HOMES):
        return part, name
    return "features", item


def two_readings(what: str, flags: dict[str, str]) -> InputError:
    """The refusal of an ambiguous file. `flags` goes from each reading to what chooses it."""
    lines = [f"  {reading}: {flag}" for reading, flag in flags.items()]
    if len(lines) > _MOST_READINGS:
        lines[_MOST_READINGS:] = [f"  and {len(lines) - _MOST_READINGS} more"]
    return InputError("\n".join([f"{what} can be read in more than one way. Choose:", *lines]))


def not_found(flag: str, name: str, held: Iterable[object]) -> InputError:
    """The refusal of a name that the file lacks."""
    return InputError(f"{flag} names '{name}', but it holds {listed(held, 12)}. Name one of those.")
