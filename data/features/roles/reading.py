"""The question that the rules answer about a file, and their answer."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ....common.errors import InputError, listed
from ..containers.contents import Array
from ..featureset import FeatureSet
from ..hints import Picked

if TYPE_CHECKING:
    from .labels import Labels

UNSTATED = ""


@dataclass(frozen=True)
class Asked:
    role: str | None = None  # None where a file is only loaded, described or imported
    key: Picked = field(default_factory=Picked)
    columns: Picked = field(default_factory=Picked)
    class_split: str | None = None
    labels: "Labels | None" = None  # the user's
    labels_nearby: bool = False
    like: tuple[str, ...] | None = None  # the columns of the features that these must match
    main: bool = True  # whether the hints were meant for this file

    @property
    def needs_labels(self) -> bool:
        """Whether unclear labels are an error. Otherwise the rows go without."""
        return self.main and self.labels is None and self.role in (None, "scored", "support")


@dataclass(frozen=True)
class Block:
    """The rows of one split, perhaps not yet read. The names say where they came from."""

    features: Array
    name: str = ""
    labels: Any = None
    labels_name: str = ""
    ids: Any = None
    support: Any = None
    homes: Any = None  # each row's split, where a column gives it


@dataclass(frozen=True)
class Reading:
    blocks: dict[str, Block]  # by the split that the file states, or under UNSTATED
    chosen: str | None = None  # the block that --key names
    unused: list[str] = field(default_factory=list)
    facts: FeatureSet = field(default_factory=lambda: FeatureSet({}))  # all but the splits
    ours: bool = False  # so nothing was inferred


def two_readings(what: str, readings: Iterable[tuple[str, str]]) -> InputError:
    """Each reading comes with the flag that chooses it."""
    options = [f"\n  {text}: {flag}" for text, flag in readings]
    rest = f"\n  and {len(options) - 8} more" if len(options) > 8 else ""
    return InputError(
        f"{what} can be read in more than one way. Choose:{''.join(options[:8])}{rest}"
    )


def not_found(flag: str, name: str, held: Iterable[str]) -> InputError:
    return InputError(f"{flag} names '{name}', but it holds {listed(held, 12)}. Name one of those.")
