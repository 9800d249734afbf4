"""What is known of a file from outside it: what it is needed for, and what the user said."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ...splits import SPLITS
from ..conversion import to_numpy
from ..hints import HOMES, SECONDARY, Hints, PickedNames
from .label_files import read_labels
from .label_source import LabelSource


@dataclass(frozen=True)
class Need:
    """What a caller wants of a feature set."""

    wanted: Collection[str] = SPLITS  # the splits whose rows are loaded
    role: str | None = None  # None where a set is only loaded, described or imported
    split: str = "test"  # the split under which the role's rows come
    labels: Any = None  # the user's for those rows: a path, a name, or the labels themselves
    like: tuple[str, ...] | None = None  # the columns of the features that these must match
    mean: bool = True  # whether the training mean is wanted

    @property
    def is_usual_split(self) -> bool:
        """Whether the role's rows are wanted from the split that usually holds them."""
        return self.role is None or self.split == HOMES[self.role]


@dataclass(frozen=True)
class Clues:
    """All that bears on the reading of one file, apart from its content."""

    name: str
    need: Need
    # What the user said.
    key: PickedNames
    columns: PickedNames
    class_split: str | None
    labels: LabelSource | None
    is_main: bool  # the flags were meant for this file, and not for another of the command's
    groups: str | None = None  # the column or array that says which rows belong together
    plays: bool = False  # the user named this very file in the role
    # What the file's name and its siblings say.
    split_by_name: str | None = None
    labels_nearby: Sequence[Path] = ()

    @property
    def needs_labels(self) -> bool:
        """Whether unclear labels are an error. Otherwise the rows go without."""
        is_scored = self.need.role in (None, "scored", "support")
        return is_scored and self.is_main and self.labels is None

    @classmethod
    def from_hints(cls, name: str, need: Need, hints: Hints, leads: bool = True) -> Self:
        """What the flags say of a file. Of a set's files, one `leads`, and gets the labels."""
        is_main = leads and need.role not in SECONDARY
        role = need.role if leads else None
        clues = cls(
            name,
            need,
            key=PickedNames.parse("--key", hints.key, role, firm=is_main),
            columns=PickedNames.parse("--columns", hints.columns, role, firm=is_main),
            class_split=hints.class_split,
            labels=None,
            is_main=is_main,
            groups=hints.groups,
        )
        if leads and need.labels is not None:
            return clues._with_labels(need.labels)
        if is_main and hints.labels is not None:
            return clues._with_labels(hints.labels)
        return clues

    def _with_labels(self, given: Any) -> Self:
        if not isinstance(given, str | Path):
            return replace(self, labels=LabelSource({"labels": to_numpy(given)}))
        path = Path(given).expanduser()
        if not path.suffix and len(path.parts) == 1 and not path.exists():
            # `--labels species` means an array or a column, as no file is called so.
            flag = self.key.flag if self.key else "--labels"
            return replace(self, key=replace(self.key, labels=str(given), flag=flag))
        source = read_labels(path, self.key.labels or self.columns.labels, without=self.groups)
        if source.picked is None:
            return replace(self, labels=source)
        # `labels=NAME` was about the file of labels, so the features' file needn't have it.
        return replace(
            self,
            labels=source,
            key=replace(self.key, labels=None),
            columns=replace(self.columns, labels=None),
        )
