"""What the user says about a file that can't say it of itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...common.errors import InputError
from .options import FileOptions

# The split in which each role's rows are found, unless another is asked for.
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


@dataclass(frozen=True)
class Hints:
    labels: Path | None = None
    class_split: str | None = None
    key: str | None = None
    columns: str | Sequence[str] | None = None
    queries: Path | None = None  # a file that has this role is no other's sibling

    @classmethod
    def of(cls, options: FileOptions) -> "Hints":
        labels = None if options.labels is None else Path(options.labels)
        return cls(labels, options.class_split, options.key, options.columns)


@dataclass(frozen=True)
class Picked:
    """The arrays or columns that `--key` or `--columns` names, as in `pool5,labels=y,query=new`."""

    flag: str = ""
    features: tuple[str, ...] = ()
    labels: str | None = None
    ids: str | None = None
    firm: bool = False  # said of this very file, so a name that it lacks is an error

    def __bool__(self) -> bool:
        return bool(self.features or self.labels or self.ids)

    @classmethod
    def parse(
        cls, flag: str, text: str | Sequence[str] | None, role: str | None, firm: bool
    ) -> "Picked":
        items = text.split(",") if isinstance(text, str) else [] if text is None else list(text)
        parts: dict[str, list[str]] = {}
        for item in (str(item).strip() for item in items):
            part, sign, name = item.partition("=")
            part = {"label": "labels", "id": "ids"}.get(part.lower(), part.lower())
            if not sign or part not in ("features", "labels", "ids", *HOMES):
                part, name = "features", item
            if not name or (part in ("labels", "ids") and part in parts):
                raise InputError(f"{flag} has an empty or repeated part in '{text}'. Remove it.")
            parts.setdefault(part, []).append(name)
        if role in parts:
            features, firm = parts[str(role)], True
        else:
            features = parts.get("features", [])
        labels, ids = (parts[part][0] if part in parts else None for part in ("labels", "ids"))
        return cls(flag, tuple(features), labels, ids, firm)
